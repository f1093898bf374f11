"""Take the tutorial's pictures from the simulated demo: ``python docs/take_screenshots.py``.

With a project and a folder as arguments, take every tab in both themes there instead.
"""

import sys
import time
from pathlib import Path
from typing import Any

import napari
from qtpy.QtWidgets import QApplication

from napari_plast.gui.launch import open_docks
from napari_plast.project.demo import locate_demo, run_demo

FOR_DOCS = ("Screen", "Steps", "Fields", "Results", "Compartments", "Map")


def settle(bench: Any) -> None:
    quiet_since = time.monotonic()
    while time.monotonic() - quiet_since < 0.4:
        QApplication.processEvents()
        time.sleep(0.01)
        quiet_since = time.monotonic() if bench.is_busy else quiet_since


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
                docks["Search"].compartments.overlay.setChecked(tab == "Compartments")
                settle(bench)
                file = tab.lower() if is_for_docs else f"{viewer.theme}-{name}-{number}"
                viewer.screenshot(str(folder / f"{file}.png"), canvas_only=False, flash=False)


def main(arguments: list[str]) -> None:
    if arguments:
        project, folder = map(Path, arguments)
    else:
        project = run_demo(locate_demo(), lambda *_: None).path
        folder = Path(__file__).with_name("images")
    viewer = napari.Viewer()
    viewer.window.resize(1366, 768)
    bench = open_docks(viewer)["Pipeline"].bench
    bench.open(project)
    settle(bench)
    for theme in ("dark", "light") if arguments else ("dark",):
        viewer.theme = theme
        photograph(viewer, folder, not arguments)
    viewer.close()


if __name__ == "__main__":
    main(sys.argv[1:])
