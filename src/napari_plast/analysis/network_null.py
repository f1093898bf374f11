"""What a network of pairs would measure if its proteins' names were dealt out at random.

Pairs that share a protein are not independent: one unusual bait moves all of its pairs at once.
Shuffling the names keeps who is paired with whom, and so keeps that dependence in the null.
"""

from collections.abc import Iterator, Mapping

import numpy as np
from numpy.typing import NDArray

from napari_plast.analysis.sampling import sample_rows
from napari_plast.arrays import Indices, Mask, Matrix, Vector
from napari_plast.profiles.cells import find_medians
from napari_plast.profiles.search import measure_dissimilarity

SHUFFLES = 4000
AVERAGES = ("median", "mean")
# Names are dealt from at most this many proteins, all of whose pairs are measured beforehand.
_LARGEST_POOL = 5000
_VALUES_AT_ONCE = 500_000


def measure_sharing(shared: NDArray[np.number], total: NDArray[np.number]) -> dict[str, Matrix]:
    """Give pairs' ``shared_ratio`` and ``compartments``, the size of their compartments' union.

    ``shared`` counts the compartments that both proteins have, and ``total`` adds their two counts.
    """
    union = (total - shared).astype(np.float32)
    return {"shared_ratio": shared / np.where(union > 0, union, np.nan), "compartments": union}


def shuffle_names(
    vectors: Matrix,
    assigned: Mask | None,
    ends: Indices,
    groups: Mapping[str, Indices],
    seed: int = 0,
) -> dict[tuple[str, str], Matrix]:
    """Measure each group of pairs under many shuffles.

    Parameters
    ----------
    vectors, assigned
        A row for each of the screen's proteins: its profile, and which compartments it has.
    ends
        The two proteins of each pair.
    groups
        Each group's rows of ``ends``.

    Returns
    -------
    For each group and measure, a row for each of `AVERAGES` and a column for each shuffle.
    """
    pool = sample_rows(len(vectors), _LARGEST_POOL, seed)
    dissimilarity = measure_dissimilarity(vectors[pool], vectors[pool])
    if assigned is not None:
        inside = assigned[pool].astype(np.float32)
        shared, sizes = (inside @ inside.T).astype(np.uint16), inside.sum(axis=1)
    parts: dict[tuple[str, str], list[Matrix]] = {}
    for first, second in _deal(ends, len(pool), seed):
        at = first * len(pool) + second
        values: dict[str, Matrix] = {"dissimilarity": dissimilarity.take(at)}
        if assigned is not None:
            values |= measure_sharing(shared.take(at), sizes[first] + sizes[second])
        for group, rows in groups.items():
            for measure, drawn in values.items():
                parts.setdefault((group, measure), []).append(average_rows(drawn.take(rows, 1)))
    return {key: np.hstack(blocks) for key, blocks in parts.items()}


def average_rows(values: Matrix) -> Matrix:
    """Give each row's median and mean, leaving NaN out."""
    known = ~np.isnan(values)
    count = known.sum(axis=1)
    total = np.where(known, values, 0).sum(axis=1, dtype=float)
    return np.array([find_medians(values.T), total / np.where(count, count, np.nan)])


def find_two_sided_p(observed: float, null: Vector) -> float:
    """Twice the smaller tail, since the null is skewed. The observed value counts as a draw."""
    null = null[~np.isnan(null)]
    if np.isnan(observed):
        return np.nan
    # Rounding must not set the observed value apart from an equal one.
    tail = min(np.count_nonzero(null <= observed + 1e-6), np.count_nonzero(null >= observed - 1e-6))
    return min(2 * (int(tail) + 1) / (len(null) + 1), 1)


def _deal(ends: Indices, pool: int, seed: int) -> Iterator[tuple[Indices, Indices]]:
    nodes, places = np.unique(ends.ravel(), return_inverse=True)
    rng, step = np.random.default_rng(seed), max(_VALUES_AT_ONCE // max(len(ends), pool), 1)
    # A network larger than the pool uses each of its proteins more than once.
    names = np.arange(max(pool, len(nodes))) % pool
    for start in range(0, SHUFFLES, step):
        dealt = rng.permuted(np.tile(names, (min(step, SHUFFLES - start), 1)), axis=1)
        yield dealt.take(places[::2], 1), dealt.take(places[1::2], 1)
