"""A field as the microscope recorded it, with its other planes and frames, to be looked at."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

import numpy as np

from napari_plast.arrays import Image
from napari_plast.errors import PlastError
from napari_plast.imaging.outlines import Shifts
from napari_plast.model import Field, FieldImages, Role, Screen
from napari_plast.project.outputs.channel_names import name_channels
from napari_plast.project.pixel_sizes import read_pixel_sizes
from napari_plast.settings.inputs import ReadSettings

if TYPE_CHECKING:
    from napari_plast.project.pipeline.field import FieldView
    from napari_plast.project.view import ProjectView

AS_MEASURED = 0
"""The slider's place before plane 1. It shows the measured image, such as a projection."""


@dataclass(frozen=True, eq=False)
class Recording:
    """A field's measured ``images``. Its other planes and frames are read when they are asked for.

    Attributes
    ----------
    frames
        The number and the seconds of each frame of its movie, by id; for a still image, its own.
    find_field
        Gives the field that has one of those ids.
    """

    field: Field
    images: FieldImages
    read: ReadSettings
    frames: Mapping[str, tuple[int, float | None]]
    find_field: Callable[[str], Field]
    shifts: Shifts = Shifts()  # noqa: RUF009 - it is frozen
    pixel_size: float | None = None

    @cached_property
    def ids(self) -> list[str]:
        """The ids of the frames, in order."""
        return list(self.frames)

    @property
    def frame(self) -> int:
        """The field's place among the frames."""
        return self.ids.index(self.field.id)

    @cached_property
    def depth(self) -> int:
        """The number of the last plane; 0 if no channel is a stack."""
        return max((max(volume) for volume in self.images.volumes.values()), default=0)

    @property
    def measured_planes(self) -> tuple[int, ...]:
        """The planes that the signal's image was made from, the commonest first."""
        return self.images.depths.get(Role.SIGNAL, ())

    def read_plane(self, key: str, frame: int, plane: int) -> Image:
        """Give a channel at a frame and a plane. What was not taken, or is unreadable, is black."""
        images = self.images
        if key not in images.volumes:
            plane = AS_MEASURED
        try:
            if frame != self.frame:
                image = self._read_frame(frame, plane)[key]
            else:
                image = images.volumes[key][plane]() if plane else images.planes[key]
        except (PlastError, KeyError):
            return np.zeros_like(images.planes[key])
        return image if image.shape == images.signal.shape else np.zeros_like(images.planes[key])

    def describe(self, frame: int, plane: int, shows_maximum: bool = False) -> str:
        """Say which frame and plane these are, and which planes were measured."""
        lines = []
        if len(self.frames) > 1:
            number, seconds = self.frames[self.ids[frame]]
            lines.append(f"Frame {number}{_word_time(seconds)}")
        if shows_maximum and plane == AS_MEASURED:
            lines.append("The maximum of all planes")
        elif self.depth:
            lines.append(self._describe_plane(plane, frame == self.frame))
        return "\n".join(lines)

    def _describe_plane(self, plane: int, is_own_frame: bool) -> str:
        used = self.measured_planes if is_own_frame else ()
        if self.read.z in ("max", "mean"):
            measured = f"the {'maximum' if self.read.z == 'max' else 'mean'} of all planes"
        elif len(used) > 1:
            measured = f"planes {min(used)} to {max(used)}, by cell"
        else:
            measured = f"plane {used[0]}" if used else ""
        if plane == AS_MEASURED:
            return f"Measured: {measured}" if measured else "As measured"
        shown = f"Plane {plane} of {self.depth}"
        if used == (plane,):
            return f"{shown} (measured)"
        return f"{shown}; measured: {measured}" if measured else shown

    @cached_property
    def _read_frame(self) -> Callable[[int, int], Mapping[str, Image]]:
        """A cached reader of other frames, since each layer asks for the same frame in turn."""
        from napari_plast.io.images.read import read_field

        @lru_cache(4)
        def read(frame: int, plane: int) -> Mapping[str, Image]:
            field = self.find_field(self.ids[frame]).without([Role.MASK])
            return read_field(
                field, self.read.model_copy(update={"z": plane or self.read.z})
            ).planes

        return read


def list_names(field: Field, images: FieldImages) -> dict[str, str]:
    """Give, by its key, what the files call each channel that was read; empty if nothing."""
    told = name_channels([field])
    return {c.key: told.get(c.key, c.name) for c in field.channels if c.key in images.planes}


def read_recording(screen: Screen, field: Field, read: ReadSettings) -> Recording:
    """Read one of the fields of a folder, which need not have been run."""
    from napari_plast.io.images.read import read_field

    movie = [one for one in screen.fields if field.position and one.position == field.position]
    by_number = {one.frame: one for one in (*movie, field)}
    frames = {one.id: one for _, one in sorted(by_number.items())}
    times = {name: (one.frame, one.seconds) for name, one in frames.items()}
    return Recording(field, read_field(field, read), read, times, frames.__getitem__)


def recall_recording(project: "ProjectView", view: "FieldView") -> Recording:
    """Give the recording of a field that has been run."""
    field, store = view.field, project.store
    assert field is not None
    record = store.read_record(field.id)
    frames = [record]
    if record.position:
        own = (one for one in store.read_records([field.sample]) if one.position == record.position)
        frames = sorted(own, key=lambda one: one.frame)
    size = read_pixel_sizes(store, [record]).get(field.id)
    return Recording(
        field,
        # Other planes are shown as they were taken, since cleaning each would slow the slider.
        replace(view.prepared.raw, volumes=view.prepared.recorded.volumes),
        view.folder.settings.read,
        {one.id: (one.frame, one.seconds) for one in frames},
        store.read_field,
        view.prepared.shifts,
        size.microns if size else None,
    )


def _word_time(seconds: float | None) -> str:
    if seconds is None:
        return ""
    return f", at {seconds:.3g} s" if seconds < 120 else f", at {seconds / 60:.4g} min"
