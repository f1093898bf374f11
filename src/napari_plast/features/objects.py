"""The geometry of binary masks. Every mask here has an empty border one pixel wide."""

import math

import numpy as np
from numpy.typing import NDArray

from napari_plast.arrays import Labels, Mask
from napari_plast.compiled import inlined, kernel
from napari_plast.features.filters import Plane

# The columns of `measure_objects`.
AREA, Y, X, YY, XX, XY, WEIGHT, WEIGHTED_Y, WEIGHTED_X = range(9)


@kernel
def label_objects(mask: Mask) -> tuple[Labels, int]:
    """Number the 8-connected objects from 1, and count them."""
    height, width = mask.shape
    labels = np.zeros((height, width), np.int32)
    flat, inside = labels.ravel(), mask.ravel()
    # Each stretch along a row is joined to those that touch it in the row above.
    parent = np.empty(len(flat), np.intp)
    runs = 0
    for pixel in range(width + 1, len(flat) - width):
        if not inside[pixel]:
            continue
        if not inside[pixel - 1]:
            runs += 1
            parent[runs] = runs
            _join(parent, runs, flat[pixel - width - 1] | flat[pixel - width])
        flat[pixel] = runs
        if not inside[pixel - width]:
            _join(parent, runs, flat[pixel - width + 1])
    count = parent[0] = 0
    for run in range(1, runs + 1):
        count += parent[run] == run
        parent[run] = count if parent[run] == run else parent[parent[run]]
    for pixel in range(len(flat)):
        flat[pixel] = parent[np.uintp(flat[pixel])]
    return labels, count


@inlined
def _join(parent: NDArray[np.intp], one: int, other: int) -> None:
    """Give two runs one root, the earlier of theirs. Run 0 is none."""
    if other:
        while parent[one] != one:
            one = parent[one]
        while parent[other] != other:
            other = parent[other]
        parent[max(one, other)] = min(one, other)


@kernel
def measure_objects(labels: Labels, count: int, weights: Plane) -> Plane:
    """Give each object's area, centre, covariance, total weight and weighted centre.

    Row 0 describes all the objects taken as one.
    """
    table = np.zeros((count + 1, 9))
    for y in range(labels.shape[0]):
        for x in range(labels.shape[1]):
            label = labels[y, x]
            if label:
                table[label, AREA] += 1
                table[label, Y] += y
                table[label, X] += x
                table[label, YY] += y * y
                table[label, XX] += x * x
                table[label, XY] += x * y
                table[label, WEIGHT] += weights[y, x]
                table[label, WEIGHTED_Y] += weights[y, x] * y
                table[label, WEIGHTED_X] += weights[y, x] * x
    for label in range(1, count + 1):
        for column in range(9):
            table[0, column] += table[label, column]
    for label in range(count + 1):
        row = table[label]
        for column in range(Y, XY + 1):
            row[column] /= row[AREA]
        row[YY] -= row[Y] * row[Y]
        row[XX] -= row[X] * row[X]
        row[XY] -= row[X] * row[Y]
        row[WEIGHTED_Y] /= row[WEIGHT]
        row[WEIGHTED_X] /= row[WEIGHT]
    return table


@kernel
def fit_ellipse(yy: float, xx: float, xy: float) -> tuple[float, float, float]:
    """Give the major axis, minor axis and eccentricity of the ellipse with this covariance."""
    mean, half_gap = (yy + xx) / 2, math.hypot((yy - xx) / 2, xy)
    if mean < 1e-9:
        return 0.0, 0.0, 0.0
    major, minor = mean + half_gap, abs(mean - half_gap)
    return 4 * math.sqrt(major), 4 * math.sqrt(minor), math.sqrt(2 * half_gap / major)


@kernel
def trace_outline(mask: Mask) -> tuple[float, int]:
    """Give Crofton's perimeter in four directions, and the Euler number (objects less holes)."""
    straight, diagonal, turns = 0, 0, 0
    for y in range(mask.shape[0] - 1):
        for x in range(mask.shape[1] - 1):
            a, b, c, d = mask[y, x], mask[y, x + 1], mask[y + 1, x], mask[y + 1, x + 1]
            straight += (a != b) + (a != c)
            diagonal += (a != d) + (b != c)
            filled = a + b + c + d
            turns += (filled == 1) - (filled == 3) - 2 * ((filled == 2) & (a == d))
    return math.pi / 8 * (straight + diagonal / math.sqrt(2)), turns // 4


@kernel
def find_hull(mask: Mask) -> Plane:
    """Give the left and right edge, at each row boundary, of the hull of the pixels' squares.

    Row ``y`` of the result lies along the top of row ``y`` of the mask. It is NaN off the hull.
    """
    height, width = mask.shape
    # Holding the right edge as its negative lets one lower envelope serve both sides.
    edges = np.full((height + 1, 2), np.inf)
    for y in range(height):
        left, right = 0, width
        while left < width and not mask[y, left]:
            left += 1
        if left < width:
            while not mask[y, right - 1]:
                right -= 1
            for line in range(y, y + 2):
                edges[line, 0] = min(edges[line, 0], left)
                edges[line, 1] = min(edges[line, 1], -right)
    hull = np.full((height + 1, 2), np.nan)
    corners = np.empty(height + 1, np.intp)
    for side in range(2):
        count = 0
        for y in range(height + 1):
            if edges[y, side] == np.inf:
                continue
            while count > 1:
                a, b = corners[count - 2], corners[count - 1]
                rise = (edges[y, side] - edges[a, side]) * (b - a)
                if (edges[b, side] - edges[a, side]) * (y - a) < rise:
                    break
                count -= 1
            corners[count] = y
            count += 1
        for corner in range(count - 1):
            a, b = corners[corner], corners[corner + 1]
            slope = (edges[b, side] - edges[a, side]) / (b - a)
            for y in range(a, b + 1):
                hull[y, side] = (1 - 2 * side) * (edges[a, side] + slope * (y - a))
    return hull


@kernel
def measure_hull_area(hull: Plane) -> float:
    """Give the area within the edges that `find_hull` found."""
    area = 0.0
    for y in range(len(hull) - 1):
        strip = (hull[y, 1] - hull[y, 0] + hull[y + 1, 1] - hull[y + 1, 0]) / 2
        if strip > 0:
            area += strip
    return area
