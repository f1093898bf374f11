"""The graphical-model segmentation of Chen et al. 2006, for DIC with a nuclear stain.

Each pixel believes in the background and in two foreground labels. Neighbours vote for their own
label unless an edge parts them, and DNA makes foreground likelier. Lengths are for 30 px cells.
"""

import math
from functools import partial

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from skimage.filters import threshold_isodata
from skimage.measure import regionprops
from skimage.morphology import skeletonize

from napari_plast.arrays import Image, Labels, Mask
from napari_plast.compiled import kernel
from napari_plast.imaging.filters import (
    blur,
    dilate,
    fill_holes,
    label_components,
    make_disc,
    resize_labels,
)
from napari_plast.imaging.scale import PAPER_DIAMETER
from napari_plast.imaging.segmentation.interface import Segmentation

_REACH = 2
_CLUMP_CONTRAST = 0.005
_MOST_ITERATIONS = 200
_STOP_AREA = 150
_LEAST_AREA = 250
# A seed's label cannot spread further than a cell is wide.
_SEED_WINDOW = 40
_BACKGROUND, _UNCLAIMED, _CLAIMED = range(3)


def segment_with_graphical(
    cell: Image | None, nucleus: Image | None, diameter: float
) -> Segmentation:
    """Take cells one at a time out of each clump, starting where the DNA is brightest."""
    assert cell is not None
    assert nucleus is not None
    zoom = PAPER_DIAMETER / diameter
    dic, dna = (
        np.asarray(
            cv2.resize(image, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA), np.float32
        )
        for image in (cell, nucleus)
    )
    bodies = np.zeros(dic.shape, np.int32)
    if np.ptp(dic) > 0 and np.ptp(dna) > 0:
        edges = _find_edges(dic)
        dna = blur(dna - np.float32(np.median(dna)), 2)
        clumps = label_components(_find_clumps(dic))
        for number, box in enumerate(ndimage.find_objects(clumps), start=1):
            for mask in _split_clump(edges[box], dna[box], clumps[box] == number):
                bodies[box][mask] = bodies.max() + 1
    return Segmentation(resize_labels(bodies, cell.shape))


def _find_clumps(dic: Image) -> Mask:
    contrast = np.maximum(np.abs(dic - np.median(dic)) / np.ptp(dic) - 0.05, 0)
    disc = make_disc(12).astype(np.float32)
    return dilate(fill_holes(cv2.filter2D(contrast, -1, disc / disc.sum()) > _CLUMP_CONTRAST), 3)


def _find_edges(dic: Image) -> Image:
    mean, mean_square = (cv2.GaussianBlur(power, (5, 5), 2) for power in (dic, dic * dic))
    variation = np.sqrt(np.maximum(mean_square - mean * mean, 0)) / np.maximum(mean, 1e-3)
    lines = skeletonize(variation > threshold_isodata(variation)).astype(np.float32)
    smooth = cv2.GaussianBlur(lines, (7, 7), 1)
    return np.asarray(np.minimum(smooth / max(float(smooth.max()), 1e-6), 0.8), np.float32)


def _find_prior(edges: Image, dna: Image, clump: Mask) -> Image:
    """The background's prior: logistic in log DNA from 0.5 to 0.1, through two fixed points."""
    # On a linear scale, a clean background cannot be told from the faint DNA at a cell's edge.
    dna = np.log(np.maximum(dna / max(float(dna.max()), 1e-12), 0) + 0.005)
    high = float(np.quantile(dna[clump], 0.95))
    on_edges = dna[clump & (edges > 0.4)]
    low = float(np.median(on_edges)) if on_edges.size else 0.0
    at_low, at_high = (math.log(0.4 / (prior - 0.1) - 1) for prior in (0.263, 0.11))
    score = at_low + (dna - low) * (at_high - at_low) / max(high - low, 1e-6)
    return np.asarray(0.1 + 0.4 / (1 + np.exp(np.clip(score, -30, 30))), np.float32)


