"""How often each test finds something where there is nothing.

``python -m benchmarks.calibration WORK_FOLDER`` fails if P < 0.05 occurs over 7.5% of the time.
"""

import sys
from collections.abc import Iterator
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

from benchmarks import REAL_DATA
from benchmarks.analyses import ANNOTATIONS, shuffle
from benchmarks.replicates import REPLICATES, Cultures
from napari_plast import Project
from napari_plast.analysis.changes import rank_changes
from napari_plast.analysis.comparison import compare_samples
from napari_plast.analysis.complexes import compare_searches, search_complexes
from napari_plast.analysis.enrichment import measure_enrichment
from napari_plast.analysis.pairs import study_pairs
from napari_plast.model import Sample
from napari_plast.profiles.compartments import CompartmentScorer
from napari_plast.profiles.search import Profiles, scale_to_unit
from napari_plast.project import studies
from napari_plast.settings import MapSettings

RUNS = 200
LIMIT = 0.075
MEASURES = ("nuclear_ratio", "periphery_ratio", "brightness", "spots", "has_spots", "nucleus")
NETWORKS = {
    "one bait, 100 preys": [(0, prey) for prey in range(1, 101)],
    "ten complexes of eight": [
        pair for start in range(0, 80, 8) for pair in combinations(range(start, start + 8), 2)
    ],
}
rng = np.random.default_rng(0)

Nulls = Iterator[tuple[str, list[float]]]


def split_days(first: int, second: int) -> tuple[tuple[int, ...], tuple[int, ...]]:
    days = rng.permutation(REPLICATES).tolist()
    return tuple(sorted(days[:first])), tuple(sorted(days[first : first + second]))


def compare_nothing(cultures: Cultures) -> Nulls:
    """Deal each strain's days to two conditions at random. A run tests every strain."""
    samples = [Sample(protein, side) for protein in cultures.strains for side in "AB"]
    designs = {"2 and 2": (2, 2), "3 and 3": (3, 3), "2 and 6": (2, 6), "3 pairs": (3, 3)}
    found: dict[str, list[float]] = {}
    for name in MEASURES:
        whole = cultures.project.comparison(name, proteins=cultures.strains)
        for run in range(RUNS):
            design = list(designs)[run % len(designs)]
            places = pd.DataFrame(
                (f"day {day + 1}", side, str(number))
                for side, days in zip("AB", split_days(*designs[design]), strict=True)
                for number, day in enumerate(rng.permutation(days))
            ).set_axis(["day", "condition", "replicate"], axis=1)
            cells = whole.cells[["protein", "value"]].assign(day=whole.cells["replicate"])
            cells = cells.merge(places)
            table = compare_samples(cells, whole.measure, samples, "A", "pairs" in design).table
            for key in (name, f"{design} replicates"):
                found.setdefault(f"compare: {key}", []).extend(table["p"].dropna())
            if name == MEASURES[0]:
                own = cells[cells["protein"] == cultures.strains[run % len(cultures.strains)]]
                sides = (rows for _, rows in own.groupby("condition")["value"])
                naive = stats.ttest_ind(*sides, equal_var=False).pvalue
                found.setdefault("(not offered: a t-test of cells)", []).append(naive)
    yield from sorted(found.items(), key=lambda item: ("replicates" in item[0], item[0]))


def change_nothing(cultures: Cultures) -> Nulls:
    for count, sizes in ((1, (3, 3)), (12, (2, 2)), (12, (3, 3)), (12, (2, 5)), (32, (3, 3))):
        found = []
        for _ in range(RUNS):
            strains = rng.permutation(cultures.strains)[:count].tolist()
            sides = (
                {s: cultures.summarise(s, days) for s in strains} for days in split_days(*sizes)
            )
            found += list(rank_changes(*sides, cultures.features)["p"].dropna())
        yield "changes: {} strains, {} and {} replicates".format(count, *sizes), found


