"""Strips of typical cells, a row for each sample. Only the rows in view are read."""

from collections.abc import Sequence
from functools import partial
from html import escape
from typing import Any

import numpy as np
from qtpy.QtCore import QBuffer, QEvent, QSize, Qt, Signal
from qtpy.QtGui import QImage, QPixmap
from qtpy.QtWidgets import QTableWidget, QTableWidgetItem, QToolTip

from napari_plast.gui.workbench import Workbench
from napari_plast.model import Role
from napari_plast.project.outputs.pictures import CellPicture, find_limits, stretch
from napari_plast.project.project import Project

SIDES = (40, 240)
_CELLS = 16
Strip = tuple[str, Project, str]
"""A row's title, and the project and sample whose cells it shows."""


def to_image(pixels: Any) -> QImage:
    """Give levels from 0 to 255 as Qt's image: grey, or with a last axis of RGB or RGBA."""
    formats = QImage.Format.Format_RGB888, QImage.Format.Format_RGBA8888
    kind = QImage.Format.Format_Grayscale8 if pixels.ndim == 2 else formats[pixels.shape[2] - 3]
    # A QImage only borrows its bytes, so they need a name until it is copied.
    data, (height, width) = pixels.astype(np.uint8).tobytes(), pixels.shape[:2]
    return QImage(data, width, height, len(data) // height, kind).copy()


def to_pixmap(
    picture: CellPicture, side: int, limits: tuple[float, float] | None = None
) -> QPixmap:
    """Give a cell's signal at a size, in its own contrast unless ``limits`` are given."""
    levels = picture.pixels if limits is None else stretch(picture.channels[Role.SIGNAL], limits)
    return draw_square(levels, side)


def draw_square(levels: Any, side: int) -> QPixmap:
    """Give a square of grey levels, from 0 to 1, at a size."""
    image = to_image(levels * 255)
    return QPixmap.fromImage(image.scaledToWidth(side, Qt.TransformationMode.SmoothTransformation))


class Gallery(QTableWidget):
    """A click on a cell goes to it, resting on it shows it large, and Ctrl+wheel enlarges all.

    The gallery hides where there are no images.
    """

    visited = Signal()
    """The canvas was asked to show a cell or a sample."""
    enlarged = Signal(int)

    def __init__(self, bench: Workbench, side: int = 46) -> None:
        super().__init__(0, _CELLS)
        self._bench, self._shares_contrast = bench, False
        self._strips: list[Strip] = []
        self.pictures: dict[int, list[CellPicture]] = {}
        self.setEditTriggers(QTableWidget.EditTrigger.NoEditTriggers)
        self.setSelectionMode(QTableWidget.SelectionMode.SingleSelection)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setVerticalScrollMode(QTableWidget.ScrollMode.ScrollPerPixel)
        self.setShowGrid(False)
        self.setMinimumHeight(104)
        headers: Any = self.horizontalHeader(), self.verticalHeader()
        self._across, self._down = headers
        scroll: Any = self.verticalScrollBar()
        self._across.hide()
        self._down.setMaximumWidth(3 * side)
        self._down.sectionClicked.connect(self._go_to_sample)
        scroll.valueChanged.connect(self._load_visible)
        self.cellClicked.connect(self._go_to_cell)
        self.side = 0
        self.hide()
        self.set_side(side)

    def show_proteins(self, proteins: Sequence[str]) -> None:
        """Show samples of the workbench's project."""
        project, queries = self._bench.project, self._bench.queries
        if project is None or queries is None:
            self.show_strips([])
        else:
            self.show_strips([(queries.display_name(p), project, p) for p in proteins])

    def show_strips(self, strips: list[Strip]) -> None:
        """Show samples of any projects."""
        self._strips, self.pictures = strips, {}
        self.clearContents()
        self.setRowCount(len(strips))
        self.setVerticalHeaderLabels([title.replace(" [", "\n[") for title, _, _ in strips])
        self.setVisible(bool(strips) and self._bench.source is not None)
        self.scrollToTop()
        self._load_visible()

    def scroll_to(self, row: int) -> None:
        """Bring a row to the top."""
        scroll: Any = self.verticalScrollBar()
        scroll.setValue(self._down.sectionPosition(row))

    def set_side(self, side: int) -> None:
        """Show the cells this many pixels wide."""
        side = int(np.clip(side, *SIDES))
        if side != self.side:
            self.side = side
            self.setIconSize(QSize(side, side))
            self._across.setDefaultSectionSize(side + 6)
            self._down.setDefaultSectionSize(side + 3)
            self._paint(list(self.pictures))
            self._load_visible()
            self.enlarged.emit(side)

    def share_contrast(self, is_shared: bool) -> None:
        """Show all cells on one scale of brightness, or each on its own."""
        self._shares_contrast = is_shared
        self._paint(list(self.pictures))

    def resizeEvent(self, event: Any) -> None:
        super().resizeEvent(event)
        self._load_visible()

    def wheelEvent(self, event: Any) -> None:
        if event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            self.set_side(round(self.side * 1.2 ** (event.angleDelta().y() / 120)))
        else:
            super().wheelEvent(event)

    def viewportEvent(self, event: Any) -> bool:
        if event.type() != QEvent.Type.ToolTip:
            return bool(super().viewportEvent(event))
        at, tip = self.indexAt(event.pos()), ""
        if picture := self._find_picture(at.row(), at.column()):
            png = QBuffer()
            to_pixmap(picture, SIDES[1]).save(png, "PNG")
            data = bytes(png.data().toBase64().data()).decode()
            tip = f'<img src="data:image/png;base64,{data}"><br>{escape(picture.field)}'
            tip += f", cell {picture.place.cell}" if picture.place.cell else ""
        QToolTip.showText(event.globalPos(), tip, self)
        return True

    def _load_visible(self) -> None:
        viewport: Any = self.viewport()
        for column in range(1, _CELLS):
            self.setColumnHidden(column, (column + 1) * (self.side + 6) > viewport.width())
        first = max(self.rowAt(0), 0)
        for row in range(first, min(first + self.height() // self.side + 2, len(self._strips))):
            if row not in self.pictures and not self.isHidden():
                self.pictures[row] = []
                _, project, protein = self._strips[row]
                work = partial(project.typical_cells, protein, _CELLS)
                self._bench.picture_jobs.start(
                    f"{id(self)} {row}", work, partial(self._fill, self._strips, row)
                )

    def _fill(self, strips: list[Strip], row: int, pictures: list[CellPicture]) -> None:
        if strips is self._strips:
            self.pictures[row] = pictures
            self._paint(list(self.pictures) if self._shares_contrast else [row])

    def _paint(self, rows: list[int]) -> None:
        signals = [one.channels[Role.SIGNAL] for own in self.pictures.values() for one in own]
        limits = find_limits(signals) if self._shares_contrast and signals else None
        for row in rows:
            for column, picture in enumerate(self.pictures[row]):
                item = QTableWidgetItem()
                item.setData(Qt.ItemDataRole.DecorationRole, to_pixmap(picture, self.side, limits))
                self.setItem(row, column, item)

    def _find_picture(self, row: int, column: int) -> CellPicture | None:
        pictures = self.pictures.get(row, [])
        return pictures[column] if 0 <= column < len(pictures) else None

    def _go_to_sample(self, row: int) -> None:
        if pictures := self.pictures.get(row):
            self._visit(row, pictures[0].field, None)

    def _go_to_cell(self, row: int, column: int) -> None:
        if picture := self._find_picture(row, column):
            self._visit(row, picture.field, picture.centre)

    def _visit(self, row: int, field: str, point: tuple[float, float] | None) -> None:
        if self._strips[row][1].path == self._bench.folder:
            self._bench.show_field(field, point)
            self.visited.emit()
