"""The whole screen at a glance: the heat map of compartments, and the plates."""

import pandas as pd

from napari_plast.analysis.heat_map import arrange_heat_map
from napari_plast.gui.widgets.controls import Menu, Table, make_label
from napari_plast.gui.widgets.stage import StagedPanel
from napari_plast.gui.wording import NEEDS_CATALOG, NEEDS_PROFILES
from napari_plast.gui.workbench import Workbench
from napari_plast.report.figures import plan_heat_map, plan_plate
from napari_plast.report.plate_plots import WELL_MEASURES, tabulate_wells


class HeatMapPanel(StagedPanel):
    """Every protein's z-score for every compartment."""

    def __init__(self, bench: Workbench) -> None:
        super().__init__(bench, "heat-map", "Click a row. Scroll to zoom until all rows are named.")
        self.hint, self.table, self.scores = make_label(), Table(), pd.DataFrame()
        self.add(self.hint)
        self.add(self.table, stretch=1)
        self.zoom.directions = "y"

    def refresh(self) -> None:
        queries, self.scores = self.bench.queries, pd.DataFrame()
        self.table.setValue(self.scores)
        self.gallery.show_proteins([])
        if queries is None or not queries.can_score:
            self.hint.setText(NEEDS_CATALOG if queries else NEEDS_PROFILES)
            self.tell(self.hint.text())
        else:
            self.work_out(
                queries,
                "Ordering the rows…",
                lambda: arrange_heat_map(queries.all_scores),
                self._show,
            )

    def describe(self, x: float, y: float) -> str:
        queries, row, column = self.bench.queries, round(y), round(x)
        if queries is None or row not in range(len(self.scores)):
            return ""
        name, z = queries.display_name(self.scores.index[row]), self.scores.iloc[row]
        column = min(max(column, 0), len(z) - 1)
        return f"{name}, {z.index[column]}: z = {z.iloc[column]:.1f}"

    def click(self, x: float, y: float) -> None:
        queries = self.bench.queries
        if queries is not None and round(y) in range(len(self.scores)):
            name = self.scores.index[round(y)]
            self.hint.setText(f"{queries.display_name(name)}, closest compartment first")
            scores = queries.score([name]).sort_values("z")
            self.table.setValue(scores[["compartment", "z", "assigned"]])
            self.gallery.show_proteins([name])
            self.bench.select([name])

    def _show(self, scores: pd.DataFrame) -> None:
        assert self.bench.queries is not None
        self.scores = scores
        self.show_plot(plan_heat_map(scores, self.bench.queries.display_name))
        about = "Each row is a protein; like ones lie together. Click one to list its scores."
        self.hint.setText(" ".join([about, *scores.attrs["notes"]]))


class PlatePanel(StagedPanel):
    """How far to trust each well."""

    def __init__(self, bench: Workbench) -> None:
        super().__init__(bench, "plate", "Click a well to see its cells.")
        self.plate, self.measure, self.table = Menu(), Menu(), Table()
        self.measure.offer({name: name.capitalize() for name in WELL_MEASURES})
        self.hint = make_label()
        self.add(self.plate, self.measure)
        self.add(self.hint)
        self.add(self.table, stretch=1)
        self.whole.hide()
        self._wells: dict[tuple[int, int], pd.Series] = {}
        self.table.chosen.connect(self._open)
        for box in (self.plate, self.measure):
            box.activated.connect(self.invalidate)

    def refresh(self) -> None:
        project, queries, self._wells = self.bench.experiment, self.bench.queries, {}
        self.table.setValue(pd.DataFrame())
        self.gallery.show_proteins([])
        self.hint.setText("" if queries else NEEDS_PROFILES)
        if project is None or queries is None:
            self.tell(NEEDS_PROFILES)
        else:
            self.work_out(
                queries, "Reading the wells…", lambda: tabulate_wells(project), self._show
            )

    def describe(self, x: float, y: float) -> str:
        well = self._wells.get((round(y), round(x)))
        return "" if well is None else f"{well['well']}: {well['protein']}, {well['cells']} cells"

    def click(self, x: float, y: float) -> None:
        if (well := self._wells.get((round(y), round(x)))) is not None:
            self._open(well)

    def _open(self, well: pd.Series) -> None:
        project, fields = self.bench.experiment, self.bench.fields
        if project is not None:
            self.gallery.show_strips([(well["protein"], project, well["protein"])])
            own = fields[fields["well"].eq(well["well"]) & fields["plate"].eq(self.plate.value())]
            self.bench.show_fullest(own)

    def _show(self, wells: pd.DataFrame) -> None:
        plates = {plate: plate or "The plate" for plate in wells["plate"].unique()}
        self.plate.offer(plates, self.plate.value())
        for box in (self.plate, self.measure):
            box.setEnabled(not wells.empty)
        if wells.empty:
            self.hint.setText("No field of this project has a well, so there is no plate to draw.")
            self.tell(self.hint.text())
            return
        plate = self.plate.value()
        places = self.show_plot(plan_plate(wells, plate, self.measure.value()))
        own = wells[wells["plate"] == plate].set_index("well", drop=False)
        self._wells = {place: own.loc[well] for place, well in places.items()}
        self.table.setValue(own[["well", "protein", *WELL_MEASURES]])
        self.hint.setText("A cross marks a well that is too dim or has no cells.")
