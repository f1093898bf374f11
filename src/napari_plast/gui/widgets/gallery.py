"""Strips of typical cells, a row for each protein. Only the rows in view are read."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from qtpy.QtCore import Qt
from qtpy.QtGui import QImage, QPixmap
from qtpy.QtWidgets import QTableWidget, QTableWidgetItem

from napari_plast.gui.workbench import Workbench
from napari_plast.project.pictures import CellPicture
from napari_plast.project.project import Project

_SIDE = 46
_CELLS = 6
Strip = tuple[str, Project, str]
"""A row's title, and the project and protein whose cells it shows."""


class Gallery(QTableWidget):
    """A click on a cell goes to it. The gallery hides where there are no images."""

    def __init__(self, bench: Workbench) -> None:
        super().__init__(0, _CELLS)
        self._bench = bench
        self._strips: list[Strip] = []
        self.pictures: dict[int, list[CellPicture]] = {}
        self.setEditTriggers(QTableWidget.EditTrigger.NoEditTriggers)
        self.setShowGrid(False)
        self.setMinimumHeight(2 * _SIDE + 12)
        parts: list[Any] = [
            self.horizontalHeader(),
            self.verticalHeader(),
            self.verticalScrollBar(),
        ]
        across, down, scroll = parts
        across.hide()
        across.setDefaultSectionSize(_SIDE + 6)
        down.setDefaultSectionSize(_SIDE + 3)
        down.setMaximumWidth(110)
        down.sectionClicked.connect(self._go_to_protein)
        scroll.valueChanged.connect(self._load_visible)
        self.cellClicked.connect(self._go_to_cell)
        self.hide()

    def show_proteins(self, proteins: Sequence[str]) -> None:
        """Show proteins of the workbench's project."""
        project, queries = self._bench.project, self._bench.queries
        if project is None or queries is None:
            self.show_strips([])
        else:
            self.show_strips([(queries.index.display_name(p) or p, project, p) for p in proteins])

    def show_strips(self, strips: list[Strip]) -> None:
        """Show proteins of any projects."""
        self._strips, self.pictures = strips, {}
        self.clearContents()
        self.setRowCount(len(strips))
        self.setVerticalHeaderLabels([title for title, _, _ in strips])
        self.setVisible(bool(strips) and self._bench.source is not None)
        self.scrollToTop()
        self._load_visible()

    def resizeEvent(self, event: Any) -> None:
        super().resizeEvent(event)
        self._load_visible()

    def _load_visible(self) -> None:
        first = max(self.rowAt(0), 0)
        for row in range(first, min(first + self.height() // _SIDE + 1, len(self._strips))):
            if row not in self.pictures and not self.isHidden():
                self.pictures[row] = []
                _, project, protein = self._strips[row]
                work = partial(project.typical_cells, protein, _CELLS)
                self._bench.picture_jobs.start(
                    f"{id(self)} {row}", work, partial(self._fill, self._strips, row)
                )

    def _fill(self, strips: list[Strip], row: int, pictures: list[CellPicture]) -> None:
        if strips is not self._strips:
            return
        self.pictures[row] = pictures
        for column, picture in enumerate(pictures):
            pixels, side = (picture.pixels * 255).astype(np.uint8).tobytes(), len(picture.pixels)
            image = QImage(pixels, side, side, side, QImage.Format.Format_Grayscale8).copy()
            scaled = image.scaledToWidth(_SIDE, Qt.TransformationMode.SmoothTransformation)
            item = QTableWidgetItem()
            item.setData(Qt.ItemDataRole.DecorationRole, QPixmap.fromImage(scaled))
            self.setItem(row, column, item)

    def _go_to_protein(self, row: int) -> None:
        self._bench.show_sample(self._strips[row][2])

    def _go_to_cell(self, row: int, column: int) -> None:
        pictures = self.pictures.get(row, [])
        if column < len(pictures) and self._strips[row][1] is self._bench.project:
            self._bench.show_field(pictures[column].field, pictures[column].centre)
