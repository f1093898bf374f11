"""The layers of a field's channels, with napari's sliders for its planes and frames."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from qtpy.QtCore import QObject, Signal

from napari_plast.arrays import Image
from napari_plast.gui.jobs import make_delay
from napari_plast.gui.viewer.canvas import KEPT, Canvas, is_ours
from napari_plast.gui.viewer.colours import choose_looks, guess_looks
from napari_plast.gui.viewer.planes import LazyPlanes
from napari_plast.gui.wording import name_channel
from napari_plast.model import Role
from napari_plast.project.recording import AS_MEASURED, Recording, list_names

_REST_MS = 200


class Channels(QObject):
    """The image layers. Only they and the tracks have axes for time and depth.

    Outlines and other 2-D layers belong to one frame, so they are hidden while the slider is at
    another.
    """

    changed = Signal()
    frame_chosen = Signal(str)
    """The slider of time has come to rest on the field with this id."""

    def __init__(self, canvas: Canvas, parent: QObject) -> None:
        super().__init__(parent)
        self._canvas, self._dims = canvas, canvas.viewer.dims
        self.recording: Recording | None = None
        self._maxima: Mapping[str, Image] = {}
        self._hidden: list[Any] = []
        self._rest = make_delay(self, self._announce_frame)
        self._dims.events.point.connect(self._follow_sliders)

    @property
    def place(self) -> tuple[int, int]:
        """The frame and the plane at which the sliders stand."""
        recording, axes = self.recording, _list_axes(self.recording)
        # If the user has deleted every channel's layer, napari has no sliders left to read.
        if recording and all(self._canvas.find(key) is None for key in recording.images.planes):
            return recording.frame, AS_MEASURED
        at = dict(zip(reversed(axes), self._dims.point[-3::-1], strict=False))
        frame, plane = (
            min(max(round(at.get(axis, 0)), 0), axes.get(axis, 1) - 1)
            for axis in ("frame", "plane")
        )
        return frame, plane

    @property
    def is_elsewhere(self) -> bool:
        """Whether the slider is at another frame than the field's own."""
        return self.recording is not None and self.place[0] != self.recording.frame

    @property
    def is_resting(self) -> bool:
        """Whether no frame is about to be chosen."""
        return not self._rest.isActive()

    def clear(self) -> None:
        """Take all our layers off the canvas."""
        self.recording, self._hidden = None, []
        self._canvas.clear()
        self.changed.emit()

    def show(self, recording: Recording, move_slider: bool = True) -> None:
        """Show a field at the plane that was measured. Within a movie, the contrast stays."""
        before, canvas, planes = self.recording, self._canvas, recording.images.planes
        axes = _list_axes(recording)
        if before is None or (*before.images.planes, *_list_axes(before)) != (*planes, *axes):
            self.clear()
            before = None
        is_same_movie = before is not None and before.ids[1:] and before.ids == recording.ids
        keeps_contrast = bool(before and is_same_movie and before.read == recording.read)
        self.recording, self._maxima = recording, {}
        names = list_names(recording.field, recording.images)
        for key, look in choose_looks(names).items():
            own = axes if "frame" in axes or key in recording.images.volumes else {}
            shape, read = (*own.values(), *planes[key].shape), partial(self._read, recording, key)
            layer = canvas.show_image(
                key,
                planes[key],
                recording.shifts.get(key),
                LazyPlanes(shape, np.float32, read) if own else None,
                keeps_contrast,
                axis_labels=(*own, "y", "x"),
                **look,
            )
            if layer.metadata.get("channel") != names[key]:
                layer.metadata["channel"] = names[key]
                layer.name, layer.colormap = name_channel(key, names[key]), look["colormap"]
        canvas.scale_bar.set_pixel_size(recording.pixel_size)
        if move_slider:
            used = recording.measured_planes
            self._move_sliders(recording.frame, used[0] if len(used) == 1 else AS_MEASURED)
        self._follow_sliders()
        self.changed.emit()

    def show_files(self, images: Mapping[str, Any]) -> None:
        """Show single planes whose roles are not known yet, by their names."""
        self.clear()
        largest = max(image.shape for image in images.values())
        for place, look in guess_looks(names := list(images)).items():
            name = names[place]
            image, role = images[name], f"preview: {name}"
            if name == Role.MASK:
                layer = self._canvas.show_labels(role, image, (0, 0), KEPT)
                layer.editable = False
            else:
                layer = self._canvas.show_image(role, image, **(look if len(images) > 1 else {}))
            layer.name, layer.scale = name, np.divide(largest, image.shape)
        self._canvas.fit()

    def show_maxima(self, images: Mapping[str, Image]) -> None:
        """Show projections of some stacks in the place of what was measured, for this field."""
        if self.recording is not None:
            self._maxima = images
            self._move_sliders(self.place[0], AS_MEASURED)
            for key in self.recording.images.volumes:
                if (layer := self._canvas.find(key)) is not None:
                    layer.refresh()
            self._follow_sliders()

    def _read(self, recording: Recording, key: str, *at: int) -> Image:
        place = dict(zip(_list_axes(recording), at, strict=True))
        frame, plane = place.get("frame", 0), place.get("plane", AS_MEASURED)
        if (frame, plane) == (recording.frame, AS_MEASURED) and key in self._maxima:
            return self._maxima[key]
        return recording.read_plane(key, frame, plane)

    def _move_sliders(self, frame: int, plane: int) -> None:
        wanted, axes = {"frame": frame, "plane": plane}, _list_axes(self.recording)
        # The user may have turned the axes for an image of their own.
        self._dims.order = tuple(range(self._dims.ndim))
        if axes and self._dims.ndim >= len(axes) + 2:
            self._dims.set_point(range(-2 - len(axes), -2), [wanted[axis] for axis in axes])

    def _follow_sliders(self) -> None:
        if (recording := self.recording) is None:
            return
        frame, plane = self.place
        self._canvas.show_place(recording.describe(frame, plane, bool(self._maxima)))
        if frame == recording.frame:
            self._rest.stop()
            while self._hidden:
                self._hidden.pop().visible = True
            return
        self._rest.start(_REST_MS)
        for layer in self._canvas.viewer.layers:
            if layer.visible and is_ours(layer) and layer.ndim == 2:
                layer.visible = False
                self._hidden.append(layer)

    def _announce_frame(self) -> None:
        if self.recording is not None and self.is_elsewhere:
            self.frame_chosen.emit(self.recording.ids[self.place[0]])


def _list_axes(recording: Recording | None) -> dict[str, int]:
    """Give the length of each axis that needs a slider."""
    sizes = {"frame": len(recording.frames), "plane": recording.depth + 1} if recording else {}
    return {axis: size for axis, size in sizes.items() if size > 1}
