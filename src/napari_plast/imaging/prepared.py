"""A field with its background removed and its shifts known."""

from dataclasses import dataclass
from functools import cached_property

from napari_plast.arrays import Image
from napari_plast.imaging.filters import move
from napari_plast.imaging.outlines import Shifts
from napari_plast.model import FieldImages, Role
from napari_plast.settings.imaging import Organism


@dataclass(frozen=True, eq=False)
class PreparedField:
    """A field's channels before and after correction. Neither set has been moved.

    Attributes
    ----------
    corrected
        Fluorescence less its background, never negative; transmitted light flat-fielded to 1.
    shifts
        ``shifts.cell`` is always the one that moves the bodies, whatever they were drawn on.
    noise
        The standard deviation of the signal's background, in the camera's units.
    cell_is_stain
        Whether the cell channel is fluorescence.
    drawn_on
        The channel that the bodies follow.
    """

    raw: FieldImages
    corrected: FieldImages
    shifts: Shifts
    diameter: float
    noise: float
    cell_is_stain: bool
    organism: Organism = "budding-yeast"
    drawn_on: Role = Role.CELL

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
        nucleus = self.corrected.nucleus
        return None if nucleus is None else move(nucleus, self.shifts.nucleus)
