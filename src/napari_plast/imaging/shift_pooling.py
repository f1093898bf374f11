"""Choosing each channel's shift from many cells, with another for any session that differs."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np
import scipy

from napari_plast.arrays import Matrix, Vector
from napari_plast.imaging.filters import dilate
from napari_plast.imaging.outlines import Shift, Shifts
from napari_plast.imaging.scale import scale_length
from napari_plast.imaging.shift_evidence import AlignmentEvidence, Scores, Session
from napari_plast.model import Role

_FEWEST_GROUPS = 4
_CONFIDENCE = 0.995
# As shares of the best score: shifts above `_TOP` are the peak's top, and another peak above
# `_RIVAL` is a rival that it must beat.
_TOP, _RIVAL = 0.8, 0.4
# Errors in pixels, for cells 30 px across. A shift counts as known if its error is under `_KNOWN`.
# No error is under `_LEAST_ERROR`, since a protein's pattern and DIC's shading both bias it a
# little.
_KNOWN, _LEAST_ERROR = 0.8, 0.2
# Aligning by whole pixels leaves a channel less far off than this, in the same units.
_LEAST_SLIP = 0.75
# In standard errors, how far a shift must lie from another to differ, and to overrule it.
_DIFFERENT, _OVERRULING = 2.5, 4
# The same for one frame of a movie, against its session's shift.
_SLIPPED = 3


class _Estimate(NamedTuple):
    shift: Vector
    error: float

    def count_errors(self, other: Vector | Shift) -> float:
        return float(np.hypot(*(self.shift - other))) / self.error


def pool_shifts(
    evidence: Mapping[Session, Sequence[AlignmentEvidence]], fallback: Shifts
) -> tuple[dict[Session, Shifts], tuple[str, ...]]:
    """Give each session its shifts, and name the channels for which the evidence is too weak."""
    shifts, unsure = dict.fromkeys(evidence, fallback), []
    for key in dict.fromkeys(k for own in evidence.values() for one in own for k in one.keys):
        found, is_settled = _pool_channel(evidence, key, fallback.get(key))
        shifts = {session: shifts[session].with_shifts({key: found[session]}) for session in shifts}
        if not is_settled:
            unsure.append(key)
    return shifts, tuple(unsure)


def seems_off_centre(scores: Scores, diameter: float) -> bool:
    """Tell whether one field's scores hint at a shift, which is then worth a closer look."""
    if len(scores) < _FEWEST_GROUPS:
        return False
    centred = scores - scores.mean(axis=(1, 2), keepdims=True, dtype=np.float64)
    total = centred.sum(axis=0)
    distance = np.hypot(*_find_middles(total[None])[0])
    if distance <= scale_length(_LEAST_SLIP, diameter):
        return False
    # Unrelated patterns have a highest score too, but the groups of cells do not agree on it.
    peaks = centred.reshape(len(scores), -1)[:, total.argmax()]
    is_peak = peaks.mean() * len(peaks) ** 0.5 > _SLIPPED * peaks.std(ddof=1)
    return bool(is_peak and distance > _SLIPPED * _find_middle(centred).error)


def overrule_shifts(evidence: AlignmentEvidence, shifts: Shifts) -> Shifts:
    """Replace the shifts that one field is sure are not its own."""
    for key in evidence.keys:
        found = _estimate_shift([evidence], key, evidence.diameter)
        if found and found.count_errors(shifts.get(key)) > _SLIPPED:
            shifts = shifts.with_shifts({key: (round(found.shift[0]), round(found.shift[1]))})
    return shifts


def _pool_channel(
    evidence: Mapping[Session, Sequence[AlignmentEvidence]], key: str, fallback: Shift
) -> tuple[dict[Session, Shift], bool]:
    diameter = next(one.diameter for own in evidence.values() for one in own)

    @cache
    def estimate(sessions: tuple[Session, ...]) -> _Estimate | None:
        fields = [one for session in sessions for one in evidence[session] if key in one.keys]
        return _estimate_shift(fields, key, diameter)

    pooled, known = estimate(tuple(evidence)), scale_length(_KNOWN, diameter)
    shift: Vector = np.array(fallback, np.float64)
    is_settled = False
    if pooled:
        # A rough shift is still better than the fallback, once that is ruled out.
        is_settled = pooled.error <= known or pooled.count_errors(fallback) > _OVERRULING
        if is_settled and pooled.count_errors(fallback) > _DIFFERENT:
            shift = pooled.shift
    found = _split_sessions(tuple(evidence), shift, estimate, known)
    is_settled |= all(own is not shift for own in found.values())
    return {session: (round(y), round(x)) for session, (y, x) in found.items()}, is_settled


