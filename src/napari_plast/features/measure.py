"""Measure a field's cells, or the field as a whole."""

from collections.abc import Sequence
from functools import cache
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from napari_plast.arrays import Indices
from napari_plast.features import columns
from napari_plast.features.intensity import measure_intensity
from napari_plast.features.moment import measure_moments
from napari_plast.features.morphology import measure_morphology
from napari_plast.features.patches import cut_patches
from napari_plast.features.ratio import measure_ratios
from napari_plast.features.structure import measure_structures
from napari_plast.features.texture import measure_texture
from napari_plast.imaging.cells import Cells

# On a first run two processes compile these, one from each end. The quickest to compile are in the
# middle, where both may do the same one.
PLAST_FAMILIES = {
    measure_moments: columns.MOMENT,
    measure_ratios: columns.RATIO,
    measure_intensity: columns.INTENSITY,
    measure_structures: columns.STRUCTURE,
    measure_texture: columns.TEXTURE,
    measure_morphology: columns.MORPHOLOGY,
}
_PLACES = {column: place for place, column in enumerate(columns.PLAST + columns.CHEN)}


class Wanted(Protocol):
    """Which columns to measure, and whether to remove noise first."""

    @property
    def columns(self) -> tuple[str, ...]: ...

    @property
    def denoise(self) -> bool: ...


def measure_cells(fields: Sequence[Cells], features: Wanted) -> NDArray[np.float32]:
    """Give a row for each kept cell of some fields, with the columns of ``features``.

    A value is NaN where the cell lacks the region that it describes.
    """
    if not (fields := [cells for cells in fields if len(cells.table.kept)]):
        return np.empty((0, len(features.columns)), np.float32)
    patches = cut_patches(fields, features.denoise)
    places = _find_places(features.columns)
    values = np.empty((len(patches.layout), len(_PLACES)), np.float32)
    plast_count = len(columns.PLAST)
    with np.errstate(divide="ignore", invalid="ignore"):
        if places.min() < plast_count:
            for measure, names in PLAST_FAMILIES.items():
                values[:, _PLACES[names[0]] : _PLACES[names[-1]] + 1] = measure(patches)
        if places.max() >= plast_count:
            from napari_plast.features.chen import measure_chen

            values[:, plast_count:] = measure_chen(patches)
    return values.take(places, axis=1)


@cache
def _find_places(names: tuple[str, ...]) -> Indices:
    return np.array([_PLACES[name] for name in names])
