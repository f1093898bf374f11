"""Measure a field's cells, or the field as a whole."""

import numpy as np
from numpy.typing import NDArray

from napari_plast.features import columns
from napari_plast.features.intensity import measure_intensity
from napari_plast.features.moment import measure_moments
from napari_plast.features.morphology import measure_morphology
from napari_plast.features.patches import cut_patches
from napari_plast.features.ratio import measure_ratios
from napari_plast.features.sets import FeatureSet
from napari_plast.features.structure import measure_structures
from napari_plast.features.texture import measure_texture
from napari_plast.imaging.cells import Cells

_PLAST_FAMILIES = (
    measure_morphology,
    measure_intensity,
    measure_ratios,
    measure_texture,
    measure_moments,
    measure_structures,
)
_PLACES = {column: place for place, column in enumerate(columns.PLAST)}


def measure_cells(cells: Cells, features: FeatureSet) -> NDArray[np.float32]:
    """Give a row for each id in ``cells.table.kept``, with the columns of ``features``.

    A value is NaN where the cell lacks the region that it describes.
    """
    if len(cells.table.kept) == 0:
        return np.empty((0, len(features.columns)), np.float32)
    patches = cut_patches(cells, features.denoise)
    with np.errstate(divide="ignore", invalid="ignore"):
        values = np.hstack([measure(patches) for measure in _PLAST_FAMILIES], dtype=np.float32)
    return values.take([_PLACES[column] for column in features.columns], axis=1)
