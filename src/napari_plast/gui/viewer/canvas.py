"""The layers that show a field. They are known by their metadata, never by their names."""

from collections.abc import Iterable, Mapping
from itertools import cycle
from typing import TYPE_CHECKING, Any

import numpy as np
from napari import layers
from napari.utils import Colormap
from napari.utils.colormaps import ensure_colormap

from napari_plast.arrays import Image, Matrix
from napari_plast.gui.viewer.judgements import Judgements
from napari_plast.gui.viewer.labels import LabelColours, Labels
from napari_plast.imaging.cells import Reason
from napari_plast.model import is_marker, name_marker

if TYPE_CHECKING:
    from napari_plast.project.pipeline.field import FieldView

KEPT, DROPPED, NUCLEI = "#56B4E9", "#E69F00", "#CC79A7"
# No green, which is the signal's.
HIGH_IS_BRIGHT = ensure_colormap("plasma")
LOW_IS_BRIGHT = Colormap(HIGH_IS_BRIGHT.colors[::-1], name="plasma, reversed")
_ROLE = "plast"
_MOST_REASONS = 300
# On smaller cells than this, in pixels of the screen, the reasons would cover each other.
_READABLE_CELL = 28
_CHANNEL_STYLES: dict[str, dict[str, Any]] = {
    "cell": {"colormap": "gray", "gamma": 1.6, "opacity": 0.7},
    "nucleus": {"colormap": "magenta", "blending": "additive", "visible": False},
    "signal": {"colormap": "green", "blending": "additive"},
}
_NAMES = {"nuclei": "nuclear outlines", "links": "bud links", "reasons": "why dropped"}
_MARKER_COLOURS = ("magenta", "cyan", "yellow")
_SPARE_COLOURS = ("green", "magenta", "gray", "cyan", "yellow")
Shift = tuple[int, int]


def is_ours(layer: Any) -> bool:
    """Tell whether a `Canvas` added a layer."""
    return _ROLE in layer.metadata


