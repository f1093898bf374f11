"""A flat map of the proteins, on which distance stands for dissimilarity."""

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from sklearn.manifold import smacof

from napari_plast.analysis.sampling import describe_sample, sample_rows, split_rows
from napari_plast.arrays import Matrix
from napari_plast.profiles.search import Profiles, measure_dissimilarity

MAP_LIMIT = 1000

_ITERATIONS = 60
_PLACING_ITERATIONS = 10


def embed_profiles(profiles: Profiles) -> pd.DataFrame:
    """Place every protein in a plane, by metric multidimensional scaling.

    Above `MAP_LIMIT` proteins, a sample is laid out and the others are fitted to it.

    Returns
    -------
    The columns ``protein``, ``x`` and ``y``, in the order of the profiles, with notes for the
    user in ``attrs["notes"]``.
    """
    vectors = profiles.vectors.astype(np.float32)
    sample = sample_rows(len(vectors), MAP_LIMIT)
    landmarks = vectors[sample]
    dissimilarity = measure_dissimilarity(landmarks, landmarks).astype(float)
    layout = _project(landmarks)
    if np.ptp(layout) > 1e-6:
        symmetric = (dissimilarity + dissimilarity.T) / 2
        layout, _ = smacof(symmetric, init=layout, n_init=1, max_iter=_ITERATIONS, eps=1e-6)
    points = np.empty((len(vectors), 2))
    points[sample] = layout
    others = np.setdiff1d(np.arange(len(vectors)), sample)
    for block in split_rows(len(others)):
        dissimilarity = measure_dissimilarity(vectors[others[block]], landmarks)
        placed = layout[dissimilarity.argmin(axis=1)]
        for _ in range(_PLACING_ITERATIONS):
            placed = _reduce_stress(placed, layout, dissimilarity)
        points[others[block]] = placed
    table = pd.DataFrame({"protein": profiles.proteins, "x": points[:, 0], "y": points[:, 1]})
    table.attrs["notes"] = describe_sample("The map was laid out", len(vectors), MAP_LIMIT)
    return table


def _project(vectors: Matrix) -> Matrix:
    """Give the first two principal components, each with its longer tail to the right."""
    centred = vectors - vectors.mean(axis=0)
    _, axes = np.linalg.eigh(centred.T @ centred)
    points = np.zeros((len(vectors), 2))
    points[:, : axes.shape[1]] = centred @ axes[:, :-3:-1]
    return points * np.where((points**3).sum(axis=0) < 0, -1, 1)


def _reduce_stress(points: Matrix, anchors: Matrix, dissimilarity: Matrix) -> Matrix:
    """Move points one Guttman step among fixed, centred anchors, which scikit-learn cannot do."""
    distance = cdist(points, anchors)
    ratio = np.divide(dissimilarity, distance, out=np.zeros_like(distance), where=distance > 1e-9)
    moved: Matrix = (ratio.sum(axis=1, keepdims=True) * points - ratio @ anchors) / len(anchors)
    return moved
