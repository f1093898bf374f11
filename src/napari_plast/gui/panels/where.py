"""Where is it? All samples at a glance, above the chart of the one on view."""

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QSplitter

from napari_plast.gui.panels.compartments import CompartmentsPanel
from napari_plast.gui.panels.locations import LocationsPanel
from napari_plast.gui.widgets.controls import Panel
from napari_plast.gui.workbench import Workbench


class WherePanel(Panel):
    """With no project, only the chart shows, for an image in the viewer."""

    def __init__(self, bench: Workbench) -> None:
        super().__init__(bench, margin=0)
        self.locations, self.compartments = LocationsPanel(bench), CompartmentsPanel(bench)
        split = QSplitter(Qt.Orientation.Vertical)
        split.setChildrenCollapsible(False)
        split.addWidget(self.locations)
        split.addWidget(self.compartments)
        split.setStretchFactor(0, 1)
        self.add(split, stretch=1)
