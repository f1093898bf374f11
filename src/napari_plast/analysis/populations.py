"""Samples whose cells are of two kinds, as where half of them have lost a plasmid."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_plast.arrays import Mask, Vector

_FEWEST_CELLS, _LEAST_SHARE = 3, 0.15
# The least gap between two groups' means, in SDs within the groups. The two halves of a single
# bell curve are 2.7 apart.
_DARK_GAP, _CLEAR_GAP = 3.0, 5.5
_DARK_FOLD = 5.0
_FEWEST_FOR_A_GAP = 20


def find_dark_cells(brightness: Vector, noise: Vector, replicates: NDArray[Any]) -> Mask:
    """Mark the cells of a population that has under a fifth of the others' signal, if there is."""
    if len(brightness) < 2 * _FEWEST_CELLS or not np.isfinite(brightness).all():
        return np.zeros(len(brightness), bool)
    # Below the noise, and far below the brightest, one dark cell is like another.
    floor = np.fmax(noise / 2, brightness.max() / 100)
    if brightness.max() <= _DARK_FOLD * max(brightness.min(), floor.min()):
        return np.zeros(len(brightness), bool)
    levels = np.log(np.maximum(brightness, floor))
    is_dark = _split(levels, replicates, _DARK_GAP)
    fold = np.exp(levels[~is_dark].mean() - levels[is_dark].mean()) if is_dark.any() else 1
    return is_dark & bool(fold >= _DARK_FOLD)


def find_lower_population(values: Vector, replicates: NDArray[Any]) -> Mask:
    """Mark the lower of two groups of values that a clear gap divides; none if there is no gap."""
    if len(values) < _FEWEST_FOR_A_GAP:
        return np.zeros(len(values), bool)
    return _split(values, replicates, _CLEAR_GAP)


def _split(values: Vector, replicates: NDArray[Any], least_gap: float) -> Mask:
    """Cut where the two parts vary least (Otsu's rule), and keep the cut if it is a true one."""
    ordered, total = np.sort(values - values.mean()), len(values)
    below = np.arange(1, total)
    between = ordered.cumsum()[:-1] ** 2 / (below * (total - below))
    count = int(between.argmax()) + 1
    gap = ordered[count:].mean() - ordered[:count].mean()
    within = np.sqrt(max(ordered.var() - between.max(), 0))
    is_lower = np.asarray(values - values.mean() <= ordered[count - 1])
    fewest = max(_FEWEST_CELLS, _LEAST_SHARE * total)
    if gap <= least_gap * within or min(count, total - count) < fewest:
        return np.zeros(total, bool)
    # Replicates that differ from each other are no mixture.
    owner = np.unique(replicates, return_inverse=True)[1]
    lower, cells = np.bincount(owner, is_lower), np.bincount(owner)
    is_mixed = (lower > 0) & (lower < cells)
    return np.asarray(is_lower & (cells[is_mixed].sum() > total / 2))