def pair_at_random(project: Project) -> Nulls:
    """Lay a network on random proteins, and deal out their functions and abundances at random."""
    queries = project.queries()
    everyone, assigned = queries.fit.profiles, queries.list_assigned()
    rows = np.sort(rng.permutation(len(everyone))[:400])
    names = [everyone.proteins[row] for row in rows]
    profiles = Profiles(tuple(names), everyone.vectors[rows])
    for network, ends in NETWORKS.items():
        found: dict[str, list[float]] = {"against random": [], "function": [], "regression": []}
        for run in range(RUNS):
            pairs = pd.DataFrame(rng.permutation(names)[ends], columns=["protein_a", "protein_b"])
            abundance = dict(zip(names, rng.lognormal(7, 1.5, len(names)), strict=True))
            study = study_pairs(profiles, pairs.assign(group="g"), assigned, abundance, seed=run)
            terms = {
                str(k): set(part) for k, part in enumerate(np.split(rng.permutation(names), 4))
            }
            found["against random"] += list(
                study.compare_groups(run)[["p_median", "p_mean"]].stack()
            )
            found["function"] += list(study.test_shared_function(terms)["p"])
            found["regression"] += list(
                study.fit_regressions().query("factor == 'log_abundance'")["p"]
            )
        yield from ((f"pairs: {network}, {test}", p) for test, p in found.items())


def search_by_equals(project: Project) -> Nulls:
    """Search for real complexes by two copies of the same profiles, each with its own noise."""
    everyone = project.queries().fit.profiles
    complexes = studies.read_terms(project, ANNOTATIONS / "CYC2008_complex.tab", "component")
    names = tuple(sorted(set().union(*complexes.values())))
    vectors = everyone.vectors[list(map(everyone.index, names))]
    found: dict[str, list[float]] = {"families": [], "paper": []}
    for run in range(RUNS):
        copies = {
            name: Profiles(names, scale_to_unit(vectors + rng.normal(0, 0.05, vectors.shape)))
            for name in "AB"
        }
        scores = search_complexes(copies, complexes, {}, largest_query=1)
        for test, p in found.items():
            p.extend(compare_searches(scores, test, run)["p"])
    yield "complexes: equal methods", found["families"]
    yield "(only on request: complexes, the paper's test)", found["paper"]


def shuffle_annotations(project: Project) -> Nulls:
    queries = project.queries()
    profiles, proteins = queries.fit.profiles, list(queries.fit.profiles.proteins)
    members = queries.matched.members
    largest = {name: members[name] for name in sorted(members, key=lambda n: -len(members[n]))[:10]}
    terms = studies.read_terms(project, ANNOTATIONS / "go_slim_mapping.tab.gz")
    groups = {name: queries.list_assigned("compartment")[name] for name in largest}
    enriched, mapped = [], []
    for _ in range(RUNS):
        p = measure_enrichment(groups, shuffle(terms, proteins).members, proteins)["p"]
        # A term that is not in a group is not listed, and has a P of 1.
        enriched += [*p, *[1] * (sum(map(bool, groups.values())) * len(terms) - len(p))]
        scorer = CompartmentScorer(profiles, shuffle(largest, proteins).members, MapSettings())
        drawn = rng.permutation(proteins)[:50].tolist()
        scores = scorer.score_vectors(profiles.vectors[list(map(profiles.index, drawn))], drawn)
        mapped += list(scores["p_adjusted"] / len(largest))
    yield "enrichment: shuffled GO terms", enriched
    yield "map: shuffled catalog", mapped


def main(work: Path) -> None:
    cultures = Cultures(work)
    wt2 = Project.import_table(
        REAL_DATA / "yeast-profiles/WT2_averaged_features.txt",
        work / "WT2",
        ANNOTATIONS / "SGD_features.tab.gz",
    )
    wt2.set_catalog(ANNOTATIONS / "allOrfData.txt")
    worst = 0.0
    print(f"{'Test':58}{'P-values':>9}{'< 0.05':>8}{'< 0.01':>8}{'< 0.001':>8}")
    for nulls in (
        compare_nothing(cultures),
        change_nothing(cultures),
        pair_at_random(wt2),
        search_by_equals(wt2),
        shuffle_annotations(wt2),
    ):
        for name, p in nulls:
            rates = np.less.outer(p, [0.05, 0.01, 0.001]).mean(axis=0)
            print(f"{name:58}{len(p):9,}" + "".join(f"{rate:8.2%}" for rate in rates), flush=True)
            worst = worst if name.startswith("(") else max(worst, rates[0])
    sys.exit(f"P < 0.05 occurred {worst:.1%} of the time." if worst > LIMIT else 0)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
