"""A field with its background removed and its shifts known."""

from dataclasses import dataclass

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
