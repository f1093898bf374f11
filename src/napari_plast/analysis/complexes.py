"""How well a few subunits of a complex find the rest."""

import math
from collections.abc import Mapping
from itertools import combinations, permutations
from typing import Literal

import numpy as np
import pandas as pd
import scipy

from napari_plast.analysis.statistics import PERMUTATIONS
from napari_plast.arrays import Indices, Mask, Matrix, Vector
from napari_plast.errors import PlastError
from napari_plast.profiles.compartments import Members
from napari_plast.profiles.search import Profiles, scale_to_unit

_MOST_QUERIES = 100
_FEWEST_SUBUNITS = 3


def search_complexes(
    profiles: Mapping[str, Profiles],
    complexes: Members,
    annotations: Mapping[str, Members],
    largest_query: int = 10,
    seed: int = 0,
) -> pd.DataFrame:
    """Search for each complex by random sets of its subunits.

    A ranking by ``profiles`` is cut where its F1 is best. An annotation predicts every protein in
    the category that has most of the query, as in the paper. That is unfair to annotations, which
    get no best cut, so each is also scored "as profiles": as vectors of ones and zeros, ranked and
    cut in the same way. Only proteins that all ``profiles`` have are used.

    Returns
    -------
    ``complex``, ``subunits``, ``query_size``, ``method``, the mean ``precision``, ``recall`` and
    ``f1`` over at most 100 queries, and ``family``, which complexes that share subunits share.
    """
    proteins = sorted(set.intersection(*(set(one.proteins) for one in profiles.values())))
    place = {name: row for row, name in enumerate(proteins)}
    vectors = {name: one.vectors[list(map(one.index, proteins))] for name, one in profiles.items()}
    categories = {
        name: np.array([np.isin(proteins, list(listed)) for listed in members.values()])
        for name, members in annotations.items()
        if members
    }
    for name, inside in categories.items():
        vectors[f"{name} as profiles"] = scale_to_unit(inside.T.astype(np.float32))
    present = {name: place.keys() & listed for name, listed in complexes.items()}
    present = {name: own for name, own in present.items() if len(own) >= _FEWEST_SUBUNITS}
    if not present:
        raise PlastError(
            f"No complex has {_FEWEST_SUBUNITS} subunits in the project; check the names."
        )
    rng, rows = np.random.default_rng(seed), []
    for name, listed in present.items():
        subunits = np.array(sorted(place[protein] for protein in listed))
        cosines = {method: matrix[subunits] @ matrix.T for method, matrix in vectors.items()}
        for size in range(1, min(largest_query, len(subunits) - 1) + 1):
            queries = _draw_queries(len(subunits), size, rng)
            outcomes = {m: _cut_rankings(cosines[m], subunits, queries) for m in cosines}
            outcomes |= {m: _predict_category(categories[m], subunits, queries) for m in categories}
            for method, (hits, predicted) in outcomes.items():
                wanted = len(subunits) - size
                scores = (
                    hits / np.maximum(predicted, 1),
                    hits / wanted,
                    2 * hits / (predicted + wanted),
                )
                rows.append((name, len(subunits), size, method, *np.mean(scores, axis=1)))
    columns = ["complex", "subunits", "query_size", "method", "precision", "recall", "f1"]
    table = pd.DataFrame(rows, columns=columns)
    return table.assign(family=table["complex"].map(_name_families(present)))


def compare_searches(
    scores: pd.DataFrame, test: Literal["families", "paper"] = "families", seed: int = 0
) -> pd.DataFrame:
    """Is each method better than each other, by each complex's best F1? The tests are one-sided.

    Complexes that share subunits are found or missed together. So the default test swaps the two
    methods at random for whole ``families``. The ``paper``'s paired t-test takes complexes as
    independent.

    Returns
    -------
    ``method``, ``against``, the number of ``complexes``, the mean ``f1`` and ``f1_against``, the
    paired ``t`` over families or complexes, ``p``, and ``p_adjusted`` (Bonferroni, over all rows).
    """
    best = scores.pivot_table("f1", ["family", "complex"], "method", "max", sort=False)
    contests = list(permutations(best.columns, 2))
    rows = []
    for one, other in contests:
        leads = (best[one] - best[other]).groupby("complex" if test == "paper" else "family").sum()
        t = p = np.nan
        if leads.std() > 1e-12:
            t, p = scipy.stats.ttest_1samp(leads, 0, alternative="greater")
        if test != "paper":
            p = _flip_signs(leads.to_numpy(), seed)
        adjusted = np.minimum(p * len(contests), 1)
        rows.append((one, other, len(best), best[one].mean(), best[other].mean(), t, p, adjusted))
    columns = ["method", "against", "complexes", "f1", "f1_against", "t", "p", "p_adjusted"]
    return pd.DataFrame(rows, columns=columns)


def _name_families(complexes: Members) -> dict[str, str]:
    """Give each complex the name of the first that a chain of shared subunits joins it to."""
    names = list(complexes)
    overlaps = [[not set(complexes[a]).isdisjoint(complexes[b]) for b in names] for a in names]
    families = scipy.sparse.csgraph.connected_components(np.array(overlaps))[1].tolist()
    return {name: names[families.index(own)] for name, own in zip(names, families, strict=True)}


def _flip_signs(leads: Vector, seed: int) -> float:
    """Give the P of so high a sum if each lead's sign were random. The observed sum is one draw."""
    signs = np.random.default_rng(seed).choice([-1, 1], (PERMUTATIONS, len(leads)))
    return (1 + int(np.count_nonzero(signs @ leads >= leads.sum() - 1e-9))) / (PERMUTATIONS + 1)


def _draw_queries(count: int, size: int, rng: np.random.Generator) -> Mask:
    if math.comb(count, size) <= _MOST_QUERIES:
        chosen = set(combinations(range(count), size))
    else:
        chosen = set()
        while len(chosen) < _MOST_QUERIES:
            chosen.add(tuple(sorted(rng.permutation(count)[:size].tolist())))
    return np.asarray(np.eye(count, dtype=bool)[np.array(sorted(chosen))].any(axis=1))


def _cut_rankings(cosines: Matrix, subunits: Indices, queries: Mask) -> tuple[Matrix, Matrix]:
    """For each query, count the subunits found and all proteins predicted at the cut of best F1."""
    closeness = queries.astype(float) @ cosines
    # Rounding errors must not order proteins whose annotations are the same.
    closeness.round(5, closeness)
    wanted = np.sort(closeness[:, subunits][~queries].reshape(len(queries), -1))[:, ::-1]
    # Only other proteins count as ahead.
    closeness[:, subunits] = -np.inf
    closeness.sort()
    ahead = [len(row) - row.searchsorted(own) for row, own in zip(closeness, wanted, strict=True)]
    hits = np.arange(1.0, wanted.shape[1] + 1)
    predicted = hits + np.array(ahead)
    best = (hits / (predicted + len(hits))).argmax(axis=1)
    return hits[best], predicted[np.arange(len(queries)), best]


def _predict_category(categories: Mask, subunits: Indices, queries: Mask) -> tuple[Matrix, Matrix]:
    """As `_cut_rankings`, where the prediction is the category that holds most of the query."""
    sizes, inside = categories.sum(axis=1), categories[:, subunits].astype(float)
    votes = queries @ inside.T
    # Of categories with equal votes, the smallest says most.
    best = (votes - sizes / (sizes.max() + 1)).argmax(axis=1)
    asked = votes[np.arange(len(queries)), best]
    return (inside[best].sum(axis=1) - asked) * (asked > 0), (sizes[best] - asked) * (asked > 0)
