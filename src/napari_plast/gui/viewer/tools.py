"""The correction tools: what a click or a drawn line does to the outlines."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from qtpy.QtCore import QObject, Signal

from napari_plast.arrays import Matrix
from napari_plast.errors import PlastError
from napari_plast.gui.viewer.canvas import Canvas
from napari_plast.gui.viewer.editor import Editor
from napari_plast.gui.viewer.judgements import trace
from napari_plast.imaging.outlines import Outlines

if TYPE_CHECKING:
    from napari_plast.project.pipeline.field import FieldView

PAN = "pan_zoom"
CLICK_SLIP = 4
"""How far, in pixels of the screen, the mouse may move in what still counts as a click."""
_NUCLEUS_IN_DIAMETERS = 0.45


@dataclass(frozen=True)
class Tool:
    """A tool's shortcut and instruction.

    Attributes
    ----------
    clicks
        How many it takes; 0 for a drawn line.
    mode
        The layer's mode. For the brush and the eraser it is napari's, as are their keys.
    """

    key: str
    hint: str
    clicks: int = 0
    mode: str = PAN


TOOLS = {
    "Add": Tool("Shift-N", "Click the middle of a missed cell.", 1),
    "Delete": Tool("Shift-D", "Click an outline to delete it.", 1),
    "Merge": Tool("Shift-J", "Click two outlines to make them one.", 2),
    "Split": Tool("Shift-K", "Drag a line right across an outline."),
    "Link bud": Tool("Shift-L", "Click a bud and its mother, to link or unlink them.", 2),
    "Exclude": Tool("Shift-X", "Click a cell to exclude it, or to restore a dropped one.", 1),
    "Brush": Tool(
        "2", "Start in a cell to extend it, or draw a loop around a new one.", 0, "paint"
    ),
    "Eraser": Tool("1", "Drag over what is no part of the cell.", 0, "erase"),
    "Delete region": Tool("Shift-R", "Drag a loop around the outlines to delete."),
}


class Tools(QObject):
    """The tool in hand. It acts on the nuclei if their layer is selected and it can."""

    chosen = Signal(str)
    said = Signal(str)

    def __init__(self, canvas: Canvas, editor: Editor, parent: QObject) -> None:
        super().__init__(parent)
        self._canvas, self._editor = canvas, editor
        self.name = ""
        self._clicks: list[Matrix] = []
        editor.changed.connect(self._watch_layers)

    @property
    def hint(self) -> str:
        """How the tool in hand is used."""
        return TOOLS[self.name].hint if self.name else ""

    def choose(self, name: str) -> None:
        """Take a tool, or put it down if it is in hand; "" puts any down."""
        self.name = name = "" if name == self.name else name
        if (layer := self._find_layer()) is not None:
            self._canvas.viewer.layers.selection.active = layer
            layer.visible = True
            layer.mode = TOOLS[name].mode if name else PAN
            layer.mouse_pan = not name or TOOLS[name].clicks > 0
        self._take(name)

    def forget_clicks(self) -> None:
        """Start the tool afresh, as on another field."""
        if self._clicks:
            self._clicks = []
            self._canvas.show_stroke(np.zeros((0, 2)))

    def follow_mouse(self, viewer: Any, event: Any) -> Iterator[None]:
        """napari's drag callback, which comes before the layer's own."""
        layer = self._find_layer()
        if layer is None or not layer.visible or viewer.layers.selection.active != layer:
            return
        if layer.mode == "paint":
            self._load_brush(layer, layer.world_to_data(event.position[-2:]))
        if layer.mode in ("paint", "erase"):
            # The rest of a stroke must not land on the next field.
            with self._editor.holding():
                yield
                while event.type == "mouse_move":
                    yield
            return
        if not self.name or layer.mode != PAN or TOOLS[self.name].mode != PAN or event.button != 1:
            return
        name, start, world = self.name, np.array(event.pos), [event.position[-2:]]
        tool, opened = TOOLS[name], self._editor.opened
        yield
        while event.type == "mouse_move":
            world.append(event.position[-2:])
            if not tool.clicks:
                self._canvas.show_stroke(np.array(world))
            yield
        # Another field may have come meanwhile, on which this was not drawn.
        if opened != self._editor.opened or self._editor.outlines is None:
            self._canvas.show_stroke(np.zeros((0, 2)))
            return
        points = np.array([layer.world_to_data(point) for point in [*world, event.position[-2:]]])
        if not tool.clicks:
            self._canvas.show_stroke(points[:0])
        elif np.abs(event.pos - start).max() > CLICK_SLIP:
            return
        elif tool.clicks == 2 and not self._clicks:
            self._hold_first(layer, points[0])
            return
        else:
            points = np.array([*self._clicks, points[0]])
        self.forget_clicks()
        self._editor.apply(partial(make_edit, name, points, layer == self._canvas.find("nuclei")))

    def _take(self, name: str) -> None:
        self.name = name
        self.forget_clicks()
        self.chosen.emit(name)
        self.said.emit(self.hint)

    def _watch_layers(self) -> None:
        from napari_plast.imaging.edits import find_free_id

        for layer in map(self._canvas.find, ("outlines", "nuclei")):
            if layer is not None and self._editor.outlines is not None:
                layer.events.mode.connect(self._follow_mode)
                # With a new label selected, napari's bucket and polygon draw a new cell, and do not
                # add to whichever was selected last.
                if layer.mode != "paint" and layer.visible:
                    layer.selected_label = find_free_id(self._editor.outlines)

    def _follow_mode(self, event: Any) -> None:
        """napari's own keys and buttons change the tool too."""
        if event.mode != (TOOLS[self.name].mode if self.name else PAN):
            names = (name for name, tool in TOOLS.items() if tool.mode == event.mode != PAN)
            self._take(next(names, ""))

    def _load_brush(self, layer: Any, point: Matrix) -> None:
        from napari_plast.imaging.edits import find_free_id

        if self._editor.outlines is not None:
            layer.selected_label = find_label(layer.data, point, layer.brush_size / 2) or max(
                find_free_id(self._editor.outlines), int(layer.data.max()) + 1
            )

    def _hold_first(self, layer: Any, point: Matrix) -> None:
        if label := find_label(layer.data, point):
            self._clicks = [point]
            self._canvas.show_stroke(trace(layer.data, label) + layer.translate)
            self.said.emit("Now click the other one.")
        else:
            self.said.emit("That is background; click inside an outline.")

    def _find_layer(self) -> Any:
        nuclei = self._canvas.find("nuclei")
        on_nuclei = nuclei is not None and self._canvas.viewer.layers.selection.active == nuclei
        return (
            nuclei
            if on_nuclei and self.name not in ("Link bud", "Exclude")
            else self._canvas.find("outlines")
        )


