"""Affinity propagation (Frey and Dueck 2007), steered towards a number of clusters."""

import warnings

import numpy as np

from napari_plast.arrays import Indices, Matrix

_DAMPING = 0.8
_STEADY_ITERATIONS = 20
_MAX_ITERATIONS = 300
_MAX_RUNS = 5


def choose_exemplars(dissimilarity: Matrix, count: int) -> tuple[Indices, bool]:
    """Find about ``count`` exemplars by varying the preference that all points share.

    Returns
    -------
    The exemplars' rows, and whether affinity propagation gave them. If no run converges near the
    count, they are chosen greedily for the same objective.
    """
    greedy, gains = _choose_greedily(dissimilarity, count + 1)
    if count == 1 or len(greedy) <= count:
        return greedy[:count], True
    # An exemplar is worth having if it gains more than it costs, so the gain at which the greedy
    # choice stops is a good first guess at the cost.
    cost = gains[-1]
    too_low, too_high = 0.0, np.inf
    runs = []
    for _ in range(_MAX_RUNS):
        found = _propagate_affinity(-dissimilarity, -cost)
        if found is None:
            cost *= 0.8
            continue
        runs.append(found)
        if abs(len(found) - count) <= count / 10:
            break
        too_low, too_high = (cost, too_high) if len(found) > count else (too_low, cost)
        cost *= float(np.clip((len(found) / count) ** 1.5, 1 / 4, 4))
        if not too_low < cost < too_high:
            cost = (too_low + too_high) / 2
    near = [found for found in runs if abs(len(found) - count) <= count / 2]
    if not near:
        return greedy[:count], False
    return min(near, key=lambda found: abs(len(found) - count)), True


def _propagate_affinity(similarity: Matrix, preference: float) -> Indices | None:
    """Give the exemplars' rows, or None if the messages do not settle."""
    from sklearn.cluster import affinity_propagation

    # It warns where it does not settle, or all points are equally far apart.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        exemplars, _, iterations = affinity_propagation(
            similarity,
            preference=preference,
            damping=_DAMPING,
            convergence_iter=_STEADY_ITERATIONS,
            max_iter=_MAX_ITERATIONS,
            random_state=0,
            return_n_iter=True,
        )
    return np.asarray(exemplars) if 0 < iterations < _MAX_ITERATIONS else None


def _choose_greedily(dissimilarity: Matrix, count: int) -> tuple[Indices, list[float]]:
    nearest = np.full(len(dissimilarity), 2, dissimilarity.dtype)
    chosen, gains = [], []
    for _ in range(count):
        gain = np.maximum(nearest - dissimilarity, 0).sum(axis=1)
        row = int(gain.argmax())
        if gain[row] < 1e-5:
            break
        chosen.append(row)
        gains.append(float(gain[row]))
        nearest = np.minimum(nearest, dissimilarity[row])
    return np.array(chosen, np.intp), gains
