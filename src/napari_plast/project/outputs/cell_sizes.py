"""How large a picture each stored cell needs."""

from collections.abc import Sequence

import numpy as np

from napari_plast.arrays import Vector
from napari_plast.project.recipe import Calibration
from napari_plast.project.store.results import MeasuredField, stack_kept

_OTHER_SIZE = 1.3
_FEWEST_CELLS = 5


def find_diameters(fields: Sequence[MeasuredField], calibration: Calibration) -> Vector:
    """Give each kept cell of a sample the typical diameter in its field, in that field's pixels.

    That is the screen's, except for rods, swollen cells and another magnification. A field with
    few cells goes by its sample's.
    """
    counts = [len(field.features) for field in fields]
    usual = np.repeat([calibration.get_diameter(f.record.pixel_size) for f in fields], counts)
    sizes = 2 * np.sqrt(stack_kept(fields, "area") / np.pi) / usual
    typical = [
        np.full(len(own), np.median(own if len(own) >= _FEWEST_CELLS else sizes))
        for own in np.split(sizes, np.cumsum(counts))
        if len(own)
    ]
    scale = np.concatenate([[], *typical])
    return np.asarray(usual * np.where(np.abs(np.log(scale)) < np.log(_OTHER_SIZE), 1, scale))
