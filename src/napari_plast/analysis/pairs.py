"""Pairs of proteins in groups, such as interactors or duplicates, against random pairs."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import stats

from napari_plast.analysis.statistics import REGRESSION_COLUMNS, permute_difference, regress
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


@dataclass(frozen=True, eq=False)
class PairStudy:
    """Measured pairs, with the random ones as the last group.

    Attributes
    ----------
    pairs
        The given columns, with ``dissimilarity``; ``dissimilar``, which is true from ``cutoff`` up;
        and where compartments are known, ``shared_ratio`` and ``compartments``, their union's size.
    """

    pairs: pd.DataFrame
    cutoff: float
    covariates: tuple[str, ...]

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

    def compare_groups(self, seed: int = 0) -> pd.DataFrame:
        """Test each group against random pairs, and a few against each other, by permutation."""
        groups = dict(iter(self.pairs.groupby("group", sort=False)))
        is_few = len(groups) - 1 <= _MOST_GROUPS_COMPARED
        rows = []
        for one, other in combinations(groups, 2):
            for measure in self.measures if is_few or other == RANDOM else ():
                first, second = (groups[name][measure].dropna() for name in (one, other))
                p = permute_difference(first.to_numpy(float), second.to_numpy(float), seed)
                differences = first.median() - second.median(), first.mean() - second.mean()
                rows.append((one, other, measure, *differences, p["median"], p["mean"]))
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

    def test_shared_function(self, terms: Members) -> pd.DataFrame:
        """Fisher's exact test: do similarly localized pairs share a term more often?"""
        own = invert(terms)
        rows = []
        for group, pairs in self.given.groupby("group", sort=False):
            counts = Counter(
                (dissimilar, bool(own[a] & own[b]))
                for a, b, dissimilar in pairs[[*_SIDES, "dissimilar"]].itertuples(index=False)
                if a in own and b in own
            )
            table = [[counts[far, shared] for shared in (True, False)] for far in (False, True)]
            rows.append((group, *table[0], *table[1], *stats.fisher_exact(table)))
        cells = [f"{a}_{b}" for a in ("similar", "dissimilar") for b in ("shared", "unshared")]
        return pd.DataFrame(rows, columns=["group", *cells, "odds_ratio", "p"])

    def fit_regressions(self) -> pd.DataFrame:
        """Model dissimilarity by the covariates, and the compartment measures by both."""
        parts = []
        groups = dict(iter(self.given.groupby("group", sort=False)))
        for group, pairs in (groups | ({"all": self.given} if len(groups) > 1 else {})).items():
            for response in self.measures:
                factors = [f for f in ("dissimilarity", *self.covariates) if f != response]
                if factors and len(fit := regress(pairs[response], pairs[factors])):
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
    first, second = (profiles.vectors[list(map(profiles.index, table[side]))] for side in _SIDES)
    table["dissimilarity"] = np.clip(1 - np.einsum("ij,ij->i", first, second).astype(float), 0, 2)
    cutoff = float(table.loc[table["group"] == RANDOM, "dissimilarity"].quantile(percentile / 100))
    table["dissimilar"] = table["dissimilarity"] >= cutoff
    if assigned is not None:
        sets = [[set(assigned.get(name, ())) for name in pair] for pair in table[_SIDES].to_numpy()]
        table["shared_ratio"] = [len(a & b) / len(a | b) if a | b else np.nan for a, b in sets]
        table["compartments"] = [len(a | b) for a, b in sets]
    if abundance is not None:
        table["log_abundance"] = (
            sum(np.log10(table[s].map(abundance).astype(float)) for s in _SIDES) / 2
        )
        covariates.append("log_abundance")
    return PairStudy(table, cutoff, tuple(covariates))


def count_compartments(assigned: Mapping[str, Collection[str]], members: Members) -> pd.DataFrame:
    """Count the compartments ``assigned`` and ``annotated`` for each annotated protein.

    A note compares the two by permutation.
    """
    annotated = invert(members)
    rows = [
        (name, len(assigned[name]), len(annotated[name])) for name in assigned if name in annotated
    ]
    table = pd.DataFrame(rows, columns=["protein", "assigned", "annotated"])
    p = permute_difference(*table[["assigned", "annotated"]].to_numpy(float).T)["mean"]
    table.attrs["notes"] = (
        f"A protein has {table['assigned'].mean():.2f} assigned and "
        f"{table['annotated'].mean():.2f} "
        f"annotated compartments on average (permutation P = {p:.2g}).",
    )
    return table


def invert(members: Members) -> dict[str, set[str]]:
    """Give each protein's categories."""
    own: dict[str, set[str]] = {}
    for name, proteins in members.items():
        for protein in proteins:
            own.setdefault(protein, set()).add(name)
    return own


def _draw_random_pairs(profiles: Profiles, pairs: pd.DataFrame, seed: int) -> pd.DataFrame:
    listed = set(map(frozenset, pairs[_SIDES].to_numpy()))
    drawn = np.random.default_rng(seed).integers(len(profiles), size=(3 * RANDOM_PAIRS, 2))
    distinct = dict.fromkeys(map(frozenset, np.array(profiles.proteins, object)[drawn]))
    kept = [sorted(pair) for pair in distinct if len(pair) == 2 and pair not in listed]
    if not kept:
        raise PlastError("The pairs leave no other pairs to compare with; the screen is too small.")
    return pd.DataFrame(kept[:RANDOM_PAIRS], columns=_SIDES).assign(group=RANDOM)
