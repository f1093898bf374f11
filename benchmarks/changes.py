"""What ``plast changes`` finds, and what not: ``python -m benchmarks.changes WORK_FOLDER``."""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import tifffile

from benchmarks import REAL_DATA
from benchmarks.replicates import SCARCE, Cultures
from napari_plast import Project, ScreenDesign, simulate_screen
from napari_plast.analysis.changes import rank_changes
from napari_plast.imaging.background import roll_ball
from napari_plast.io.images.read import read_image
from napari_plast.settings import ReadSettings

SCREEN = ScreenDesign(proteins=64, shape=(300, 300), cells=20, seed=4)


def compare_dozens(cultures: Cultures, replicates: int) -> None:
    early, late = range(replicates), range(4, 4 + replicates)
    print(f"A dozen strains, {replicates} replicates")
    moves, stays = [], []
    for dozen in (cultures.strains[:12], cultures.strains[12:24]):
        before = {name: cultures.summarise(name, late) for name in dozen}
        same = {name: cultures.summarise(name, early) for name in dozen}
        stays.append(rank_changes(before, same, cultures.features))
        # Neighbours in the list are of different compartments.
        for name, other in [(a, b) for at, a in enumerate(dozen) for b in dozen[at + 1 :]]:
            table = rank_changes(before, same | {name: same[other]}, cultures.features)
            moves.append(table[table["protein"] == name])
    moved, stayed = pd.concat(moves), pd.concat(stays)
    print(
        f"  one takes another's pattern: first in {(moved['rank'] == 1).sum()} and called in "
        f"{(moved['call'] != '').sum()} of {len(moved)}, "
        f"median effect {moved['effect'].median():.2f}"
        f"\n  nothing changes: {(stayed['call'] != '').sum()} of {len(stayed)} called, "
        f"largest effect {stayed['effect'].max():.2f}"
    )


def compare_scarce(cultures: Cultures, replicates: int, work: Path) -> None:
    """This goes through a project, which reads the images again to match their noise."""
    rows = pd.read_csv(work / "cultures/manifest.csv")
    is_scarce, day = rows["protein"].str.endswith(SCARCE), rows["replicate"].str[4:].astype(int)
    rows["protein"] = rows["protein"].str.removesuffix(SCARCE)
    rows["condition"] = np.where(is_scarce, "scarce", "before")
    is_used = np.where(is_scarce, day, day - 4) <= replicates
    rows = rows[is_used & (is_scarce | (day > 4)) & rows["protein"].isin(cultures.strains[:24])]
    rows.to_csv(manifest := work / f"cultures/scarce-{replicates}.csv", index=False)
    table = Project.run(manifest, work / manifest.stem).changes("before", "scarce")
    print(
        f"  a fifth of the protein: {(table['call'] != '').sum()} of {len(table)} relocalized, "
        f"{(table['fdr'] < 0.05).sum()} at FDR < 0.05, {table['score'].isna().sum()} faint, "
        f"{(table['abundance_call'] == 'less').sum()} less abundant, "
        f"median fold {table['abundance'].median():.2f}"
    )


def compare_screen(work: Path) -> None:
    parts = []
    for condition, moved in (("before", 0), ("after", 4)):
        if not (folder := work / condition).exists():
            simulate_screen(folder, replace(SCREEN, relocalized=moved))
        table = pd.read_csv(folder / "manifest.csv")[["protein", "signal", "cell", "nucleus"]]
        table.iloc[:, 1:] = f"{condition}/" + table.iloc[:, 1:]
        parts.append(table.assign(condition=condition))
    pd.concat(parts).to_csv(work / "both.csv", index=False)
    table = Project.run(work / "both.csv", work / "both-project").changes("before", "after")
    truth = pd.read_csv(work / "after/truth/proteins.csv")[["protein", "moved_from", "compartment"]]
    shown = ["rank", "protein", "call", "effect", "from", "to", "moved_from", "compartment"]
    print("64 proteins, one field of each, four of them moved")
    print(table.merge(truth)[shown].head(6).to_string(index=False))


def compare_halves(work: Path) -> None:
    """The left half of each real field against its right, that faded, and another protein's."""
    (folder := work / "halves").mkdir(parents=True, exist_ok=True)
    names = list(pd.read_csv(REAL_DATA / "ucsf-gfp-fields/labels.csv")["file"])
    images = [read_image(REAL_DATA / "ucsf-gfp-fields" / name, ReadSettings()) for name in names]
    rng, rows = np.random.default_rng(0), []
    for at, image in enumerate(images):
        left, right = np.array_split(image, 2, axis=1)
        background = roll_ball(np.ascontiguousarray(right), 50)
        faded = (right - background.level) / 5 + rng.normal(100, background.noise, right.shape)
        other = np.array_split(images[(at + 7) % len(images)], 2, axis=1)[1]
        halves = {"left": left, "right": right, "faded": faded, "other": other}
        for condition, half in halves.items():
            tifffile.imwrite(folder / f"{at}_{condition}.tif", half.astype(np.float32))
            rows.append((f"P{at}", condition, f"{at}_{condition}.tif"))
    table = pd.DataFrame(rows, columns=["protein", "condition", "signal"])
    table.to_csv(folder / "manifest.csv", index=False)
    project = Project.run(folder / "manifest.csv", work / "halves-project")
    for condition in ("right", "faded", "other"):
        table = project.changes("left", condition)
        print(
            f"Real fields of GFP alone, left against {condition}: "
            f"{(table['call'] != '').sum()} called of {table['score'].count()} scored"
        )


def main(work: Path) -> None:
    cultures = Cultures(work)
    for replicates in (2, 3):
        compare_dozens(cultures, replicates)
        compare_scarce(cultures, replicates, work)
    compare_screen(work)
    compare_halves(work)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
