"""A field with its background removed and its shifts known."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from napari_plast.arrays import Image, Labels, Mask
from napari_plast.imaging.background import Background
from napari_plast.imaging.filters import move
from napari_plast.imaging.hot_pixels import mend_hot_pixels
from napari_plast.imaging.outlines import Shifts
from napari_plast.model import FieldImages, Role, is_marker
from napari_plast.settings.imaging import Organism


@dataclass(frozen=True, eq=False)
class PreparedField:
    """A field's channels before and after correction. Neither set has been moved.

    Attributes
    ----------
    recorded
        The channels as they were read. The user's corrections are tied to these pixels.
    raw
        The same with hot pixels mended, and with empty background wherever there is no data.
    corrected
        Fluorescence less its background, never negative; transmitted light flat-fielded to 1.
    shifts
        ``shifts.cell`` is always the one that moves the bodies, whatever they were drawn on.
    backgrounds
        What was taken from the signal and from each marker.
    cell_is_stain
        Whether the cell channel is fluorescence.
    drawn_on
        The channel that the bodies follow.
    focus
        In a stack whose cells were measured where they are in focus, each pixel's plane.
    """

    recorded: FieldImages
    raw: FieldImages
    corrected: FieldImages
    shifts: Shifts
    diameter: float
    backgrounds: Mapping[str, Background]
    cell_is_stain: bool
    organism: Organism = "budding-yeast"
    drawn_on: Role = Role.CELL
    focus: Labels | None = None

    @property
    def noise(self) -> float:
        """The standard deviation of the signal's background, in the camera's units."""
        return self.backgrounds[Role.SIGNAL].noise

    @cached_property
    def gaps(self) -> Mask | None:
        """Where the signal, cell or nucleus channel has no data, once aligned; None if nowhere."""
        gaps = {key: gap for key, gap in self.raw.gaps.items() if not is_marker(key)}
        moved = [move(gap, self.shifts.get(key)) for key, gap in gaps.items()]
        return np.logical_or.reduce(moved) if moved else None

    def find_gaps(self, key: str) -> Mask:
        """Mark where one channel has no data, once it is moved onto the signal."""
        own = self.raw.gaps.get(key, np.zeros(self.raw.signal.shape, np.bool_))
        return move(own, self.shifts.get(key), fill=True)

    @cached_property
    def brightest(self) -> Image:
        """The signal in which saturation shows: for a projection, each pixel's maximum."""
        if self.focus is not None and len(taken := self.raw.depths[Role.SIGNAL]) > 1:
            # `raw` was pieced together from planes with different offsets, which hides the camera's
            # limit. So the planes are read again.
            volume = self.recorded.volumes[Role.SIGNAL]
            planes = [volume[number]() for number in taken]
            return mend_hot_pixels(np.select([self.focus == number for number in taken], planes))
        depths = self.recorded.depths.get(Role.SIGNAL, ())
        if len(depths) < 2:
            return self.raw.signal
        volume = self.recorded.volumes[Role.SIGNAL]
        return mend_hot_pixels(reduce(np.maximum, (volume[number]() for number in depths)))

    def find_usual_plane(self, key: str) -> int:
        """Give the plane of a stack that most cells were measured in; a projection's middle."""
        used = self.recorded.depths[key]
        return sorted(used)[len(used) // 2] if len(used) > 1 else self.raw.depths[key][0]

    def align(self, key: str) -> Image:
        """Give a corrected fluorescent channel, moved onto the signal."""
        return move(self.corrected.planes[key], self.shifts.get(key))

    @cached_property
    def aligned_cell(self) -> Image | None:
        """The corrected cell channel, moved onto the signal."""
        cell = self.corrected.cell
        # The margin that moving leaves must be background, or it would be an edge.
        background = 0 if self.cell_is_stain else 1
        return None if cell is None else move(cell, self.shifts.cell, background)

    @cached_property
    def aligned_nucleus(self) -> Image | None:
        """The corrected nucleus channel, moved onto the signal."""
        return None if self.corrected.nucleus is None else self.align(Role.NUCLEUS)
