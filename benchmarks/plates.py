"""Does plate correction leave biology alone? ``python -m benchmarks.plates WORK_FOLDER``."""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.analyses import map_profiles, rate_best
from benchmarks.profiles import list_anchored, read_proteins
from napari_plast import Project, ScreenDesign, simulate_screen
from napari_plast.profiles.learning import fit_model
from napari_plast.profiles.search import Profiles
from napari_plast.settings import MapSettings, ProfileSettings

LAYOUTS = 8


def main(work: Path) -> None:
    """Image 96 strains alike, then say that they lay on four plates, sorted by compartment."""
    screen = work / "arrayed"
    if not screen.exists():
        simulate_screen(screen, ScreenDesign(proteins=96, mixed=0))
    project = Project.run(screen / "manifest.csv", work / "arrayed-project")
    truth = pd.read_csv(screen / "truth/proteins.csv", index_col="protein")["compartment"]
    groups, rng = read_proteins(project), np.random.default_rng(0)
    for layout in range(LAYOUTS + 1):
        order = {name: at for at, name in enumerate(rng.permutation(truth.unique()))}
        # In every other layout, a compartment runs over from each plate onto the next.
        wells = truth.map(order).rank(method="first").astype(int) - 1 + 3 * (layout % 2)
        plates = (wells % 96 // 24).astype(str)
        placed = [replace(one, plates=np.full(len(one), plates[one.protein])) for one in groups]
        settings = ProfileSettings(correct_plates=layout > 0)
        model = fit_model(placed.copy, settings, anchored=list_anchored(project))
        profiles = Profiles(tuple(truth.index), np.array(list(map(model.profile, placed))))
        scores = map_profiles(profiles, truth, MapSettings())
        name = f"layout {layout}" if layout else "uncorrected"
        print(
            f"{name}: the best compartment is right for {96 * rate_best(scores, truth):.0f} of 96"
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
