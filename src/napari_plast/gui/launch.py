"""Opening the docks in a viewer."""

from pathlib import Path
from typing import Any

import napari
from qtpy.QtWidgets import QApplication

from napari_plast.gui.workbench import find_workbench


def open_docks(viewer: Any, front: str = "Pipeline") -> dict[str, Any]:
    """Open the three docks as tabs, through the manifest, and give them by name."""
    opened = {
        name: viewer.window.add_plugin_dock_widget("napari-plast", name, tabify=True)
        for name in ("Pipeline", "Search", "Explore")
    }
    QApplication.processEvents()
    opened[front][0].show()
    opened[front][0].raise_()
    return {name: widget for name, (_, widget) in opened.items()}


def launch(project: Path | None, protein: str = "") -> None:
    """Start napari on a project, searching for a protein if one is given."""
    viewer = napari.Viewer(title="napari-plast")
    open_docks(viewer, "Search" if protein else "Pipeline")
    if project is not None:
        bench = find_workbench(viewer)
        bench.open(project)
        if protein:
            bench.reload(lambda: bench.select([protein]))
    napari.run()
