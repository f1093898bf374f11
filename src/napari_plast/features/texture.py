"""Haralick texture of the five regions, and of the cell's fine detail and gradient."""

import math

import numpy as np
from numpy.typing import NDArray

from napari_plast.compiled import inlined, kernel
from napari_plast.features import columns
from napari_plast.features.filters import Plane
from napari_plast.features.haralick import Levels, describe_pairs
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
# For one distance there is a co-occurrence matrix for each pair of `Region`s, end to end.
_TABLE = _KINDS * _KINDS * _MATRIX

Counts = NDArray[np.int32]


def measure_texture(patches: Patches) -> Plane:
    """Give the columns of `columns.TEXTURE`; NaN where a region holds no pair of pixels."""
    described = np.zeros((len(patches.layout), REGION_COUNT + 2, len(DISTANCES), 13))
    _describe_views(patches, described)
    return described.reshape(len(described), -1)


@kernel
def _describe_views(patches: Patches, described: Plane) -> None:
    layout = patches.layout
    first, second = np.zeros(_MATRIX, np.uint8), np.zeros(_MATRIX, np.uint8)
    counts, spare = np.zeros(_MATRIX), np.zeros(4 * LEVELS)
    for cell in range(len(layout)):
        start, height, width = layout[cell, 0], layout[cell, 1], layout[cell, 2]
        # With a margin, a neighbour is a fixed step away and needs no check of bounds.
        stride = width + _MARGIN
        size = (height + 2 * _MARGIN) * stride
        level, inside, regions = np.zeros(size), np.zeros(size), np.zeros(size, np.uint8)
        pixels, area = np.zeros(size, np.int32), 0
        for y in range(height):
            for x in range(width):
                source, pixel = (
                    np.uintp(start + y * width + x),
                    np.uintp((y + _MARGIN) * stride + x),
                )
                level[pixel], regions[pixel] = patches.level[source], patches.regions[source]
                inside[pixel], pixels[np.uintp(area)] = patches.mask[source], pixel
                area += patches.mask[source]
        for image in range(_GRADIENT + 1):
            values = level
            if image == _DETAIL:
                values = _measure_detail(level, inside, stride)
            elif image == _GRADIENT:
                values = _measure_gradient(level, inside, stride)
            # A pixel's code is its region and its grey level, so one count serves all five regions.
            codes = np.zeros(size, np.int32)
            for i in range(size):
                grey = np.int32(min(max((values[i] + TIE) * LEVELS, 0.0), LEVELS - 1.0))
                codes[i] = regions[i] * _MATRIX + grey
            pairs = _count_pairs(codes, pixels[:area], stride)
            for k in range(len(DISTANCES)):
                for region in range(REGION_COUNT if image == _LEVEL else 1):
                    found = _list_pairs(pairs[k * _TABLE :], region, first, second, counts)
                    out = described[
                        cell, region if image == _LEVEL else REGION_COUNT + image - 1, k
                    ]
                    describe_pairs(first, second, counts[:found], spare, out)


@inlined
def _measure_detail(level: Plane, inside: Plane, stride: int) -> Plane:
    """Give each pixel less the mean of the ring around it, as a share of `DETAIL_RANGE`."""
    total, count, first = np.zeros(len(level)), np.zeros(len(level)), _MARGIN * stride
    for step in _list_steps(DETAIL_REACH, stride):
        for source, target in ((level, total[first:-first]), (inside, count[first:-first])):
            before, after = source[first - step :], source[first + step :]
            for i in range(len(target)):
                target[i] += before[i] + after[i]
    for i in range(len(level)):
        detail = level[i] - total[i] / count[i] if count[i] else 0.0
        total[i] = (detail - DETAIL_RANGE[0]) * (1 / (DETAIL_RANGE[1] - DETAIL_RANGE[0]))
    return total


@inlined
def _measure_gradient(level: Plane, inside: Plane, stride: int) -> Plane:
    """Give the slope as a share of `GRADIENT_RANGE`. A neighbour outside counts as level."""
    slope = np.zeros(len(level))
    own, target = level[stride:], slope[stride:-stride]
    for step in (1, stride):
        before, has_before = level[stride - step :], inside[stride - step :]
        after, has_after = level[stride + step :], inside[stride + step :]
        for i in range(len(target)):
            rise = (after[i] - own[i]) * has_after[i] + (own[i] - before[i]) * has_before[i]
            target[i] += rise * rise
    for i in range(len(slope)):
        slope[i] = math.sqrt(slope[i]) * (0.5 / GRADIENT_RANGE)
    return slope


@inlined
def _list_steps(distance: int, stride: int) -> tuple[int, int, int, int]:
    """Give the steps in four directions, with the diagonal ones shortened to the same length."""
    diagonal = round(distance / math.sqrt(2))
    return distance, distance * stride, diagonal * (stride + 1), diagonal * (stride - 1)


@inlined
def _count_pairs(codes: Counts, pixels: Counts, stride: int) -> Counts:
    """Give a `_TABLE` for each distance, with the four directions pooled."""
    pairs = np.zeros(len(DISTANCES) * _TABLE, np.int32)
    for i in range(len(pixels)):
        pixel = pixels[i]
        own = codes[np.uintp(pixel)]
        # The index is own region, other region, own grey, other grey; a code holds one of each.
        start = (own & -_MATRIX) * _KINDS + (own & LEVELS - 1) * LEVELS
        for k in range(len(DISTANCES)):
            for step in _list_steps(DISTANCES[k], stride):
                pairs[np.uintp(k * _TABLE + start + codes[np.uintp(pixel + step)])] += 1
    return pairs


@inlined
def _list_pairs(table: Counts, region: int, first: Levels, second: Levels, counts: Plane) -> int:
    """List for `describe_pairs` those within one of `columns.REGIONS`, and give how many."""
    matrix = np.zeros(_MATRIX, np.int32)
    for kinds in range(_KINDS * _KINDS):
        if is_in_region(kinds // _KINDS, region) and is_in_region(kinds % _KINDS, region):
            for i in range(_MATRIX):
                matrix[i] += table[np.uintp(kinds * _MATRIX + i)]
    found = 0
    for a in range(LEVELS):
        for b in range(a, LEVELS):
            count = matrix[np.uintp(a * LEVELS + b)] + matrix[np.uintp(b * LEVELS + a)] * (a != b)
            first[np.uintp(found)], second[np.uintp(found)], counts[np.uintp(found)] = a, b, count
            found += count > 0
    return found
