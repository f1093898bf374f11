"""Weighing directions so that a protein's nearest neighbours are more often of its compartment."""

import numpy as np

from napari_plast.arrays import Matrix

_SAMPLE = 1500
_MOST_CANDIDATES = 5000
_NEIGHBOURS = 3
_MOST_FEATURES = 2000


def whitening_matrix(nuisance: Matrix) -> Matrix:
    """Give the inverse root of 1 + a covariance. Being symmetric, it keeps each axis's meaning."""
    variances, axes = np.linalg.eigh(nuisance.astype(np.float64))
    return np.asarray((axes / np.sqrt(1 + np.maximum(variances, 0))) @ axes.T, np.float32)


def learn_local_metric(vectors: Matrix) -> Matrix | None:
    """Give a transform that weakens the ways in which close neighbours differ; None if unknown.

    It uses no catalog, so a test of a catalog's members against chance stays exact.
    """
    count, width = vectors.shape
    if count <= 2 * _NEIGHBOURS or width > _MOST_FEATURES:
        return None
    candidates = vectors[np.random.default_rng(0).permutation(count)[:_MOST_CANDIDATES]]
    sample = candidates[:_SAMPLE]
    cosines = sample @ candidates.T
    np.fill_diagonal(cosines, -np.inf)
    nearest = np.argpartition(-cosines, _NEIGHBOURS, axis=1)[:, :_NEIGHBOURS]
    steps = (sample[:, None] - candidates[nearest]).reshape(-1, width)
    scatter = steps.T @ steps
    # Fewer proteins a feature show the covariance less well.
    ridge = (0.01 + 1.5 * width / count) * np.trace(scatter) / width
    return whitening_matrix(scatter / ridge) if ridge > 0 else None
