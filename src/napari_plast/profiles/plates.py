"""What a plate does to its proteins, told apart from what its proteins have in common.

A plate's mean is no guide, since a plate may hold one compartment. So each protein is compared
with its nearest ones on other plates, and only where those are about as near as its own plate's.
A plate may also hold one condition, so samples are compared only within their condition.
"""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from napari_plast.arrays import Indices, Matrix, Vector
from napari_plast.profiles.search import scale_to_unit

_MOST_PER_PLATE = 200
_MOST_CANDIDATES = 4000
_NEIGHBOURS = 3
_ROUNDS = 3
# Proteins on two plates have the same pattern if their dissimilarity is under this (random is 1)
# ...
_SAME_PATTERN = 0.5
# ... and its squared distance at most this many times that between neighbours on one plate.
_FURTHEST_MATCH = 2.0


@dataclass
class PlateMeans:
    """The mean cell of some samples of each plate, and their conditions."""

    plates: dict[str, list[Vector]] = field(default_factory=dict)
    conditions: dict[str, list[str]] = field(default_factory=dict)

    def add(self, plate: str, mean: Vector, condition: str = "") -> None:
        """Keep a protein's mean, unless its plate has enough."""
        if len(means := self.plates.setdefault(plate, [])) < _MOST_PER_PLATE:
            means.append(mean)
            self.conditions.setdefault(plate, []).append(condition)


def measure_plate_effects(
    means: PlateMeans, origin: Vector, transform: Matrix
) -> tuple[NDArray[np.str_], Matrix, Matrix]:
    """Give the plates, each one's offset, and the directions in which they differ beyond that.

    The directions come as a covariance in transformed coordinates, divided by the mean squared
    length of the proteins' vectors.
    """
    plates = np.array(sorted(means.plates))
    rows = np.vstack([means.plates[plate] for plate in plates]) - origin.astype(np.float32)
    owner = np.repeat(np.arange(len(plates)), [len(means.plates[plate]) for plate in plates])
    listed = [name for plate in plates for name in means.conditions[plate]]
    conditions = np.unique(listed, return_inverse=True)[1]
    offsets = np.zeros((len(plates), rows.shape[1]), np.float32)
    candidates = np.random.default_rng(0).permutation(len(rows))[:_MOST_CANDIDATES]
    leftover: list[Matrix] = []
    for _ in range(_ROUNDS):
        corrected = rows - offsets[owner]
        points = corrected @ transform
        unit = scale_to_unit(points)
        leftover = []
        for plate in range(len(plates)):
            own, others = np.flatnonzero(owner == plate), candidates[owner[candidates] != plate]
            if not len(others):
                continue
            nearest, weights = _compare(points, unit, conditions, own, others)
            if (found := weights.any(axis=1)).any():
                matches = np.einsum("ik,ikj->ij", weights[found], corrected[nearest[found]])
                gaps = corrected[own[found]] - matches
                # Few matches, or those of one pattern, cannot show what is the plate's doing.
                trust = len(gaps) / (len(gaps) + 2) * _rate_variety(unit[own[found]])
                offsets[plate] += trust * (1 - len(own) / len(rows)) * gaps.mean(axis=0)
                leftover.append(trust * gaps @ transform)
    stacked = np.vstack([np.zeros((1, rows.shape[1]), np.float32), *leftover])
    mean_square = np.square(points).sum(axis=1).mean()
    return plates, offsets, stacked.T @ stacked / (len(stacked) * max(mean_square, 1e-12))


def _compare(
    points: Matrix, unit: Matrix, conditions: Indices, own: Indices, others: Indices
) -> tuple[Indices, Matrix]:
    """Match a plate's proteins with their nearest on other plates. A poor match gets weight 0.

    A nucleolar protein must not be matched with a nuclear one, or their difference would be taken
    for a plate effect. So a match must be about as near as neighbours on one plate are, either as
    it lies or after removing the offset that the plate's other patterns show.
    """
    cosines = np.where(conditions[own, None] == conditions[others], unit[own] @ unit[others].T, -1)
    order = np.argsort(-cosines, axis=1)[:, :_NEIGHBOURS]
    nearest, is_near = others[order], np.take_along_axis(cosines, order, 1) > 1 - _SAME_PATTERN
    gaps = points[own, None] - points[nearest]

    # A protein's expected offset is the mean offset of its witnesses: the proteins on its plate
    # that have another pattern, and a match on another plate.
    among = unit[own] @ unit[own].T
    witnesses = (among < 1 - _SAME_PATTERN) & is_near[:, 0]
    expected = witnesses @ gaps[:, 0] / np.maximum(witnesses.sum(axis=1, keepdims=True), 1)
    distance = np.minimum(*(np.square(g).sum(axis=2) for g in (gaps, gaps - expected[:, None])))
    np.fill_diagonal(among, -np.inf)
    at_home = np.square(points[own] - points[own[among.argmax(axis=1)]]).sum(axis=1)
    # The limit is capped at the plate's median, since a protein that is alone of its kind has only
    # a distant neighbour, and would accept any match.
    is_near &= distance <= _FURTHEST_MATCH * np.minimum(at_home, np.median(at_home))[:, None]
    weights = is_near / np.maximum(is_near.sum(axis=1, keepdims=True), 1)
    return nearest, weights.astype(np.float32)


def _rate_variety(unit: Matrix) -> float:
    """From 0 for profiles that all point one way, to 1 for those of many compartments."""
    return float(np.clip((1 - np.square(unit.mean(axis=0)).sum() - 0.35) / 0.25, 0, 1))
