"""Take the docs' screenshots from the demo: ``python docs/take_screenshots.py``.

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

FOR_DOCS = (
    ("Pipeline", "Fields"),
    ("Search", "Similar"),
    ("Search", "Compartments"),
    ("Explore", "Exemplars"),
)


def settle(bench: Any) -> None:
    quiet_since = time.monotonic()
    while time.monotonic() - quiet_since < 0.4:
        QApplication.processEvents()
        time.sleep(0.01)
        quiet_since = time.monotonic() if bench.is_busy else quiet_since


def main(arguments: list[str]) -> None:
    viewer = napari.Viewer()
    viewer.window.resize(1366, 768)
    docks = open_docks(viewer)
    bench = docks["Search"].bench
    if arguments:
        project, folder = map(Path, arguments)
    else:
        project, folder = (
            run_demo(locate_demo(), lambda *_: None).path,
            Path(__file__).with_name("images"),
        )
    if project.exists():
        bench.open(project)
        settle(bench)
        bench.select([bench.queries.fit.profiles.proteins[:3][-1]])
    for theme in ("dark", "light") if arguments else ("dark",):
        viewer.theme = theme
        for name, dock in docks.items():
            dock.parentWidget().raise_()
            for number in range(dock.tabs.count()):
                tab = dock.tabs.tabText(number)
                if arguments or (name, tab) in FOR_DOCS:
                    dock.tabs.setCurrentIndex(number)
                    settle(bench)
                    file = f"{theme}-{name}-{number}.png" if arguments else f"{tab.lower()}.png"
                    viewer.screenshot(str(folder / file), canvas_only=False, flash=False)
    viewer.close()


if __name__ == "__main__":
    main(sys.argv[1:])
