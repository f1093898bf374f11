"""Scoring the shifts between a field's channels, which `shift_pooling` then chooses from.

Even a protein that sits in one spot leaves a faint glow over its whole cell. Capping the
fluorescence at that glow turns any pattern into a picture of the cells, which is slid under their
outlines. Groups of cells are scored apart, and a shift counts only as far as they agree on it.
"""

import cv2
import numpy as np

from napari_plast.arrays import Image, Indices, Labels, Mask, Vector
from napari_plast.compiled import kernel
from napari_plast.imaging.filters import (
    blur,
    dilate,
    erode,
    find_local_maximum,
    label_components,
    shrink,
)
from napari_plast.imaging.nuclei import find_typical_peak
from napari_plast.imaging.objects import Objects
from napari_plast.imaging.scale import scale_length, scale_steps
from napari_plast.imaging.shift_evidence import Scores
from napari_plast.quantiles import find_quantile

_GROUPS = 8


def score_bodies(bodies: Labels, fluorescence: Image, diameter: float, reach: int) -> Scores:
    """Score each shift by how much of the cells' glow falls inside the bodies."""
    objects = Objects(bodies)
    smooth = blur(fluorescence, scale_length(1, diameter))
    covered = objects.pixels.size / bodies.size
    glow = find_quantile(smooth[::2, ::2], 1 - covered / 2) or float(smooth.max()) or 1
    return _slide(objects, np.minimum(smooth / np.float32(glow), 1), reach)


def score_structures(channel: Image, signal: Image, diameter: float, reach: int) -> Scores:
    """Score each shift by how much the signal stands out, bright or dark, where a channel does."""
    smooth = blur(channel, scale_length(1, diameter))
    peak = find_local_maximum(smooth, scale_steps(6, diameter))
    faintest = 0.3 * find_typical_peak(shrink(smooth, 2), diameter / 2)
    structures = Objects(label_components((smooth > peak / 2) & (peak > faintest)))
    smooth = blur(signal, scale_length(0.7, diameter))
    smooth = np.minimum(smooth, find_quantile(smooth[::2, ::2], 0.998))
    detail = smooth - blur(smooth, scale_length(3, diameter))
    scores = _slide(structures, detail / (detail.std() or np.float32(1)), reach)
    field = scores.sum(axis=0)
    return scores if field.max() >= -field.min() else -scores


def mask_cells_as_paper(cell: Image, diameter: float) -> Mask:
    """A rough mask of the cells: Otsu's threshold of the contrast, dilated and then eroded."""
    smooth = blur(cell, scale_length(1, diameter))
    contrast = np.abs(smooth - np.float32(find_quantile(smooth[::4, ::4], 0.5)))
    levels = (contrast * (255 / (contrast.max() or 1))).astype(np.uint8)
    mask = levels > cv2.threshold(levels, 0, 1, cv2.THRESH_OTSU)[0]
    for _ in range(scale_steps(6, diameter)):
        mask = dilate(mask, 1)
    for _ in range(scale_steps(8, diameter)):
        mask = erode(mask, 1)
    return np.asarray(mask)


def correlate_as_paper(mask: Mask, fluorescence: Image, reach: int) -> tuple[int, int]:
    """The shift of the mask that covers most fluorescence; of equals, the shortest."""
    score = _slide(Objects(mask.astype(np.int32)), fluorescence, reach).sum(axis=0)
    best = np.argwhere(score == score.max()) - reach
    down, right = best[np.abs(best).sum(axis=1).argmin()]
    return int(down), int(right)


def _slide(objects: Objects, image: Image, reach: int) -> Scores:
    """Sum the image under each group of objects at every shift up to ``reach``."""
    groups, span = min(_GROUPS, len(objects)), 2 * reach + 1
    padded = cv2.copyMakeBorder(image, reach, reach, reach, reach, cv2.BORDER_REPLICATE)
    sums = cv2.integral(padded, sdepth=cv2.CV_64F)
    totals = sums[1:] - sums[:-1]
    scores = np.zeros((groups, span, span))
    # Objects are dealt to the groups in order of size, so that no group holds only buds.
    group = np.empty(len(objects), np.intp)
    group[objects.area.argsort(kind="stable")] = np.arange(len(objects)) % _GROUPS
    owner, *stretches = objects.runs
    _add_runs(scores, totals, group[owner], *stretches)
    return scores.astype(np.float32)


@kernel
def _add_runs(
    scores: Vector, totals: Vector, group: Indices, y: Indices, first: Indices, last: Indices
) -> None:
    """Add each run's light, at every shift, to its group's scores.

    ``totals`` holds running sums along each row, so the light under a run is one subtraction.
    """
    span = scores.shape[1]
    for run in range(len(group)):
        for down in range(span):
            row, line = totals[y[run] + down], scores[group[run], down]
            starts, ends = row[first[run] :], row[last[run] + 1 :]
            for right in range(span):
                line[right] += ends[right] - starts[right]
