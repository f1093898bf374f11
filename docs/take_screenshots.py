"""Take the tutorial's pictures of the demo: ``python docs/take_screenshots.py``.

With a project and a folder as arguments, take every tab in both themes there instead.
"""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import napari
from qtpy.QtWidgets import QApplication

from napari_plast.gui.launch import open_docks
from napari_plast.project.demo import run_demo

IMAGES = Path(__file__).with_name("images")
# For each tab: its picture's name, and the field on view.
FOR_DOCS = {
    "Images": ("images", "Spots_drug_day1"),
    "Steps": ("steps", "Spots_drug_day1"),
    "Outlines": ("outlines", "Mover_drug_day1"),
    "Where is it?": ("where", "Mover_drug_day1"),
    "Did it move?": ("compare", "Mover_drug_day1"),
}


def settle(bench: Any) -> None:
    quiet_since = time.monotonic()
    while time.monotonic() - quiet_since < 0.4:
        was_busy = bench.is_busy
        QApplication.processEvents()
        time.sleep(0.01)
        quiet_since = time.monotonic() if was_busy or bench.is_busy else quiet_since


def main(project: Path, folder: Path, is_for_docs: bool) -> None:
    viewer = napari.Viewer()
    viewer.window.resize(1366, 768)
    docks = open_docks(viewer)
    bench = docks["Pipeline"].bench
    bench.open(project)
    settle(bench)
    tabs = [(dock, tab) for dock in docks.values() for tab in dock.pages if tab.can()]
    for theme in ("dark",) if is_for_docs else ("dark", "light"):
        viewer.theme = theme
        for dock, tab in tabs:
            name, field = FOR_DOCS.get(tab.title, ("", ""))
            if not is_for_docs:
                name = f"{theme}-{tab.title.lower().strip('?').replace(' ', '-')}"
            elif name:
                bench.show_field(field)
            else:
                continue
            dock.bring_forward(tab.panel)
            settle(bench)
            if tab.title == "Steps":
                dock.steps.rows["alignment"].click()
                settle(bench)
            viewer.screenshot(str(folder / f"{name}.png"), canvas_only=False, flash=False)
    viewer.close()


if __name__ == "__main__":
    if sys.argv[1:]:
        main(Path(sys.argv[1]), Path(sys.argv[2]), False)
    else:
        with TemporaryDirectory() as scratch:
            demo = run_demo(Path(scratch), lambda *_: None)
            panel = demo.figures.cells("Mover", count=3)
            panel.savefig(IMAGES / "panel.png", dpi=150)
            main(demo.path, IMAGES, True)
