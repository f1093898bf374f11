"""A flat map of the proteins, on which those that are localized alike lie together."""

from typing import Literal

import numpy as np
import pandas as pd
import scipy

from napari_plast.analysis.sampling import describe_sample, sample_rows, split_rows
from napari_plast.arrays import Matrix
from napari_plast.errors import PlastError
from napari_plast.profiles.search import Profiles, measure_dissimilarity

Layout = Literal["tsne", "mds"]
LAYOUTS: dict[Layout, str] = {"tsne": "t-SNE", "mds": "MDS"}
MAP_LIMIT = 1000
FEWEST_FOR_TSNE = 50

_ITERATIONS = 60
_PLACING_ITERATIONS = 10
_PERPLEXITY = 15
_NEIGHBOURS = 6


def embed_profiles(profiles: Profiles, layout: Layout = "tsne") -> pd.DataFrame:
    """Place every protein in a plane.

    Above `MAP_LIMIT` proteins, a sample is laid out and the others are fitted to it.

    Parameters
    ----------
    layout
        ``tsne`` keeps each protein among its neighbours, but its long distances mean little.
        ``mds``, the paper's metric multidimensional scaling, keeps all distances as well as it
        can, which makes a ring of a large screen. It is also used below `FEWEST_FOR_TSNE`.

    Returns
    -------
    The columns ``protein``, ``x`` and ``y``, in the order of the profiles. ``attrs["layout"]``
    names the layout that was used, and ``attrs["notes"]`` has notes for the user.
    """
    if layout not in LAYOUTS:
        raise PlastError(f"There is no layout {layout}; choose tsne or mds.")
    vectors = profiles.vectors.astype(np.float32)
    sample = sample_rows(len(vectors), MAP_LIMIT)
    landmarks = vectors[sample]
    dissimilarity = measure_dissimilarity(landmarks, landmarks).astype(float)
    dissimilarity = (dissimilarity + dissimilarity.T) / 2
    anchors = _project(landmarks)
    if np.ptp(anchors) <= 1e-6:
        layout = "mds"
    elif layout == "tsne" and len(vectors) >= FEWEST_FOR_TSNE:
        anchors = _run_tsne(dissimilarity, anchors)
    else:
        from sklearn.manifold import smacof

        layout = "mds"
        anchors, _ = smacof(dissimilarity, init=anchors, n_init=1, max_iter=_ITERATIONS, eps=1e-6)
    points = np.empty((len(vectors), 2))
    points[sample] = anchors
    others = np.setdiff1d(np.arange(len(vectors)), sample)
    place = _join_neighbours if layout == "tsne" else _reduce_stress
    for block in split_rows(len(others)):
        dissimilarity = measure_dissimilarity(vectors[others[block]], landmarks)
        points[others[block]] = place(anchors, dissimilarity)
    table = pd.DataFrame({"protein": profiles.proteins, "x": points[:, 0], "y": points[:, 1]})
    table.attrs["layout"] = LAYOUTS[layout]
    table.attrs["notes"] = describe_sample("The map was laid out", len(vectors), MAP_LIMIT)
    return table


def _project(vectors: Matrix) -> Matrix:
    """Give the first two principal components, each with its longer tail to the right."""
    centred = vectors - vectors.mean(axis=0)
    _, axes = np.linalg.eigh(centred.T @ centred)
    points = np.zeros((len(vectors), 2))
    points[:, : axes.shape[1]] = centred @ axes[:, :-3:-1]
    return points * np.where((points**3).sum(axis=0) < 0, -1, 1)


def _run_tsne(dissimilarity: Matrix, start: Matrix) -> Matrix:
    from sklearn.manifold import TSNE

    tsne = TSNE(
        perplexity=_PERPLEXITY,
        max_iter=400,
        metric="precomputed",
        init=1e-4 * start / start[:, 0].std(),
        angle=0.9,
        random_state=0,
    )
    # t-SNE squares the distances that it is given, so it gets the root of the dissimilarity.
    return np.asarray(tsne.fit_transform(np.sqrt(dissimilarity)), float)


def _join_neighbours(anchors: Matrix, dissimilarity: Matrix) -> Matrix:
    """Place each point among its nearest anchors. Far ones pull weakly, so none lands in a gap."""
    nearest = anchors[np.argsort(dissimilarity, axis=1)[:, :_NEIGHBOURS]]
    points = nearest[:, 0]
    for _ in range(_PLACING_ITERATIONS):
        distance = np.linalg.norm(nearest - points[:, None], axis=2, keepdims=True)
        pull = 1 / (1 + (distance / 2) ** 2) / np.arange(1, _NEIGHBOURS + 1)[:, None]
        points = (pull * nearest).sum(axis=1) / pull.sum(axis=1)
    return points


def _reduce_stress(anchors: Matrix, dissimilarity: Matrix) -> Matrix:
    """Take Guttman steps among fixed, centred anchors, which scikit-learn cannot do."""
    points: Matrix = anchors[dissimilarity.argmin(axis=1)]
    for _ in range(_PLACING_ITERATIONS):
        distance = scipy.spatial.distance.cdist(points, anchors)
        ratio = np.divide(
            dissimilarity, distance, out=np.zeros_like(distance), where=distance > 1e-9
        )
        points = (ratio.sum(axis=1, keepdims=True) * points - ratio @ anchors) / len(anchors)
    return points
