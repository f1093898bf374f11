"""Haralick's 13 statistics of pairs of grey levels."""

import math

import numpy as np
from numpy.typing import NDArray

from napari_plast.compiled import inlined, summing
from napari_plast.features.filters import Plane

Levels = NDArray[np.uint8]

_LOGS = np.log2(np.arange(2048).clip(1))


@summing
def _measure_entropy(counts: Plane, total: float) -> float:
    """Give the entropy, in bits, of whole counts that add up to ``total``."""
    entropy = 0.0
    for i in range(len(counts)):
        entropy += counts[i] * _log2(counts[i])
    return (total * _log2(total) - entropy) / total


@inlined
def _log2(count: float) -> float:
    logarithm: float = _LOGS[np.uintp(count)] if count < len(_LOGS) else math.log2(count)
    return logarithm


@summing
def describe_pairs(first: Levels, second: Levels, counts: Plane, spare: Plane, out: Plane) -> None:
    """Write the statistics of `columns.HARALICK` for a symmetric co-occurrence matrix to ``out``.

    The matrix is sparse: each pair of levels that occurs, the lower first, with its count. With no
    pair, every statistic is NaN. ``spare`` is room to work in, four numbers for each grey level.
    """
    if len(counts) == 0:
        for k in range(len(out)):
            out[k] = np.nan
        return
    levels = len(spare) // 4
    for k in range(len(spare)):
        spare[k] = 0
    margin, differences, sums = spare[:levels], spare[levels : 2 * levels], spare[2 * levels :]
    total, squares, unequal = 0.0, 0.0, 0.0
    for k in range(len(counts)):
        a, b, count = first[k], second[k], counts[k]
        margin[a] += count
        margin[b] += count
        sums[np.uintp(a + b)] += count
        differences[np.uintp(b - a)] += count
        total += count
        # A pair of unequal levels is shared between two entries of the full matrix.
        squares += count * count * (1.0 if a == b else 0.5)
        unequal += count * (a != b)
    mean, mean_square, contrast, mean_difference, homogeneity = 0.0, 0.0, 0.0, 0.0, 0.0
    for level in range(levels):
        mean += margin[level] * level
        mean_square += margin[level] * level * level
        mean_difference += differences[level] * level
        contrast += differences[level] * level * level
        homogeneity += differences[level] / (1 + level * level)
    mean, contrast = mean / (2 * total), contrast / total
    variance = mean_square / (2 * total) - mean * mean
    entropy = _measure_entropy(counts, total) + unequal / total
    margin_entropy = _measure_entropy(margin, 2 * total)
    information = max(2 * margin_entropy - entropy, 0.0)
    out[0] = squares / (total * total)
    out[1] = contrast
    out[2] = 1 - contrast / (2 * variance) if variance > 0 else 1.0
    out[3] = variance
    out[4] = homogeneity / total
    out[5] = 2 * mean
    out[6] = 4 * variance - contrast
    out[7] = _measure_entropy(sums, total)
    out[8] = entropy
    out[9] = contrast - (mean_difference / total) ** 2
    out[10] = _measure_entropy(differences, total)
    out[11] = -information / margin_entropy if margin_entropy > 0 else 0.0
    out[12] = math.sqrt(1 - math.exp(-2 * information))
