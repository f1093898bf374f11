"""Measuring each cell of a Z-stack in the plane in which it is in focus."""

from collections.abc import Mapping
from dataclasses import replace

import cv2
import numpy as np

from napari_plast.arrays import Image, Labels, Matrix
from napari_plast.imaging.defects import clean_channel
from napari_plast.imaging.filters import move, resize_labels
from napari_plast.imaging.objects import Objects
from napari_plast.imaging.outlines import Shifts
from napari_plast.io.images.focus import (
    VOTES,
    Detail,
    find_nearest_plane,
    is_same_stack,
    measure_details,
    weigh_detail,
)
from napari_plast.model import FieldImages, Role
from napari_plast.quantiles import find_quantile

# A cell is measured outside the field's best plane only if another plane shows this many standard
# errors more detail. Otherwise a dim cell would get its noisiest plane, and false spots.
_CLEAR_GAIN = 3
# In cell diameters, how far around a cell its own plane is taken.
_MARGIN = 0.2


def map_focus(images: FieldImages, cells: Labels, shifts: Shifts, diameter: float) -> Labels | None:
    """Give each pixel the number of the plane to take it from; None if no cell shows any focus.

    ``cells`` lie on the signal, with each bud under its mother's label.
    """
    numbers, objects = np.array(list(images.volumes[Role.SIGNAL])), Objects(cells)
    # Both have a row for each plane and a column for each cell.
    scores, variance = np.zeros((2, len(numbers), len(objects)))
    for key in (key for key in _list_stacked(images) if key in VOTES):
        planes, (down, right) = measure_details(images.volumes[key]), shifts.get(key)
        own, error = _score_cells(planes, move(cells, (-down, -right)), objects)
        rows = np.abs(numbers[:, None] - list(planes)).argmin(axis=1)
        scores += VOTES[key] * own[rows]
        variance += (VOTES[key] * error[rows]) ** 2
    if not scores.any():
        return None
    usual, best, each = scores.sum(axis=1).argmax(), scores.argmax(axis=0), np.arange(len(objects))
    top, doubt = scores[best, each], np.sqrt(variance[best, each] + variance[usual])
    leaves = top - scores[usual] > _CLEAR_GAIN * doubt
    inside = objects.paint(numbers[np.where(leaves, best, usual)].astype(np.uint16))
    leaving = np.where(inside == numbers[usual], np.uint16(0), inside)
    around = cv2.dilate(leaving, np.ones((2 * round(_MARGIN * diameter) + 1,) * 2, np.uint8))
    depths = np.where(inside > 0, inside, np.where(around > 0, around, numbers[usual]))
    return depths.astype(np.int32)


def piece_together(
    recorded: FieldImages, clean: FieldImages, depths: Labels, shifts: Shifts
) -> FieldImages:
    """Give ``clean`` with each fluorescent channel made from the planes that ``depths`` names."""
    counts = np.bincount(depths.ravel())
    usual, *others = sorted(np.flatnonzero(counts).tolist(), key=lambda number: -counts[number])
    planes, gaps, taken = dict(clean.planes), dict(clean.gaps), dict(clean.depths)
    for key in _list_stacked(recorded):
        volume, (down, right) = recorded.volumes[key], shifts.get(key)
        own = move(depths, (-down, -right), usual)
        nearest = {number: find_nearest_plane(volume, number) for number in (usual, *others)}
        ground, gap = clean_channel(recorded, key, volume[nearest[usual]]())
        planes[key], gaps[key] = (
            ground.copy(),
            np.zeros(own.shape, np.bool_) if gap is None else gap.copy(),
        )
        for number in others:
            plane, gap = clean_channel(recorded, key, volume[nearest[number]]())
            wanted = own == number
            planes[key][wanted] = plane[wanted] + _measure_step(ground, plane)
            # In a stack that was corrected for drift, each plane has its own fill.
            gaps[key][wanted] = False if gap is None else gap[wanted]
        taken[key] = tuple(dict.fromkeys(nearest.values()))
    gaps = {key: gap for key, gap in gaps.items() if gap.any()}
    return replace(clean, planes=planes, gaps=gaps, depths=taken)


def _list_stacked(images: FieldImages) -> list[str]:
    signal = images.volumes[Role.SIGNAL]
    return [
        key
        for key, one in images.volumes.items()
        if key != Role.CELL and is_same_stack(signal, one)
    ]


def _score_cells(
    planes: Mapping[int, Detail], labels: Labels, cells: Objects
) -> tuple[Matrix, Matrix]:
    """Each cell's detail in each plane, as a share of its greatest, and the standard error."""
    binned = Objects(resize_labels(labels, next(iter(planes.values())).energy.shape))
    scores, errors = np.zeros((2, len(planes), len(cells)))
    if len(binned):
        # Neighbouring pixels are alike, and the total light needs few of them.
        light = np.array([one.light.take(binned.pixels[::7]).sum() for one in planes.values()])
        totals = [
            np.add.reduceat(binned.pick(one.energy), binned.starts) for one in planes.values()
        ]
        energy = np.array(totals, np.float64) / binned.area
        noise = np.array([one.noise for one in planes.values()])
        detail, error = weigh_detail(light, energy, noise, binned.area.astype(np.float64))
        # The error is part of the divisor, so that a cell which is mostly noise scores low in all
        # planes and hardly affects which is the field's best.
        scale = (detail + 3 * error).max(axis=0) + np.finfo(np.float64).tiny
        columns = np.searchsorted(cells.ids, binned.ids)
        scores[:, columns], errors[:, columns] = detail / scale, error / scale
    return scores, errors


def _measure_step(ground: Image, plane: Image) -> np.float32:
    """Give the offset that brings the background of ``plane`` level with that of ``ground``."""
    first, second = ground[::5, ::5], plane[::5, ::5]
    both = first + second
    return np.float32((first - second)[both <= find_quantile(both, 0.3)].mean())
