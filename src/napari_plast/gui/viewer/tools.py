"""The correction tools: what a click or a drawn line does to the outlines."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from qtpy.QtCore import QObject, Signal

from napari_plast.arrays import Matrix
from napari_plast.errors import PlastError
from napari_plast.gui.viewer.canvas import Canvas
from napari_plast.gui.viewer.editor import Editor
from napari_plast.imaging.outlines import Outlines


@dataclass(frozen=True)
class Tool:
    """A tool's shortcut and instruction, and how many clicks it takes; 0 for a drawn line."""

    key: str
    hint: str
    clicks: int


TOOLS = {
    "Merge": Tool("Shift-J", "Click two outlines to make them one.", 2),
    "Split": Tool("Shift-K", "Drag a line right across an outline.", 0),
    "Link bud": Tool("Shift-L", "Click a bud and its mother, to link or unlink them.", 2),
    "Add": Tool("Shift-N", "Click the middle of a missed cell.", 1),
    "Delete": Tool("Shift-D", "Click an outline to delete it.", 1),
    "Delete region": Tool("Shift-R", "Drag a loop around the outlines to delete.", 0),
    "Exclude": Tool("Shift-X", "Click a cell to exclude it, or to restore a dropped one.", 1),
}
_CLICK_SLIP = 4


class Tools(QObject):
    """The tool in hand. It acts on the nuclei if their layer is selected and it can."""

    chosen = Signal(str)
    said = Signal(str)

    def __init__(self, canvas: Canvas, editor: Editor, parent: QObject) -> None:
        super().__init__(parent)
        self._canvas, self._editor = canvas, editor
        self.name = ""
        self._clicks: list[Matrix] = []

    def choose(self, name: str) -> None:
        """Take a tool, or put it down if it is in hand; "" puts any down."""
        self.name, self._clicks = "" if name == self.name else name, []
        if (layer := self._find_layer()) is not None:
            self._canvas.viewer.layers.selection.active = layer
            layer.mode = "pan_zoom"
            layer.mouse_pan = not self.name or TOOLS[self.name].clicks > 0
        self.chosen.emit(self.name)
        self.said.emit(TOOLS[self.name].hint if self.name else "")

    def forget_clicks(self) -> None:
        """Start the tool afresh, as on another field."""
        self._clicks = []

    def paint(self, mode: str) -> None:
        """Take napari's brush (``paint``) or eraser (``erase``)."""
        self.choose("")
        if (layer := self._find_layer()) is not None:
            layer.mode = mode
            self.said.emit(
                "Pick the outline to paint with key 5, or a new one with M." * (mode == "paint")
            )

    def follow_mouse(self, viewer: Any, event: Any) -> Iterator[None]:
        """napari's drag callback."""
        layer = self._find_layer()
        if not self.name or layer is None or layer.mode != "pan_zoom" or event.button != 1:
            return
        tool, start, world = TOOLS[self.name], np.array(event.pos), [event.position[-2:]]
        yield
        while event.type == "mouse_move":
            world.append(event.position[-2:])
            if not tool.clicks:
                self._canvas.show_stroke(
                    (np.array(world) - self._canvas.offset) / self._canvas.scale
                )
            yield
        points = np.array([layer.world_to_data(point) for point in [*world, event.position[-2:]]])
        if not tool.clicks:
            self._canvas.show_stroke(points[:0])
            self._use(layer, points)
        elif np.abs(event.pos - start).max() <= _CLICK_SLIP:
            self._clicks.append(points[0])
            if len(self._clicks) == tool.clicks:
                self._use(layer, np.array(self._clicks))
            else:
                self.said.emit("Now click the other one.")

    def _find_layer(self) -> Any:
        nuclei = self._canvas.find("nuclei")
        on_nuclei = nuclei is not None and self._canvas.viewer.layers.selection.active == nuclei
        return (
            nuclei
            if on_nuclei and self.name not in ("Link bud", "Exclude")
            else self._canvas.find("outlines")
        )

    def _use(self, layer: Any, points: Matrix) -> None:
        self._clicks = []
        self._editor.flush()
        if self._editor.outlines is None:
            return
        try:
            self._editor.apply(
                self._edit(self._editor.outlines, points, layer == self._canvas.find("nuclei"))
            )
        except PlastError as error:
            self.said.emit(str(error))

    def _edit(self, outlines: Outlines, points: Matrix, on_nuclei: bool) -> Outlines:
        from napari_plast.imaging import edits
        from napari_plast.imaging.steps import find_cells

        view = self._editor.view
        labels = outlines.nuclei if on_nuclei else outlines.bodies
        assert view is not None
        assert labels is not None
        pixels = [(int(y), int(x)) for y, x in np.rint(points)] if TOOLS[self.name].clicks else []
        if any(min(pixel) < 0 or np.greater_equal(pixel, labels.shape).any() for pixel in pixels):
            raise PlastError("That is outside the image.")
        ids = [int(labels[pixel]) for pixel in pixels]
        if self.name == "Link bud":
            return edits.toggle_link(outlines, *ids)
        if self.name == "Exclude":
            cell = edits.find_cell(outlines, ids[0])
            kept = find_cells(view.prepared, outlines, view.recipe.settings).table.kept
            return edits.set_verdict(outlines, cell, cell not in kept)
        if self.name == "Merge" and not on_nuclei:
            return edits.merge_bodies(outlines, *ids)

        def add() -> Any:
            image = None if on_nuclei else view.prepared.raw.cell
            diameter = view.prepared.diameter * (0.45 if on_nuclei else 1)
            body = edits.find_missed_body(labels, image, pixels[0], diameter)
            return np.where(body, np.int32(edits.find_free_id(outlines)), labels)

        changes: dict[str, Callable[[], Any]] = {
            "Merge": lambda: edits.merge_labels(labels, *ids),
            "Split": lambda: edits.split_labels(labels, points, edits.find_free_id(outlines)),
            "Add": add,
            "Delete": lambda: edits.delete_labels(labels, ids),
            "Delete region": lambda: edits.delete_labels(
                labels, edits.find_in_region(labels, points)
            ),
        }
        return replace(outlines, **{"nuclei" if on_nuclei else "bodies": changes[self.name]()})
