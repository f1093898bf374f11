"""Compare the profile methods: ``python -m benchmarks.profiles WORK_FOLDER``."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score

from benchmarks import REAL_DATA
from napari_plast import Project, ScreenDesign, simulate_screen
from napari_plast.arrays import Matrix
from napari_plast.io.tables.features import read_feature_table
from napari_plast.profiles.cells import ProteinCells
from napari_plast.profiles.learning import fit_model
from napari_plast.project.pipeline.fit import read_cells
from napari_plast.settings import ProfileSettings

CROPS = {
    "pattern": "{protein}/*_{replicate}_rfp_{field}_{channel}.tif",
    "channels": {"signal": "gfp", "cell": "rfp"},
}
METHODS = {
    "whitened": ProfileSettings(),
    "whitened, plates uncorrected": ProfileSettings(correct_plates=False),
    "mean": ProfileSettings(method="mean"),
    "svm": ProfileSettings(method="svm"),
    "paper": ProfileSettings(
        method="svm", scaling="standard", svm_cost="paper", correct_plates=False
    ),
}


def read_proteins(project: Project) -> list[ProteinCells]:
    return list(read_cells(project.store))


def list_anchored(project: Project) -> list[bool]:
    return project.queries().fit.recipe.features.anchored


def compare(
    groups: Sequence[ProteinCells], settings: ProfileSettings, anchored: Sequence[bool]
) -> Matrix:
    """The cosines between the groups' profiles; -2 between a group and itself."""
    model = fit_model(lambda: groups, settings, anchored=anchored)
    vectors = np.array([model.profile(group) for group in groups])
    return vectors @ vectors.T - 3 * np.eye(len(groups))


def measure_precision(
    groups: Sequence[ProteinCells], settings: ProfileSettings, anchored: Sequence[bool] = ()
) -> float:
    """Mean average precision for the other groups of a protein; groups are named protein/part."""
    proteins = np.array([group.protein.split("/")[0] for group in groups])
    scores = []
    for row, cosines in enumerate(compare(groups, settings, anchored)):
        others = np.arange(len(groups)) != row
        scores.append(average_precision_score(proteins[others] == proteins[row], cosines[others]))
    return float(np.mean(scores))


def split_replicates(project: Project) -> list[ProteinCells]:
    return [
        replace(
            cells.take(np.flatnonzero(cells.replicates == part)), protein=f"{cells.protein}/{part}"
        )
        for cells in read_proteins(project)
        for part in np.unique(cells.replicates)
    ]


def group_hela(seed: int) -> list[ProteinCells]:
    table, rng = (
        read_feature_table(REAL_DATA / "hela-features/cells.csv"),
        np.random.default_rng(seed),
    )
    groups = []
    proteins = table.labels["protein"].to_numpy()
    for protein in np.unique(proteins):
        cells = rng.permutation(table.values[proteins == protein])
        groups += [
            ProteinCells(f"{protein}/{k}", cells[k : k + 5]) for k in range(0, len(cells) - 4, 5)
        ]
    return groups


def score_simulated(
    project: Project, screen: Path, settings: ProfileSettings
) -> tuple[float, float]:
    """The share of nearest neighbours in the own compartment; and on the own plate, over chance."""
    groups = read_proteins(project)
    truth = pd.read_csv(screen / "truth/proteins.csv", index_col="protein").loc[
        [g.protein for g in groups]
    ]
    nearest, is_single = (
        compare(groups, settings, list_anchored(project)).argmax(axis=1),
        (truth["kind"] == "single").to_numpy(),
    )
    first, second = truth["compartment"].to_numpy(), truth["second_compartment"].to_numpy()
    is_right = (first[nearest] == first) | (second[nearest] == first)
    plates = np.array([group.plates[0] for group in groups])
    chance = ((plates[:, None] == plates).sum(axis=1) - 1).mean() / (len(plates) - 1)
    return float(is_right[is_single].mean()), float((plates[nearest] == plates).mean() / chance)


def run_simulated(folder: Path, design: ScreenDesign, features: str) -> tuple[Project, Path]:
    if not folder.exists():
        simulate_screen(folder, design)
    project = folder.with_name(f"{folder.name}-{features}")
    return Project.run(folder / "manifest.csv", project, {"features": {"set": features}}), folder


def main(work: Path, features: str = "auto") -> None:
    settings = {"input": CROPS, "features": {"set": features}}
    real = Project.run(REAL_DATA / "yeast-crops", work / f"crops-{features}", settings)
    crops = split_replicates(real)
    plain = run_simulated(work / "plain", ScreenDesign(proteins=120), features)
    plated = run_simulated(work / "plated", ScreenDesign(proteins=160, plates=4, seed=1), features)
    rows = {}
    for name, method in METHODS.items():
        rows[name] = (
            measure_precision(crops, method, list_anchored(real)),
            np.mean([measure_precision(group_hela(seed), method) for seed in range(5)]),
            score_simulated(*plain, method)[0],
            *score_simulated(*plated, method),
        )
    columns = [
        "yeast-crops",
        "hela-features",
        "simulated",
        "simulated plates",
        "own plate / chance",
    ]
    print(pd.DataFrame.from_dict(rows, "index", columns=columns).round(3).to_string())
    rng = np.random.default_rng(0)
    draws = (
        [group.take(rng.integers(0, len(group), len(group))) for group in crops] for _ in range(12)
    )
    again = [measure_precision(draw, ProfileSettings(), list_anchored(real)) for draw in draws]
    print(f"yeast-crops, whitened, cells drawn again: {np.mean(again):.3f} ± {np.std(again):.3f}")
    seeded = (ProfileSettings(method="svm", seed=seed) for seed in range(20))
    again = [measure_precision(crops, settings, list_anchored(real)) for settings in seeded]
    print(f"yeast-crops, svm, over 20 seeds: {np.mean(again):.3f} ± {np.std(again):.3f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