def _split_sessions(
    sessions: tuple[Session, ...],
    shift: Vector,
    estimate: Callable[[tuple[Session, ...]], _Estimate | None],
    known: float,
) -> dict[Session, Vector]:
    """Give sessions one shift or, if some clearly differ, group them and do so for each group.

    They are grouped by the factor that explains most, such as the replicate or the folder. So a
    blank strain, which shows no shift itself, takes that of the strains imaged on its day.
    """
    best, most = [], 0.0
    for factor in range(len(sessions[0])):
        levels = defaultdict(list)
        for session in sessions:
            levels[session[factor]].append(session)
        parts = [(tuple(own), estimate(tuple(own))) for own in levels.values() if len(levels) > 1]
        distances = [found.count_errors(shift) if found else 0.0 for _, found in parts]
        if max(distances, default=0) > _OVERRULING:
            sizes = [len(own) for own, _ in parts]
            moves = [np.hypot(*(found.shift - shift)) if found else 0.0 for _, found in parts]
            is_clear = np.greater(distances, _OVERRULING)
            if (explained := float(np.dot(sizes, np.square(moves) * is_clear))) > 1.2 * most:
                best, most = parts, explained
    shifts = dict.fromkeys(sessions, shift)
    for own, found in best:
        is_own = found and (found.error <= known / 2 or found.count_errors(shift) > _OVERRULING)
        shifts |= _split_sessions(own, found.shift if found and is_own else shift, estimate, known)
    return shifts


def _estimate_shift(
    fields: Sequence[AlignmentEvidence], key: str, diameter: float
) -> _Estimate | None:
    """A channel is laid on the signal directly, or by way of the bodies, whichever is surer."""

    def locate(scores: Sequence[Scores | None]) -> _Estimate | None:
        return _locate_peak([one for one in scores if one is not None], diameter)

    cell = locate([one.bodies_on.get(Role.SIGNAL) for one in fields])
    if key == Role.CELL:
        return cell
    ways = [locate([one.on_signal.get(key) for one in fields])]
    if cell and (between := locate([one.bodies_on.get(key) for one in fields])):
        # This way assumes that nuclei lie in the middle of their cells on average, which a few
        # cells may not. So its error is widened, as Student's t widens that of a small sample.
        freedom = sum(len(one.bodies_on.get(key, ())) for one in fields) - 1
        widening = scipy.special.stdtrit(freedom, _CONFIDENCE) / scipy.special.ndtri(_CONFIDENCE)
        error = np.hypot(cell.error, widening * between.error)
        ways.append(_Estimate(cell.shift - between.shift, error))
    return min(filter(None, ways), key=lambda way: way.error, default=None)


def _locate_peak(fields: Sequence[Scores], diameter: float) -> _Estimate | None:
    """The middle of the scores' peak, or None if the groups of cells do not agree on one."""
    if (count := sum(map(len, fields))) < _FEWEST_GROUPS:
        return None
    scores = np.concatenate(fields).astype(np.float64)
    scores -= scores.mean(axis=(1, 2), keepdims=True)
    mean, needed = scores.mean(axis=0), scipy.special.stdtrit(count - 1, _CONFIDENCE) / count**0.5
    y, x = np.unravel_index(mean.argmax(), mean.shape)
    top = mean > _TOP * mean[y, x]
    if mean[y, x] <= 0 or top.sum() > top[1:-1, 1:-1].sum():
        return None
    # The peak must beat the average shift, and every rival, in a paired t-test. A marker that lies
    # beside the protein gives a ring of equal peaks, and must not be shifted onto it.
    is_rival = (mean > _RIVAL * mean[y, x]) & (mean == cv2.dilate(mean, np.ones((3, 3), np.uint8)))
    is_rival &= ~dilate(top, 1)
    gain = scores[:, y, x, None] - np.column_stack([np.zeros(count), scores[:, is_rival]])
    # Each group's gains are scaled by its brightness, so that this does not count as disagreement.
    strength = scores.std(axis=(1, 2))
    gain /= (strength + 0.2 * strength.mean())[:, None]
    if (gain.mean(axis=0) <= needed * gain.std(axis=0, ddof=1)).any():
        return None
    shift, error = _find_middle(scores)
    least = max(scale_length(_LEAST_ERROR, diameter), _LEAST_ERROR)
    return _Estimate(shift, float(np.hypot(error, least)))


def _find_middle(scores: Matrix) -> _Estimate:
    """The standard error is a jackknife's: the peak is found again without each group in turn."""
    mean, count = scores.mean(axis=0), len(scores)
    middles = _find_middles(np.concatenate([mean[None], mean * count - scores]))
    return _Estimate(middles[0], float(np.sqrt((count - 1) * middles[1:].var(axis=0).mean())))


def _find_middles(maps: Matrix) -> Matrix:
    """The centre of each map's top. It is flat where a small nucleus lies in a large cell."""
    weights = np.maximum(maps - _TOP * maps.max(axis=(1, 2), keepdims=True), 0)
    shifts = np.arange(maps.shape[1]) - maps.shape[1] // 2
    sums = np.column_stack([weights.sum(axis=2) @ shifts, weights.sum(axis=1) @ shifts])
    return np.asarray(sums / (weights.sum(axis=(1, 2))[:, None] + np.finfo(np.float64).tiny))
