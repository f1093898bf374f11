"""The geometry of binary masks. Every mask here has an empty border one pixel wide."""

import math

import numpy as np

from napari_plast.arrays import Indices, Mask
from napari_plast.compiled import kernel
from napari_plast.features.filters import Plane

# The columns of `measure_objects`.
AREA, Y, X, YY, XX, XY, WEIGHT, WEIGHTED_Y, WEIGHTED_X = range(9)


@kernel
def find_runs(mask: Mask) -> tuple[Indices, Indices, int]:
    """Find the stretches along rows, and count the 8-connected objects that they make.

    Returns
    -------
    The flat indices at which each run starts and ends, in turn; its object, from 1; and the count.
    """
    inside, width = mask.ravel(), mask.shape[1]
    ends, found = np.empty(len(inside), np.intp), 0
    # The empty border makes starts and ends alternate, and keeps each run within its row.
    for pixel in range(1, len(inside)):
        ends[np.uintp(found)] = pixel
        found += inside[pixel] != inside[pixel - 1]
    # Each run is joined to those that touch it in the row above. A root is its object's first run.
    parent, above = np.empty(found // 2, np.intp), 0
    for run in range(len(parent)):
        root = parent[run] = run
        while ends[2 * above + 1] < ends[2 * run] - width:
            above += 1
        touching = above
        while ends[2 * touching] <= ends[2 * run + 1] - width:
            other = touching
            while parent[other] != other:
                other = parent[other]
            parent[max(root, other)] = parent[run] = min(root, other)
            root = min(root, other)
            touching += 1
    count = 0
    for run in range(len(parent)):
        count += parent[run] == run
        parent[run] = count if parent[run] == run else parent[parent[run]]
    return ends, parent, count


@kernel
def measure_objects(mask: Mask, weights: Plane) -> Plane:
    """Give each object's area, centre, covariance, total weight and weighted centre.

    Row 0 describes all the objects taken as one.
    """
    ends, labels, count = find_runs(mask)
    table = np.zeros((count + 1, 9))
    for run in range(len(labels)):
        y, first = divmod(ends[2 * run], mask.shape[1])
        length, row = ends[2 * run + 1] - ends[2 * run], table[labels[run]]
        middle, weight, moment = first + (length - 1) / 2, 0.0, 0.0
        for x in range(first, first + length):
            weight += weights[y, np.uintp(x)]
            moment += weights[y, np.uintp(x)] * x
        row[AREA] += length
        row[Y] += length * y
        row[X] += length * middle
        row[YY] += length * y * y
        row[XX] += length * middle * middle + length * (length * length - 1) / 12
        row[XY] += length * middle * y
        row[WEIGHT] += weight
        row[WEIGHTED_Y] += weight * y
        row[WEIGHTED_X] += moment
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
