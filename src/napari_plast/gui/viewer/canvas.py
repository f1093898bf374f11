"""The layers that show a field. They are known by their metadata, never by their names."""

from collections.abc import Callable, Mapping
from contextlib import nullcontext
from typing import Any

import numpy as np
from napari import layers
from napari.utils import Colormap
from napari.utils.colormaps import ensure_colormap
from qtpy.QtWidgets import QOpenGLWidget

from napari_plast.arrays import Image, Matrix
from napari_plast.gui.jobs import make_delay
from napari_plast.gui.viewer import fast_layers
from napari_plast.gui.viewer.corner_text import CornerText
from napari_plast.gui.viewer.fast_layers import Labels, colour_labels
from napari_plast.gui.viewer.judgements import Judgements
from napari_plast.gui.viewer.planes import LazyPlanes
from napari_plast.gui.viewer.scale_bar import ScaleBar
from napari_plast.imaging.cells import Reason

KEPT, DROPPED, NUCLEI = "#56B4E9", "#E69F00", "#CC79A7"
# Values are drawn over the protein's green, so this colour map has no green in it.
HIGH_IS_BRIGHT = ensure_colormap("plasma")
LOW_IS_BRIGHT = Colormap(HIGH_IS_BRIGHT.colors[::-1], name="plasma, reversed")
_ROLE = "plast"
_MOST_REASONS, _REST_MS = 300, 500
# On smaller cells than this, in pixels of the screen, the reasons would cover their neighbours.
_READABLE_CELL = 64
_NAMES = {"nuclei": "nuclear outlines", "links": "bud links", "reasons": "why dropped"}
Shift = tuple[int, int]


def is_ours(layer: Any) -> bool:
    """Tell whether a `Canvas` added a layer."""
    return _ROLE in layer.metadata


def get_role(layer: Any) -> str | None:
    """Give what a `Canvas` added a layer as."""
    return layer.metadata.get(_ROLE)  # type: ignore[no-any-return]


