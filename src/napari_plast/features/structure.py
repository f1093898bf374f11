"""PLAST's local structures: what is brighter than its surroundings, in 16 sizes of window."""

import math

import numpy as np

from napari_plast.compiled import kernel
from napari_plast.features import columns
from napari_plast.features.filters import Plane
from napari_plast.features.objects import label_objects
from napari_plast.features.patches import TIE, Patches, view

WINDOWS = columns.WINDOWS
# How far a pixel's `Patches.level` must exceed the mean of the cell's pixels in its window.
BIAS = 0.08
# Added to total, mean, SD, count, area and object area, so that no step divides by zero.
STEP_PEDESTALS = np.array([0.01, 0.01, 0.1, 1.0, 0.005, 0.005])

_MARGIN = max(WINDOWS) // 2


def measure_structures(patches: Patches) -> Plane:
    """Give the columns of `columns.STRUCTURE`. Steps are base-2 logarithms of ratios."""
    ratios = _describe_structures(patches)
    steps = np.diff(np.log2(ratios + STEP_PEDESTALS), axis=1)
    return np.concatenate([ratios, steps], axis=1).reshape(len(ratios), -1)


@kernel
def _describe_structures(patches: Patches) -> Plane:
    layout = patches.layout
    ratios = np.zeros((len(layout), len(WINDOWS), 6))
    for cell in range(len(layout)):
        mask = view(patches.mask, layout, cell)
        level, signal = view(patches.level, layout, cell), view(patches.signal, layout, cell)
        height, width = mask.shape
        # Summed-area tables, with a margin as wide as the largest window reaches.
        sums = np.zeros((height + 2 * _MARGIN + 1, width + 2 * _MARGIN + 1))
        areas = np.zeros((height + 2 * _MARGIN + 1, width + 2 * _MARGIN + 1))
        cell_squares, peak = 0.0, 0.0
        for y in range(height + _MARGIN):
            row_sum, row_area = 0.0, 0.0
            for x in range(width + _MARGIN):
                if y < height and x < width and mask[y, x]:
                    row_sum += level[y, x]
                    row_area += 1
                    cell_squares += (signal[y, x] - 1) ** 2
                    peak = max(peak, signal[y, x])
                row, column = y + _MARGIN + 1, x + _MARGIN + 1
                sums[row, column] = sums[row - 1, column] + row_sum
                areas[row, column] = areas[row - 1, column] + row_area
        cell_area = areas[-1, -1]
        structure = np.zeros((height, width), np.bool_)
        for k in range(len(WINDOWS)):
            window = WINDOWS[k]
            near = max(_MARGIN - window // 2, 0)
            far = max(near + window, 0)
            total, squares, area = 0.0, 0.0, 0
            for y in range(height):
                top, bottom = y + near, y + far
                for x in range(width):
                    # An index that cannot be negative lets the loop be vectorised.
                    left, right = np.uintp(x + near), np.uintp(x + far)
                    local_sum = sums[bottom, right] - sums[bottom, left]
                    local_sum -= sums[top, right] - sums[top, left]
                    local_area = areas[bottom, right] - areas[bottom, left]
                    local_area -= areas[top, right] - areas[top, left]
                    above = (level[y, x] - BIAS - TIE) * local_area > local_sum
                    structure[y, x] = mask[y, x] & above
                for x in range(width):
                    if structure[y, x]:
                        total += signal[y, x]
                        squares += signal[y, x] ** 2
                        area += 1
            out = ratios[cell, k]
            if area == 0:
                # The mean of a structure that dwindles away tends to the brightest pixel.
                out[1] = peak
                continue
            count = label_objects(structure)[1]
            variance = max(squares / area - (total / area) ** 2, 0.0)
            out[0], out[1] = total / cell_area, total / area
            out[2] = math.sqrt(variance * cell_area / cell_squares)
            out[3], out[4], out[5] = count, area / cell_area, area / cell_area / count
    return ratios