def _choose_styles(roles: Iterable[str]) -> dict[str, dict[str, Any]]:
    """Give the look of each role, and of each marker among these. The first takes magenta."""
    markers = {
        key: {"colormap": colour, "blending": "additive"}
        for key, colour in zip(filter(is_marker, roles), cycle(_MARKER_COLOURS))
    }
    nucleus = _CHANNEL_STYLES["nucleus"] | ({"colormap": "blue"} if markers else {})
    return _CHANNEL_STYLES | {"nucleus": nucleus} | markers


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
        self._links: Matrix = np.zeros((0, 2, 2))
        viewer.scene.camera.events.zoom.connect(self._fit_reasons)

    @property
    def caption(self) -> str:
        """What is written in the corner."""
        return str(self.viewer.canvas.overlays.text.text)

    def find(self, role: str) -> Any:
        """Give the layer with a role; None if there is none, or the user deleted it."""
        return next(
            (layer for layer in self.viewer.layers if layer.metadata.get(_ROLE) == role), None
        )

    def clear(self, prefix: str = "") -> None:
        """Remove our layers whose roles begin so."""
        for layer in list(self.viewer.layers):
            if is_ours(layer) and layer.metadata[_ROLE].startswith(prefix):
                self.viewer.layers.remove(layer)
        if not prefix:
            self._links = self._links[:0]
            self.show_text("")

    def to_signal(self, world: Matrix) -> Matrix:
        """Give points of the viewer's world in pixels of the signal."""
        return (world - self.offset) / self.scale

    def show_raw(self, channels: Mapping[str, Any]) -> None:
        """Show images as their files hold them, by role or under any other name."""
        self.clear()
        styles = _choose_styles(channels)
        spare = cycle(_SPARE_COLOURS if len(channels) > 1 else ["gray"])
        largest = max((image.shape for image in channels.values()), default=(1, 1))
        for role in sorted(channels, key=lambda role: (role == "mask", role != "cell")):
            image, name = channels[role], f"preview: {role}"
            if role == "mask":
                layer = self.show_labels(name, image, (0, 0), KEPT)
                layer.editable = False
            else:
                style = styles.get(role) or {
                    "colormap": next(spare),
                    "blending": "additive",
                }
                layer = self.show_image(name, image, **{**style, "visible": True})
            layer.name = name_marker(role)
            layer.scale = self.scale * np.divide(largest, image.shape)
        self.viewer.reset_view()

    def show_channels(self, view: "FieldView") -> None:
        """Show the raw channels, aligned."""
        prepared = view.prepared
        # A hidden layer would keep the extent of the last field.
        for layer in [one for one in self.viewer.layers if is_ours(one) and not one.visible]:
            is_plane = isinstance(layer, layers.Image | Labels)
            if is_plane and layer.data.shape != prepared.raw.signal.shape:
                self.viewer.layers.remove(layer)
        planes = prepared.raw.planes
        for layer in [one for one in self.viewer.layers if is_ours(one)]:
            role = layer.metadata[_ROLE]
            if (role in _CHANNEL_STYLES or is_marker(role)) and role not in planes:
                self.viewer.layers.remove(layer)
        for role, style in _choose_styles(planes).items():
            if role in planes:
                # Where nothing else shows the cells, their nuclei do.
                look = style | {"visible": True} if prepared.raw.cell is None else style
                self.show_image(role, planes[role], prepared.shifts.get(role), **look)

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
        """Show a copy of some labels: as lines of one colour, or else with none yet."""
        is_new = self.find(role) is None
        colours = LabelColours(color_dict={0: "transparent", None: colour or "transparent"})
        look = {"opacity": 1 if colour else 0.5, "colormap": colours}
        layer = self._show(role, Labels, labels.astype(np.int32), shift, **look)
        if is_new and colour:
            # A line of one pixel vanishes when a large image is shown whole.
            layer.contour, layer.brush_size = 1 + max(labels.shape) // 1100, 5
        return layer

    def annotate(self, judgements: Judgements) -> None:
        """Join buds to their mothers, and write why cells were dropped."""
        self._links = judgements.links
        self.show_stroke(np.zeros((0, 2)))
        self.show_reasons("reasons", judgements)

    def judge_labels(self, layer: Any, judgements: Judgements) -> None:
        """Draw a layer's bodies as kept or dropped, and give it their table."""
        layer.features = bodies = judgements.bodies
        labels = bodies.loc[bodies["reason"] != "", "index"].tolist()
        if layer.metadata.get("dropped", []) != labels:
            layer.metadata["dropped"] = labels
            colours = {0: "transparent", None: KEPT, **dict.fromkeys(labels, DROPPED)}
            layer.colormap = LabelColours(color_dict=colours)

    def show_reasons(self, role: str, judgements: Judgements) -> Any:
        """Write on each dropped cell why it was."""
        # That a cell is at the edge can be seen.
        reasons = judgements.dropped[judgements.dropped["reason"] != Reason.EDGE]
        reasons = reasons.head(_MOST_REASONS).reset_index(drop=True)
        if (layer := self.find(role)) is not None and layer.metadata["reasons"].equals(reasons):
            return layer
        text = {"string": "{reason}", "color": DROPPED, "size": 9, "anchor": "center"}
        look = {"features": reasons[["reason"]], "text": text, "size": 0}
        layer = self._show(role, layers.Points, reasons[["y", "x"]].to_numpy(), (0, 0), **look)
        layer.features = reasons[["reason"]]
        layer.editable = False
        layer.metadata.update(reasons=reasons, diameter=judgements.diameter)
        self._fit_reasons()
        return layer

    def show_rings(self, role: str, centres: Matrix, widths: Any, colours: list[str]) -> None:
        """Draw a ring around each of some points of the signal."""
        look = {"face_color": "transparent", "border_width": 0.1, "opacity": 1, "antialiasing": 0.5}
        layer = self._show(role, layers.Points, centres, (0, 0), **look)
        layer.editable = False
        if len(centres):
            layer.size, layer.border_color, layer.face_color = widths, colours, "transparent"

    def show_stroke(self, points: Matrix) -> None:
        """Show a line, such as the one being drawn, among the links between buds and mothers."""
        stroke = np.stack([points[:-1], np.diff(points, axis=0)], axis=1)
        look = {"edge_color": "white", "edge_width": 1, "vector_style": "line", "opacity": 0.9}
        lines, layer = np.concatenate([self._links, stroke]), self.find("links")
        if layer is None or not np.array_equal(layer.data, lines):
            self._show("links", layers.Vectors, lines, (0, 0), **look)

    def show_values(
        self,
        role: str,
        rims: Any,
        values: Mapping[int, float],
        colormap: Colormap = HIGH_IS_BRIGHT,
        limits: tuple[float, float] | None = None,
    ) -> Any:
        """Give the rim of each cell the colour of its value, with a colour bar."""
        from napari_plast.imaging.objects import Objects

        objects = Objects(rims)
        known = np.array([values.get(cell, np.nan) for cell in objects.ids.tolist()], np.float32)
        image = np.where(rims > 0, objects.paint(known), np.float32(np.nan))
        finite = known[np.isfinite(known)]
        limits = limits or ((finite.min(), finite.max()) if finite.size else (0, 1))
        layer = self.show_image(role, image, colormap=colormap, limits=limits)
        layer.colormap, layer.visible, layer.colorbar.visible = colormap, True, True
        return layer

    def show_text(self, text: str) -> None:
        """Write in the corner of the canvas."""
        overlay = self.viewer.canvas.overlays.text
        overlay.text, overlay.visible = text, bool(text)

    def look_at(self, point: tuple[float, float], width: float) -> None:
        """Centre on a point of the signal, with about ``width`` of its pixels in view."""
        camera = self.viewer.scene.camera
        camera.center = tuple(self.offset + self.scale * point)
        camera.zoom = min(self.viewer.canvas.size) / (width * self.scale.max())

    def _fit_reasons(self) -> None:
        zoom = self.viewer.scene.camera.zoom * self.scale.max()
        for layer in self.viewer.layers:
            if is_ours(layer) and "reasons" in layer.metadata:
                layer.text.visible = bool(layer.metadata["diameter"] * zoom >= _READABLE_CELL)

    def _show(self, role: str, kind: Any, data: Any, shift: Shift, **style: Any) -> Any:
        translate = self.offset + self.scale * shift
        layer = self.find(role)
        if layer is None:
            active = self.viewer.layers.selection.active
            place = {"scale": self.scale, "translate": translate}
            layer = self.viewer.add_layer(
                kind(
                    data,
                    name=_NAMES.get(role, name_marker(role)),
                    metadata={_ROLE: role},
                    **place,
                    **style,
                )
            )
            if isinstance(active, Labels):
                self.viewer.layers.selection.active = active
            return layer
        layer.data = data
        if not np.array_equal(layer.translate, translate):
            layer.translate = translate
        return layer
