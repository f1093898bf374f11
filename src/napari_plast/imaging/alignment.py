"""Finding the shifts between a field's channels.

Even a protein that sits in one spot leaves a faint glow over its whole cell. Capping the
fluorescence at that glow turns any pattern into a picture of the cells, which is slid under their
outlines. Groups of cells are scored apart, and a shift counts only as far as they agree on it.
"""

from collections.abc import Sequence
from typing import cast

import cv2
import numpy as np
import scipy
from numpy.typing import NDArray

from napari_plast.arrays import Image, Indices, Labels, Mask, Vector
from napari_plast.compiled import kernel
from napari_plast.imaging.filters import blur, dilate, erode
from napari_plast.imaging.objects import Objects
from napari_plast.imaging.outlines import Shifts
from napari_plast.imaging.scale import scale_length, scale_steps
from napari_plast.imaging.shift_evidence import AlignmentEvidence, Scores
from napari_plast.quantiles import find_quantile

_GROUPS = 8
_FEWEST_GROUPS = 6
_CONFIDENCE = 0.995
# How far, in the paper's pixels, plausible shifts may spread for the best one to count as known.
_TOLERANCE = 2.5


def score_bodies(bodies: Labels, fluorescence: Image, diameter: float, reach: int) -> Scores:
    """Score each shift by how much of the cells' glow falls inside the bodies."""
    objects = Objects(bodies)
    smooth = blur(fluorescence, scale_length(1, diameter))
    covered = objects.pixels.size / bodies.size
    glow = find_quantile(smooth, 1 - covered / 2) or float(smooth.max()) or 1
    return _slide(objects, np.minimum(smooth / np.float32(glow), 1), reach)


def score_nuclei(nuclei: Labels, signal: Image, diameter: float, reach: int) -> Scores:
    """Score each shift by how much the signal stands out in the nuclei, as bright or as dark."""
    smooth = blur(signal, scale_length(0.7, diameter))
    smooth = np.minimum(smooth, find_quantile(smooth, 0.99))
    detail = smooth - blur(smooth, scale_length(3, diameter))
    scores = _slide(Objects(nuclei), detail / (detail.std() or np.float32(1)), reach)
    field = scores.sum(axis=0)
    return scores if field.max() >= -field.min() else -scores


def pool_shifts(
    evidence: Sequence[AlignmentEvidence], fallback: Shifts
) -> tuple[Shifts, tuple[str, ...]]:
    """Find the shifts that the fields agree on, with a note for each that they leave open."""
    diameter = evidence[0].diameter
    cell_on_signal = [e.cell_on_signal for e in evidence if e.cell_on_signal is not None]
    cell_on_nucleus = [e.cell_on_nucleus for e in evidence if e.cell_on_nucleus is not None]
    nucleus_on_signal = [e.nucleus_on_signal for e in evidence if e.nucleus_on_signal is not None]

    cell = _locate_peak(cell_on_signal, diameter)
    between = _locate_peak(cell_on_nucleus, diameter)
    if cell is not None and between is not None:
        nucleus: NDArray[np.float64] | None = cell - between
    else:
        nucleus = _locate_peak(nucleus_on_signal, diameter)

    notes = []
    if cell_on_signal and cell is None:
        notes.append(_describe_fallback("cell", fallback.cell))
    if (cell_on_nucleus or nucleus_on_signal) and nucleus is None:
        notes.append(_describe_fallback("nucleus", fallback.nucleus))
    shifts = Shifts(_round_shift(cell, fallback.cell), _round_shift(nucleus, fallback.nucleus))
    return shifts, tuple(notes)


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
    sums = cv2.integral(np.pad(image, reach, mode="edge"), sdepth=cv2.CV_64F)
    totals = sums[1:] - sums[:-1]
    scores = np.zeros((groups, span, span))
    _add_runs(scores, totals, *objects.runs)
    return scores.astype(np.float32)


@kernel
def _add_runs(
    scores: Vector, totals: Vector, owner: Indices, y: Indices, first: Indices, last: Indices
) -> None:
    """A stretch of a row sums to the difference of the row's running totals at its ends."""
    groups, span, _ = scores.shape
    for run in range(len(owner)):
        group = owner[run] % groups
        for down in range(span):
            row, line = totals[y[run] + down], scores[group, down]
            starts, ends = row[first[run] :], row[last[run] + 1 :]
            for right in range(span):
                line[right] += ends[right] - starts[right]


def _locate_peak(fields: Sequence[Scores], diameter: float) -> NDArray[np.float64] | None:
    """The best shift to a fraction of a pixel, or None if the groups do not settle it."""
    if sum(len(field) for field in fields) < _FEWEST_GROUPS:
        return None
    scores = np.concatenate(fields).astype(np.float64)
    reach = scores.shape[1] // 2
    mean = scores.mean(axis=0)
    y, x = np.unravel_index(mean.argmax(), mean.shape)

    # A shift stays plausible unless a paired t-test finds it worse than the best.
    loss = scores[:, y, x, None, None] - scores
    error = loss.std(axis=0, ddof=1) / np.sqrt(len(scores))
    margin = scipy.special.stdtrit(len(scores) - 1, _CONFIDENCE) * error + 1e-4 * np.abs(mean).max()
    is_plausible = loss.mean(axis=0) <= margin
    plausible = np.argwhere(is_plausible) - reach
    if np.abs(plausible).max() == reach:
        return None
    peak = np.array([y - reach, x - reach])
    spread = np.abs(plausible - peak).max()
    if spread > max(2, scale_length(_TOLERANCE, diameter)):
        # A rough shift is still better than none, once none is ruled out.
        return None if is_plausible[reach, reach] else cast(NDArray[np.float64], plausible.mean(0))
    around = np.array([mean[y - 1 : y + 2, x], mean[y, x - 1 : x + 2]])
    bend = 2 * around[:, 1] - around[:, 0] - around[:, 2]
    return np.asarray(peak + (around[:, 2] - around[:, 0]) / (2 * bend), np.float64)


def _round_shift(shift: NDArray[np.float64] | None, fallback: tuple[int, int]) -> tuple[int, int]:
    return fallback if shift is None else (round(shift[0]), round(shift[1]))


def _describe_fallback(channel: str, shift: tuple[int, int]) -> str:
    outcome = (
        f"the shift found elsewhere in the screen ({shift[0]} px down, {shift[1]} px right) is used"
        if any(shift)
        else "no shift is applied"
    )
    return f"The evidence for aligning the {channel} channel to the signal is weak, so {outcome}."
