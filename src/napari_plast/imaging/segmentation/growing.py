"""Growing nuclei into cells, out to the edge of a stain."""

import heapq

import numpy as np
import skimage

from napari_plast.arrays import Image, Labels
from napari_plast.compiled import kernel
from napari_plast.imaging.background import roll_ball
from napari_plast.imaging.filters import (
    blur,
    dilate,
    fill_holes,
    label_components,
    measure_depth,
    measure_gradient,
    resize,
    resize_labels,
    shrink,
)
from napari_plast.imaging.objects import Objects
from napari_plast.quantiles import find_quantile

# Lengths are in widths of a nucleus.
_SMOOTHING = 0.06
_FIBRE_SPACING = 0.1
_FURTHEST = 3.0
# How far a path will go round to avoid crossing a doubling of the stain.
_EDGE_COST = 0.5
# A cell ends where the stain falls to this share of its level beside the nucleus.
_EDGE_LEVEL = 0.2
_FEWEST_PIXELS_ACROSS = 14


def grow_nuclei(nuclei: Labels, stain: Image, width: float) -> Labels:
    """Give each stained pixel to the nucleus that reaches it by the shortest, smoothest path.

    This is the propagation of Jones 2005. Touching cells part along a change in the raw ``stain``
    or, where it is even, halfway. ``width`` is a nucleus's. Each cell has its nucleus's id.
    """
    factor = max(int(width / _FEWEST_PIXELS_ACROSS), 1)
    light = shrink(stain, factor)
    light = roll_ball(light, 8 * width / factor).subtract_from(light)
    seeds = np.ascontiguousarray(resize_labels(nuclei, light.shape))
    if not seeds.any():
        return nuclei
    cells = _grow(seeds, light, width / factor)
    if factor > 1:
        inside = resize(blur((cells > 0).astype(np.float32), 0.7), stain.shape) > 0.5
        cells = resize_labels(skimage.segmentation.expand_labels(cells, 1), stain.shape) * inside
    return _keep_around_nuclei(np.where(nuclei > 0, nuclei, cells))


def _grow(seeds: Labels, light: Image, width: float) -> Labels:
    smooth, even = (blur(light, max(share * width, 0.8)) for share in (_SMOOTHING, _FIBRE_SPACING))
    distance = measure_depth(seeds == 0)
    # A cell's stain is measured over its nucleus and a thin ring around it, since some stains leave
    # the nucleus dark and some cells have little cytoplasm.
    beside = skimage.segmentation.expand_labels(seeds, 0.25 * width)
    rings = Objects(beside)
    (levels,) = rings.find_quantiles(rings.pick(even), 0.7)
    usual = max(float(np.median(levels)), float(np.finfo(np.float32).tiny))
    edges = measure_gradient(np.log2(smooth + np.float32(0.15 * usual)))
    cost = 1 + np.float32(_EDGE_COST * width) * edges
    # Noise that was clipped at zero and smoothed stays within a few times its lower quartile.
    floor = min(4 * find_quantile(even, 0.25), 0.4 * usual)
    is_open = (even > max(floor, 0.5 * _EDGE_LEVEL * usual)) & (distance < _FURTHEST * width)
    cells = _propagate(seeds, np.where(is_open | (beside > 0), cost, np.inf).astype(np.float32))
    level = np.zeros(int(seeds.max()) + 1, np.float32)
    level[rings.ids] = np.maximum(_EDGE_LEVEL * np.minimum(levels, 3 * usual), floor)
    inside = (even > level[cells]) & (cells > 0) | dilate(seeds > 0, max(round(0.08 * width), 1))
    # A hole smaller than a nucleus is a vacuole or a gap between fibres, not bare glass.
    holes = Objects(label_components(fill_holes(inside) & ~inside, connectivity=4))
    inside |= holes.paint(holes.area < 0.5 * width**2)
    return _propagate(seeds, np.where(inside, cost, np.inf).astype(np.float32))


def _keep_around_nuclei(cells: Labels) -> Labels:
    """Keep the largest piece of each cell, since resizing can cut a thin process."""
    pieces = Objects(skimage.measure.label(cells, connectivity=2).astype(np.int32))
    owner = np.rint(pieces.mean(pieces.pick(cells))).astype(np.int32)
    largest = np.zeros(int(cells.max()) + 1, np.intp)
    np.maximum.at(largest, owner, pieces.area)
    return pieces.paint(owner * (pieces.area == largest[owner]))


@kernel
def _propagate(seeds: Labels, cost: Image) -> Labels:
    """Dijkstra's search from all seeds at once; ``cost`` is per pixel of path."""
    rows, columns = seeds.shape
    labels = seeds.copy()
    spent = np.full((rows, columns), np.inf)
    queue = [(0.0, 0)]
    queue.pop()
    for y in range(rows):
        for x in range(columns):
            if seeds[y, x] > 0:
                spent[y, x] = 0
                queue.append((0.0, y * columns + x))
    while queue:
        so_far, pixel = heapq.heappop(queue)
        y, x = pixel // columns, pixel % columns
        if so_far > spent[y, x]:
            continue
        for v in range(max(y - 1, 0), min(y + 2, rows)):
            for u in range(max(x - 1, 0), min(x + 2, columns)):
                total = so_far + cost[v, u] * (1.0 if v == y or u == x else 1.414)
                if total < spent[v, u]:
                    spent[v, u], labels[v, u] = total, labels[y, x]
                    heapq.heappush(queue, (total, v * columns + u))
    return labels
