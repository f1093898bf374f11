"""What a plate does to its proteins, told apart from what its proteins have in common.

A plate's mean is no guide, since a plate may hold one compartment. So each protein is compared
with its nearest ones on other plates, and only where those are about as near as its own plate's.
"""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from napari_plast.arrays import Matrix, Vector
from napari_plast.profiles.search import scale_to_unit

_MOST_PER_PLATE = 200
_MOST_CANDIDATES = 4000
_NEIGHBOURS = 3
_ROUNDS = 3
# A match is the same pattern if its dissimilarity is under this share of a random pair's.
_SAME_PATTERN = 0.5


@dataclass
class PlateMeans:
    """The mean cell of some proteins of each plate."""

    plates: dict[str, list[Vector]] = field(default_factory=dict)

    def add(self, plate: str, mean: Vector) -> None:
        """Keep a protein's mean, unless its plate has enough."""
        if len(means := self.plates.setdefault(plate, [])) < _MOST_PER_PLATE:
            means.append(mean)


def measure_plate_effects(
    means: PlateMeans, origin: Vector, transform: Matrix
) -> tuple[NDArray[np.str_], Matrix, Matrix]:
    """Give the plates, each one's offset, and the directions in which they differ beyond that.

    Those are a covariance in transformed coordinates, as a share of the proteins' mean square.
    """
    plates = np.array(sorted(means.plates))
    rows = np.vstack([means.plates[plate] for plate in plates]) - origin.astype(np.float32)
    owner = np.repeat(np.arange(len(plates)), [len(means.plates[plate]) for plate in plates])
    offsets = np.zeros((len(plates), rows.shape[1]), np.float32)
    candidates = np.random.default_rng(0).permutation(len(rows))[:_MOST_CANDIDATES]
    leftover: list[Matrix] = []
    for _ in range(_ROUNDS):
        corrected = rows - offsets[owner]
        unit = scale_to_unit(corrected @ transform)
        leftover = []
        for plate in range(len(plates)):
            own, others = np.flatnonzero(owner == plate), candidates[owner[candidates] != plate]
            gaps, is_matched = _compare(corrected, unit, own, others)
            if is_matched.any():
                # Few matches, or a plate of one pattern, cannot show what is the plate's doing.
                trust = is_matched.sum() / (is_matched.sum() + 2) * _rate_variety(unit[own])
                shift = gaps[is_matched].mean(axis=0)
                offsets[plate] += trust * (1 - len(own) / len(rows)) * shift
                leftover.append(trust * gaps[is_matched] @ transform)
    stacked = np.vstack([np.zeros((1, rows.shape[1]), np.float32), *leftover])
    mean_square = np.square(corrected @ transform).sum(axis=1).mean()
    return plates, offsets, stacked.T @ stacked / (len(stacked) * max(mean_square, 1e-12))


def _compare(
    rows: Matrix, unit: Matrix, own: NDArray[np.intp], others: NDArray[np.intp]
) -> tuple[Matrix, NDArray[np.bool_]]:
    """How each of a plate's proteins differs from its matches elsewhere, and if it has any."""
    cosines = unit[own] @ unit[others].T
    nearest = np.argsort(-cosines, axis=1)[:, :_NEIGHBOURS]
    is_near = np.take_along_axis(cosines, nearest, axis=1) > 1 - _SAME_PATTERN
    weights = is_near / np.maximum(is_near.sum(axis=1, keepdims=True), 1)
    matches = np.einsum("ik,ikj->ij", weights.astype(np.float32), rows[others[nearest]])
    return rows[own] - matches, np.asarray(is_near.any(axis=1))


def _rate_variety(unit: Matrix) -> float:
    """From 0 for profiles that all point one way, to 1 for those of many compartments."""
    return float(np.clip((1 - np.square(unit.mean(axis=0)).sum() - 0.35) / 0.25, 0, 1))
