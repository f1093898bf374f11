"""The whole screen at a glance: the heat map of compartments, and the plates."""

from functools import partial

import pandas as pd

from napari_plast.analysis.heat_map import arrange_heat_map
from napari_plast.gui.widgets.controls import Menu, make_label, make_note
from napari_plast.gui.widgets.stage import StagedPanel
from napari_plast.gui.widgets.table import Table
from napari_plast.gui.wording import name_column
from napari_plast.gui.workbench import Workbench
from napari_plast.project.project import Project
from napari_plast.project.search.queries import Queries
from napari_plast.report.figures import plan_heat_map, plan_plate
from napari_plast.report.plate_plots import WELL_MEASURES, tabulate_wells

_ABOUT_HEAT_MAP = (
    "Each row is a protein, and like ones lie together. It is yellow where it looks like the "
    "known proteins of a compartment."
)


class HeatMapPanel(StagedPanel):
    """Every protein's z-score for every compartment."""

    def __init__(self, bench: Workbench) -> None:
        super().__init__(bench, "heat-map", "Click a row. Scroll to zoom until all rows are named.")
        self.hint, self.title, self.table = make_note(), make_label(), Table()
        self.scores = pd.DataFrame()
        self.add(self.hint)
        self.add(self.title)
        self.add(self.table, stretch=1)
        self.zoom.directions = "y"

    def clear(self) -> None:
        super().clear()
        self.scores = pd.DataFrame()
        self.table.setValue(self.scores)
        self.title.clear()

    def ask(self, project: Project, queries: Queries) -> None:
        self.work_out(
            queries,
            "Ordering the rows…",
            lambda: arrange_heat_map(queries.all_scores),
            partial(self._show, queries),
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
            self._list_scores(queries, name)
            self.bench.select([name])

    def _show(self, queries: Queries, scores: pd.DataFrame) -> None:
        self.scores = scores
        self.show_plot(plan_heat_map(scores, queries.display_name))
        self.hint.setText(" ".join([_ABOUT_HEAT_MAP, *scores.attrs["notes"]]))
        selected = (name for name in self.bench.selection if name in scores.index)
        self._list_scores(queries, next(selected, scores.index[0]))

    def _list_scores(self, queries: Queries, name: str) -> None:
        self.title.setText(f"{queries.display_name(name)}, closest compartment first")
        scores = queries.score([name]).sort_values("z")
        self.table.setValue(scores[["compartment", "z", "assigned"]].round(1))
        self.gallery.show_proteins([name])


class PlatePanel(StagedPanel):
    """How far to trust each well."""

    def __init__(self, bench: Workbench) -> None:
        super().__init__(bench, "plate", "Click a well to see its cells.")
        self.plate, self.table = Menu(), Table()
        self.measure = Menu({name: name_column(name)[0].capitalize() for name in WELL_MEASURES})
        self.add_form({"Plate": self.plate, "Colour by": self.measure})
        self.add(make_note("A cross marks a well that is too dim or has no cells."))
        self.add(self.table, stretch=1)
        self.whole.hide()
        self._wells: dict[tuple[int, int], pd.Series] = {}
        self.table.chosen.connect(self._open)
        for box in (self.plate, self.measure):
            box.activated.connect(self.invalidate)

    def clear(self) -> None:
        super().clear()
        self._wells = {}
        self.table.setValue(pd.DataFrame())

    def ask(self, project: Project, queries: Queries) -> None:
        # A plate is drawn whole, whichever condition is chosen.
        work = partial(tabulate_wells, project.in_condition(None))
        self.work_out(queries, "Reading the wells…", work, self._show)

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
        plate = self.plate.value()
        places = self.show_plot(plan_plate(wells, plate, self.measure.value()))
        own = wells[wells["plate"] == plate].set_index("well", drop=False)
        self._wells = {place: own.loc[well] for place, well in places.items()}
        self.table.setValue(own[["well", "protein", *WELL_MEASURES]])
