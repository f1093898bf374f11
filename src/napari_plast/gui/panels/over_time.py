"""A measure over time, beside the movie that it comes from."""

from functools import partial

import numpy as np
import pandas as pd
from qtpy.QtWidgets import QFormLayout

from napari_plast.analysis.comparison import Comparison, Measure
from napari_plast.analysis.traces import SUMMARIES, Traces
from napari_plast.gui.panels.track_editing import TrackEditing
from napari_plast.gui.widgets.controls import Menu, enable, make_note
from napari_plast.gui.widgets.plots import REACH, PlotPanel
from napari_plast.gui.widgets.saving import (
    FIGURE_KINDS,
    ask_and_write_table,
    ask_output,
    write_output,
)
from napari_plast.gui.widgets.search_menu import MeasureMenu
from napari_plast.gui.wording import NEEDS_PROFILES
from napari_plast.gui.workbench import Workbench
from napari_plast.report import trace_plots
from napari_plast.report.figures import plan_comparison
from napari_plast.report.style import Plot

_PLOTS = {
    "cells": "Each cell of this movie",
    "means": "Each sample's mean",
    "heat map": "All cells, as a heat map",
    **{name: f"Test: {words}" for name, words in SUMMARIES.items()},
}


class OverTimePanel(PlotPanel):
    """A click on a trace goes to its cell in that frame, and one on a cell marks its trace."""

    def __init__(self, bench: Workbench) -> None:
        super().__init__(bench, "traces")
        self.movie, self.measure, self.kind = Menu(), MeasureMenu(), Menu(_PLOTS)
        self.editing, self.notes = TrackEditing(bench), make_note()
        form = QFormLayout()
        for title, box in (("Movie", self.movie), ("Measure", self.measure), ("Plot", self.kind)):
            box.setMaxVisibleItems(24)
            form.addRow(title, box)
        form.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        self.save_table = self.button("Save table…", self._save_table, "The plot's numbers.")
        self.save_strip = self.button(
            "Save filmstrip…", self._save_strip, "The chosen cell over time, or a typical one."
        )
        self.column.addLayout(form)
        self.add(self.plot, stretch=1)
        self.add(self.editing)
        self.add(self.save, self.save_table, self.save_strip)
        self.add(self.notes)
        self.traces: Traces | None = None
        self._table, self._points = pd.DataFrame(), pd.DataFrame()
        self.movie.activated.connect(self._open_movie)
        for signal in (self.measure.activated, self.kind.activated, self.editing.chosen):
            signal.connect(self.invalidate)
        self.editing.edited.connect(self.work_out_again)
        bench.pixel_size_changed.connect(self.work_out_again)
        bench.taught.connect(self.work_out_again)

    def refresh(self) -> None:
        bench, project, queries = self.bench, self.bench.project, self.bench.queries
        self._keep(None, pd.DataFrame())
        if project is None or queries is None or "position" not in bench.fields:
            self.tell(NEEDS_PROFILES)
            return
        movies = bench.fields[bench.fields["position"] != ""]["position"].unique()
        self.movie.offer({name: name for name in movies}, self.editing.position)
        self.work_out(queries, "Listing the measures…", project.list_measures, self._follow)

    def describe(self, x: float, y: float) -> str:
        point = self._find_point(x, y)
        return "" if point is None else f"Track {point['track']}: {point['value']:.3g}"

    def click(self, x: float, y: float) -> None:
        if (point := self._find_point(x, y)) is not None:
            self.bench.show_cell(point["field"], int(point["cell"]))
            self.editing.choose(int(point["track"]))

    def _open_movie(self) -> None:
        fields = self.bench.fields
        own = fields[fields["position"] == self.movie.value()]
        self.bench.show_field(own.loc[own["frame"].idxmin(), "field"])

    def _follow(self, measures: list[Measure]) -> None:
        project, queries = self.bench.project, self.bench.queries
        assert project is not None
        self.measure.offer_measures([one for one in measures if one.name != "expressing"])
        measure, kind = self.measure.value(), self.kind.value()
        if kind in SUMMARIES:
            test = partial(project.comparison, f"{measure}:{kind}")
            self.work_out((queries, measure, kind), "Comparing…", test, self._show_comparison)
        else:
            self.work_out(
                (queries, measure),
                "Following the cells…",
                lambda: project.movies.traces(measure),
                self._show_traces,
            )

    def _show_comparison(self, comparison: Comparison) -> None:
        self.show_plot(plan_comparison(comparison))
        self._keep(None, comparison.table)

    def _show_traces(self, traces: Traces) -> None:
        kind, position, track = self.kind.value(), self.movie.value(), self.editing.track
        self._keep(traces, traces.table if kind == "means" else traces.cells)
        if kind == "cells":
            draw = partial(trace_plots.draw_cell_traces, traces, position, track)
            self._points = self.show_plot(Plot(position, draw))
        elif kind == "means":
            self.show_plot(trace_plots.plan_mean_traces(traces))
        else:
            self.show_plot(trace_plots.plan_trace_heat_map(traces))

    def _keep(self, traces: Traces | None, table: pd.DataFrame) -> None:
        self.traces, self._table, self._points = traces, table, pd.DataFrame()
        self.notes.setText(" ".join((traces.table if traces else table).attrs.get("notes", ())))
        enable(self.save_table, "" if len(table) else "There is no table to save yet.")
        enable(self.save_strip, "" if traces else "Choose a plot of traces first.")

    def _find_point(self, x: float, y: float) -> pd.Series | None:
        """Give the nearest measurement of the line that passes through a place, if one does."""
        if self._points.empty:
            return None
        onto_screen = self.axes.transData.transform
        points = self._points.sort_values(["track", "x"])
        start = onto_screen(points[["x", "value"]].to_numpy(float)) - onto_screen((x, y))
        goes_on = (points["track"] == points["track"].shift(-1)).to_numpy()
        step = np.diff(start, axis=0, append=start[-1:]) * goes_on[:, None]
        along = np.clip(-(start * step).sum(axis=1) / (np.square(step).sum(axis=1) + 1e-9), 0, 1)
        distance = np.hypot(*(start + along[:, None] * step).T)
        at = int(distance.argmin())
        return points.iloc[at + round(along[at])] if distance[at] <= REACH else None

    def _save_table(self) -> None:
        ask_and_write_table(self, f"{self.measure.value()}-over-time", self._table.copy)

    def _save_strip(self) -> None:
        project, traces = self.bench.project, self.traces
        if project and traces and (path := ask_output(self, project, "filmstrip", FIGURE_KINDS)):
            place = self.movie.value(), self.editing.track
            write_output(self.bench, path, partial(project.figures.filmstrip, traces, path, *place))
