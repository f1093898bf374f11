"""A few cells to sort with the number keys. Nothing in it tells which strain a cell is from."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import cv2
import numpy as np
from qtpy.QtCore import QEvent, QSize, Qt, Signal
from qtpy.QtGui import QIcon, QKeySequence, QPixmap
from qtpy.QtWidgets import QListWidget, QListWidgetItem

from napari_plast.gui.jobs import Jobs
from napari_plast.gui.widgets.gallery import to_image
from napari_plast.project.outputs.pictures import stretch
from napari_plast.project.sorting import Closeup
from napari_plast.project.teaching.examples import CellId

SHOWN = 12
_LEAST_SIDE, _GAP, _FRAME = 72, 8, 20
_RIM = (86, 180, 233)
_DIGITS = range(int(Qt.Key.Key_0), int(Qt.Key.Key_9) + 1)


class SortingGallery(QListWidget):
    """Pictures come in the background, so that no key waits for one.

    Attributes
    ----------
    cells
        Those that it shows, in order.
    """

    numbered = Signal(int)
    stepped = Signal(int)
    """Undo is -1, and redo 1."""
    passed_over = Signal()

    def __init__(self, jobs: Jobs) -> None:
        super().__init__()
        self.cells: list[CellId] = []
        self.closeups: dict[CellId, Closeup] = {}
        self._jobs, self._shares_contrast = jobs, False
        self._icons: dict[CellId, QIcon] = {}
        self.setViewMode(QListWidget.ViewMode.IconMode)
        self.setMovement(QListWidget.Movement.Static)
        self.setResizeMode(QListWidget.ResizeMode.Adjust)
        self.setSelectionMode(QListWidget.SelectionMode.ExtendedSelection)
        self.setStyleSheet("QListWidget::item:selected { background: #56B4E9 }")
        self.setMinimumHeight(2 * (_LEAST_SIDE + _GAP))
        self._fit()

    def sizeHint(self) -> QSize:
        return QSize(200, self.minimumHeight())

    @property
    def chosen(self) -> list[CellId]:
        """The selected cells."""
        return [self.cells[row] for row in sorted(map(self.row, self.selectedItems()))]

    def show_cells(
        self,
        cells: Sequence[CellId],
        chosen: Sequence[CellId],
        picture: Callable[[CellId], Closeup],
    ) -> None:
        """Show some cells, with these selected, or else the first."""
        for gone in set(self.cells) - set(cells):
            self._jobs.drop(f"sorting {gone}")
            self.closeups.pop(gone, None)
            self._icons.pop(gone, None)
        self.cells = list(cells)
        self.clear()
        for cell in cells:
            item = QListWidgetItem(self._icons.get(cell, QIcon()), "", self)
            item.setSizeHint(self.gridSize() - QSize(2, 2))
            if cell not in self.closeups and not self._jobs.awaits(f"sorting {cell}"):
                self._jobs.start(
                    f"sorting {cell}", partial(picture, cell), partial(self._put, cell)
                )
        rows = [row for row, cell in enumerate(cells) if cell in chosen] or [0][: len(cells)]
        for row in rows:
            item = self._get_item(row)
            if row == rows[0]:
                self.setCurrentItem(item)
            item.setSelected(True)

    def share_contrast(self, is_shared: bool) -> None:
        """Show all cells on one scale of brightness, or each on its own."""
        self._shares_contrast = is_shared
        self._paint(list(self.closeups))

    def resizeEvent(self, event: Any) -> None:
        self._fit()
        super().resizeEvent(event)

    def event(self, event: Any) -> bool:
        # napari has shortcuts of its own for these keys.
        if event.type() == QEvent.Type.ShortcutOverride and self._find_signal(event):
            event.accept()
            return True
        return bool(super().event(event))

    def keyPressEvent(self, event: Any) -> None:
        if not (send := self._find_signal(event)):
            super().keyPressEvent(event)
        elif not event.isAutoRepeat():
            send()
        event.accept()

    def _fit(self) -> None:
        """Make the pictures as large as they can be with all of them in view."""
        width, height = self.width() - _FRAME, self.height() - _FRAME
        room = max(min(width // across, height * across // SHOWN) for across in (2, 3, 4, 6))
        if (side := max(room - _GAP, _LEAST_SIDE)) != self.iconSize().width():
            self.setIconSize(QSize(side, side))
            self.setGridSize(QSize(side + _GAP, side + _GAP))
            for item in map(self._get_item, range(self.count())):
                item.setSizeHint(self.gridSize() - QSize(2, 2))
            self._paint(list(self.closeups))

    def _find_signal(self, event: Any) -> Callable[[], object] | None:
        if event.matches(QKeySequence.StandardKey.Undo):
            return partial(self.stepped.emit, -1)
        if event.matches(QKeySequence.StandardKey.Redo):
            return partial(self.stepped.emit, 1)
        if event.key() == Qt.Key.Key_Space:
            return partial(self.passed_over.emit)
        if event.key() in _DIGITS:
            return partial(self.numbered.emit, _DIGITS.index(event.key()))
        return None

    def _get_item(self, row: int) -> QListWidgetItem:
        item = self.item(row)
        assert item is not None
        return item

    def _put(self, cell: CellId, closeup: Closeup) -> None:
        self.closeups[cell] = closeup
        self._paint(list(self.closeups) if self._shares_contrast else [cell])

    def _paint(self, cells: list[CellId]) -> None:
        each = {cell: closeup.limits for cell, closeup in self.closeups.items()}
        for cell in cells:
            lows, highs = zip(
                *(each.values() if self._shares_contrast else [each[cell]]), strict=True
            )
            side = round(self.iconSize().width() * self.devicePixelRatioF())
            pixmap = _draw(self.closeups[cell], (min(lows), max(highs)), side)
            self._icons[cell] = icon = QIcon(pixmap)
            # Qt would tint a selected picture, which is the very one that is being judged.
            icon.addPixmap(pixmap, QIcon.Mode.Selected)
            self._get_item(self.cells.index(cell)).setIcon(icon)


def _draw(closeup: Closeup, limits: tuple[float, float], side: int) -> QPixmap:
    """The cell in grey, with a faint line just outside it to tell it from its neighbours."""
    how = cv2.INTER_AREA if len(closeup.signal) > side else cv2.INTER_LINEAR
    grey, inside = (
        cv2.resize(plane.astype(np.float32), (side, side), interpolation=how)
        for plane in (255 * stretch(closeup.signal, limits), closeup.inside)
    )
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (7, 7))
    near = cv2.dilate((inside > 0.5).view(np.uint8), disc)
    is_rim = cv2.dilate(near, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))) > near
    colours = np.repeat(grey[..., None], 3, axis=2)
    colours[is_rim] = (colours[is_rim] + _RIM) / 2
    return QPixmap.fromImage(to_image(colours))
