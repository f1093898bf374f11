"""Haralick's 13 statistics of pairs of grey levels."""

import math

import numpy as np
from numpy.typing import NDArray

from napari_plast.compiled import inlined, kernel
from napari_plast.features.filters import Plane

Integers = NDArray[np.int64]

_LOGS = np.log2(np.arange(512).clip(1))


@kernel
def measure_entropy(counts: Plane, total: float) -> float:
    """Give the entropy, in bits, of whole counts that add up to ``total``."""
    entropy, whole = 0.0, _log2(total)
    for i in range(len(counts)):
        entropy += counts[i] * (whole - _log2(counts[i]))
    return entropy / total


@inlined
def _log2(count: float) -> float:
    logarithm: float = _LOGS[np.uintp(count)] if count < len(_LOGS) else math.log2(count)
    return logarithm


@kernel
def describe_pairs(first: Integers, second: Integers, counts: Plane, levels: np.intp) -> Plane:
    """Give the statistics of `columns.HARALICK` for a symmetric co-occurrence matrix.

    The matrix is sparse: each unordered pair of levels that occurs, once, with its count. With no
    pair, every statistic is NaN.
    """
    out = np.full(13, np.nan)
    if len(counts) == 0:
        return out
    margin, sums, differences = np.zeros(levels), np.zeros(2 * levels), np.zeros(levels)
    total, squares, unequal = 0.0, 0.0, 0.0
    for k in range(len(counts)):
        a, b, count = first[k], second[k], counts[k]
        margin[a] += count
        margin[b] += count
        sums[a + b] += count
        differences[abs(a - b)] += count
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
    entropy = measure_entropy(counts, total) + unequal / total
    margin_entropy = measure_entropy(margin, 2 * total)
    information = max(2 * margin_entropy - entropy, 0.0)
    out[0] = squares / (total * total)
    out[1] = contrast
    out[2] = 1 - contrast / (2 * variance) if variance > 0 else 1.0
    out[3] = variance
    out[4] = homogeneity / total
    out[5] = 2 * mean
    out[6] = 4 * variance - contrast
    out[7] = measure_entropy(sums, total)
    out[8] = entropy
    out[9] = contrast - (mean_difference / total) ** 2
    out[10] = measure_entropy(differences, total)
    out[11] = -information / margin_entropy if margin_entropy > 0 else 0.0
    out[12] = math.sqrt(1 - math.exp(-2 * information))
    return out
