"""A small simulated experiment, with an answer to each of the window's questions."""

import shutil
from functools import partial
from pathlib import Path

from napari_plast.io.outputs import locate_cache
from napari_plast.parallel.workers import Progress
from napari_plast.project.project import Project

MANIFEST = "simulated-experiment.csv"
"""The window knows the demo by this name."""


def locate_demo() -> Path:
    """Give the folder in the user's cache that holds the demo."""
    return locate_cache() / "demo"


def run_demo(folder: Path, progress: Progress) -> Project:
    """Simulate the experiment, unless that is done, and run it. Corrections made in it are kept."""
    from napari_plast.simulation.experiment import simulate_experiment

    images = folder / "images"
    if not (images / MANIFEST).is_file():
        for unfinished in images.glob(".*"):
            shutil.rmtree(unfinished, ignore_errors=True)
        simulate_experiment(images / MANIFEST, partial(progress, "Simulating"))
    return Project.run(
        images / MANIFEST, folder / "project", replace=True, processes=True, progress=progress
    )
