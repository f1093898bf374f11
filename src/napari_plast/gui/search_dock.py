"""Which proteins are like this one, and where is it?"""

from typing import TYPE_CHECKING

from napari_plast.gui.dock import Dock
from napari_plast.gui.panels.catalog import CatalogPanel
from napari_plast.gui.panels.compartments import CompartmentsPanel
from napari_plast.gui.panels.ranking import RankingPanel
from napari_plast.gui.panels.review import ReviewPanel

if TYPE_CHECKING:
    import napari


class SearchDock(Dock):
    """Similar proteins, compartment z-scores, the catalog, and the review of its labels."""

    def __init__(self, napari_viewer: "napari.Viewer") -> None:
        super().__init__(napari_viewer)
        self.ranking, self.compartments = RankingPanel(self.bench), CompartmentsPanel(self.bench)
        self.catalog, self.review = CatalogPanel(self.bench), ReviewPanel(self.bench)
        self.add_tab("Similar", self.ranking)
        self.add_tab("Compartments", self.compartments)
        self.add_tab("Catalog", self.catalog)
        self.add_tab("Review", self.review)
