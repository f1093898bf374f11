"""Haralick texture of the five regions, and of the cell's fine detail and gradient."""

import math

import numpy as np
from numpy.typing import NDArray

from napari_plast.compiled import inlined, kernel
from napari_plast.features import columns
from napari_plast.features.filters import Plane
from napari_plast.features.haralick import describe_pairs
from napari_plast.features.patches import TIE, Patches, is_in_region

# A cell has too few pixels to fill a larger co-occurrence matrix.
LEVELS = 16
DISTANCES = columns.TEXTURE_DISTANCES
REGION_COUNT = len(columns.REGIONS)
# Detail is a pixel less the mean of its eight neighbours this far away.
DETAIL_REACH = 3
# The detail and the gradient, in `Patches.level` (per pixel), that span the grey levels.
DETAIL_RANGE = (-0.25, 0.75)
GRADIENT_RANGE = 0.3

_MARGIN = max(*DISTANCES, DETAIL_REACH)
_OUTSIDE = LEVELS


def measure_texture(patches: Patches) -> Plane:
    """Give the columns of `columns.TEXTURE`; NaN where a region holds no pair of pixels."""
    return _describe_views(patches).reshape(len(patches.layout), -1)


@kernel
def _describe_views(patches: Patches) -> Plane:
    layout = patches.layout
    described = np.zeros((len(layout), REGION_COUNT + 2, len(DISTANCES), 13))
    for cell in range(len(layout)):
        start, height, width = layout[cell, 0], layout[cell, 1], layout[cell, 2]
        # With a margin, a neighbour is a fixed step away and needs no check of bounds.
        stride = width + _MARGIN
        size = (height + 2 * _MARGIN) * stride
        level, regions = np.zeros(size), np.zeros(size, np.uint8)
        pixels, area = np.empty(size, np.intp), 0
        for y in range(height):
            for x in range(width):
                source = start + y * width + x
                if patches.mask[source]:
                    pixel = pixels[area] = (y + _MARGIN) * stride + x
                    level[pixel], regions[pixel] = patches.level[source], patches.regions[source]
                    area += 1
        chosen = np.empty(area, np.intp)
        for view in range(REGION_COUNT + 2):
            grey, count = np.full(size, _OUTSIDE, np.uint8), 0
            for k in range(area):
                pixel = pixels[k]
                value = level[pixel]
                if view == REGION_COUNT:
                    detail = value - _average_ring(level, regions, pixel, stride)
                    value = (detail - DETAIL_RANGE[0]) / (DETAIL_RANGE[1] - DETAIL_RANGE[0])
                elif view == REGION_COUNT + 1:
                    value = _measure_slope(level, regions, pixel, stride) / GRADIENT_RANGE
                elif not is_in_region(regions[pixel], view):
                    continue
                grey[pixel] = min(max(int((value + TIE) * LEVELS), 0), LEVELS - 1)
                chosen[count] = pixel
                count += 1
            for k in range(len(DISTANCES)):
                statistics = _describe_neighbours(grey, chosen[:count], stride, DISTANCES[k])
                for statistic in range(13):
                    described[cell, view, k, statistic] = statistics[statistic]
    return described


@inlined
def _average_ring(level: Plane, regions: NDArray[np.uint8], pixel: int, stride: int) -> float:
    total, count = 0.0, 0
    diagonal = round(DETAIL_REACH / math.sqrt(2))
    for step in (
        DETAIL_REACH,
        DETAIL_REACH * stride,
        diagonal * (stride + 1),
        diagonal * (stride - 1),
    ):
        total += level[pixel + step] + level[pixel - step]
        count += (regions[pixel + step] > 0) + (regions[pixel - step] > 0)
    return total / count if count else level[pixel]


@inlined
def _measure_slope(level: Plane, regions: NDArray[np.uint8], pixel: int, stride: int) -> float:
    square = 0.0
    for step in (1, stride):
        before = pixel - step if regions[pixel - step] else pixel
        after = pixel + step if regions[pixel + step] else pixel
        square += ((level[after] - level[before]) / 2) ** 2
    return math.sqrt(square)


@inlined
def _describe_neighbours(
    grey: NDArray[np.uint8], pixels: NDArray[np.intp], stride: int, distance: int
) -> Plane:
    """Pool the pairs of four directions. Diagonal steps are shortened to the same length."""
    diagonal = round(distance / math.sqrt(2))
    steps = (distance, distance * stride, diagonal * (stride + 1), diagonal * (stride - 1))
    matrix = np.zeros((LEVELS, LEVELS + 1), np.int32)
    for k in range(len(pixels)):
        pixel = pixels[k]
        own = grey[np.uintp(pixel)]
        for step in steps:
            matrix[own, grey[np.uintp(pixel + step)]] += 1
    first = np.empty(LEVELS * LEVELS, np.int64)
    second = np.empty(LEVELS * LEVELS, np.int64)
    counts, found = np.zeros(LEVELS * LEVELS), 0
    for a in range(LEVELS):
        for b in range(a, LEVELS):
            first[found], second[found] = a, b
            counts[found] = matrix[a, b] + matrix[b, a] * (a != b)
            found += counts[found] > 0
    return describe_pairs(first, second, counts[:found], np.intp(LEVELS))
