"""How a field was taken and brought to the planes that were measured."""

from pydantic import BaseModel, ConfigDict

from napari_plast.imaging.outlines import Shift


class Footing(BaseModel):
    """What some of a field's kept cells show of its imaging; None where they cannot tell.

    Attributes
    ----------
    level
        Their mean signal above the background, in the file's units.
    relief
        How far their brightest places rise above that, beyond what noise would give.
    medium_level
        The mean between the cells, in the same units.
    cell_noise, medium_noise
        The SD from pixel to pixel in the cells and between them, in the same units.
    smoothing
        Noise over two pixels against noise over one: 1 as a camera gives it, and more after a
        filter, an enlargement or compression.
    black
        The share of the medium that has the lowest value, as where the background was cut off.
    comb
        How far apart the values that occur are in the medium, against that in the cells. It is
        above 1 only where dim values were stretched more than bright ones, as a gamma does.
    blur, nucleus_blur, cell_blur
        The width of the finest detail, in thirtieths of a cell, in the signal and in those
        channels. It follows the pattern as well as the focus.
    spill
        The signal just outside the outlines, as a share of that just inside.
    crowding
        The share of the cells' rims that other cells are near.
    elongation
        The typical cell's length over its width, without its bud.
    clipped, nucleus_clipped
        The share of the cells' pixels that saturate a marker, or the nucleus channel. The signal
        needs none, since the cells that saturate it are dropped.
    planes_before, planes_after, plane_step
        In a Z-stack, how many planes lie on either side of the one in focus, and the µm between
        two. A projection is taken to be in focus in its middle.
    markers
        By each marker's key, those of these that describe one channel.
    """

    model_config = ConfigDict(frozen=True)

    level: float | None = None
    relief: float | None = None
    medium_level: float | None = None
    cell_noise: float | None = None
    medium_noise: float | None = None
    smoothing: float | None = None
    black: float | None = None
    comb: float | None = None
    blur: float | None = None
    nucleus_blur: float | None = None
    cell_blur: float | None = None
    spill: float | None = None
    crowding: float | None = None
    elongation: float | None = None
    clipped: float | None = None
    nucleus_clipped: float | None = None
    planes_before: float | None = None
    planes_after: float | None = None
    plane_step: float | None = None
    markers: dict[str, "Footing"] = {}


class FieldAcquisition(BaseModel):
    """Stored with each field's result. What an earlier release did not record has its default.

    Attributes
    ----------
    diameter
        Of a typical cell in this field, in pixels. All lengths follow it.
    pixel_size
        The side in µm of a pixel as it was measured, if the file states it.
    background, background_noise
        The mean level of the signal's background and its SD, in the camera's units.
    shifts
        Of the channels that were moved onto the signal, by their keys.
    planes
        Of each channel that is a Z-stack, the planes that were used, from 1. Where cells were
        measured at different depths, the commonest comes first.
    no_data
        The share of the field that is fill or gaps.
    is_foreign
        Whether cells were sought in the signal, and it shows something other than yeast.
    marker_noise
        The SD of each marker's background, by its key.
    footing
        What comparisons check; None if no cells were outlined.
    """

    model_config = ConfigDict(frozen=True)

    diameter: float = 30.0
    pixel_size: float | None = None
    background: float | None = None
    background_noise: float | None = None
    shifts: dict[str, Shift] = {}
    planes: dict[str, tuple[int, ...]] = {}
    no_data: float = 0.0
    is_foreign: bool = False
    marker_noise: dict[str, float] = {}
    footing: Footing | None = None

    def tabulate(self) -> dict[str, object]:
        """Give its columns in the table of fields."""
        shifts = "; ".join(f"{key} {down}, {right}" for key, (down, right) in self.shifts.items())
        planes = "; ".join(f"{key} {', '.join(map(str, own))}" for key, own in self.planes.items())
        return {
            "diameter": self.diameter,
            "pixel_size": self.pixel_size,
            "shifts": shifts or None,
            "planes": planes or None,
            "no_data": self.no_data,
        }