def find_label(labels: Any, point: ArrayLike, reach: float = 0) -> int:
    """Give the label nearest to a point, within a reach; 0 if there is none."""
    middle, side = np.rint(point).astype(int), int(reach)
    corner = np.maximum(middle - side, 0)
    end = np.maximum(middle + side + 1, 0)
    near = np.argwhere(labels[corner[0] : end[0], corner[1] : end[1]]) + corner
    return int(labels[tuple(near[np.hypot(*(near - middle).T).argmin()])]) if len(near) else 0


def make_edit(tool: str, points: Matrix, on_nuclei: bool, view: "FieldView") -> Outlines:
    """Give a view's outlines after a tool was used at some (y, x) points."""
    from napari_plast.imaging import edits

    outlines = view.outlines
    assert outlines is not None
    assert view.cells is not None
    labels = outlines.nuclei if on_nuclei else outlines.bodies
    assert labels is not None
    pixels = [(int(y), int(x)) for y, x in np.rint(points)] if TOOLS[tool].clicks else []
    if any(min(pixel) < 0 or np.greater_equal(pixel, labels.shape).any() for pixel in pixels):
        raise PlastError("That is outside the image.")
    ids = [int(labels[pixel]) for pixel in pixels]
    if tool == "Link bud":
        return edits.toggle_link(outlines, *ids)
    if tool == "Exclude":
        cell = edits.find_cell(outlines, ids[0])
        return edits.set_verdict(outlines, cell, cell not in view.cells.table.kept)
    if tool == "Merge" and not on_nuclei:
        return edits.merge_bodies(outlines, *ids)

    def add() -> Any:
        raw, diameter = view.prepared.raw, view.prepared.diameter
        cell, others = (None, [raw.nucleus]) if on_nuclei else (raw.cell, [raw.nucleus, raw.signal])
        diameter *= _NUCLEUS_IN_DIAMETERS if on_nuclei else 1
        shown = [image for image in others if image is not None]
        body = edits.find_missed_body(labels, cell, pixels[0], diameter, shown)
        return np.where(body, np.int32(edits.find_free_id(outlines)), labels)

    changes: dict[str, Callable[[], Any]] = {
        "Merge": lambda: edits.merge_labels(labels, *ids),
        "Split": lambda: edits.split_labels(labels, points, edits.find_free_id(outlines)),
        "Add": add,
        "Delete": lambda: edits.delete_labels(labels, ids),
        "Delete region": lambda: edits.delete_labels(labels, edits.find_in_region(labels, points)),
    }
    return replace(outlines, **{"nuclei" if on_nuclei else "bodies": changes[tool]()})
