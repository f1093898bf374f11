"""Pictures of the cells behind a profile."""

from dataclasses import dataclass

import numpy as np

from napari_plast.arrays import Image
from napari_plast.io.images.read import read_field
from napari_plast.project.pipeline.fit import gather_cells
from napari_plast.project.store.profiles import Fit
from napari_plast.project.store.store import Store

_WIDTH_IN_DIAMETERS = 1.7
# Reading a field costs far more than cutting a cell from it.
_MOST_FIELDS = 3


@dataclass(frozen=True, eq=False)
class CellPicture:
    """A square of the signal around a cell, scaled from 0 to 1. ``cell`` is 0 for a whole field.

    ``protein`` is the name of its sample's profile.
    """

    protein: str
    field: str
    cell: int
    centre: tuple[float, float]
    pixels: Image


def picture_typical_cells(store: Store, fit: Fit, name: str, count: int) -> list[CellPicture]:
    """Give the cells whose own profiles are nearest to a sample's; none if imported."""
    if fit.recipe.features.is_imported:
        return []
    fields = next(store.read_samples([fit.samples[name]]))
    cells = gather_cells(fields, fit.recipe.features)
    likeness = fit.model.cell_profiles(cells) @ fit.profiles.vectors[fit.profiles.index(name)]
    ids, ys, xs = ([v for field in fields for v in field.list_kept(c)] for c in ("cell", "y", "x"))
    width = round(_WIDTH_IN_DIAMETERS * fit.recipe.calibration.diameter)
    signals: dict[str, Image] = {}
    pictures: list[CellPicture] = []
    for row in np.argsort(-likeness, kind="stable"):
        field_id = str(cells.fields[row])
        if field_id not in signals:
            if sum(s.size for s in signals.values()) > _MOST_FIELDS * 250_000:
                continue
            signals[field_id] = read_field(
                store.read_field(field_id), fit.recipe.settings.read
            ).signal
        signal = signals[field_id]
        centre = (ys[row], xs[row]) if ids else _find_bright_spot(signal, width)
        pixels = _cut(signal, centre, width if ids else 2 * width)
        pictures.append(CellPicture(name, field_id, ids[row] if ids else 0, centre, pixels))
        if len(pictures) == count:
            break
    return pictures


def _find_bright_spot(signal: Image, width: int) -> tuple[float, float]:
    from napari_plast.imaging.filters import blur

    y, x = np.unravel_index(blur(signal, width / 2).argmax(), signal.shape)
    return float(y), float(x)


def _cut(signal: Image, centre: tuple[float, float], width: int) -> Image:
    top, left = (
        max(min(round(at - width / 2), side - width), 0)
        for at, side in zip(centre, signal.shape, strict=True)
    )
    crop = signal[top : top + width, left : left + width]
    low, high = np.quantile(crop, [0.05, 0.998])
    scaled = np.clip((crop - low) / (high - low or 1), 0, 1).astype(np.float32)
    return np.pad(scaled, [(0, width - side) for side in scaled.shape])
