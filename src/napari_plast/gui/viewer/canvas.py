"""The layers that show a field. They are known by their metadata, never by their names."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from napari import layers
from napari.utils import Colormap, DirectLabelColormap
from napari.utils.colormaps import ensure_colormap

from napari_plast.arrays import Image, Matrix
from napari_plast.imaging.cells import Cells
from napari_plast.imaging.outlines import Outlines

if TYPE_CHECKING:
    from napari_plast.project.pipeline.field import FieldView

KEPT, DROPPED, NUCLEI = "#56B4E9", "#E69F00", "#CC79A7"
LOW_IS_BRIGHT = Colormap(ensure_colormap("viridis").colors[::-1], name="viridis, reversed")
_ROLE = "plast"
_MOST_REASONS = 300
_CHANNEL_STYLES: dict[str, dict[str, Any]] = {
    "cell": {"colormap": "gray", "gamma": 1.6},
    "nucleus": {"colormap": "magenta", "blending": "additive", "visible": False},
    "signal": {"colormap": "green", "blending": "additive"},
}
Shift = tuple[int, int]


class Labels(layers.Labels):  # type: ignore[misc]
    """Labels whose undo is the editor's, which also covers links and never leaves its field.

    The class keeps its parent's name because napari finds a layer's writers by it.
    """

    step: Callable[[int], None] | None = None

    def undo(self) -> None:
        if self.step:
            self.step(-1)

    def redo(self) -> None:
        if self.step:
            self.step(1)


class Canvas:
    """Shows one field at a time. Layers are reused, which is fast and keeps the user's styles.

    Attributes
    ----------
    scale, offset
        Where the signal's pixels lie in the viewer's world.
    """

    def __init__(self, viewer: Any) -> None:
        self.viewer = viewer
        self.scale, self.offset = np.ones(2), np.zeros(2)
        self._links = np.zeros((0, 2, 2))

    def find(self, role: str) -> Any:
        """Give the layer with a role; None if there is none, or the user deleted it."""
        return next(
            (layer for layer in self.viewer.layers if layer.metadata.get(_ROLE) == role), None
        )

    def clear(self, prefix: str = "") -> None:
        """Remove our layers whose roles begin so."""
        for layer in list(self.viewer.layers):
            if _ROLE in layer.metadata and layer.metadata[_ROLE].startswith(prefix):
                self.viewer.layers.remove(layer)
        if not prefix:
            self.show_text("")

    def show_channels(self, view: "FieldView") -> None:
        """Show the raw channels, aligned."""
        prepared, before = view.prepared, self.find("signal")
        is_new_size = before is None or before.data.shape != prepared.raw.signal.shape
        for role, style in _CHANNEL_STYLES.items():
            if (image := getattr(prepared.raw, role)) is not None:
                self.show_image(role, image, getattr(prepared.shifts, role, (0, 0)), **style)
        if is_new_size:
            self.viewer.reset_view()

    def show_image(self, role: str, image: Image, shift: Shift = (0, 0), **style: Any) -> Any:
        """Show an image, with its contrast stretched."""
        low, high = style.pop("limits", None) or np.quantile(image[::2, ::2], [0.02, 0.9995])
        limits = float(low), float(high if high > low else low + max(abs(low), 1))
        layer = self._show(role, layers.Image, image, shift, contrast_limits=limits, **style)
        layer.contrast_limits_range = (
            min(np.nanmin(image, initial=low), low),
            max(np.nanmax(image, initial=low), limits[1]),
        )
        layer.contrast_limits = limits
        return layer

    def show_labels(
        self, role: str, labels: Matrix | Any, shift: Shift, colour: str | None = None
    ) -> Any:
        """Show a copy of some labels: as lines of one colour, or else filled."""
        is_new = self.find(role) is None
        layer = self._show(role, Labels, labels.copy(), shift, opacity=1 if colour else 0.5)
        if is_new and colour:
            # A line of one pixel vanishes when a large image is shown whole.
            layer.contour, layer.brush_size = 1 + max(labels.shape) // 1100, 5
            layer.colormap = DirectLabelColormap(color_dict={0: "transparent", None: colour})
        return layer

    def show_judgements(self, outlines: Outlines, cells: Cells, shift: Shift) -> None:
        """Colour the dropped cells and write why, join buds to mothers, and fill the features."""
        from napari_plast.imaging.buds import resolve_links
        from napari_plast.imaging.objects import Objects

        bodies = Objects(outlines.bodies)
        table = pd.DataFrame(vars(cells.table)).set_index("cell", drop=False)
        rows = table.loc[resolve_links(bodies.ids, outlines.links)].reset_index(drop=True)
        if (layer := self.find("outlines")) is not None:
            dropped = dict.fromkeys(bodies.ids[(rows["reason"] != "").to_numpy()].tolist(), DROPPED)
            layer.colormap = DirectLabelColormap(
                color_dict={0: "transparent", None: KEPT, **dropped}
            )
            about = rows[["cell", "reason", "confidence", "brightness"]].round(2)
            layer.features = about.assign(index=bodies.ids)
        middles = np.column_stack([bodies.mean(axis) for axis in bodies.coordinates]) + shift
        centres = dict(zip(bodies.ids.tolist(), middles, strict=True))
        pairs = [(b, m) for b, m in outlines.links.items() if b in centres and m in centres]
        self._links = np.array([(centres[b], centres[m] - centres[b]) for b, m in pairs]).reshape(
            -1, 2, 2
        )
        self.show_stroke(np.zeros((0, 2)))
        reasons = table[table["reason"] != ""].head(_MOST_REASONS).replace("at the edge", "edge")
        text = {"string": "{reason}", "color": DROPPED, "size": 8, "anchor": "upper_left"}
        look = {"features": reasons[["reason"]], "text": text, "size": 0}
        layer = self._show("reasons", layers.Points, reasons[["y", "x"]].to_numpy(), (0, 0), **look)
        layer.features = reasons[["reason"]].reset_index(drop=True)
        layer.editable = False

    def show_stroke(self, points: Matrix) -> None:
        """Show the line that is being drawn, among the links between buds and mothers."""
        stroke = np.stack([points[:-1], np.diff(points, axis=0)], axis=1)
        look = {"edge_color": "white", "edge_width": 0.8, "vector_style": "line"}
        self._show("links", layers.Vectors, np.concatenate([self._links, stroke]), (0, 0), **look)

    def show_values(
        self,
        role: str,
        cells: Cells,
        values: Mapping[int, float],
        colormap: str | Colormap,
        limits: tuple[float, float] | None = None,
    ) -> None:
        """Fill each cell with the colour of its value, with a colour bar."""
        from napari_plast.imaging.objects import Objects

        objects = Objects(cells.labels)
        known = np.array([values.get(cell, np.nan) for cell in objects.ids.tolist()], np.float32)
        image = np.where(cells.labels > 0, objects.paint(known), np.float32(np.nan))
        finite = known[np.isfinite(known)]
        limits = limits or ((finite.min(), finite.max()) if finite.size else (0, 1))
        layer = self.show_image(role, image, colormap=colormap, opacity=0.65, limits=limits)
        layer.colorbar.visible = True

    def show_text(self, text: str) -> None:
        """Write in the corner of the canvas."""
        overlay = self.viewer.canvas.overlays.text
        overlay.text, overlay.visible = text, bool(text)

    def look_at(self, point: tuple[float, float], width: float) -> None:
        """Centre on a point of the signal, with about ``width`` of its pixels in view."""
        camera = self.viewer.scene.camera
        camera.center = tuple(self.offset + self.scale * point)
        camera.zoom = min(self.viewer.canvas.size) / (width * self.scale.max())

    def _show(self, role: str, kind: Any, data: Any, shift: Shift, **style: Any) -> Any:
        translate = self.offset + self.scale * shift
        layer = self.find(role)
        if layer is None:
            active = self.viewer.layers.selection.active
            place = {"scale": self.scale, "translate": translate}
            layer = self.viewer.add_layer(
                kind(data, name=role, metadata={_ROLE: role}, **place, **style)
            )
            if isinstance(active, Labels):
                self.viewer.layers.selection.active = active
            return layer
        layer.data = data
        if not np.array_equal(layer.translate, translate):
            layer.translate = translate
        return layer
