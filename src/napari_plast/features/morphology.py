"""The shape of the cell and its nucleus, and of the bright and dark objects of the signal."""

import math

import numpy as np

from napari_plast.arrays import Mask
from napari_plast.compiled import inlined, kernel
from napari_plast.features import columns
from napari_plast.features.filters import Plane
from napari_plast.features.objects import (
    AREA,
    WEIGHT,
    XX,
    XY,
    YY,
    X,
    Y,
    find_runs,
    fit_ellipse,
    measure_hull_area,
    measure_objects,
    trace_outline,
)
from napari_plast.features.patches import (
    BOUNDARY,
    NUCLEUS,
    STANDARD_DIAMETER,
    TIE,
    Patches,
)

PERCENTS = columns.OBJECT_PERCENTS
# Dark objects, such as vacuoles, lie below the rim and are dimmer than the mean there.
DARK_DEPTH = 3.0
DARK_SHARE = 0.9

# The masks of one cell: its bright objects at each threshold, then these.
_DARK, _CELL, _NUCLEUS = range(len(PERCENTS), len(PERCENTS) + 3)
# What `_describe_mask` gives for each.
(
    _COUNT,
    _HOLES,
    _AREA,
    _SIGNAL,
    _LARGEST,
    _CIRCULARITY,
    _SOLIDITY,
    _LENGTH,
    _ECCENTRICITY,
    _SPREAD,
    _DEPTH,
    _OVERLAP,
    _DISTANCE,
    _PERIMETER,
    _WIDTH,
    _Y,
    _X,
    _THICKNESS,
    _BUD,
    _BOUNDARY,
) = range(20)


def measure_morphology(patches: Patches) -> Plane:
    """Give the columns of `columns.MORPHOLOGY`. Lengths are in typical cell diameters."""
    described = np.zeros((len(patches.layout), _NUCLEUS + 1, _BOUNDARY + 1))
    _describe_masks(patches, described)
    cell, nucleus = described[:, _CELL].T, described[:, _NUCLEUS].T
    nucleus[:, nucleus[_AREA] == 0] = np.nan
    offset = np.hypot(nucleus[_Y] - cell[_Y], nucleus[_X] - cell[_X])
    shape = [
        cell[_AREA] / STANDARD_DIAMETER**2,
        cell[_PERIMETER] / STANDARD_DIAMETER,
        cell[_CIRCULARITY],
        cell[_SOLIDITY],
        cell[_LENGTH] / STANDARD_DIAMETER,
        cell[_WIDTH] / STANDARD_DIAMETER,
        cell[_ECCENTRICITY],
        2 * cell[_THICKNESS] / STANDARD_DIAMETER,
        cell[_BUD],
        cell[_BOUNDARY],
        nucleus[_AREA] / cell[_AREA],
        nucleus[_CIRCULARITY],
        nucleus[_LENGTH] / STANDARD_DIAMETER,
        nucleus[_ECCENTRICITY],
        offset / STANDARD_DIAMETER,
        nucleus[_DEPTH] / cell[_THICKNESS],
    ]
    objects = described[:, :_CELL, : len(columns.OBJECT_STATISTICS)].T
    objects[_AREA] /= cell[_AREA]
    objects[_SIGNAL] /= cell[_SIGNAL]
    objects[_LENGTH] /= cell[_LENGTH]
    objects[_SPREAD] /= cell[_SPREAD]
    objects[_DEPTH] /= cell[_THICKNESS]
    objects[_DISTANCE] /= STANDARD_DIAMETER
    objects[_OVERLAP : _DISTANCE + 1, :, np.isnan(offset)] = np.nan
    return np.column_stack([*shape, objects.T.reshape(len(described), -1)])


@kernel
def _describe_masks(patches: Patches, described: Plane) -> None:
    layout = patches.layout
    for cell in range(len(layout)):
        start, height, width = layout[cell, 0], layout[cell, 1], layout[cell, 2]
        inside, regions = patches.mask[start:], patches.regions[start:]
        signal, level, depth = patches.signal[start:], patches.level[start:], patches.depth[start:]
        peak, deep_total, deep_area = 0.0, 0.0, 0
        for i in range(height * width):
            peak = max(peak, level[i])
            if depth[i] > DARK_DEPTH:
                deep_total += signal[i]
                deep_area += 1
        dark = DARK_SHARE * deep_total / deep_area - TIE
        mask = np.zeros((height, width), np.bool_)
        flat = mask.ravel()
        for kind in range(_NUCLEUS + 1):
            threshold = peak * PERCENTS[kind] / 100 - TIE if kind < _DARK else -1.0
            for i in range(height * width):
                if kind == _DARK:
                    flat[i] = (depth[i] > DARK_DEPTH) & (signal[i] < dark)
                elif kind == _NUCLEUS:
                    flat[i] = regions[i] == NUCLEUS
                else:
                    flat[i] = inside[i] & (level[i] > threshold)
            _describe_mask(mask, patches, cell, described[cell, kind])


@inlined
def _describe_mask(mask: Mask, patches: Patches, cell: int, out: Plane) -> None:
    start = patches.layout[cell, 0]
    runs = find_runs(mask)
    count = runs.objects
    if count == 0:
        return
    table = measure_objects(runs, patches.signal[start : start + mask.size].reshape(mask.shape))
    perimeter, euler = trace_outline(mask)
    area = table[0, AREA]
    out[_COUNT], out[_HOLES], out[_AREA] = count, count - euler, area
    out[_SIGNAL], out[_Y], out[_X] = table[0, WEIGHT], table[0, Y], table[0, X]
    out[_PERIMETER], out[_CIRCULARITY] = perimeter, 4 * math.pi * area / (perimeter * perimeter)
    out[_SOLIDITY] = area / measure_hull_area(runs)
    out[_SPREAD] = math.sqrt(abs(table[0, YY] + table[0, XX]))
    for label in range(1, count + 1):
        share = table[label, AREA] / area
        major, minor, eccentricity = fit_ellipse(
            table[label, YY], table[label, XX], table[label, XY]
        )
        out[_LARGEST] = max(out[_LARGEST], share)
        out[_LENGTH] += share * major
        out[_WIDTH] += share * minor
        out[_ECCENTRICITY] += share * eccentricity
    depth, thickness, distance, overlap, bud, boundary = 0.0, 0.0, 0.0, 0, 0, 0
    for run in range(len(runs.labels)):
        for i in range(runs.ends[2 * run], runs.ends[2 * run + 1]):
            pixel = np.uintp(start + i)
            depth += patches.depth[pixel]
            thickness = max(thickness, patches.depth[pixel])
            distance += abs(patches.from_nucleus[pixel])
            overlap += patches.regions[pixel] == NUCLEUS
            boundary += patches.regions[pixel] == BOUNDARY
            bud += patches.bud[pixel]
    out[_DEPTH], out[_THICKNESS], out[_DISTANCE] = depth / area, thickness, distance / area
    out[_OVERLAP], out[_BUD], out[_BOUNDARY] = overlap / area, bud / area, boundary / area
