"""Where is each protein, and which are like it?"""

from typing import TYPE_CHECKING

from napari_plast.gui.dock import Dock
from napari_plast.gui.panels.catalog import CatalogPanel
from napari_plast.gui.panels.compartments import CompartmentsPanel
from napari_plast.gui.panels.locations import LocationsPanel
from napari_plast.gui.panels.ranking import RankingPanel
from napari_plast.gui.panels.review import ReviewPanel

if TYPE_CHECKING:
    import napari


class SearchDock(Dock):
    """All samples' compartments, one sample's in full, similar proteins, and the catalog."""

    def __init__(self, napari_viewer: "napari.Viewer") -> None:
        super().__init__(napari_viewer)
        bench = self.bench
        self.locations, self.compartments = LocationsPanel(bench), CompartmentsPanel(bench)
        self.ranking, self.catalog = RankingPanel(bench), CatalogPanel(bench)
        self.review = ReviewPanel(bench)
        self.add_tab("Results", self.locations)
        self.add_tab("Compartments", self.compartments)
        self.add_tab("Similar", self.ranking)
        self.add_tab("Catalog", self.catalog)
        self.add_tab("Review", self.review)
        self.locations.opened.connect(lambda: self.bring_forward(self.compartments))
        self.locations.asked.connect(self.locate_layer)

    def locate_layer(self) -> None:
        """Name the compartment of the image in the viewer, which needs no project."""
        self.bring_forward(self.compartments)
        self.guard(self.compartments.locate_layer)()
