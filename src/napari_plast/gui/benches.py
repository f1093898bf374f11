"""One workbench for each viewer, with the parts that act on it."""

from typing import Any
from weakref import WeakSet

from napari_plast.gui.editing import Editing
from napari_plast.gui.runs import Runs
from napari_plast.gui.workbench import Workbench

_OPEN: "WeakSet[Workbench]" = WeakSet()


def find_workbench(viewer: Any) -> Workbench:
    """Give a viewer's workbench. It outlives the docks, and goes when the viewer does."""
    # Docks get a proxy of the viewer, which is equal to it but not identical.
    if (bench := next((one for one in _OPEN if one.viewer == viewer), None)) is None:
        _OPEN.add(bench := Workbench(viewer))
        # They become its children in Qt, where `Workbench.get_part` finds them.
        Editing(bench)
        Runs(bench)
    return bench
