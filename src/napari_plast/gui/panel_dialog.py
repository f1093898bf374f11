"""Composing a panel of cells, with a preview."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from qtpy.QtCore import QSize, Qt, Signal
from qtpy.QtGui import QIcon, QImage, QPixmap
from qtpy.QtWidgets import (
    QCheckBox,
    QDialog,
    QDoubleSpinBox,
    QHBoxLayout,
    QLabel,
    QLineEdit,
    QListWidget,
    QListWidgetItem,
    QSpinBox,
    QVBoxLayout,
    QWidget,
)

from napari_plast.errors import PlastError
from napari_plast.gui.jobs import attempt, make_delay
from napari_plast.gui.widgets.controls import Menu, Panel, enable, make_label, scrolling, stress
from napari_plast.gui.widgets.gallery import to_image, to_pixmap
from napari_plast.gui.widgets.saving import FIGURE_KINDS, ask_output, write_output
from napari_plast.gui.wording import ITALICS
from napari_plast.gui.workbench import Workbench
from napari_plast.project.outputs.channel_names import name_project_channels
from napari_plast.project.outputs.pictures import CellPicture, CellPlace
from napari_plast.project.pixel_sizes import LARGEST
from napari_plast.report.cell_panel import (
    COLOURS,
    CONTRASTS,
    MERGE,
    MOST_CELLS,
    MOST_SAMPLES,
    CellPanel,
    PanelRow,
    PanelStyle,
    draw_cell_panel,
    head_channels,
)
from napari_plast.report.project_figures import choose_typical, list_panel_samples, picture_rows
from napari_plast.report.style import MM, save_figure

_HINT = "Click a cell to pick another in its place."
_CANDIDATES = 60
_SHOWN_OF_MANY = 6
_MOST_DPI = 190
_PLAIN = ("signal", "nucleus", "cell")
_PAUSE_MS = 150
_NAME = Qt.ItemDataRole.UserRole


@dataclass(frozen=True, eq=False)
class _Draft:
    """A panel as it was previewed. ``extras`` says whether it shows calls, outlines and spots."""

    places: dict[str, list[CellPlace]]
    extras: tuple[bool, bool, bool | str]
    rows: list[PanelRow]
    style: PanelStyle
    panel: CellPanel
    image: QImage


class _Preview(QLabel):
    clicked = Signal(float, float)

    def mousePressEvent(self, event: Any) -> None:
        self.clicked.emit(event.pos().x(), event.pos().y())


class PanelDialog(QDialog):
    """The dialog starts with the selected samples, or with all if at most one is selected.

    ``spots_in`` is the key of a channel whose counted spots are ringed from the start.
    """

    def __init__(self, bench: Workbench, parent: QWidget, spots_in: str = "") -> None:
        super().__init__(parent)
        assert bench.project is not None
        assert bench.queries is not None
        self._bench, self._project, self._queries = bench, bench.project, bench.queries
        self.setWindowTitle("Panel of cells")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.draft: _Draft | None = None
        self._is_open = True
        self._picked: dict[str, dict[int, CellPlace]] = {}
        self._soon = make_delay(self, self._draw)
        self.controls = Panel(bench)
        self.controls.setFixedWidth(370)
        self._add_samples()
        self._add_options(spots_in)
        self.hint, self.preview = make_label(), _Preview()
        self.preview.setAlignment(Qt.AlignmentFlag.AlignTop | Qt.AlignmentFlag.AlignLeft)
        self.preview.setCursor(Qt.CursorShape.PointingHandCursor)
        self.preview.clicked.connect(self._offer_cells)
        self._area = scrolling(self.preview)
        self.save = self.controls.button("Save…", self._save, "As PDF, SVG or PNG.")
        close = self.controls.button("Close", self.reject)
        self.controls.add(close, stress(self.save))
        # Enter ends the typing of a number; it must not also press a button.
        for button in self.controls.findChildren(type(close)):
            button.setAutoDefault(False)
        right, whole = QVBoxLayout(), QHBoxLayout(self)
        right.addWidget(self.hint)
        right.addWidget(self._area, 1)
        whole.addWidget(self.controls)
        whole.addLayout(right, 1)
        screen: Any = self.screen()
        self.resize(QSize(1500, 950).boundedTo(screen.availableSize() * 0.88))
        bench.said.connect(self._echo)
        self._draw_soon()

    def done(self, result: int) -> None:
        self._is_open = False
        self._soon.stop()
        super().done(result)

    def resizeEvent(self, event: Any) -> None:
        super().resizeEvent(event)
        self._draw_soon()

    def _add_samples(self) -> None:
        names, selected = list_panel_samples(self._project), self._bench.selection
        chosen = set(selected)
        if len(selected) <= 1 and len(names) <= MOST_SAMPLES:
            chosen = set(names)
        self.filter, self.samples = QLineEdit(), QListWidget()
        self.filter.setPlaceholderText("Find a sample")
        for name in names:
            item = QListWidgetItem(self._queries.display_name(name), self.samples)
            item.setData(_NAME, name)
            item.setCheckState(_tick(name in (chosen or names[:_SHOWN_OF_MANY])))
        self.filter.textChanged.connect(self._filter_samples)
        self.samples.itemChanged.connect(self._draw_soon)
        ticks = (
            self.controls.button(text, partial(self._tick_listed, text == "All"))
            for text in ("All", "None")
        )
        self.controls.add(self.filter, *ticks)
        self.controls.add(self.samples, stretch=1)

    def _add_options(self, spots_in: str) -> None:
        recipe = self._queries.fit.recipe
        roles = [*(str(role) for role in recipe.roles if role in _PLAIN), *recipe.markers]
        self.count, self.contrast, self.title = QSpinBox(), Menu(), QLineEdit()
        self.count.setRange(1, MOST_CELLS)
        self.count.setValue(3 if len(roles) > 1 else 4)
        self.contrast.offer({name: words.capitalize() for name, words in CONTRASTS.items()})
        self.pixel_size = QDoubleSpinBox()
        self.for_all = Menu({True: "for all", False: "for ticked"})
        self.pixel_size.setRange(0, LARGEST)
        self.pixel_size.setDecimals(4)
        self.pixel_size.setSingleStep(0.01)
        self.pixel_size.setSuffix(" µm")
        self.pixel_size.setSpecialValueText("not known")
        self.pixel_size.setKeyboardTracking(False)
        self.pixel_size.setToolTip(
            "The camera's pixel, times the binning, divided by the magnification. The project "
            "remembers what you enter; 0 goes back to what the files say."
        )
        self.for_all.setCurrentIndex(len(self._project.sources) > 1)
        form = self.controls.add_form({"Cells of each": self.count})
        self.channels: dict[str, tuple[QCheckBox, QLineEdit]] = {}
        self.colours: dict[str, Menu] = {}
        headings = head_channels(roles, name_project_channels(self._project))
        for name in (_PLAIN[0], *recipe.markers, *_PLAIN[1:], MERGE):
            if name in roles or (name == MERGE and len(roles) > 1):
                box, heading = self.channels[name] = (
                    QCheckBox(headings[name].replace("&", "&&")),
                    QLineEdit(),
                )
                # With a marker, the figure starts as just the protein, the marker and their merge.
                box.setChecked(not recipe.markers or name not in _PLAIN[1:])
                heading.setPlaceholderText("Heading")
                box.toggled.connect(self._draw_soon)
                heading.textChanged.connect(self._draw_soon)
                row = QHBoxLayout()
                row.addWidget(heading, 1)
                if name != MERGE:
                    colour = self.colours[name] = Menu({"": "Colour"} | {c: c for c in COLOURS})
                    colour.setToolTip("Until you choose, it is grey alone and coloured if merged.")
                    colour.setMinimumContentsLength(7)
                    colour.activated.connect(self._draw_soon)
                    row.addWidget(colour)
                form.addRow(box, row)
        self.outlines, self.calls = (
            QCheckBox("Draw the outlines"),
            QCheckBox("Name the compartments"),
        )
        self.calls.setChecked(self._bench.shows_yeast and not spots_in)
        rings = {key: f"in {headings[key]}" for key in (_PLAIN[0], *recipe.markers)}
        self.spots = Menu({"": "none", **rings}, spots_in)
        self.spots.activated.connect(self._draw_soon)
        for box, can in ((self.outlines, recipe.has_cells), (self.calls, self._bench.shows_yeast)):
            box.toggled.connect(self._draw_soon)
            if can:
                form.addRow(box)
        if recipe.has_cells:
            form.addRow("Ring the foci", self.spots)
        self.italic = QLineEdit()
        self.italic.setPlaceholderText(ITALICS)
        self.italic.textChanged.connect(self._draw_soon)
        size = QHBoxLayout()
        size.addWidget(self.for_all, 1)
        size.addWidget(self.pixel_size)
        form.addRow("Contrast", self.contrast)
        form.addRow("Pixel size", size)
        form.addRow("Title", self.title)
        form.addRow("In italics", self.italic)
        for changed in (self.count.valueChanged, self.contrast.activated, self.title.textChanged):
            changed.connect(self._draw_soon)
        self.pixel_size.valueChanged.connect(self._set_pixel_size)

    def _echo(self, text: str, is_fault: bool) -> None:
        self.hint.setText(f"{_HINT} {text}")

    def _list_items(self) -> list[Any]:
        return [self.samples.item(row) for row in range(self.samples.count())]

    def _list_ticked(self) -> list[str]:
        return [item.data(_NAME) for item in self._list_items() if item.checkState() == _tick(True)]

    def _filter_samples(self, text: str) -> None:
        for item in self._list_items():
            item.setHidden(text.casefold() not in f"{item.text()} {item.data(_NAME)}".casefold())

    def _tick_listed(self, is_ticked: bool) -> None:
        for item in self._list_items():
            if not item.isHidden():
                item.setCheckState(_tick(is_ticked))

    def _set_pixel_size(self, microns: float) -> None:
        names = [] if self.for_all.value() else self._list_ticked()
        project = self._project if names else self._project.in_condition(None)
        try:
            if names or self.for_all.value():
                project.set_pixel_size(microns or None, *names)
        except (PlastError, OSError) as error:
            self.hint.setText(str(error))
        else:
            self._bench.picture_jobs.drop("panel")
            self.draft = None
            self._draw_soon()
            self._bench.pixel_size_changed.emit()

    def _draw_soon(self) -> None:
        enable(self.save, "The preview is being drawn.")
        self._soon.start(_PAUSE_MS)

    def _draw(self) -> None:
        project, names, count = self._project, self._list_ticked(), self.count.value()
        shown = {
            name: line.text() for name, (box, line) in self.channels.items() if box.isChecked()
        }
        colours = {name: menu.value() for name, menu in self.colours.items() if menu.value()}
        style = PanelStyle(
            list(shown),
            shown,
            self.contrast.value(),
            self.title.text(),
            {name: colour for name, colour in colours.items() if name in shown},
            self.italic.text().replace(",", " ").split(),
        )
        picked = {
            name: {at: place for at, place in own.items() if at < count}
            for name, own in self._picked.items()
            if min(own) < count
        }
        extras = self.calls.isChecked(), self.outlines.isChecked(), self.spots.value()
        before, width, ratio = self.draft, self._area.width() - 24, self.devicePixelRatioF()

        def work() -> _Draft:
            if not names or not shown:
                raise PlastError("Tick at least one sample and one channel.")
            places = {
                name: _put_in(picked.get(name, {}), own)
                for name, own in choose_typical(project, names, count).items()
            }
            if before and before.places == places and before.extras == extras:
                rows = before.rows
            else:
                rows = picture_rows(project, places, picked, *extras)
            panel = draw_cell_panel(rows, style)
            return _Draft(places, extras, rows, style, panel, _rasterize(panel, width, ratio))

        self.hint.setText("Drawing…")
        self._start("panel", work, self._show)

    def _start(self, name: str, work: Callable[[], Any], then: Callable[[Any], object]) -> None:
        def adopt(found: object) -> None:
            if not self._is_open:
                return
            if isinstance(found, PlastError):
                self.hint.setText(str(found))
            else:
                then(found)

        self._bench.picture_jobs.start(name, partial(attempt, work), adopt)

    def _show(self, draft: _Draft) -> None:
        self.draft = draft
        self.preview.setPixmap(QPixmap.fromImage(draft.image))
        width, height = draft.panel.figure.get_size_inches() / MM
        self.hint.setText(f"{_HINT} On paper it is {width:.0f} × {height:.0f} mm.")
        sizes = {picture.pixel_size for row in draft.rows for picture in row.pictures}
        size = next(iter(sizes)) if len(sizes) == 1 else None
        self.pixel_size.blockSignals(True)
        self.pixel_size.setSpecialValueText("not known" if len(sizes) == 1 else "several")
        self.pixel_size.setValue(size.microns if size else 0)
        self.pixel_size.blockSignals(False)
        if len(sizes) > 1:
            self.for_all.setCurrentIndex(1)
        if not self._soon.isActive():
            enable(self.save, "")

    def _offer_cells(self, x: float, y: float) -> None:
        if self.draft is None:
            return
        per_pixel = self.devicePixelRatioF() / self.draft.panel.figure.dpi / MM
        if tile := self.draft.panel.find_tile(x * per_pixel, y * per_pixel):
            name = list(self.draft.places)[tile.row]
            work = partial(self._project.typical_cells, name, _CANDIDATES)
            self._start("candidates", work, partial(self._ask_cell, name, tile.number))

    def _ask_cell(self, name: str, number: int, pictures: list[CellPicture]) -> None:
        dialog, cells = QDialog(self), QListWidget()
        dialog.setWindowTitle(f"Click a cell of {self._queries.display_name(name)}")
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        cells.setViewMode(QListWidget.ViewMode.IconMode)
        cells.setResizeMode(QListWidget.ResizeMode.Adjust)
        cells.setMovement(QListWidget.Movement.Static)
        cells.setIconSize(QSize(96, 96))
        for picture in pictures:
            QListWidgetItem(QIcon(to_pixmap(picture, 96)), "", cells)

        def pick(index: Any) -> None:
            place, before = pictures[index.row()].place, self._picked.get(name, {})
            kept = {at: other for at, other in before.items() if other != place}
            self._picked[name] = kept | {number: place}
            dialog.accept()
            self._draw_soon()

        cells.clicked.connect(pick)
        QVBoxLayout(dialog).addWidget(cells)
        dialog.resize(self.size() * 0.8)
        dialog.open()

    def _save(self) -> None:
        draft = self.draft
        if draft and (path := ask_output(self, self._project, "cells", FIGURE_KINDS)):
            rows, style = draft.rows, draft.style
            write_output(
                self._bench, path, lambda: save_figure(draw_cell_panel(rows, style).figure, path)
            )


def _put_in(picked: dict[int, CellPlace], typical: list[CellPlace]) -> list[CellPlace]:
    """Put picked cells at their places in a row, so that no cell shows twice."""
    others = iter([place for place in typical if place not in picked.values()])
    return [picked.get(at) or next(others) for at in range(len(typical))]


def _tick(is_ticked: bool) -> Qt.CheckState:
    return Qt.CheckState.Checked if is_ticked else Qt.CheckState.Unchecked


def _rasterize(panel: CellPanel, width: int, ratio: float) -> QImage:
    """Draw a panel about ``width`` pixels wide, on a screen of that pixel ratio."""
    figure = panel.figure
    figure.set_dpi(ratio * min(width / figure.get_figwidth(), _MOST_DPI))
    canvas: Any = FigureCanvasAgg(figure)
    canvas.draw()
    image = to_image(np.asarray(canvas.buffer_rgba()))
    image.setDevicePixelRatio(ratio)
    return image
