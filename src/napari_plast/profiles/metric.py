"""Weighing directions so that a protein's nearest neighbours are more often of its compartment."""

import numpy as np
import scipy

from napari_plast.arrays import Matrix
from napari_plast.profiles.search import scale_to_unit

_SAMPLE = 1500
_MOST_CANDIDATES = 5000
_NEIGHBOURS = 3
_MOST_FEATURES = 2000
_ROUNDING = 1e-5


def whitening_matrix(nuisance: Matrix) -> Matrix:
    """Give the inverse root of 1 + a covariance. Being symmetric, it keeps each axis's meaning."""
    variances, axes = np.linalg.eigh(nuisance.astype(np.float64))
    return np.asarray((axes / np.sqrt(1 + np.maximum(variances, 0))) @ axes.T, np.float32)


class LocalMetric:
    """A distance that gives less weight to the directions in which close neighbours differ.

    It uses no catalog, so a test of a catalog's members against chance stays exact. After a
    correction, passing the ``earlier`` metric gives the same result faster, since neighbours are
    sought again only around the vectors that changed.
    """

    def __init__(self, vectors: Matrix, earlier: "LocalMetric | None" = None) -> None:
        count, width = vectors.shape
        self._root: Matrix | None = None
        self._candidates = vectors[:0]
        if count <= 2 * _NEIGHBOURS or width > _MOST_FEATURES:
            return
        self._candidates = vectors[np.random.default_rng(0).permutation(count)[:_MOST_CANDIDATES]]
        self._find_nearest(earlier)
        steps = self._candidates[self._nearest]
        steps -= self._candidates[:_SAMPLE, None]
        steps = steps.reshape(-1, width)
        scatter = (steps.T @ steps).astype(np.float64)
        # With few proteins for each feature the covariance is noisy, so it is trusted less.
        if ridge := (0.01 + 1.5 * width / count) * np.trace(scatter) / width:
            self._root = np.linalg.cholesky(np.eye(width) + scatter / ridge).astype(np.float32)

    def weigh(self, vectors: Matrix) -> Matrix:
        """Give unit vectors whose cosines are those of this metric. Their axes mean nothing."""
        if self._root is None:
            return vectors
        whitened = scipy.linalg.solve_triangular(
            self._root, vectors.T, lower=True, check_finite=False
        )
        return scale_to_unit(whitened.T)

    def _find_nearest(self, earlier: "LocalMetric | None") -> None:
        """Find each sampled vector's neighbours, and its reach: its cosine with the farthest."""
        candidates, sample = self._candidates, self._candidates[:_SAMPLE]
        rows = np.arange(len(sample))
        self._nearest = np.zeros((len(sample), _NEIGHBOURS), np.intp)
        self._reach = np.zeros(len(sample))
        if earlier is not None and earlier._candidates.shape == candidates.shape:
            self._nearest[:], self._reach[:] = earlier._nearest, earlier._reach
            moved = np.flatnonzero((candidates != earlier._candidates).any(axis=1))
            came = (sample @ candidates[moved].T >= self._reach[:, None] - _ROUNDING).any(axis=1)
            left = np.isin(self._nearest, moved).any(axis=1)
            # Only rows that gained or lost a neighbour are redone. A vector that moved is always
            # among them, since it lies within its own reach.
            rows = rows[came | left]
        cosines, places = sample[rows] @ candidates.T, np.arange(len(rows))
        cosines[places, rows] = -np.inf
        for rank in range(_NEIGHBOURS):
            self._nearest[rows, rank] = best = cosines.argmax(axis=1)
            self._reach[rows], cosines[places, best] = cosines[places, best], -np.inf
