"""A measure over time, beside the movie that it comes from."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from napari_plast.analysis.comparison import Comparison, Measure
from napari_plast.analysis.traces import SUMMARIES, Traces
from napari_plast.gui.panels.compare import ReportTick, describe_result, find_surest
from napari_plast.gui.panels.track_editing import TrackEditing
from napari_plast.gui.widgets.controls import Menu, enable, make_label, make_note
from napari_plast.gui.widgets.plots import REACH, PlotPanel
from napari_plast.gui.widgets.saving import FIGURE_KINDS, TableSaver, ask_output, write_output
from napari_plast.gui.widgets.search_menu import MeasureMenu
from napari_plast.gui.workbench import Workbench
from napari_plast.project.project import Project
from napari_plast.project.search.queries import Queries, name_samples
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
        self.result, self.reported, self._test = make_label(), ReportTick(bench), self.make_part()
        self._test.add(self.result)
        self._test.add(self.reported)
        self.save_table = TableSaver(self, tip="The plot's numbers.")
        self.save_strip = self.button(
            "Save filmstrip…", self._save_strip, "The chosen cell over time, or a typical one."
        )
        self.add_form({"Movie": self.movie, "Measure": self.measure, "Plot": self.kind})
        self.add(self.plot, stretch=1)
        self.add(self.editing)
        self.add(self._test)
        self.add(self.save, self.save_table, self.save_strip)
        self.add(self.notes)
        self.traces: Traces | None = None
        self._points = pd.DataFrame()
        self.movie.activated.connect(self._open_movie)
        for signal in (self.measure.activated, self.kind.activated, self.editing.chosen):
            signal.connect(self.invalidate)
        self.editing.edited.connect(self.work_out_again)
        bench.pixel_size_changed.connect(self.work_out_again)
        bench.taught.connect(self.work_out_again)

    def clear(self) -> None:
        self.traces, self._points = None, pd.DataFrame()
        self.result.clear()
        self.notes.clear()
        self.reported.offer()
        self.save_table.offer()
        enable(self.save_strip, "Choose a plot of traces first.")
        self._test.setVisible(self.kind.value() in SUMMARIES)
        self.editing.setVisible(self.kind.value() not in SUMMARIES)

    def ask(self, project: Project, queries: Queries) -> None:
        movies = filter(None, self.bench.fields.get("position", ()))
        self.movie.offer({name: name for name in movies}, self.editing.position)
        follow = partial(self._follow, project, queries)
        self.work_out(queries, "Listing the measures…", project.list_measures, follow)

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

    def _follow(self, project: Project, queries: Queries, measures: list[Measure]) -> None:
        self.measure.offer_measures([one for one in measures if one.name != "expressing"])
        measure, kind = self.measure.value(), self.kind.value()
        if kind in SUMMARIES:
            test = partial(project.comparison, f"{measure}:{kind}")
            key = project.condition, measure, kind
            self.work_out((queries, key), "Comparing…", test, partial(self._show_test, key, test))
        else:
            trace = partial(project.movies.traces, measure)
            self.work_out((queries, measure), "Following the cells…", trace, self._show_traces)

    def _show_test(self, key: object, test: Callable[[], Comparison], found: Comparison) -> None:
        self.show_plot(plan_comparison(found))
        self.result.setText(describe_result(found, find_surest(found.table)))
        self.notes.setText(" ".join(found.table.attrs["notes"]))
        self.reported.offer(key, test)
        self.save_table.offer(f"{self.measure.value()}-{self.kind.value()}", found.table.copy)

    def _show_traces(self, traces: Traces) -> None:
        kind, position, track = self.kind.value(), self.movie.value(), self.editing.track
        self.traces, table = traces, traces.table if kind == "means" else traces.cells
        self.notes.setText(" ".join(traces.table.attrs["notes"]))
        self.save_table.offer(f"{self.measure.value()}-over-time", table.copy)
        enable(self.save_strip, "")
        if kind == "cells":
            draw = partial(trace_plots.draw_cell_traces, traces, position, track)
            # A movie's own name may say little, as ``Pos0`` does, so its sample's comes first.
            sample = traces.cells[traces.cells["position"] == position].head(1)
            names = [name for name in name_samples(sample) if name not in position]
            self._points = self.show_plot(Plot(": ".join([*names, position]), draw))
        elif kind == "means":
            self.show_plot(trace_plots.plan_mean_traces(traces))
        else:
            self.show_plot(trace_plots.plan_trace_heat_map(traces))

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

    def _save_strip(self) -> None:
        project, traces = self.bench.project, self.traces
        if project and traces and (path := ask_output(self, project, "filmstrip", FIGURE_KINDS)):
            place = self.movie.value(), self.editing.track
            write_output(self.bench, path, partial(project.figures.filmstrip, traces, path, *place))
