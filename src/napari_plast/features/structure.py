"""PLAST's local structures: what is brighter than its surroundings, in 16 sizes of window."""

import math

import numpy as np

from napari_plast.compiled import inlined, kernel
from napari_plast.features import columns
from napari_plast.features.filters import Plane
from napari_plast.features.objects import find_runs
from napari_plast.features.patches import TIE, Patches

WINDOWS = columns.WINDOWS
# How far a pixel's `Patches.level` must exceed the mean of the cell's pixels in its window.
BIAS = 0.08
# Added to total, mean, SD, count, area and object area, so that no step divides by zero.
STEP_PEDESTALS = np.array([0.01, 0.01, 0.1, 1.0, 0.005, 0.005])

_MARGIN = max(WINDOWS) // 2


def measure_structures(patches: Patches) -> Plane:
    """Give the columns of `columns.STRUCTURE`. Steps are base-2 logarithms of ratios."""
    ratios = np.zeros((len(patches.layout), len(WINDOWS), 6))
    _describe_structures(patches, ratios)
    steps = np.diff(np.log2(ratios + STEP_PEDESTALS), axis=1)
    return np.concatenate([ratios, steps], axis=1).reshape(len(ratios), -1)


@kernel
def _describe_structures(patches: Patches, ratios: Plane) -> None:
    layout = patches.layout
    for cell in range(len(layout)):
        start, height, width = layout[cell, 0], layout[cell, 1], layout[cell, 2]
        mask, level, signal = patches.mask[start:], patches.level[start:], patches.signal[start:]
        # Summed-area tables, with a margin as wide as the largest window reaches.
        stride = width + 2 * _MARGIN + 1
        sums = np.zeros((height + 2 * _MARGIN + 1) * stride)
        areas = np.zeros(len(sums))
        cell_squares, peak = 0.0, 0.0
        # Only these pixels can be part of a structure: their places in the patch and the tables.
        pixels, places, bright = np.empty(len(sums), np.intp), np.empty(len(sums), np.intp), 0
        for y in range(height + _MARGIN):
            row_sum, row_area = 0.0, 0.0
            for x in range(width + _MARGIN):
                pixel = y * width + x
                if y < height and x < width and mask[pixel]:
                    row_sum += level[pixel]
                    row_area += 1
                    cell_squares += (signal[pixel] - 1) ** 2
                    peak = max(peak, signal[pixel])
                    pixels[bright], places[bright] = pixel, y * stride + x
                    bright += level[pixel] > BIAS
                place = (y + _MARGIN + 1) * stride + x + _MARGIN + 1
                sums[place] = sums[place - stride] + row_sum
                areas[place] = areas[place - stride] + row_area
        cell_area = areas[-1]
        structure = np.zeros((height, width), np.bool_)
        flat, count = structure.ravel(), 0
        for k in range(len(WINDOWS)):
            near = _MARGIN - WINDOWS[k] // 2
            total, squares, area, changes = 0.0, 0.0, 0, 0
            for i in range(bright):
                pixel, corner = np.uintp(pixels[i]), places[i] + near * (stride + 1)
                local_sum = _sum_window(sums, corner, WINDOWS[k], stride)
                local_area = _sum_window(areas, corner, WINDOWS[k], stride)
                above = (level[pixel] - BIAS - TIE) * local_area > local_sum
                changes += above != flat[pixel]
                flat[pixel] = above
                total += above * signal[pixel]
                squares += above * signal[pixel] ** 2
                area += above
            out = ratios[cell, k]
            if area == 0:
                # The mean of a structure that dwindles away tends to the brightest pixel.
                out[1] = peak
                continue
            if changes:
                count = find_runs(structure).objects
            variance = max(squares / area - (total / area) ** 2, 0.0)
            out[0], out[1] = total / cell_area, total / area
            out[2] = math.sqrt(variance * cell_area / cell_squares)
            out[3], out[4], out[5] = count, area / cell_area, area / cell_area / count


@inlined
def _sum_window(table: Plane, corner: int, side: int, stride: int) -> float:
    top, bottom = corner, corner + side * stride
    # An index that cannot be negative needs no wrapping.
    total: float = table[np.uintp(bottom + side)] - table[np.uintp(bottom)]
    above: float = table[np.uintp(top + side)] - table[np.uintp(top)]
    return total - above
