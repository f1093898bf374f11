"""Pairs of proteins in groups, such as interactors or duplicates, against random pairs."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import Literal

import numpy as np
import pandas as pd
import scipy

from napari_plast.analysis import network_null
from napari_plast.analysis.statistics import REGRESSION_COLUMNS, permute_difference, regress
from napari_plast.arrays import Indices, Mask
from napari_plast.errors import PlastError
from napari_plast.profiles.compartments import Members
from napari_plast.profiles.search import Profiles

RANDOM = "random pairs"
RANDOM_PAIRS = 10_000
MEASURES = ("dissimilarity", "shared_ratio", "compartments")
_SIDES = ["protein_a", "protein_b"]
_MOST_GROUPS = 20
# Beyond this many groups, each is tested against random pairs only.
_MOST_GROUPS_COMPARED = 4
# Two proteins have a function in common if this share of their terms is the same (Figure 7).
_MATCHING_TERMS = 0.75

PairTest = Literal["network", "paper"]
"""The paper's tests take pairs as independent, which those that share a protein are not."""


@dataclass(frozen=True, eq=False)
class PairStudy:
    """Measured pairs, with the random ones as the last group.

    Attributes
    ----------
    pairs
        The given columns, with ``dissimilarity``; ``dissimilar``, which is true from ``cutoff`` up;
        and where compartments are known, ``shared_ratio`` and ``compartments``, their union's size.
    assigned
        Which compartments each of the profiles has, where they are known.
    """

    pairs: pd.DataFrame
    cutoff: float
    covariates: tuple[str, ...]
    profiles: Profiles
    assigned: Mask | None

    @property
    def given(self) -> pd.DataFrame:
        """The pairs that are not random."""
        return self.pairs[self.pairs["group"] != RANDOM]

    @property
    def measures(self) -> list[str]:
        """The measures that the pairs have."""
        return [measure for measure in MEASURES if measure in self.pairs]

    def summarise(self) -> pd.DataFrame:
        """Give each group's size, each measure's median and mean, and share of dissimilar pairs."""
        averages = {f"{a}_{m}": (m, a) for m in self.measures for a in ("median", "mean")}
        groups = self.pairs.groupby("group", sort=False)
        share = ("dissimilar", "mean")
        return groups.agg(pairs=("group", "size"), **averages, dissimilar_share=share).reset_index()

    def compare_groups(self, seed: int = 0, test: PairTest = "network") -> pd.DataFrame:
        """Test each group against random pairs, and a few against each other, by permutation.

        The ``network`` test shuffles the proteins' names; the ``paper``'s, the pairs' groups.

        Returns
        -------
        ``group``, ``against``, ``measure``, ``median_difference``, ``mean_difference``, and the
        two-sided ``p_median`` and ``p_mean``.
        """
        groups = dict(iter(self.pairs.groupby("group", sort=False)))
        is_few = len(groups) - 1 <= _MOST_GROUPS_COMPARED
        if test == "network":
            ends, members = _find_ends(self.profiles, self.given), self.given.groupby("group")
            shuffled = network_null.shuffle_names(
                self.profiles.vectors, self.assigned, ends, members.indices, seed
            )
        rows = []
        for one, other in combinations(groups, 2):
            for measure in self.measures if is_few or other == RANDOM else ():
                first, second = (groups[name][measure].dropna() for name in (one, other))
                own = np.array([first.median(), first.mean()], float)
                differences = own - (second.median(), second.mean())
                if test == "paper":
                    found = permute_difference(first.to_numpy(float), second.to_numpy(float), seed)
                    p = [found[average] for average in network_null.AVERAGES]
                elif other == RANDOM:
                    p = list(map(network_null.find_two_sided_p, own, shuffled[one, measure]))
                else:
                    null = shuffled[one, measure] - shuffled[other, measure]
                    p = list(map(network_null.find_two_sided_p, differences, null))
                rows.append((one, other, measure, *differences, *p))
        columns = ["group", "against", "measure", "median_difference", "mean_difference"]
        return pd.DataFrame(rows, columns=[*columns, "p_median", "p_mean"])

    def share_by_term(self, terms: Members) -> pd.DataFrame:
        """Give the share of dissimilar pairs among those with a protein in each term."""
        rows = []
        for group, pairs in self.given.groupby("group", sort=False):
            for term, members in terms.items():
                inside = pairs.loc[pairs[_SIDES].isin(set(members)).any(axis=1), "dissimilar"]
                if len(inside):
                    rows.append((group, term, len(inside), inside.mean()))
        table = pd.DataFrame(rows, columns=["group", "term", "pairs", "dissimilar_share"])
        return table.sort_values("pairs", ascending=False, kind="stable", ignore_index=True)

    def test_shared_function(self, terms: Members, test: PairTest = "network") -> pd.DataFrame:
        """Do similarly localized pairs more often have 75% of their terms in common?

        The ``paper``'s test is Fisher's. The ``network`` test also fits a regression that allows
        for shared proteins, and gives the larger P.

        Returns
        -------
        ``group``, the four counts from ``similar_shared`` to ``dissimilar_unshared``, their
        ``odds_ratio`` and the two-sided ``p``.
        """
        own = invert(terms)
        rows = []
        for group, pairs in self.given.groupby("group", sort=False):
            known = pairs[pairs[_SIDES].isin(set(own)).all(axis=1)]
            ends = known[_SIDES].to_numpy()
            matches = [len(own[a] & own[b]) / len(own[a] | own[b]) for a, b in ends]
            is_shared = pd.Series(matches, known.index, float) >= _MATCHING_TERMS
            counts = Counter(zip(known["dissimilar"], is_shared, strict=True))
            table = [[counts[far, shared] for shared in (True, False)] for far in (False, True)]
            odds, p = scipy.stats.fisher_exact(table)
            if test == "network":
                p = max([p, *regress(is_shared, known[["dissimilar"]], ends)["p"]])
            rows.append((group, *table[0], *table[1], odds, p))
        cells = [f"{a}_{b}" for a in ("similar", "dissimilar") for b in ("shared", "unshared")]
        return pd.DataFrame(rows, columns=["group", *cells, "odds_ratio", "p"])

    def fit_regressions(self, test: PairTest = "network") -> pd.DataFrame:
        """Model dissimilarity by the covariates, and the compartment measures by both.

        Returns
        -------
        ``group``, ``response`` and the columns of `regress`.
        """
        parts = []
        groups = dict(iter(self.given.groupby("group", sort=False)))
        for group, pairs in (groups | ({"all": self.given} if len(groups) > 1 else {})).items():
            ends = pairs[_SIDES].to_numpy() if test == "network" else None
            for response in self.measures:
                factors = [f for f in ("dissimilarity", *self.covariates) if f != response]
                if factors and len(fit := regress(pairs[response], pairs[factors], ends)):
                    parts.append(fit.assign(group=group, response=response))
        columns = ["group", "response", *REGRESSION_COLUMNS]
        return (
            pd.concat(parts, ignore_index=True)[columns] if parts else pd.DataFrame(columns=columns)
        )


