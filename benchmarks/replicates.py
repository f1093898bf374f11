"""A simulated screen whose replicates differ, as cultures and days at the microscope do."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import tifffile

from napari_plast import Project, ScreenDesign
from napari_plast.analysis.changes import SampleSummary, summarise_sample
from napari_plast.features.noise_floor import remove_noise_floor
from napari_plast.project.pipeline.fit import read_cells
from napari_plast.simulation.field import simulate_strain
from napari_plast.simulation.strains import plan_strains

REPLICATES = 8
SCARCE = " scarce"
DESIGN = ScreenDesign(proteins=32, mixed=0, shape=(280, 280), cells=18, seed=3)
# The SDs of the logarithms of blur, background, cell size, expression and the soluble pool.
SPREADS = np.array([0.08, 0.2, 0.03, 0.2, 0.2])


class Cultures:
    """The screen, measured once. Any of a strain's days can stand for a condition."""

    def __init__(self, work: Path) -> None:
        self.project = Project.run(write_replicates(work / "cultures"), work / "cultures-project")
        self.features = self.project.store.require_recipe().features.profile_columns
        self.strains = [strain.name for strain in plan_strains(DESIGN)]
        self._dim = set(self.project.queries().fit.dim)
        self._cells = {
            cells.protein: replace(
                cells, brightness=remove_noise_floor(cells.brightness, cells.noise)
            )
            for cells in read_cells(self.project.store)
        }

    def summarise(self, strain: str, days: Sequence[int]) -> SampleSummary:
        cells = self._cells[strain]
        chosen = np.isin(cells.replicates, [f"day {day + 1}" for day in days])
        return summarise_sample(cells.take(np.flatnonzero(chosen)), strain in self._dim)


def write_replicates(folder: Path) -> Path:
    """Image each strain on eight days, and on three of them also with a fifth of its protein.

    Half of the variance between replicates is the day's, and half the culture's own.
    """
    manifest = folder / "manifest.csv"
    if manifest.exists():
        return manifest
    folder.mkdir(parents=True, exist_ok=True)
    rng, rows = np.random.default_rng(0), []
    for day, weather in enumerate(rng.normal(size=(REPLICATES, len(SPREADS)))):
        strains = plan_strains(DESIGN)
        if day < 3:
            strains += [
                replace(one, name=one.name + SCARCE, expression=one.expression / 5)
                for one in strains[:24]
            ]
        for strain in strains:
            blur, background, size, expression, soluble = np.exp(
                SPREADS * (weather + rng.normal(size=len(SPREADS))) / np.sqrt(2)
            )
            optics = replace(
                DESIGN.acquisition,
                blur=DESIGN.acquisition.blur * blur,
                background=DESIGN.acquisition.background * background,
            )
            culture = replace(
                strain,
                expression=strain.expression * expression,
                traits=replace(strain.traits, soluble=strain.traits.soluble * soluble),
            )
            design = replace(DESIGN, acquisition=optics, diameter=DESIGN.diameter * size)
            field = simulate_strain(culture, rng, design)
            planes = {r: getattr(field.images, r) for r in ("signal", "cell", "nucleus")}
            files = {role: f"{strain.name}_{day}_{role}.tif" for role in (*planes, "mask")}
            for role, plane in (planes | {"mask": field.bodies}).items():
                tifffile.imwrite(folder / files[role], plane.astype(np.uint16))
            rows.append({"protein": strain.name, "replicate": f"day {day + 1}", **files})
    pd.DataFrame(rows).to_csv(manifest, index=False)
    return manifest
