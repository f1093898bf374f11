"""How many cells and how much signal a call needs: ``python -m benchmarks.planning``."""

import numpy as np
import pandas as pd

from benchmarks import REAL_DATA
from benchmarks.locate import read, report_calls, weaken
from napari_plast import Location, locate
from napari_plast.patterns.calling import call_sample

DRAWS = 20


def report(title: str, found: list[tuple[Location, list[str]]]) -> None:
    columns = ("compartment", "confidence", "call", "reason", "signal_to_noise")
    table = pd.DataFrame([{name: getattr(one, name) for name in columns} for one, _ in found])
    report_calls(title, table, [accepted for _, accepted in found])
    print(f"  Median signal to noise: {table['signal_to_noise'].median():.1f}")


def main() -> None:
    folder, rng = REAL_DATA / "ucsf-gfp-fields", np.random.default_rng(0)
    labels = pd.read_csv(folder / "labels.csv")
    images, accepted = [read(folder / name) for name in labels["file"]], labels["accepted"]
    fields = list(zip(map(locate, images), accepted.str.split(";"), strict=True))
    report("Whole fields, each by itself", fields)
    crowded = [(one, truth) for one, truth in fields if len(one.cells) >= 20]
    print(f"{len(crowded)} have 20 cells or more; {DRAWS} random draws from each:")
    for count in (1, 3, 5, 10, 20):
        drawn = [
            (call_sample(one.cells.sample(count, random_state=rng)), truth)
            for one, truth in crowded * DRAWS
        ]
        report(f"{count} cells", drawn)
    for part in (2, 4):
        weak = (locate(weaken(image, 1 / part, rng)) for image in images)
        report(f"1/{part} of the signal", list(zip(weak, accepted.str.split(";"), strict=True)))


if __name__ == "__main__":
    main()
