"""The whole screen at a glance: the heat map of compartments, and the plates."""

import pandas as pd
from qtpy.QtWidgets import QComboBox

from napari_plast.analysis.heat_map import arrange_heat_map
from napari_plast.gui.panels.compartments import NEEDS_CATALOG
from napari_plast.gui.panels.ranking import NEEDS_PROFILES
from napari_plast.gui.widgets.controls import make_label
from napari_plast.gui.widgets.plots import PlotPanel
from napari_plast.gui.workbench import Workbench
from napari_plast.report.map_plots import draw_heat_map
from napari_plast.report.plate_plots import WELL_MEASURES, draw_wells, tabulate_wells


class HeatMapPanel(PlotPanel):
    """Every protein's z-score for every compartment."""

    def __init__(self, bench: Workbench) -> None:
        super().__init__(bench, "heat-map")
        self.hint, self.scores = make_label("Click a row to select its protein."), pd.DataFrame()
        self.add(self.plot, stretch=1)
        self.add(self.hint, self.save)

    def refresh(self) -> None:
        queries, self.scores = self.bench.queries, pd.DataFrame()
        if queries is None or not queries.can_score:
            self.tell(NEEDS_CATALOG if queries else NEEDS_PROFILES)
        else:
            self.bench.slow_jobs.start(
                "heat map", lambda: arrange_heat_map(queries.all_scores), self._show
            )

    def click(self, x: float, y: float) -> None:
        if 0 <= round(y) < len(self.scores):
            row = self.scores.iloc[round(y)]
            self.hint.setText(f"{row.name}: {row.idxmin()}, z = {row.min():.1f}")
            self.bench.select([row.name])

    def _show(self, scores: pd.DataFrame) -> None:
        self.scores = scores
        draw_heat_map(self.axes, scores, self.theme)
        self.hint.setText(" ".join(["Click a row to select its protein.", *scores.attrs["notes"]]))
        self.plot.draw_idle()


class PlatePanel(PlotPanel):
    """How far to trust each well."""

    def __init__(self, bench: Workbench) -> None:
        super().__init__(bench, "plate")
        self.plate, self.measure = QComboBox(), QComboBox()
        self.measure.addItems(WELL_MEASURES)
        self.add(self.plate, self.measure, self.save)
        self.add(self.plot, stretch=1)
        self.add(
            make_label(
                "A cross marks a well that is too dim or has no cells. Click a well to see it."
            )
        )
        self._proteins: dict[tuple[int, int], str] = {}
        for box in (self.plate, self.measure):
            box.activated.connect(self.invalidate)

    def refresh(self) -> None:
        project, self._proteins = self.bench.project, {}
        if project is None or self.bench.queries is None:
            self.tell(NEEDS_PROFILES)
        else:
            self.bench.slow_jobs.start("wells", lambda: tabulate_wells(project), self._show)

    def click(self, x: float, y: float) -> None:
        if protein := self._proteins.get((round(y), round(x))):
            self.bench.show_sample(protein)

    def _show(self, wells: pd.DataFrame) -> None:
        chosen = self.plate.currentText()
        self.plate.clear()
        self.plate.addItems(list(wells["plate"].unique()))
        self.plate.setCurrentText(chosen)
        plate = self.plate.currentText()
        places = draw_wells(self.axes, wells, plate, self.measure.currentText(), self.theme)
        proteins = wells[wells["plate"] == plate].set_index("well")["protein"]
        self._proteins = {place: proteins[well] for place, well in places.items()}
        self.plot.draw_idle()