def _split_clump(edges: Image, dna: Image, clump: Mask) -> list[Mask]:
    background = _find_prior(edges, dna, clump)
    prior = np.dstack([background, (1 - background) / 2, (1 - background) / 2])
    boundary = _rate_boundaries(np.ascontiguousarray(edges))
    free = clump.copy()
    prior[~free] = 1, 0, 0
    belief = _propagate(prior, prior, boundary, free)
    masks: list[Mask] = []
    while (candidates := free & (belief[..., _BACKGROUND] < 1 / 3)).any():
        y, x = np.unravel_index(np.where(candidates, dna, -np.inf).argmax(), dna.shape)
        window = tuple(slice(max(at - _SEED_WINDOW, 0), at + _SEED_WINDOW) for at in (y, x))
        seed = np.zeros(dna.shape, bool)
        seed[max(y - 1, 0) : y + 2, max(x - 1, 0) : x + 2] = True
        start = np.where(seed[..., None], np.array([0, 0, 1], np.float32), belief)
        near = [np.ascontiguousarray(array[window]) for array in (start, prior, boundary)]
        spread = _propagate(near[0], near[1], near[2], (free & ~seed)[window].copy())
        claimed = np.zeros(dna.shape, bool)
        claimed[window] = spread.argmax(axis=2) == _CLAIMED
        pieces: Labels = label_components(claimed, connectivity=4)
        region = fill_holes(pieces == pieces[y, x])
        if region.sum() <= _STOP_AREA:
            break
        taken = dilate(region, 4)
        if _is_cell_shaped(mask := dilate(region, 1) & free):
            masks.append(mask)
        free &= ~taken
        belief[taken] = 1, 0, 0
    return masks


def _is_cell_shaped(mask: Mask) -> bool:
    shape = regionprops(mask.view(np.uint8))[0]
    return bool(
        shape.area >= _LEAST_AREA and shape.axis_minor_length >= shape.axis_major_length / 2
    )


@kernel
def _rate_boundaries(edges: Image) -> NDArray[np.float32]:
    """The chance of a boundary between each pixel and each neighbour in its window."""
    rows, columns = edges.shape
    side = 2 * _REACH + 1
    boundary = np.zeros((rows, columns, side, side), np.float32)
    for y in range(rows):
        for x in range(columns):
            for dy in range(max(-_REACH, -y), min(_REACH, rows - 1 - y) + 1):
                for dx in range(max(-_REACH, -x), min(_REACH, columns - 1 - x) + 1):
                    steps = max(abs(dy), abs(dx), 1)
                    total = 0.0
                    for step in range(steps + 1):
                        total += edges[y + round(dy * step / steps), x + round(dx * step / steps)]
                    boundary[y, x, dy + _REACH, dx + _REACH] = 1 / (1 + math.exp(5 * (1 - total)))
    return boundary


@partial(kernel, fastmath=True)
def _propagate(start: Image, prior: Image, boundary: Image, free: Mask) -> Image:
    """Let the ``free`` pixels' beliefs follow their neighbours' votes, until they settle."""
    rows, columns = free.shape
    belief, updated = start.copy(), start.copy()
    votes = np.zeros(3, np.float32)
    for _ in range(_MOST_ITERATIONS):
        change = 0.0
        for y in range(rows):
            for x in range(columns):
                if not free[y, x]:
                    continue
                votes[:] = 1
                for v in range(max(y - _REACH, 0), min(y + _REACH + 1, rows)):
                    for u in range(max(x - _REACH, 0), min(x + _REACH + 1, columns)):
                        if v != y or u != x:
                            edge = boundary[y, x, v - y + _REACH, u - x + _REACH]
                            for label in range(3):
                                votes[label] += belief[v, u, label] * (2 - 7 * edge) + 5 * edge
                total = 0.0
                for label in range(3):
                    votes[label] *= prior[y, x, label]
                    total += votes[label]
                for label in range(3):
                    updated[y, x, label] = votes[label] / total
                    change += abs(updated[y, x, label] - belief[y, x, label])
        belief, updated = updated, belief
        if change < 0.1:
            break
    return belief
