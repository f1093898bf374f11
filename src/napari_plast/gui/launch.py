"""Opening the docks in a viewer."""

from importlib import import_module
from pathlib import Path
from typing import Any

import napari
import numpy as np
from qtpy.QtWidgets import QApplication

from napari_plast.gui.benches import find_workbench
from napari_plast.gui.workbench import Workbench
from napari_plast.project.pipeline import compiling

DOCKS = ("Pipeline", "Search", "Explore")


def open_dock(viewer: Any, name: str) -> Any:
    """Give one of the `DOCKS`, which is opened if need be."""
    kind = getattr(import_module(f"napari_plast.gui.{name.lower()}_dock"), f"{name}Dock")
    bench = find_workbench(viewer)
    if not (found := [d for d in bench.docks if isinstance(d, kind) and d.parentWidget()]):
        found = [kind(bench.viewer)]
        # It gets the name that the Plugins menu would give it, so that opens no second one.
        bench.viewer.window.add_dock_widget(found[0], name=f"{name} (PLAST)", tabify=True)
    found[0].join_others()
    return found[0]


def open_docks(viewer: Any, front: str = "Pipeline") -> dict[str, Any]:
    """Open the three docks as tabs, and give them by name."""
    docks = {name: open_dock(viewer, name) for name in DOCKS}
    QApplication.processEvents()
    docks[front].bring_forward()
    return docks


def warm_up(bench: Workbench) -> None:
    """Compile and import what opening a folder and running it need, while the user chooses."""

    def work() -> None:
        compiling.compile_everything()
        for name in ("io.screen.preview", "io.images.read", "project.pipeline.field"):
            import_module(f"napari_plast.{name}")

    # napari's first layer loads a table of units, which no other thread can safely do for it.
    napari.layers.Image(np.zeros((1, 1)))
    bench.slow_jobs.start("warm up", work, lambda _: None)


def locate_layer() -> None:
    """Answer "Where is this protein?" for the image in the current viewer."""
    open_dock(napari.current_viewer(), "Explore").locate_layer()


def launch(project: Path | None) -> None:
    """Start napari, on the answers of a project if one is given."""
    viewer = napari.Viewer(title="napari-plast")
    bench = open_docks(viewer)["Pipeline"].bench
    if project is not None:
        bench.open(project)
        bench.reload(lambda: bench.queries and bench.first_results.emit())
    napari.run()
