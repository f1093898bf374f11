"""A small simulated screen, to try the product on."""

import shutil
from pathlib import Path

from napari_plast.io.outputs import locate_cache
from napari_plast.parallel.workers import Progress
from napari_plast.project.project import Project
from napari_plast.simulation.screen import ScreenDesign, simulate_screen

DESIGN = ScreenDesign(proteins=150, shape=(320, 320), cells=16)


def locate_demo() -> Path:
    """Give the folder in the user's cache that holds the demo."""
    return locate_cache() / "demo"


def run_demo(folder: Path, progress: Progress) -> Project:
    """Simulate the screen, unless that is done, and run it. Corrections made in it are kept."""
    screen = folder / "screen"
    if not (screen / "manifest.csv").is_file():
        for unfinished in screen.glob(".*"):
            shutil.rmtree(unfinished, ignore_errors=True)
        simulate_screen(screen, DESIGN, lambda done, total: progress("Simulating", done, total))
    catalog = None if (folder / "project" / "catalog.json").is_file() else screen / "catalog.csv"
    return Project.run(
        screen / "manifest.csv",
        folder / "project",
        catalog=catalog,
        processes=True,
        progress=progress,
    )