def study_pairs(
    profiles: Profiles,
    pairs: pd.DataFrame,
    assigned: Mapping[str, Collection[str]] | None = None,
    abundance: Mapping[str, float] | None = None,
    percentile: float = 10,
    seed: int = 0,
) -> PairStudy:
    """Measure pairs (``protein_a``, ``protein_b``, ``group``, any covariates) and random ones.

    Parameters
    ----------
    assigned
        Each protein's compartments.
    abundance
        Adds the covariate ``log_abundance``, the pair's mean of log10.
    percentile
        A pair is similarly localized below this percentile of the random pairs' dissimilarity.
    """
    if pairs.empty:
        raise PlastError("No pair has both its proteins in the project; check their names.")
    if pairs["group"].nunique() > _MOST_GROUPS or RANDOM in set(pairs["group"]):
        raise PlastError(f"Give at most {_MOST_GROUPS} groups, none of them named '{RANDOM}'.")
    covariates = [name for name in pairs.columns if name not in (*_SIDES, "group")]
    table = pd.concat([pairs, _draw_random_pairs(profiles, pairs, seed)], ignore_index=True)
    ends = _find_ends(profiles, table).T
    first, second = profiles.vectors[ends]
    table["dissimilarity"] = np.clip(1 - np.einsum("ij,ij->i", first, second).astype(float), 0, 2)
    cutoff = float(table.loc[table["group"] == RANDOM, "dissimilarity"].quantile(percentile / 100))
    table["dissimilar"] = table["dissimilarity"] >= cutoff
    inside = None
    if assigned is not None:
        names = sorted(set().union(*assigned.values()))
        inside = np.array(
            [[name in assigned.get(one, ()) for name in names] for one in profiles.proteins], bool
        )
        sharing = network_null.measure_sharing(
            inside[ends].all(axis=0).sum(axis=1), inside[ends].sum(axis=(0, 2))
        )
        table = table.assign(**sharing).astype({"compartments": int})
    if abundance is not None:
        table["log_abundance"] = (
            sum(np.log10(table[s].map(abundance).astype(float)) for s in _SIDES) / 2
        )
        covariates.append("log_abundance")
    return PairStudy(table, cutoff, tuple(covariates), profiles, inside)


def count_compartments(assigned: Mapping[str, Collection[str]], members: Members) -> pd.DataFrame:
    """Count the compartments ``assigned`` and ``annotated`` for each annotated protein."""
    annotated = invert(members)
    rows = [
        (name, len(assigned[name]), len(annotated[name])) for name in assigned if name in annotated
    ]
    table = pd.DataFrame(rows, columns=["protein", "assigned", "annotated"])
    table.attrs["notes"] = (
        f"A protein has {table['assigned'].mean():.2f} assigned and "
        f"{table['annotated'].mean():.2f} annotated compartments on average.",
    )
    return table


def invert(members: Members) -> dict[str, set[str]]:
    """Give each protein's categories."""
    own: dict[str, set[str]] = {}
    for name, proteins in members.items():
        for protein in proteins:
            own.setdefault(protein, set()).add(name)
    return own


def _find_ends(profiles: Profiles, pairs: pd.DataFrame) -> Indices:
    return np.array([list(map(profiles.index, pairs[side].tolist())) for side in _SIDES]).T


def _draw_random_pairs(profiles: Profiles, pairs: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Draw distinct pairs of two proteins that are not among the given ones."""
    count = len(profiles)
    drawn = np.sort(np.random.default_rng(seed).integers(count, size=(3 * RANDOM_PAIRS, 2)))
    codes, listed = (ends @ (count, 1) for ends in (drawn, np.sort(_find_ends(profiles, pairs))))
    kept = pd.unique(codes[(drawn[:, 0] != drawn[:, 1]) & ~np.isin(codes, listed)])[:RANDOM_PAIRS]
    if not len(kept):
        raise PlastError("The pairs leave no other pairs to compare with; the screen is too small.")
    names = np.array(profiles.proteins, object)[np.column_stack(np.divmod(kept, count))]
    return pd.DataFrame(names, columns=_SIDES).assign(group=RANDOM)
