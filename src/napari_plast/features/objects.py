"""The geometry of binary masks. Every mask here has an empty border one pixel wide."""

import math
from typing import NamedTuple

import numpy as np

from napari_plast.arrays import Indices, Mask
from napari_plast.compiled import kernel
from napari_plast.features.filters import Plane

# The columns of `measure_objects`.
AREA, Y, X, YY, XX, XY, WEIGHT, WEIGHTED_Y, WEIGHTED_X = range(9)


class Runs(NamedTuple):
    """A mask as its stretches along rows.

    Attributes
    ----------
    ends
        The flat indices at which each run starts and ends, in turn.
    labels
        Each run's 8-connected object, from 1 to ``objects``.
    """

    ends: Indices
    labels: Indices
    objects: int
    width: int


@kernel
def find_runs(mask: Mask) -> Runs:
    """Find the stretches along rows, and the objects that they make."""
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
        while ends[np.uintp(2 * above + 1)] < ends[2 * run] - width:
            above += 1
        touching = above
        while ends[np.uintp(2 * touching)] <= ends[2 * run + 1] - width:
            other = touching
            while parent[np.uintp(other)] != other:
                other = parent[np.uintp(other)]
            parent[np.uintp(max(root, other))] = parent[run] = min(root, other)
            root = min(root, other)
            touching += 1
    count = 0
    for run in range(len(parent)):
        count += parent[run] == run
        parent[run] = count if parent[run] == run else parent[np.uintp(parent[run])]
    return Runs(ends, parent, count, width)


@kernel
def measure_objects(runs: Runs, weights: Plane) -> Plane:
    """Give each object's area, centre, covariance, total weight and weighted centre.

    Row 0 describes all the objects taken as one.
    """
    ends, labels, count, width = runs
    table = np.zeros((count + 1, 9))
    for run in range(len(labels)):
        y, first = divmod(ends[2 * run], width)
        length, label = ends[2 * run + 1] - ends[2 * run], np.uintp(labels[run])
        middle, weight, moment = first + (length - 1) / 2, 0.0, 0.0
        for x in range(first, first + length):
            weight += weights[y, np.uintp(x)]
            moment += weights[y, np.uintp(x)] * x
        table[label, AREA] += length
        table[label, Y] += length * y
        table[label, X] += length * middle
        table[label, YY] += length * y * y
        table[label, XX] += length * (middle * middle + (length * length - 1) * (1 / 12))
        table[label, XY] += length * middle * y
        table[label, WEIGHT] += weight
        table[label, WEIGHTED_Y] += weight * y
        table[label, WEIGHTED_X] += moment
    for at in range(1, count + 1):
        for column in range(9):
            table[0, column] += table[at, column]
    for at in range(count + 1):
        for column in range(Y, XY + 1):
            table[at, column] /= table[at, AREA]
        table[at, YY] -= table[at, Y] * table[at, Y]
        table[at, XX] -= table[at, X] * table[at, X]
        table[at, XY] -= table[at, X] * table[at, Y]
        table[at, WEIGHTED_Y] /= table[at, WEIGHT]
        table[at, WEIGHTED_X] /= table[at, WEIGHT]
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
    above = mask.ravel()
    below = above[mask.shape[1] :]
    for i in range(len(below) - 1):
        a, b, c, d = above[i], above[i + 1], below[i], below[i + 1]
        straight += (a != b) + (a != c)
        diagonal += (a != d) + (b != c)
        # Of the corners that point to the upper left, an object has one more convex than concave.
        turns += (d & ~(a | b | c)) - (b & c & ~a)
    return math.pi / 8 * (straight + diagonal / math.sqrt(2)), turns


@kernel
def measure_hull_area(runs: Runs) -> float:
    """Give the area of the convex hull of the pixels' squares."""
    ends, width, twice = runs.ends, runs.width, 0
    rows, edges = np.empty(2 * len(runs.labels), np.intp), np.empty(2 * len(runs.labels), np.intp)
    # The right side, and then the left as its mirror image, whose columns are negative.
    for side in (1, 0):
        corners, run = 0, 0
        while run < len(runs.labels):
            first, y = run, ends[2 * run] // width
            while run < len(runs.labels) and ends[2 * run] < (y + 1) * width:
                run += 1
            x = ends[2 * run - 1] - y * width if side else y * width - ends[2 * first]
            for row in range(y, y + 2):
                if corners and rows[corners - 1] == row:
                    if edges[corners - 1] >= x:
                        continue
                    corners -= 1
                while corners > 1:
                    a, b = np.uintp(corners - 2), np.uintp(corners - 1)
                    if (edges[b] - edges[a]) * (row - rows[a]) > (x - edges[a]) * (
                        rows[b] - rows[a]
                    ):
                        break
                    corners -= 1
                rows[corners], edges[corners] = row, x
                corners += 1
        for corner in range(1, corners):
            twice += (rows[corner] - rows[corner - 1]) * (edges[corner] + edges[corner - 1])
    return twice / 2
