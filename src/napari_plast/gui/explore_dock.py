"""The questions that are asked of one's own results."""

from functools import partial
from typing import TYPE_CHECKING

from napari_plast.errors import PlastError
from napari_plast.gui.dock import Dock
from napari_plast.gui.jobs import attempt
from napari_plast.gui.panels.changes import ChangesPanel
from napari_plast.gui.panels.compare import ComparePanel
from napari_plast.gui.panels.exemplars import ExemplarsPanel
from napari_plast.gui.panels.markers import MarkerPanel
from napari_plast.gui.panels.over_time import OverTimePanel
from napari_plast.gui.panels.overview import HeatMapPanel, PlatePanel
from napari_plast.gui.panels.spots import SpotsPanel
from napari_plast.gui.panels.where import WherePanel
from napari_plast.gui.widgets.stage import Stage, StagedPanel
from napari_plast.patterns.calling import FEWEST_CELLS

if TYPE_CHECKING:
    import napari
    import pandas as pd

_FEWEST_TO_MAP, _FEWEST_TO_RANK = 3, 6
# An experiment has foci if, in some sample, at most this share of the cells has none.
_WITHOUT_FOCI = 0.85


class ExploreDock(Dock):
    """A tab for each question. A `StagedPanel` draws its plot over the canvas."""

    _has_foci = _has_results = _has_conditions = False
    _opened_on = -1

    def __init__(self, napari_viewer: "napari.Viewer") -> None:
        super().__init__(napari_viewer)
        bench, self.stage = self.bench, Stage(self)
        self.where, self.compare = WherePanel(bench), ComparePanel(bench)
        self.changes, self.exemplars = ChangesPanel(bench), ExemplarsPanel(bench)
        self.heat_map, self.plates = HeatMapPanel(bench), PlatePanel(bench)
        self.marker, self.spots = MarkerPanel(bench), SpotsPanel(bench)
        self.over_time = OverTimePanel(bench)
        self.add_tab(
            "Where is it?",
            self.where,
            "Each sample's compartment, and its typical cells.",
            can=lambda: bench.queries is None or bench.shows_yeast or bench.queries.can_score,
        )
        self.add_tab(
            "On the marker?",
            self.marker,
            "Whether each protein lies on a marker in a second colour.",
            can=lambda: bench.queries and bench.queries.fit.recipe.markers,
        )
        self.add_tab(
            "Did it move?",
            self.compare,
            "One measure, such as the nuclear ratio, compared between conditions or strains.",
            can=lambda: bench.queries,
            leads=self._has_stills_to_compare,
        )
        self.add_tab(
            "Over time",
            self.over_time,
            "Follow a measure through a movie, and correct the tracks of its cells.",
            can=lambda: bench.has_outlines and any(self._list_movies()),
            leads=lambda: not self._is_crowded(),
        )
        self.add_tab(
            "How many foci?",
            self.spots,
            "See, tune and correct the spots that are counted in each cell.",
            can=lambda: bench.has_outlines,
            leads=lambda: self._has_foci,
        )
        self.add_tab(
            "Which moved?",
            self.changes,
            "The proteins whose pattern changed most between two conditions, or two projects.",
            can=lambda: bench.queries,
            leads=lambda: bench.conditions[1:] and bench.protein_count >= _FEWEST_TO_RANK,
        )
        self.add_tab(
            "Map",
            self.exemplars,
            "Every sample as a dot, near those that look alike.",
            can=lambda: bench.queries and len(bench.queries.fit.profiles) >= _FEWEST_TO_MAP,
            leads=lambda: bench.has_many_proteins or bench.source is None,
        )
        self.add_tab(
            "Heat map",
            self.heat_map,
            "How like the known proteins of each compartment every sample is.",
            can=lambda: bench.queries and bench.queries.can_score,
            leads=lambda: bench.has_many_proteins,
        )
        self.add_tab(
            "Plates",
            self.plates,
            "The number of cells and the brightness in each well.",
            can=lambda: bench.queries and bench.fields["well"].ne("").any(),
            leads=lambda: bench.has_many_proteins,
        )
        for panel in (tab.panel for tab in self.pages if isinstance(tab.panel, StagedPanel)):
            self.stage.addWidget(panel.page)
            panel.left.connect(self.stage.step_aside)
        self.tabs.currentChanged.connect(self._stage_page)
        self.tabs.tabBarClicked.connect(self.stage.come_back)
        bench.command.ended.connect(self._look_for_foci)
        self._follow_results()
        self._stage_page()

    def locate_layer(self) -> None:
        """Name the compartment of the image in the viewer, which needs no project."""
        self.bring_forward(self.where)
        self.guard(self.where.compartments.locate_layer)()

    def _stage_page(self) -> None:
        panel = self.pages[self.tabs.currentIndex()].panel
        if isinstance(panel, StagedPanel):
            self.stage.setCurrentWidget(panel.page)
        self.stage.want(isinstance(panel, StagedPanel))

    def _look_for_foci(self) -> None:
        """Find out if foci deserve a tab. That reads every cell, so large screens skip it."""
        bench = self.bench

        def adopt(counts: "pd.DataFrame | PlastError") -> None:
            shares = [] if isinstance(counts, PlastError) else counts["no_spot"]
            self._has_foci = any(share <= _WITHOUT_FOCI for share in shares)
            is_untouched = self.tabs.currentIndex() == self._opened_on
            self._offer_tabs()
            if is_untouched:
                self._open_likeliest()
            self._opened_on = -1

        if bench.experiment is not None and bench.has_outlines and not bench.has_many_proteins:
            bench.project_jobs.start("foci", partial(attempt, bench.experiment.spots.counts), adopt)

    def _forget_tabs(self) -> None:
        self._has_foci = False
        super()._forget_tabs()

    def _list_movies(self) -> list[str]:
        """Give each field's movie, which is empty for a still image."""
        return list(self.bench.fields.get("position", [""]))

    def _has_stills_to_compare(self) -> bool:
        """Tell whether Did it move? deserves a tab. Movies are better compared in Over time."""
        bench = self.bench
        if bench.queries is None or all(self._list_movies()):
            return False
        is_screen = bench.has_many_proteins and len(bench.conditions) < 2
        return len(bench.queries.fit.samples) > 1 and not is_screen

    def _is_crowded(self) -> bool:
        """Tell whether one protein has four tabs already, so that Over time goes under More."""
        others = (self.where, self.marker, self.compare, self.spots)
        offered = [tab for tab in self.pages if tab.panel in others and tab.can() and tab.leads()]
        return self.bench.protein_count == 1 and len(offered) == len(others)

    def _follow_results(self) -> None:
        super()._follow_results()
        bench, has_conditions = self.bench, len(self.bench.conditions) > 1
        if bench.queries and (not self._has_results or has_conditions > self._has_conditions):
            self._open_likeliest()
            self._opened_on = self.tabs.currentIndex()
            self._look_for_foci()
        self._has_results, self._has_conditions = bench.queries is not None, has_conditions

    def _open_likeliest(self) -> None:
        """Open on the question that the experiment was most likely done to answer, and can."""
        bench, panels = self.bench, [tab.panel for tab in self.pages]
        wanted = {
            self.over_time: all(self._list_movies()),
            self.compare: len(bench.conditions) > 1 and not bench.has_many_proteins,
            self.marker: True,
            self.where: bench.shows_yeast and bench.fields["cells"].sum() >= FEWEST_CELLS,
            self.spots: True,
            self.exemplars: True,
        }
        ranked = [*(panel for panel, is_wanted in wanted.items() if is_wanted), self.compare]
        offered = [tab.panel for tab in self.pages if self._is_offered(tab)]
        first = next((panel for panel in ranked if panel in offered), self.where)
        self.tabs.setCurrentIndex(panels.index(first))
        self.stage.come_back()
