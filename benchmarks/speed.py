"""Time each step beside its peers, on one core: ``python -m benchmarks.speed``."""

import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from copy import copy
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median

import cp_measure
import cv2
import numpy as np
from cp_measure.bulk import get_core_measurements
from nyxus import Nyxus
from skimage.restoration import rolling_ball
from skimage.segmentation import relabel_sequential
from threadpoolctl import threadpool_limits

from benchmarks.timing import time_call
from napari_plast import Project, ScreenDesign, simulate_screen
from napari_plast.features.measure import measure_cells
from napari_plast.features.sets import describe_published
from napari_plast.imaging import steps
from napari_plast.imaging.background import roll_ball
from napari_plast.io.images.read import read_field
from napari_plast.project.pipeline.job import Job
from napari_plast.project.pipeline.tasks import process_fields

FIELDS = 8


def time_steps(project: Project) -> None:
    recipe = project.store.require_recipe()
    settings, diameter = recipe.settings, recipe.folders[0].calibration.diameter
    fields = [project.store.read_field(name) for name in project.fields()["field"]]
    view = project.view_field(fields[0].id)
    raw, cells = view.prepared.recorded, view.cells

    def measure_anew() -> np.ndarray:
        # A copy of the cells has no spots that were found before.
        return replace(view, cells=copy(cells)).measure()

    def run_all() -> None:
        sets = tuple(one.key for one in recipe.features.sets)
        project.store.results.write(process_fields(recipe, [Job(f, sets) for f in fields]))

    ball = time_call(partial(rolling_ball, raw.signal, radius=50), 3)
    seconds = {
        "scikit-image's rolling ball": ball,
        "our rolling ball": time_call(partial(roll_ball, raw.signal, 50)),
        "reading three PNGs": time_call(partial(read_field, fields[0], settings.read)),
        "three backgrounds": time_call(
            partial(steps.prepare_field, raw, settings, diameter, view.prepared.shifts)
        ),
        "segmenting": time_call(partial(steps.segment_bodies, raw.cell, None, settings, diameter)),
        "that, nuclei and buds": time_call(partial(steps.outline_field, view.prepared, settings)),
        "regions and quality": time_call(
            partial(steps.find_cells, view.prepared, view.outlines, settings)
        ),
        "features": time_call(measure_anew),
        "whole field, files to database": time_call(run_all, 5) / FIELDS,
    }
    print(f"A field of {len(cells.table.kept)} kept cells")
    for name, value in seconds.items():
        print(f"{name:32}{1000 * value:9.1f} ms{value / ball:9.2%}{ball / value:7.0f}×")
    ours = roll_ball(raw.signal, 50)
    gap = (ours.level - rolling_ball(raw.signal, radius=50)) / ours.noise
    print(
        f"Our background lies {gap.mean():.1f} ± {gap.std():.1f} noise SDs above scikit-image's\n"
    )

    cp_measure.set_accelerator("numba")
    kept = relabel_sequential(cells.labels * np.isin(cells.labels, cells.table.kept))[0]
    pixels, measurements = cells.signal / cells.signal.max(), get_core_measurements().values()
    nyxus = Nyxus(["*ALL*"], n_feature_calc_threads=1)
    chen = describe_published("chen")
    counters: dict[str, Callable[[], int]] = {
        "cp_measure, numba": lambda: sum(len(measure(kept, pixels)) for measure in measurements),
        "nyxus": lambda: nyxus.featurize(cells.signal.astype(np.uint16), kept).shape[1] - 4,
        "ours, PLAST": lambda: measure_anew().shape[1],
        "ours, Chen": lambda: measure_cells([cells], chen).shape[1],
    }
    each = {name: time_call(counter, 3) / kept.max() for name, counter in counters.items()}
    for name, value in each.items():
        print(
            f"{name:20}{counters[name]():4} features{1000 * value:7.2f} ms a cell"
            f"{value / each['cp_measure, numba']:7.2f}"
        )


def time_start(*arguments: str) -> float:
    times = []
    for _ in range(5):
        start = time.perf_counter()
        subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
        times.append(time.perf_counter() - start)
    return median(times)


def main() -> None:
    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory() as name, threadpool_limits(1):
        folder = Path(name)
        simulate_screen(folder / "screen", ScreenDesign(proteins=FIELDS))
        project = Project.run(folder / "screen/images", folder / "project", workers=1)
        print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB")
        time_steps(project)
    ours, theirs = (
        time_start("-m", "napari_plast", "--help"),
        time_start("-c", "import numpy, pandas"),
    )
    print(f"\nplast --help: {ours:.2f} s, {ours / theirs:.2f}× importing numpy and pandas")


if __name__ == "__main__":
    main()
