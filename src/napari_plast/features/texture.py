"""Haralick texture of the five regions, and of the cell's fine detail and gradient."""

import math

import numpy as np
from numpy.typing import NDArray

from napari_plast.compiled import inlined, kernel
from napari_plast.features import columns
from napari_plast.features.filters import Plane
from napari_plast.features.haralick import describe_pairs
from napari_plast.features.patches import TIE, Patches, is_in_region
from napari_plast.imaging.cells import Region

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
_LEVEL, _DETAIL, _GRADIENT = range(3)
_KINDS, _MATRIX = len(Region), LEVELS * LEVELS


def measure_texture(patches: Patches) -> Plane:
    """Give the columns of `columns.TEXTURE`; NaN where a region holds no pair of pixels."""
    described = np.zeros((len(patches.layout), REGION_COUNT + 2, len(DISTANCES), 13))
    _describe_views(patches, described)
    return described.reshape(len(described), -1)


@kernel
def _describe_views(patches: Patches, described: Plane) -> None:
    layout = patches.layout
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
        # A pixel's code is its region and its grey level, so one count serves all five regions.
        codes, cell_pixels = np.zeros(size, np.int32), pixels[:area]
        for image in (_LEVEL, _DETAIL, _GRADIENT):
            for pixel in cell_pixels:
                value = level[pixel]
                if image == _DETAIL:
                    detail = value - _average_ring(level, regions, pixel, stride)
                    value = (detail - DETAIL_RANGE[0]) / (DETAIL_RANGE[1] - DETAIL_RANGE[0])
                elif image == _GRADIENT:
                    value = _measure_slope(level, regions, pixel, stride) / GRADIENT_RANGE
                grey = min(max(int((value + TIE) * LEVELS), 0), LEVELS - 1)
                codes[pixel] = regions[pixel] * _MATRIX + grey
            for k in range(len(DISTANCES)):
                pairs = _count_pairs(codes, cell_pixels, stride, DISTANCES[k])
                for region in range(REGION_COUNT if image == _LEVEL else 1):
                    statistics = _describe_region(pairs, region)
                    view = region if image == _LEVEL else REGION_COUNT + image - _DETAIL
                    for statistic in range(13):
                        described[cell, view, k, statistic] = statistics[statistic]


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
def _count_pairs(
    codes: NDArray[np.int32], pixels: NDArray[np.intp], stride: int, distance: int
) -> NDArray[np.int32]:
    """Give a co-occurrence matrix for each pair of `Region`s, end to end.

    Four directions are pooled, with diagonal steps shortened to the same length.
    """
    diagonal = round(distance / math.sqrt(2))
    steps = (distance, distance * stride, diagonal * (stride + 1), diagonal * (stride - 1))
    pairs = np.zeros(_KINDS * _KINDS * _MATRIX, np.int32)
    for k in range(len(pixels)):
        pixel = pixels[k]
        own = codes[np.uintp(pixel)]
        # The index is own region, other region, own grey, other grey; a code holds one of each.
        start = own // _MATRIX * _KINDS * _MATRIX + own % _MATRIX * LEVELS
        for step in steps:
            pairs[np.uintp(start + codes[np.uintp(pixel + step)])] += 1
    return pairs


@inlined
def _describe_region(pairs: NDArray[np.int32], region: int) -> Plane:
    """Describe the pairs that have both their pixels in one of `columns.REGIONS`."""
    matrix = np.zeros(_MATRIX, np.int32)
    for kinds in range(_KINDS * _KINDS):
        if is_in_region(kinds // _KINDS, region) and is_in_region(kinds % _KINDS, region):
            part = pairs[kinds * _MATRIX :]
            for i in range(_MATRIX):
                matrix[i] += part[i]
    first = np.empty(_MATRIX, np.int64)
    second = np.empty(_MATRIX, np.int64)
    counts, found = np.zeros(_MATRIX), 0
    for a in range(LEVELS):
        for b in range(a, LEVELS):
            first[found], second[found] = a, b
            counts[found] = matrix[a * LEVELS + b] + matrix[b * LEVELS + a] * (a != b)
            found += counts[found] > 0
    return describe_pairs(first, second, counts[:found], np.intp(LEVELS))
