"""The map and the analyses on published profiles: ``python -m benchmarks.analyses WORK_FOLDER``."""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import REAL_DATA
from benchmarks.profiles import read_proteins, run_simulated
from napari_plast import Project, ScreenDesign
from napari_plast.annotations.catalog import Catalog
from napari_plast.parallel.workers import Workers
from napari_plast.profiles.compartments import CompartmentScorer, Members, find_best_compartments
from napari_plast.profiles.search import Profiles, scale_to_unit
from napari_plast.project import studies
from napari_plast.project.classifying import classify
from napari_plast.settings import MapSettings

ANNOTATIONS = REAL_DATA / "annotations"
DRAWS = 20
rng = np.random.default_rng(0)


def map_profiles(profiles: Profiles, labels: pd.Series, settings: MapSettings) -> pd.DataFrame:
    """Score profiles that are in no project against their own labels."""
    scorer = CompartmentScorer(profiles, group(labels), settings)
    scores = scorer.score_vectors(profiles.vectors, profiles.proteins)
    return scores.assign(protein=np.take(profiles.proteins, scores["row"]))


def rate_best(scores: pd.DataFrame, labels: pd.Series, by_class: bool = False) -> float:
    best = find_best_compartments(scores).set_index("protein")["compartment"]
    is_right = best[labels.index] == labels
    return float((is_right.groupby(labels).mean() if by_class else is_right).mean())


def shuffle(members: Members, proteins: list[str]) -> Catalog:
    swap = dict(zip(proteins, rng.permutation(proteins).tolist(), strict=True))
    return Catalog({name: frozenset(map(swap.get, listed)) for name, listed in members.items()})


def group(labels: pd.Series) -> dict[str, frozenset[str]]:
    return {name: frozenset(rows.index) for name, rows in labels.groupby(labels)}


def rate_map(project: Project, method: str) -> None:
    settings, queries = MapSettings(method=method), project.queries()
    members, labels = queries.matched.members, pd.Series(queries.matched.labels()).sort_index()
    scores, proteins = project.map(settings=settings), list(queries.fit.profiles.proteins)
    is_known = np.array([p in members[c] for p, c in scores[["protein", "compartment"]].to_numpy()])
    shuffled = (
        project.map(shuffle(members, proteins), settings).groupby("protein")["assigned"].any()
    )
    print(
        f"{method}: best compartment {rate_best(scores, labels):.3f} of {len(labels)}, "
        f"{rate_best(scores, labels, True):.3f} averaged over {labels.nunique()} classes, "
        "precision "
        f"{is_known[scores['assigned']].mean():.3f}, "
        f"recall {scores['assigned'][is_known].mean():.3f}, "
        f"assigned with a shuffled catalog {shuffled.mean():.4f}"
    )
    raw = project.cells().set_index("protein")
    for size in (96, 384):
        rates = []
        for _ in range(DRAWS):
            drawn = labels.sample(size, random_state=rng)
            rows = raw.loc[drawn.index]
            vectors = scale_to_unit(((rows - rows.mean()) / rows.std()).fillna(0).to_numpy())
            profiles = Profiles(tuple(drawn.index), vectors)
            rates.append(rate_best(map_profiles(profiles, drawn, settings), drawn))
        print(f"  draws of {size}, standardised by themselves: {np.mean(rates):.3f}")
    rates = []
    for _ in range(5):
        markers = labels.sample(frac=1, random_state=rng).groupby(labels).head(3)
        rates.append(
            rate_best(project.map(Catalog(group(markers)), settings), labels.drop(markers.index))
        )
    print(f"  three markers a compartment: {np.mean(rates):.3f}", flush=True)


def rate_cells_with_shuffled_catalog(project: Project, name: str, members: Members) -> None:
    fit = project.queries().fit
    scorer = project.queries(shuffle(members, list(fit.profiles.proteins))).scorer
    tables = (
        scorer.score_vectors(fit.model.cell_profiles(c), c.protein) for c in read_proteins(project)
    )
    assigned = pd.concat([table.groupby("row")["assigned"].any() for table in tables])
    print(
        f"{name}: {assigned.sum()} of {len(assigned)} single cells assigned with a shuffled catalog"
    )


def rate_classifier(
    project: Project, name: str, labels: Catalog | None = None, **options: object
) -> pd.DataFrame:
    start = time.perf_counter()
    result = classify(project, labels, workers=Workers(2, processes=True), **options)
    print(
        f"{name}: {len(result.tested)} proteins, {len(result.confusion())} classes, "
        f"overall {result.accuracy:.3f}, "
        f"class-averaged {result.class_averaged_accuracy:.3f}, "
        f"{time.perf_counter() - start:.0f} s",
        flush=True,
    )
    return result.disagreements()


def main(work: Path) -> None:
    names = ANNOTATIONS / "SGD_features.tab.gz"
    wt2, alp3 = (
        Project.import_table(
            REAL_DATA / f"yeast-profiles/{name}_averaged_features.txt", work / name, names
        )
        for name in ("WT2", "ALP3")
    )
    wt2.set_catalog(ANNOTATIONS / "allOrfData.txt")
    for method in ("calibrated", "paper"):
        rate_map(wt2, method)
    files = [
        ANNOTATIONS / n for n in ("Yeast_Combined_APMS.txt", "Y2H_union.txt", "Pillars.tab.gz")
    ]
    print(
        studies.study_pairs(wt2, files).summarise()[
            ["group", "pairs", "median_dissimilarity", "dissimilar_share"]
        ]
    )
    changes = studies.find_changes(wt2, alp3)
    print(
        changes[changes["gene"].isin(["FUS1", "KAR4"])],
        "of",
        changes["score"].count(),
        *changes.attrs["notes"],
    )

    simulated, screen = run_simulated(work / "plain", ScreenDesign(proteins=120), "plast")
    truth = simulated.queries(screen / "catalog.csv").matched
    rate_cells_with_shuffled_catalog(simulated, "simulated", truth.members)
    labels = pd.Series(truth.labels()).sort_index()
    wrong = labels.groupby(labels).head(1).sample(round(0.05 * len(labels)) + 1, random_state=0)
    labels[wrong.index] = np.roll(wrong, 1)
    doubts = rate_classifier(simulated, "simulated, some labels wrong", Catalog(group(labels)))
    found = doubts["protein"].isin(wrong.index).sum()
    print(f"  {found} of {len(wrong)} among {len(doubts)} to review")

    rate_classifier(wt2, "WT2")
    rate_classifier(wt2, "WT2, linear", method="linear", repeats=1)
    labels = pd.Series(wt2.queries().matched.labels()).sort_index()
    rate_classifier(wt2, "WT2, shuffled", shuffle(group(labels), list(labels.index)), repeats=1)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
