"""The screen as a whole."""

from typing import TYPE_CHECKING

from napari_plast.gui.dock import Dock
from napari_plast.gui.panels.changes import ChangesPanel
from napari_plast.gui.panels.exemplars import ExemplarsPanel
from napari_plast.gui.panels.overview import HeatMapPanel, PlatePanel

if TYPE_CHECKING:
    import napari


class ExploreDock(Dock):
    """Exemplars, the heat map, the plates, and changes between conditions."""

    def __init__(self, napari_viewer: "napari.Viewer") -> None:
        super().__init__(napari_viewer)
        self.exemplars, self.heat_map = ExemplarsPanel(self.bench), HeatMapPanel(self.bench)
        self.plates, self.changes = PlatePanel(self.bench), ChangesPanel(self.bench)
        self.add_tab("Exemplars", self.exemplars)
        self.add_tab("Heat map", self.heat_map)
        self.add_tab("Plates", self.plates)
        self.add_tab("Changes", self.changes)
