"""Samples whose cells are of two kinds, as where half of them have lost a plasmid."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_plast.arrays import Mask, Vector

_FEWEST_CELLS, _LEAST_SHARE = 3, 0.15
# The least gap between two groups' means, in SDs within the groups. The two halves of a single
# bell curve are 2.7 apart.
_DIM_GAP, _CLEAR_GAP = 3.0, 5.5
_DIM_FOLD = 5.0
_FEWEST_FOR_A_GAP = 20
# In SDs of the background. A cell's own glow seldom reaches this mean or this peak.
_CLEAR_MEAN, _CLEAR_PEAK = 3.0, 10.0
# A bright cell lights the rim of its neighbour by up to this share of its own mean.
_NEIGHBOURS_GLOW = 0.3
# How far two shares of dark cells must differ, in all and in standard errors.
_OTHER_SHARE, _OTHER_ERRORS = 0.1, 2.0


def find_dim_cells(brightness: Vector, noise: Vector, replicates: NDArray[Any]) -> Mask:
    """Mark the cells of a population that has under a fifth of the others' signal, if there is."""
    if len(brightness) < 2 * _FEWEST_CELLS or not np.isfinite(brightness).all():
        return np.zeros(len(brightness), bool)
    # Below the noise, and far below the brightest, one dim cell is like another.
    floor = np.fmax(noise / 2, brightness.max() / 100)
    if brightness.max() <= _DIM_FOLD * max(brightness.min(), floor.min()):
        return np.zeros(len(brightness), bool)
    levels = np.log(np.maximum(brightness, floor))
    is_dim = _split(levels, replicates, _DIM_GAP)
    fold = np.exp(levels[~is_dim].mean() - levels[is_dim].mean()) if is_dim.any() else 1
    return is_dim & bool(fold >= _DIM_FOLD)


def is_blank(brightness: Vector, peak: Vector, noise: Vector) -> bool:
    """Tell whether the typical one of some cells shows no protein clearly, evenly or in spots."""
    is_faint = (brightness <= _CLEAR_MEAN * noise) & (peak <= _CLEAR_PEAK * noise)
    return bool(2 * is_faint.sum() > len(is_faint))


def find_dark_cells(is_dim: Mask, brightness: Vector, peak: Vector, noise: Vector) -> Mask:
    """Mark a dim population's cells if it `is_blank`, but for any that clearly show the protein."""
    if not is_dim.any():
        return is_dim
    peak = peak - _NEIGHBOURS_GLOW * np.median(brightness[~is_dim])
    is_clear = (brightness > _CLEAR_MEAN * noise) & (peak > _CLEAR_PEAK * noise)
    return is_dim & ~is_clear & is_blank(brightness[is_dim], peak[is_dim], noise[is_dim])


def is_share_unlike(first: Mask, second: Mask) -> bool:
    """Tell whether more of one sample's cells are marked than of the other's, beyond chance."""
    pooled = np.r_[first, second].mean()
    error = math.sqrt(pooled * (1 - pooled) * (1 / len(first) + 1 / len(second)))
    return bool(abs(first.mean() - second.mean()) >= max(_OTHER_SHARE, _OTHER_ERRORS * error))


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
