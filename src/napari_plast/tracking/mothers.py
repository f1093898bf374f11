"""Which tracks began as buds, and whose they are."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import compress

import numpy as np
from scipy.optimize import LinearConstraint, milp
from scipy.sparse import csr_array

from napari_plast.arrays import Indices
from napari_plast.imaging.scale import disc_area
from napari_plast.tracking.bodies import MovieBodies
from napari_plast.tracking.linking import LONGEST_GAP

# The largest that a bud is when first seen, as shares of a typical cell's area and its mother's.
_LARGEST_NEW_BUD, _LARGEST_SHARE = 0.6, 0.7
# A bud under this share of its mother's area is surely still attached, so she cannot start another.
_ATTACHED_SHARE = 0.4
_SMALLEST_MOTHER = 0.4
# A bud's mother is judged from at most its first 30 frames, while it has under half a cell's area.
_YOUTH, _HALF_GROWN = 30, 0.5
# The weights of the signs in `_score_mother`, rounded from a fit to simulated colonies.
_WEIGHTS = {
    "neck": 4.5,
    "sunk": 2.0,
    "single frames": 0.7,
    "points away": 6.5,
    "at a pole": 5.0,
    "bobs": -7.0,
    "slides": -14.0,
    "she grows": -7.5,
}
# This is added to each score, so that a poor candidate for a bud's mother is still better than
# none.
_ANY_NEIGHBOUR = 6.0
# A body that appears at over a quarter of a cell's area and then does not grow has washed in.
_FRAMES_TO_GROW, _LEAST_GROWTH, _SMALLEST_CELL = 5, 1.05, 0.25


@dataclass(frozen=True)
class Bud:
    """A track's mother, and the last frame in which the two are one cell."""

    mother: int
    last_frame: int


def find_buds(movie: MovieBodies, tracks: list[int]) -> dict[int, Bud]:
    """Find which of these tracks are buds, and give each its mother.

    The pairs are chosen together, for the greatest sum of their scores. A bud has one mother, and
    while it is small, it has no bud of its own and its mother has no other.
    """
    allowed, pairs, scores = set(tracks), list[tuple[int, Bud]](), []
    claims: dict[tuple[int, int], list[int]] = defaultdict(list)
    for track in (one for one in tracks if _may_be_bud(movie, movie.tracks[one])):
        rows = movie.tracks[track]
        touched = {int(movie.track[one]) for row in rows[:3] for one in movie.contacts.of(row)}
        for mother in sorted(touched & allowed):
            if (score := _score_mother(movie, rows, mother)) > 0:
                small, last = _find_last_frames(movie, track, mother)
                for frame in range(movie.frame[rows[0]], small + 1):
                    claims[track, frame].append(len(pairs))
                    claims[mother, frame].append(len(pairs))
                pairs.append((track, Bud(mother, last)))
                scores.append(score)
    if not pairs:
        return {}
    rivals = sorted({tuple(own) for own in claims.values()})
    rule = np.repeat(np.arange(len(rivals)), [len(own) for own in rivals])
    limits = csr_array((np.ones(len(rule)), (rule, np.concatenate(rivals))))
    best = milp(-np.array(scores), integrality=1, constraints=LinearConstraint(limits, ub=1))
    return dict(compress(pairs, best.x > 0.5))


def _may_be_bud(movie: MovieBodies, rows: Indices) -> bool:
    if movie.frame[rows[0]] == 0:
        # It was there from the start, so it is a bud if most of its first three frames link it to a
        # mother.
        return bool(2 * (movie.mother_in_frame[rows[:3]] >= 0).sum() > len(rows[:3]))
    size = movie.area[rows] / disc_area(movie.diameter)
    if size[0] > _LARGEST_NEW_BUD or movie.at_edge[rows[0]]:
        return False
    is_still = len(rows) >= _FRAMES_TO_GROW and np.median(size[-3:]) < _LEAST_GROWTH * size[0]
    return not (is_still and size[0] > _SMALLEST_CELL)


def _score_mother(movie: MovieBodies, rows: Indices, mother: int) -> float:
    """Weigh the signs that a track is a bud's mother; 0 if she cannot be.

    A mother holds her bud by a wide neck, at one place near a pole. It grows straight away from
    her, while she herself hardly grows.
    """
    typical, born = disc_area(movie.diameter), movie.frame[rows[0]]
    young = rows[: max(2, int((movie.area[rows[:_YOUTH]] < _HALF_GROWN * typical).sum()))]
    found = [(row, movie.find_row(mother, movie.frame[row])) for row in young.tolist()]
    pairs = [(row, other) for row, other in found if other is not None]
    if not pairs:
        return 0
    own, hers = np.transpose(pairs)
    neck = np.array([movie.contacts.of(row).get(other, 0) for row, other in pairs])
    if (
        movie.frame[movie.tracks[mother][0]] >= max(born, 1)
        or np.median(movie.area[hers]) < _SMALLEST_MOTHER * typical
        or np.median(movie.area[hers]) < movie.area[rows[0]] / _LARGEST_SHARE
    ):
        return 0
    away = np.exp(1j * np.arctan2(*(movie.centre[own] - movie.centre[hers]).T))
    # After this turn, the real part of either one's elongation is positive if its long axis points
    # at the other, and negative if it lies across.
    along, her_axis = (movie.elongation[one] / away**2 for one in (own, hers))
    apart = np.hypot(*(movie.centre[own] - movie.centre[hers]).T)
    reach = movie.radius[hers] * (1 + her_axis.real / 2) + movie.radius[own] * (1 + along.real / 2)
    sunk = np.clip((reach - apart) / movie.radius[own], -1, 1)
    signs = {
        "neck": np.minimum(neck / (2 * movie.radius[own]), 1.5).mean(),
        "sunk": sunk.mean(),
        "single frames": (movie.mother_in_frame[own] == hers).mean(),
        "points away": np.average(along.real, weights=movie.area[own] ** 2),
        "at a pole": her_axis.real.mean(),
        "bobs": sunk.std(),
        "slides": np.abs(np.angle(away * away.mean().conjugate())).mean(),
        "she grows": np.clip(np.log(movie.area[hers[-1]] / movie.area[hers[0]]), -0.1, 0.4),
    }
    score = _ANY_NEIGHBOUR + sum(_WEIGHTS[name] * sign for name, sign in signs.items())
    return max(float(score), 0.01) if (neck > 0).mean() >= 0.5 else 0


def _find_last_frames(movie: MovieBodies, track: int, mother: int) -> tuple[int, int]:
    """Give the last frames in which a bud is small, and in which it is still part of its mother.

    A bud stays part of its mother while it is small, and after that for as long as single frames
    still link it to a mother, as they do while it has no nucleus.
    """
    rows = movie.tracks[track]
    small = last = int(movie.frame[rows[0]])
    for row in rows.tolist():
        if (frame := int(movie.frame[row])) - last > LONGEST_GAP + 1:
            break
        if (other := movie.find_row(mother, frame)) in movie.contacts.of(row):
            if movie.area[row] < _ATTACHED_SHARE * movie.area[other]:
                small = last = frame
            elif movie.mother_in_frame[row] >= 0:
                last = frame
    return small, last
