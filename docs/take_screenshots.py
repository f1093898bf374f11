"""Take the tutorial's pictures of a simulated screen: ``python docs/take_screenshots.py``.

With a project and a folder as arguments, take every tab in both themes there instead.
"""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import napari
from qtpy.QtWidgets import QApplication

from napari_plast import Project, ScreenDesign, simulate_screen
from napari_plast.gui.launch import open_docks

IMAGES = Path(__file__).with_name("images")
FOR_DOCS = ("Screen", "Steps", "Fields", "Results", "Compartments", "Map")
COMPARTMENTS = ("nucleus", "cell periphery", "mitochondrion", "nucleolus", "ER", "bud neck")


def make_project(folder: Path) -> Path:
    design = ScreenDesign(
        proteins=24, compartments=COMPARTMENTS, shape=(320, 320), cells=16, mixed=0
    )
    simulate_screen(folder, design)
    project = Project.run(folder / "images", folder / "images-plast", workers=1)
    labels = {"signal": "GFP", "nucleus": "DNA", "cell": "DIC"}
    project.set_pixel_size(0.15)
    panel = project.figures.cells("SIM001", "SIM002", "SIM003", count=2, labels=labels)
    panel.savefig(IMAGES / "panel.png", dpi=150)
    return project.path


def settle(bench: Any) -> None:
    quiet_since = time.monotonic()
    while time.monotonic() - quiet_since < 0.4:
        was_busy = bench.is_busy
        QApplication.processEvents()
        time.sleep(0.01)
        quiet_since = time.monotonic() if was_busy or bench.is_busy else quiet_since


def photograph(viewer: Any, folder: Path, is_for_docs: bool) -> None:
    docks = open_docks(viewer)
    bench = docks["Search"].bench
    bench.select([bench.queries.fit.profiles.proteins[:3][-1]])
    for name, dock in docks.items():
        dock.bring_forward()
        for number in range(dock.tabs.count()):
            tab = dock.tabs.tabText(number)
            if tab in FOR_DOCS or not is_for_docs:
                dock.tabs.setCurrentIndex(number)
                settle(bench)
                if tab == "Steps":
                    dock.steps.rows["segmentation"].click()
                docks["Explore"].where.compartments.overlay.setChecked(tab == "Compartments")
                settle(bench)
                file = tab.lower() if is_for_docs else f"{viewer.theme}-{name}-{number}"
                viewer.screenshot(str(folder / f"{file}.png"), canvas_only=False, flash=False)


def main(project: Path, folder: Path, is_for_docs: bool) -> None:
    viewer = napari.Viewer()
    viewer.window.resize(1366, 768)
    bench = open_docks(viewer)["Pipeline"].bench
    bench.open(project)
    settle(bench)
    for theme in ("dark",) if is_for_docs else ("dark", "light"):
        viewer.theme = theme
        photograph(viewer, folder, is_for_docs)
    viewer.close()


if __name__ == "__main__":
    if sys.argv[1:]:
        main(Path(sys.argv[1]), Path(sys.argv[2]), False)
    else:
        with TemporaryDirectory() as scratch:
            main(make_project(Path(scratch)), IMAGES, True)
