"""The experiment as a whole."""

from typing import TYPE_CHECKING

from napari_plast.gui.dock import Dock
from napari_plast.gui.panels.changes import ChangesPanel
from napari_plast.gui.panels.compare import FEW_PROTEINS, ComparePanel
from napari_plast.gui.panels.exemplars import ExemplarsPanel
from napari_plast.gui.panels.overview import HeatMapPanel, PlatePanel
from napari_plast.gui.widgets.stage import Stage

if TYPE_CHECKING:
    import napari


class ExploreDock(Dock):
    """The map, comparisons, changes, the heat map and the plates, each drawn over the canvas."""

    def __init__(self, napari_viewer: "napari.Viewer") -> None:
        super().__init__(napari_viewer)
        bench, self.stage = self.bench, Stage(self)
        self.exemplars, self.heat_map = ExemplarsPanel(bench), HeatMapPanel(bench)
        self.compare, self.changes = ComparePanel(bench), ChangesPanel(bench)
        self.plates = PlatePanel(bench)
        panels = {
            "Map": self.exemplars,
            "Compare": self.compare,
            "Changes": self.changes,
            "Heat map": self.heat_map,
            "Plates": self.plates,
        }
        for title, panel in panels.items():
            self.add_tab(title, panel)
            self.stage.addWidget(panel.page)
            panel.left.connect(self.stage.step_aside)
        self._has_results = self._has_conditions = False
        self.tabs.currentChanged.connect(self.stage.setCurrentIndex)
        self.tabs.tabBarClicked.connect(self.stage.come_back)
        bench.results_changed.connect(self._follow_results)
        self._follow_results()

    def _follow_results(self) -> None:
        queries, has_conditions = self.bench.queries, len(self.bench.conditions) > 1
        if queries is not None and (not self._has_results or has_conditions > self._has_conditions):
            # A few proteins in several conditions were imaged to be compared, not to be mapped.
            is_small = len(queries.index.proteins) <= FEW_PROTEINS
            page = (self.compare if is_small and has_conditions else self.exemplars).page
            self.tabs.setCurrentIndex(self.stage.indexOf(page))
            self.stage.come_back()
        self._has_results, self._has_conditions = queries is not None, has_conditions
        self.stage.want(self._has_results)
