"""What ``plast changes`` finds, and what not: ``python -m benchmarks.changes WORK_FOLDER``."""

import sys
from dataclasses import replace
from pathlib import Path

import pandas as pd

from benchmarks.replicates import SCARCE, Cultures
from napari_plast import Project, ScreenDesign, simulate_screen
from napari_plast.analysis.changes import rank_changes

SCREEN = ScreenDesign(proteins=64, shape=(300, 300), cells=20, seed=4)


def compare_dozens(cultures: Cultures, replicates: int) -> None:
    early, late = range(replicates), range(4, 4 + replicates)
    print(f"A dozen strains, {replicates} replicates")
    moves, stays = [], []
    for dozen in (cultures.strains[:12], cultures.strains[12:24]):
        before = {name: cultures.summarise(name, late) for name in dozen}
        scarce = {name: cultures.summarise(name + SCARCE, early) for name in dozen}
        table = rank_changes(before, scarce, cultures.features)
        print(
            f"  a fifth of the protein: {(table['call'] != '').sum()} relocalized, "
            f"{(table['fdr'] < 0.05).sum()} at FDR < 0.05, {table['score'].isna().sum()} faint, "
            f"{(table['abundance_call'] == 'less').sum()} less abundant, "
            f"median fold {table['abundance'].median():.2f}"
        )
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


def main(work: Path) -> None:
    cultures = Cultures(work)
    for replicates in (2, 3):
        compare_dozens(cultures, replicates)
    compare_screen(work)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
