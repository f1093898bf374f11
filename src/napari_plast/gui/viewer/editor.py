"""The outlines of the field on view: their edits, their undo history, and saving them."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from qtpy.QtCore import QObject, QTimer, Signal

from napari_plast.errors import PlastError
from napari_plast.gui.viewer.canvas import KEPT, NUCLEI, Canvas
from napari_plast.imaging.outlines import Outlines
from napari_plast.project.outline_files import decode_outlines, encode_outlines

if TYPE_CHECKING:
    from napari_plast.project.pipeline.field import FieldView

Save = Callable[[Outlines | None], None]
"""Keeps corrected outlines, or with None goes back to the automatic ones."""

_PLANES = {"outlines": "bodies", "nuclei": "nuclei"}


class Editor(QObject):
    """Every change to the outlines, by a tool or by napari's brush, is one step and is saved.

    The history holds encoded outlines, or None for the automatic ones.
    """

    changed = Signal()
    failed = Signal(str)

    def __init__(self, canvas: Canvas, parent: QObject) -> None:
        super().__init__(parent)
        self._canvas = canvas
        self.view: FieldView | None = None
        self.outlines: Outlines | None = None
        self._save: Save | None = None
        self._layers: dict[str, Any] = {}
        self._history: list[bytes | None] = []
        self._now = 0
        self._is_saved = True
        # napari announces a stroke before it is in the array.
        self._soon = QTimer(self)
        self._soon.setSingleShot(True)
        self._soon.timeout.connect(self.flush)

    def open(self, view: "FieldView | None", save: Save | None = None) -> None:
        """Show a field's outlines, with a new history. Call `flush` first."""
        # Nothing may be saved while the layers hold parts of two fields.
        self._save, self._layers, self._is_saved = None, {}, True
        self.view, self.outlines = view, view.outlines if view else None
        if view is None or view.outlines is None:
            return
        self._history, self._now = [encode_outlines(view.outlines) if view.corrected else None], 0
        self._show()
        self._save = save
        self._canvas.viewer.layers.selection.active = self._layers["outlines"]

    def apply(self, outlines: Outlines | None) -> None:
        """Make an edit; None goes back to the automatic outlines."""
        self.flush()
        if self._save is not None:
            self._record(outlines)
            self._show()

    def step(self, direction: int) -> None:
        """Undo (-1) or redo (1)."""
        self.flush()
        if self._save is not None and 0 <= self._now + direction < len(self._history):
            self._now += direction
            self._adopt()
            self._show()

    def flush(self) -> bool:
        """Take in what the brush did, and tell whether everything is saved."""
        if self._save is None or self.outlines is None:
            return True
        painted = {
            _PLANES[role]: np.array(layer.data, np.int32)
            for role, layer in self._layers.items()
            if layer.data.shape == self.outlines.bodies.shape
            and not np.array_equal(layer.data, getattr(self.outlines, _PLANES[role]))
        }
        if painted:
            self._record(replace(self.outlines, **painted))  # type: ignore[arg-type]
        elif not self._is_saved:
            self._adopt()
        return self._is_saved

    def _record(self, outlines: Outlines | None) -> None:
        self._history[self._now + 1 :] = [encode_outlines(outlines) if outlines else None]
        self._now += 1
        self._adopt()

    def _adopt(self) -> None:
        assert self.view is not None
        assert self._save is not None
        state = self._history[self._now]
        self.outlines = decode_outlines(state) if state else self.view.automatic
        try:
            self._save(self.outlines if state else None)
        except (PlastError, OSError) as error:
            self._is_saved = False
            self.failed.emit(
                f"NOT SAVED. {error} Your edits stay on screen until they can be saved."
            )
        else:
            self._is_saved = True
            self.changed.emit()

    def _show(self) -> None:
        assert self.view is not None
        shifts = self.view.prepared.shifts
        for role, shift, colour in (
            ("nuclei", shifts.nucleus, NUCLEI),
            ("outlines", shifts.cell, KEPT),
        ):
            if (labels := getattr(self.outlines, _PLANES[role])) is None:
                continue
            layer = self._layers[role] = self._canvas.show_labels(role, labels, shift, colour)
            if layer.step is None:
                layer.step, layer.visible = self.step, role == "outlines"
                for event in (layer.events.paint, layer.events.set_data, layer.events.data):
                    event.connect(self._notice)

    def _notice(self) -> None:
        self._soon.start(0)
