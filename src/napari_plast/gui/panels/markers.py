"""Whether each protein is on a marker, and one cell's two channels against each other."""

from functools import partial

import pandas as pd

from napari_plast.analysis.markers import Answer
from napari_plast.gui.export import open_cell_panel
from napari_plast.gui.runs import Runs
from napari_plast.gui.viewer.judgements import trace
from napari_plast.gui.viewer.tools import find_label
from napari_plast.gui.widgets.clicks import follow_clicks
from napari_plast.gui.widgets.controls import Menu, make_note, set_tip
from napari_plast.gui.widgets.forms import ask_form
from napari_plast.gui.widgets.plots import PlotPanel
from napari_plast.gui.widgets.saving import TableSaver
from napari_plast.gui.widgets.table import Table
from napari_plast.gui.workbench import Workbench
from napari_plast.model import name_marker
from napari_plast.patterns.compartments import COMPARTMENTS
from napari_plast.project.markers.answers import list_doubts
from napari_plast.project.markers.measures import list_markers
from napari_plast.project.markers.pixels import CellPixels, read_cell_pixels
from napari_plast.project.project import Project
from napari_plast.project.search.queries import Queries, name_samples
from napari_plast.report.marker_plots import plan_scatter

_SHOWN = ["answer", "colocalization", "marker_enrichment", "cells"]


class MarkerPanel(PlotPanel):
    """A click on a cell of the canvas draws its scatter plot."""

    def __init__(self, bench: Workbench) -> None:
        super().__init__(bench, "scatter")
        self.marker, self.table, self.notes = Menu(), Table(), make_note()
        self.shows = Menu(
            {"": "not known"} | {name: name for name in sorted(COMPARTMENTS, key=str.lower)}
        )
        set_tip(self.shows, "A protein that is on it gets this call where its pattern is unsure.")
        self.save_table = TableSaver(self, tip="With Pearson's and Manders' values.")
        merges = partial(open_cell_panel, bench, self)
        correct = self.button("Bleed-through…", self._correct, "Correct it by a one-colour strain.")
        self._choice = self.make_part()
        self._choice.add_form({"Marker": self.marker})
        self.add(self._choice)
        shows = self.make_part()
        shows.add_form({"The marker shows": self.shows})
        self.add_bar(shows, correct)
        self.add(self.table, stretch=2)
        self.add(self.notes)
        self.add(self.plot, stretch=3)
        self.add(
            self.save,
            self.save_table,
            self.button("Merges…", merges, "A figure of typical cells in both colours."),
        )
        self._answers, self._cell = pd.DataFrame(), ("", 0)
        self.marker.activated.connect(self.invalidate)
        self.shows.activated.connect(self.guard(self._set_compartment))
        self.table.chosen.connect(self._open)
        bench.on_view.changed.connect(self._follow_field)
        follow_clicks(bench, self, self._click_canvas)

    def clear(self) -> None:
        self.table.setValue(pd.DataFrame())
        self.notes.clear()
        self.save_table.offer()

    def ask(self, project: Project, queries: Queries) -> None:
        keys = list_markers(queries.fit.recipe)
        self.marker.offer({key: name_marker(key) for key in keys}, self.marker.value())
        self._choice.setVisible(len(keys) > 1)
        work = partial(project.markers.answers, marker=self.marker.value())
        self.bench.slow_jobs.start("answers", work, self._show_answers)
        self._plot_cell()

    def _show_answers(self, answers: pd.DataFrame) -> None:
        self._answers = answers
        names = [name for name in ("protein", "condition") if len(set(answers.get(name, ()))) > 1]
        shown = answers[[*(names or ["protein"]), *_SHOWN]].round(2)
        self.table.setValue(shown.assign(answer=shown["answer"].map(_shorten)))
        self.save_table.offer("markers", answers.copy)
        self.notes.setText(" ".join(list_doubts(answers)))
        choices = [self.shows.itemText(at) for at in range(self.shows.count())]
        known = answers["compartment"][answers["compartment"].isin(choices)]
        self.shows.setCurrentIndex(choices.index(known.iloc[0]) if len(known) else 0)

    def _open(self, row: pd.Series) -> None:
        names = [name for name in ("protein", "condition") if name in row]
        own = self._answers[self._answers[names].eq(row[names]).all(axis=1)]
        self.bench.show_sample(name_samples(own)[0])

    def _click_canvas(self, y: float, x: float) -> None:
        view = self.bench.on_view.view
        if view and view.cells and (cell := find_label(view.cells.labels, (y, x))):
            self._cell = self.bench.on_view.id, cell
            self.bench.canvas.show_stroke(trace(view.cells.labels, cell))
            self._plot_cell()

    def _follow_field(self) -> None:
        if self.is_watched():
            self._plot_cell()
        else:
            self._is_stale = True

    def _plot_cell(self) -> None:
        view, key, (field, clicked) = self.bench.on_view.view, self.marker.value(), self._cell
        # Until a cell of this field is clicked, the plot is of its typical one.
        cell = clicked if field == self.bench.on_view.id else None
        if key is None or view is None or view.cells is None or not len(view.cells.table.kept):
            self._awaited = None
            self.tell("Click a cell, to plot its two channels.")
        else:
            work = partial(read_cell_pixels, view, key, cell)
            self.work_out((view, key, cell), "Reading the cell…", work, self._show_cell)

    def _show_cell(self, pixels: CellPixels) -> None:
        self.show_plot(plan_scatter(pixels))

    def _set_compartment(self) -> None:
        bench = self.bench
        assert bench.experiment is not None
        bench.command.require_idle()
        bench.experiment.markers.set_compartment(self.shows.value(), self.marker.value())
        bench.change_settings({"markers": {"shows": bench.experiment.settings.markers.shows}})
        bench.remeasured.emit("")
        bench.reload(stay=True)

    def _correct(self) -> None:
        bench, project = self.bench, self.bench.experiment
        assert project is not None
        names = {None: "None"} | {one.name: one.name for one in project.list_samples()}
        menus = {"Has the protein's tag only": Menu(names), "Has the marker only": Menu(names)}
        note = "Choose strains with one colour, imaged in both channels just as the others were."
        if not ask_form(self, "Correct bleed-through", menus.items(), note):
            return

        def adopt(changes: dict[str, dict[str, float]]) -> None:
            bench.change_settings({"markers": changes})
            bench.get_part(Runs).start()

        controls = [menu.value() for menu in menus.values()]
        if any(controls):
            work = partial(
                project.markers.measure_bleed_through, controls[0], controls[1], self.marker.value()
            )
            bench.slow_jobs.start("bleed-through", work, adopt)


def _shorten(answer: str) -> str:
    """Word an answer as a reply to "On the marker?", such as yes or no."""
    return {Answer.ON.value: "yes", Answer.NOT.value: "no"}.get(answer, answer).removesuffix(
        f" {Answer.ON}"
    )
