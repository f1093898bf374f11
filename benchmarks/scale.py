"""Time whole runs, and take their memory: ``python -m benchmarks.scale NEW_WORK_FOLDER``."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.timing import make_screen, start_plast, watch

PROTEOME = 4156


def run(screen: Path, workers: int = 2) -> object:
    return start_plast("run", screen, f"{screen}-project", "--workers", workers)


def report(
    name: str, outcome: tuple[float, float], against: tuple[float, float] | None = None
) -> tuple[float, float]:
    ratio = f"{outcome[0] / against[0]:8.3f}×" if against else ""
    print(f"{name:46}{outcome[0]:8.1f} s{outcome[1]:6.2f} GB{ratio}", flush=True)
    return outcome


def time_screens(work: Path) -> None:
    watch(run(make_screen(work, 8)))
    small = report("400 fields", watch(run(make_screen(work, 400))))
    screen = make_screen(work, PROTEOME)
    whole = report("4,156 fields, against 400", watch(run(screen)), small)
    report("the same again, against the first run", watch(run(screen)), whole)
    catalog = ("--catalog", screen / "catalog.csv", "--out", work / "map.csv")
    report("its map", watch(start_plast("map", f"{screen}-project", *catalog)))
    halves = [make_screen(work, 600, start) for start in (0, 600)]
    apart = report(
        "two one-worker runs of 600 fields, at once", watch(*(run(half, 1) for half in halves))
    )
    report("two workers on all 1,200, against that", watch(run(make_screen(work, 1200))), apart)


def time_large_table(work: Path) -> None:
    rng, classes = np.random.default_rng(0), np.arange(40_000) % 25
    names = pd.Index([f"P{number}" for number in range(len(classes))], name="protein")
    values = rng.normal(size=(25, 200))[classes] + rng.normal(size=(len(classes), 200))
    pd.DataFrame(values, names).add_prefix("f").to_parquet(work / "large.parquet")
    pd.DataFrame({"compartment": classes}, names).to_csv(work / "large-catalog.csv")
    project = work / "large-project"
    report(
        "import 40,000 proteins × 200 features",
        watch(start_plast("import", work / "large.parquet", project)),
    )
    report("search them", watch(start_plast("search", project, "P1")))
    catalog = ("--catalog", work / "large-catalog.csv", "--out", work / "map.parquet")
    report("map them", watch(start_plast("map", project, *catalog)))


if __name__ == "__main__":
    time_screens(Path(sys.argv[1]))
    time_large_table(Path(sys.argv[1]))
