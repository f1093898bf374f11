"""How a field was taken and brought to the planes that were measured."""

from pydantic import BaseModel, ConfigDict

from napari_plast.imaging.outlines import Shift


class FieldAcquisition(BaseModel):
    """Stored with each field's result. What an earlier release did not record has its default.

    Attributes
    ----------
    diameter
        Of a typical cell in this field, in pixels. All lengths follow it.
    pixel_size
        The side in µm of a pixel as it was measured, if the file states it.
    shifts
        Of the channels that were moved onto the signal, by their keys.
    planes
        Of each channel that is a Z-stack, the planes that were used, from 1. Where cells were
        measured at different depths, the commonest comes first.
    no_data
        The share of the field that is fill or gaps.
    is_foreign
        Whether cells were sought in the signal, and it shows something other than yeast.
    """

    model_config = ConfigDict(frozen=True)

    diameter: float = 30.0
    pixel_size: float | None = None
    shifts: dict[str, Shift] = {}
    planes: dict[str, tuple[int, ...]] = {}
    no_data: float = 0.0
    is_foreign: bool = False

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