class Canvas:
    """Shows one field at a time. Layers are reused, which is fast and keeps the user's styles.

    The viewer's world is measured in pixels of the signal.

    Attributes
    ----------
    caption
        What is written in the corner, above the frame and the plane.
    """

    def __init__(self, viewer: Any) -> None:
        self.viewer = viewer
        self.caption = self._place = ""
        self._links: Matrix = np.zeros((0, 2, 2))
        self._whole: tuple[object, ...] = ()
        self._surface = viewer.window.main_menu.window().findChild(QOpenGLWidget)
        self.scale_bar = ScaleBar(self._surface, viewer)
        self.corner = CornerText(self._surface)
        self._added: Any = None
        self._thumbnails: set[Callable[[], None]] = set()
        self._at_rest = make_delay(self._surface, self._draw_thumbnails)
        viewer.scene.camera.events.zoom.connect(self._fit_reasons)
        viewer.canvas.events.size.connect(self._follow_size)
        viewer.layers.events.inserted.connect(self._disown_copy)
        viewer.layers.events.removing.connect(self._take_context)

    def find(self, role: str) -> Any:
        """Give the layer with a role; None if there is none, or the user deleted it."""
        return next(
            (layer for layer in self.viewer.layers if layer.metadata.get(_ROLE) == role), None
        )

    def clear(self, prefix: str = "") -> None:
        """Remove our layers whose roles begin with ``prefix``; by default, all."""
        ours = [one for one in self.viewer.layers if is_ours(one)]
        if gone := [one for one in ours if one.metadata[_ROLE].startswith(prefix)]:
            # napari would otherwise collect all garbage after each layer.
            with self.viewer.layers.batched_update():
                for layer in gone:
                    self.viewer.layers.remove(layer)
        if not prefix:
            self._links, self._place = self._links[:0], ""
            self.scale_bar.hide()
            self.show_text("")

    def show_image(
        self,
        role: str,
        image: Image,
        shift: Shift = (0, 0),
        stack: LazyPlanes | None = None,
        keeps_contrast: bool = False,
        **style: Any,
    ) -> Any:
        """Show an image, or the ``stack`` that it is a plane of, with its contrast stretched."""
        keeps_contrast &= self.find(role) is not None
        low, high = style.pop("limits", None) or np.quantile(image[::2, ::2], [0.02, 0.9995])
        limits = float(low), float(high if high > low else low + max(abs(low), 1))
        style |= {"contrast_limits": limits, "rgb": False}
        layer = self._show(role, fast_layers.Image, stack or image, shift, **style)
        if not keeps_contrast:
            layer.contrast_limits_range = (
                min(np.nanmin(image, initial=low), low),
                max(np.nanmax(image, initial=low), limits[1]),
            )
            layer.contrast_limits = limits
        return layer

    def show_labels(
        self, role: str, labels: Matrix | Any, shift: Shift, colour: str | None = None
    ) -> Any:
        """Show a copy of some labels, as outlines in a ``colour``, or else transparent."""
        is_new = self.find(role) is None
        colours = colour_labels({}, colour or "transparent")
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
            layer.colormap = colour_labels(dict.fromkeys(labels, DROPPED), KEPT)

    def show_reasons(self, role: str, judgements: Judgements) -> Any:
        """Write on each dropped cell why it was."""
        # Cells at the edge get no words, since the reason is plain to see.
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
        look = {
            "face_color": "transparent",
            "border_width": 0.06,
            "opacity": 1,
            "antialiasing": 0.5,
        }
        layer = self._show(role, layers.Points, centres, (0, 0), **look)
        layer.editable = False
        if len(centres):
            layer.size, layer.border_color, layer.face_color = widths, colours, "transparent"

    def show_tracks(self, role: str, points: Matrix, **style: Any) -> None:
        """Add napari's layer of tracks, whose rows are a track and a place on every axis."""
        layer = self._show(role, layers.Tracks, points, (0, 0), **style)
        layer.editable = False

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
        axes: tuple[slice | None, ...] = (),
        **style: Any,
    ) -> Any:
        """Give the rim of each cell the colour of its value, with a colour bar.

        ``axes`` is an index that gives the picture more axes, to lie in a stack of the user's.
        """
        from napari_plast.imaging.objects import Objects

        objects = Objects(rims)
        known = np.array([values.get(cell, np.nan) for cell in objects.ids.tolist()], np.float32)
        image = np.where(rims > 0, objects.paint(known), np.float32(np.nan))
        finite = known[np.isfinite(known)]
        limits = limits or ((finite.min(), finite.max()) if finite.size else (0, 1))
        layer = self.show_image(role, image[axes], colormap=colormap, limits=limits, **style)
        layer.colormap, layer.visible, layer.colorbar.visible = colormap, True, True
        return layer

    def show_text(self, text: str) -> None:
        """Write in the corner of the canvas."""
        self.caption = text
        self.show_place(self._place)

    def show_place(self, place: str) -> None:
        """Write, below the caption, which frame and plane are on view."""
        self._place = place
        self.corner.write(self.caption, place)

    def fit(self) -> None:
        """Fill the canvas with our images, and keep it filled until the user zooms or moves."""
        ours = [one for one in self.viewer.layers if is_ours(one) and one.visible]
        if images := [one for one in ours if isinstance(one, layers.Image)]:
            size = np.max([np.multiply(one.data.shape[-2:], one.scale[-2:]) for one in images], 0)
            camera = self.viewer.scene.camera
            camera.center, camera.zoom = tuple((size - 1) / 2), min(self.viewer.canvas.size / size)
            self._whole = self._get_camera()

    def look_at(self, point: tuple[float, float], width: float) -> None:
        """Centre on a point of the signal, with about ``width`` of its pixels in view."""
        camera = self.viewer.scene.camera
        camera.center, camera.zoom = point, min(self.viewer.canvas.size) / width

    def _get_camera(self) -> tuple[object, ...]:
        """Give where the camera points. Its zoom is left out, as resizing the window changes it."""
        return tuple(np.round(self.viewer.scene.camera.center[-2:], 1))

    def _follow_size(self) -> None:
        self.corner.place()
        if self._whole == self._get_camera():
            self.fit()

    def _put_off(self, draw_thumbnail: Callable[[], None]) -> None:
        self._thumbnails.add(draw_thumbnail)
        self._at_rest.start(_REST_MS)

    def _draw_thumbnails(self) -> None:
        while self._thumbnails:
            self._thumbnails.pop()()

    def _disown_copy(self, event: Any) -> None:
        """A layer that the user made from one of ours has its metadata, but is theirs to keep."""
        if event.value is not self._added:
            event.value.metadata.pop(_ROLE, None)
        self._added = None

    def _take_context(self) -> None:
        """Have a removed layer's shaders deleted in the OpenGL context that drew them.

        napari deletes them in whichever is current, mostly the one in which Qt paints the window.
        Mesa then frees them later and leaves the canvas with no shader, so that it crashes on
        drawing the same one again, as it does when a lone image is left.
        """
        self._surface.makeCurrent()

    def _fit_reasons(self) -> None:
        zoom = self.viewer.scene.camera.zoom
        for layer in self.viewer.layers:
            if is_ours(layer) and "reasons" in layer.metadata:
                layer.text.visible = bool(layer.metadata["diameter"] * zoom >= _READABLE_CELL)

    def _show(self, role: str, kind: Any, data: Any, shift: Shift, **style: Any) -> Any:
        layer = self.find(role)
        if layer is None:
            active, name = self.viewer.layers.selection.active, _NAMES.get(role, role)
            translate = (*[0] * (data.ndim - 2), *shift) if any(shift) else None
            self._added = kind(
                data, name=name, metadata={_ROLE: role}, translate=translate, **style
            )
            layer = self.viewer.add_layer(self._added)
            layer.put_off = self._put_off
            if isinstance(active, Labels):
                self.viewer.layers.selection.active = active
            return layer
        # napari works out its sliders anew after any layer's data is set, which takes a third of
        # the time to show a field. Should it rename that method, only this saving is lost.
        fit_sliders = getattr(self.viewer, "_on_layers_change", None)
        keeps_extent = kind in (layers.Points, layers.Vectors) or layer.data.shape == data.shape
        with (
            layer.events.data.blocker(fit_sliders)
            if fit_sliders and keeps_extent
            else nullcontext()
        ):
            layer.data = data
        move(layer, shift)
        return layer


def move(layer: Any, shift: Shift) -> None:
    """Lay a layer this far down and right of the signal."""
    if not np.array_equal(layer.translate[-2:], shift):
        layer.translate = (*layer.translate[:-2], *shift)
