"""Sorting cells into classes of one's own, in a gallery or by clicking them in the image."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import count
from typing import Any

from qtpy.QtGui import QColor, QIcon, QPixmap
from qtpy.QtWidgets import QCheckBox, QGridLayout, QLineEdit, QPushButton, QSizePolicy

from napari_plast.errors import PlastError
from napari_plast.gui.jobs import attempt, make_delay
from napari_plast.gui.viewer.fast_layers import colour_labels
from napari_plast.gui.viewer.judgements import trace
from napari_plast.gui.viewer.tools import find_label
from napari_plast.gui.widgets.clicks import follow_clicks
from napari_plast.gui.widgets.controls import (
    LazyPanel,
    Menu,
    is_seen,
    make_note,
    remove,
    set_tip,
    set_tone,
)
from napari_plast.gui.widgets.sight import Sight
from napari_plast.gui.widgets.sorting_gallery import SHOWN, SortingGallery
from napari_plast.gui.workbench import Workbench
from napari_plast.project.sorting import Sorting
from napari_plast.project.teaching.examples import CellId
from napari_plast.report.class_plots import colour_class
from napari_plast.report.style import MUTED

_LAYER = "classes"
_PAUSE_MS = 700
_UNSURE, _ANY, _LIKE = "Least sure", "Any cells", "Similar cells"
_HINT = (
    "Name your classes. Then select cells, here or in the image, and press a class's key. "
    "Strains' names are hidden meanwhile."
)


class SortPanel(LazyPanel):
    """Each sort is saved and learnt in the background, in order, and the gallery is then filled.

    Attributes
    ----------
    counts
        Each class, in the order of its key, with its number of examples.
    """

    def __init__(self, bench: Workbench) -> None:
        super().__init__(bench)
        self.sorting: Sorting | None = None
        self.counts: dict[str, int] = {}
        self.gallery = SortingGallery(bench.picture_jobs)
        self.showing, self.name, self.note = Menu(), QLineEdit(), make_note(_HINT)
        self.shared, self.coloured = QCheckBox("Same contrast"), QCheckBox("Colour the image")
        self.shared.setToolTip("Show all cells on one scale of brightness, not each on its own.")
        self.coloured.setToolTip(
            "Outline each cell of the image in its class's colour; dropped ones in grey."
        )
        self.coloured.setChecked(True)
        self.name.setPlaceholderText("New class: type its name, then Enter")
        self._grid, self._buttons = QGridLayout(), list[QPushButton]()
        self.add(
            self.showing,
            self.button("Other cells", self._turn_page, "Pass these over. Space passes one over."),
            self.button("Undo", partial(self._step, -1), "Take the last sort back (Ctrl+Z)."),
        )
        self.add(self.gallery, stretch=1)
        self.column.addLayout(self._grid)
        self.add(self.name)
        self.add(self.note)
        self.add(self.shared, self.coloured)
        self._passed: set[CellId] = set()
        self._like: list[CellId] = []
        self._clicked: list[CellId] = []
        self._tickets, self._pause = count(), make_delay(self, self._settle)
        self._is_new = False

        self.showing.activated.connect(self.guard(self._change_showing))
        self.name.returnPressed.connect(self.guard(self._add_class))
        self.shared.toggled.connect(self.gallery.share_contrast)
        self.coloured.toggled.connect(self._colour_image)
        self.gallery.numbered.connect(self._sort_by_key)
        self.gallery.stepped.connect(self._step)
        self.gallery.passed_over.connect(self._pass_over)
        self.gallery.doubleClicked.connect(self._go_to_cell)
        bench.on_view.changed.connect(self._colour_image)
        bench.opened.connect(self._forget)
        # The gallery takes the keyboard back after a click, or 1 and 2 would choose napari's tools.
        follow_clicks(bench, self, self._click_canvas, self.gallery.setFocus)
        Sight(self, self._follow_sight)
        self._offer_showing()

    def refresh(self) -> None:
        def adopt(changed: set[str]) -> None:
            self._like = [cell for cell in self._like if cell[0] not in changed]
            self._show([c for c in self.gallery.cells if c[0] not in changed], self.gallery.chosen)
            self._fill()
            self._pause.start(0)

        project = self.bench.experiment
        if project is not None and self.bench.queries is not None:
            self.sorting = self.sorting or Sorting(project)
            name = f"refresh sorting {next(self._tickets)}"
            self.bench.jobs.start(name, self.sorting.forget_remeasured, adopt)

    def change(self, work: Callable[[Sorting], Sequence[CellId] | None]) -> None:
        """Change what is taught, and put the cells that this gives at the head of the gallery."""

        def adopt(cells: Sequence[CellId] | PlastError | None) -> None:
            if isinstance(cells, PlastError):
                self.bench.warn(str(cells))
            elif cells:
                self._lead_with(cells)
            self._is_new = True
            self._fill()
            self._pause.start(_PAUSE_MS)

        if (sorting := self.sorting) is not None:
            self.bench.clear_message()
            self.bench.jobs.drop("fill gallery")
            name = f"sort {id(self)} {next(self._tickets)}"
            self.bench.jobs.start(name, partial(attempt, partial(work, sorting)), adopt)

    def _follow_sight(self) -> None:
        """While this tab is seen, hide the strain's name, and colour the cells by class."""
        self.bench.canvas.corner.set_blind(is_seen(self))
        self._colour_image()
        if is_seen(self):
            self.gallery.setFocus()

    def _forget(self) -> None:
        self._show([])
        self.sorting, self._passed, self._like = None, set(), []
        self._show_classes({})
        self.note.setText(_HINT)

    # Sorting

    def _sort_by_key(self, number: int) -> None:
        if number <= len(self.counts):
            self._sort([None, *self.counts][number])

    def _sort(self, name: str | None) -> None:
        # A cell whose picture has not come yet is not sorted, since the user cannot have seen it.
        if cells := [cell for cell in self.gallery.chosen if cell in self.gallery.closeups]:
            self._take_out(cells)
            self.change(lambda sorting: sorting.sort(cells, name))
        self.gallery.setFocus()

    def _add_class(self) -> None:
        if name := self.name.text().strip():
            self.name.clear()
            self.change(partial(_add_class, name))
        self.gallery.setFocus()

    def _step(self, direction: int) -> None:
        self.change(partial(_step, direction))
        self.gallery.setFocus()

    # The gallery

    def _show(self, cells: Sequence[CellId], chosen: Sequence[CellId] = ()) -> None:
        self._clicked = [cell for cell in self._clicked if cell in cells and cell in chosen]
        if self.sorting is not None:
            self.gallery.show_cells(cells, chosen, self.sorting.picture)

    def _lead_with(self, cells: Sequence[CellId]) -> None:
        others = [cell for cell in self.gallery.cells if cell not in cells]
        self._show([*cells, *others[: max(SHOWN - len(cells), 0)]], cells)

    def _take_out(self, cells: Sequence[CellId]) -> None:
        place = self.gallery.cells.index(cells[0])
        left = [cell for cell in self.gallery.cells if cell not in cells]
        self._show(left, left[place : place + 1])

    def _pass_over(self) -> None:
        if cells := self.gallery.chosen:
            self._passed.update(cells)
            self._take_out(cells)
            self._fill()

    def _turn_page(self) -> None:
        self._passed.update(self.gallery.cells)
        self._show([])
        self._fill()
        self.gallery.setFocus()

    def _change_showing(self) -> None:
        self._like = self.gallery.chosen if self.showing.value() == _LIKE else []
        self._passed.clear()
        self._show(self._like, self._like)
        self._fill()
        self.gallery.setFocus()

    def _fill(self) -> None:
        sorting, showing, like = self.sorting, self.showing.value(), self._like
        closed = {*self._passed, *self.gallery.cells}
        room = max(SHOWN - len(self.gallery.cells), 0)

        def find() -> tuple[dict[str, int], list[CellId]]:
            assert sorting is not None
            if isinstance(showing, tuple):
                cells = [cell for cell in sorting.list_examples(*showing) if cell not in closed]
            else:
                cells = sorting.suggest(room, like, closed, showing == _ANY)
            return sorting.count_examples(), cells[:room]

        def adopt(found: tuple[dict[str, int], list[CellId]]) -> None:
            self._show_classes(found[0])
            self._show(list(dict.fromkeys([*self.gallery.cells, *found[1]])), self.gallery.chosen)
            if not self.gallery.cells and self._passed:
                self._passed.clear()
                self._fill()

        if sorting is not None:
            self.bench.jobs.start("fill gallery", find, adopt)

    def _show_classes(self, counts: dict[str, int]) -> None:
        before, self.counts = list(self.counts), counts
        if list(counts) != before:
            remove(self._buttons)
            for at, name in enumerate(counts):
                self._buttons.append(button := self.button("", partial(self._sort, name)))
                button.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
                (swatch := QPixmap(12, 12)).fill(QColor(colour_class(at)))
                button.setIcon(QIcon(swatch))
                set_tip(button, f"Sort the selected cells as {name}. The key 0 unsorts them.")
                self._grid.addWidget(button, *divmod(at, 2))
            self._offer_showing()
        for key, (button, name) in enumerate(zip(self._buttons, counts, strict=True), 1):
            text = f"{key if key < 10 else ''}  {name} ({counts[name]})"
            button.setText(text.replace("&", "&&"))

    def _offer_showing(self) -> None:
        choices: dict[object, str] = {text: text for text in (_UNSURE, _ANY, _LIKE)}
        choices |= {(name,): f"Sorted as {name}" for name in self.counts}
        self.showing.offer(choices, self.showing.value())

    # What follows once the user pauses

    def _settle(self) -> None:
        def adopt(notes: Sequence[str]) -> None:
            self.note.setText(" ".join(notes) or _HINT)
            set_tone(self.note, "warning" if len(notes) > 1 else "note")

        if (sorting := self.sorting) is not None:
            self._colour_image()
            self.bench.slow_jobs.start("assess", sorting.describe_progress, adopt)
            if self._is_new:
                self._is_new = False
                self.bench.taught.emit()

    # The image

    def _go_to_cell(self, index: Any) -> None:
        self.bench.show_cell(*self.gallery.cells[index.row()])

    def _colour_image(self) -> None:
        canvas, view, sorting = self.bench.canvas, self.bench.on_view.view, self.sorting

        def adopt(classes: dict[int, str]) -> None:
            if view is None or view.cells is None or view is not self.bench.on_view.view:
                return
            colours = {name: colour_class(at) for at, name in enumerate(self.counts)}
            chosen = {cell: colours.get(name, "transparent") for cell, name in classes.items()}
            # A dropped cell's own outline is orange, which is also the second class's colour.
            table = view.cells.table
            chosen |= dict.fromkeys(table.cell[table.reason != ""].tolist(), MUTED)
            layer = canvas.show_labels(_LAYER, view.cells.labels, (0, 0))
            layer.colormap = colour_labels(chosen)
            layer.editable, layer.opacity = False, 1
            layer.contour = max(round(view.prepared.diameter / 15), 2)

        if sorting and view and view.cells and is_seen(self) and self.coloured.isChecked():
            work = partial(sorting.classify_field, self.bench.on_view.id)
            self.bench.jobs.start("colour classes", work, adopt)
        else:
            self.bench.jobs.drop("colour classes")
            canvas.clear(_LAYER)

    def _click_canvas(self, y: float, x: float) -> None:
        """Clicks gather cells at the head of the gallery."""
        on_view = self.bench.on_view
        if on_view.view is None or (cells := on_view.view.cells) is None:
            return
        if (number := find_label(cells.labels, (y, x))) in cells.table.kept:
            cell = on_view.id, number
            clicked = [one for one in self._clicked if one in self.gallery.chosen]
            self._clicked = (
                [one for one in clicked if one != cell] if cell in clicked else [*clicked, cell]
            )
            self._lead_with(self._clicked)
            on_view.canvas.show_stroke(trace(cells.labels, number))
        elif number:
            self.bench.say("That cell was dropped, so it cannot be sorted.")


def _add_class(name: str, sorting: Sorting) -> None:
    sorting.teaching.add_class(name)


def _step(direction: int, sorting: Sorting) -> list[CellId]:
    """Cells whose sorting was taken back return to the gallery."""
    cells = sorting.step(direction)
    return cells[:SHOWN] if direction < 0 else []
