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

    # Only in our own cache may what an interrupted demo left behind be deleted or replaced.
    images, is_ours = folder / "images", folder == locate_demo()
    if not (images / MANIFEST).is_file():
        if is_ours:
            shutil.rmtree(images, ignore_errors=True)
        simulate_experiment(images / MANIFEST, partial(progress, "Simulating"))
    return Project.run(
        images / MANIFEST, folder / "project", replace=is_ours, processes=True, progress=progress
    )
