"""A project's figures, as notebooks, the command line and the window all make them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import median
from typing import Unpack

from matplotlib.figure import Figure

from napari_plast.analysis.embedding import Layout, embed_profiles
from napari_plast.analysis.heat_map import arrange_heat_map
from napari_plast.analysis.traces import Traces
from napari_plast.errors import PlastError
from napari_plast.phrases import list_some
from napari_plast.project.arguments import AnyPath, ComparisonOptions
from napari_plast.project.marker_groups import count_spots
from napari_plast.project.markers.spot_tables import find_channel
from napari_plast.project.outputs.pictures import CellPlace
from napari_plast.project.questions import Questions
from napari_plast.project.search.queries import name_samples
from napari_plast.project.teach import Teaching
from napari_plast.report import figures, trace_plots
from napari_plast.report.cell_panel import (
    MOST_CELLS,
    MOST_SAMPLES,
    NO_CALL,
    Contrast,
    PanelRow,
    PanelStyle,
    draw_cell_panel,
)
from napari_plast.report.class_plots import plan_shares
from napari_plast.report.marker_plots import plan_spot_counts
from napari_plast.report.plate_plots import WELL_MEASURES, tabulate_wells
from napari_plast.report.style import save_figure

USUAL_CLUSTERS = 20


class Figures:
    """What `Project.figures` gives.

    Each method gives a matplotlib figure, white and of a journal's width, and writes it to ``out``
    if that is given: as PNG, or as SVG or PDF with text that can be edited.

    Examples
    --------
    >>> figure = Figures(project).cells("SIM001", "SIM003", out="cells.pdf")
    """

    def __init__(self, project: Questions) -> None:
        self._project = project

    def cells(
        self,
        *samples: str,
        out: AnyPath | None = None,
        count: int = 3,
        picked: Iterable[tuple[str, int]] = (),
        channels: Sequence[str] = (),
        labels: Mapping[str, str] | None = None,
        contrast: Contrast = "protein",
        title: str = "",
        compartments: bool = True,
        outlines: bool = False,
        spots: bool | str = False,
        colours: Mapping[str, str] | None = None,
        italic: Sequence[str] = (),
    ) -> Figure:
        """Show the cells of some proteins or samples, or of all, by channel and merged.

        The scale bar is in µm where the files, or `Project.set_pixel_size`, give the pixel size.

        Parameters
        ----------
        count
            How many typical cells of each sample.
        picked
            The ``field`` and ``cell`` of cells to show in the place of their samples' typical ones.
        channels, labels
            Which of ``signal``, ``nucleus``, ``cell``, ``merge`` and the markers, by their names;
            and your headings for them, in the place of the files' own.
        contrast
            ``protein`` shares one range between a protein's conditions, ``shared`` between all
            samples, and with ``separate`` each has its own. The caption states it.
        compartments
            Whether to write each sample's call under its name; see `Project.locate`.
        outlines
            Whether to draw the outline that each cell was measured in.
        spots
            Whether to ring the protein's spots that were counted, or the marker whose spots to
            ring. A Z-stack that was searched in all planes is then shown as its maximum.
        colours
            For some channels, as in ``{"signal": "cyan"}``: green, magenta, cyan, yellow, red, blue
            or grey.
        italic
            Words to set in italics. What is plainly a genotype, such as ``ste5Δ``, always is.
        """
        project, chosen = self._project, dict[str, list[CellPlace]]()
        for field, cell in picked:
            place = _find_cell(project, field, cell)
            chosen.setdefault(place.protein, []).append(place)
        names = list_panel_samples(project, samples) if samples or not chosen else []
        places = choose_typical(project, [name for name in names if name not in chosen], count)
        places = {name: (places | chosen)[name] for name in (*names, *chosen)}
        style = PanelStyle(channels, labels or {}, contrast, title, colours or {}, italic)
        rows = picture_rows(project, places, chosen, compartments, outlines, spots)
        return self._save(draw_cell_panel(rows, style).figure, out)

    def map(
        self, out: AnyPath | None = None, count: int = USUAL_CLUSTERS, layout: Layout = "tsne"
    ) -> Figure:
        """Show all samples in a plane, in about ``count`` clusters; ``mds`` is the paper's."""
        queries = self._project.queries()
        points = embed_profiles(queries.fit.profiles, layout)
        clustering = self._project.clusters(limit_clusters(len(points), count))
        plot = figures.plan_exemplar_map(points, clustering, queries.display_name)
        return self._save(plot.make_figure(), out)

    def heat_map(self, out: AnyPath | None = None) -> Figure:
        """Show every sample's z-score for every compartment of the catalog."""
        queries = self._project.queries()
        plot = figures.plan_heat_map(arrange_heat_map(queries.all_scores), queries.display_name)
        return self._save(plot.make_figure(), out)

    def plate(
        self, plate: str | None = None, measure: str = "cells", out: AnyPath | None = None
    ) -> Figure:
        """Show a plate, or the first, by its wells' ``cells``, ``brightness`` or ``agreement``."""
        wells = tabulate_wells(self._project)
        plates = list(wells["plate"].unique())
        if not plates:
            raise PlastError("No field of this project has a well, so there is no plate to draw.")
        if plate not in (None, *plates):
            raise PlastError(f"The project has no plate {plate}; it has {list_some(plates, 10)}.")
        if measure not in WELL_MEASURES:
            raise PlastError(f"A well has no {measure}; choose {', '.join(WELL_MEASURES)}.")
        return self._save(figures.plan_plate(wells, plate or plates[0], measure).make_figure(), out)

    def comparison(
        self,
        measure: str,
        out: AnyPath | None = None,
        *,
        reference: str | None = None,
        colours: Sequence[str] = (),
        italic: Sequence[str] = (),
        **options: Unpack[ComparisonOptions],
    ) -> Figure:
        """Show a measure by sample, cell and replicate; see `Project.comparison`.

        The replicates take the ``colours`` in turn, such as ``teal`` or ``#0072B2``. ``italic`` is
        as in `cells`.
        """
        comparison = self._project.comparison(measure, reference, **options)
        plot = figures.plan_comparison(comparison, colours, italic)
        return self._save(plot.make_figure(), out)

    def spots(
        self, *proteins: str, out: AnyPath | None = None, marker: str | None = None
    ) -> Figure:
        """Show the share of each sample's cells with 0, 1, 2 or more spots, or with a marker's."""
        project = self._project
        key = find_channel(project.queries().fit.recipe, marker)
        counts = count_spots(project, key, *proteins)
        return self._save(plan_spot_counts(counts, key).make_figure(), out)

    def changes(self, before: str, after: str, out: AnyPath | None = None) -> Figure:
        """Show the proteins that changed most between two conditions; see `Project.changes`."""
        plot = figures.plan_changes(self._project.changes(before, after), before, after)
        return self._save(plot.make_figure(), out)

    def classes(self, out: AnyPath | None = None) -> Figure:
        """Show each sample's taught classes as a stacked bar; see `Teaching.shares`."""
        teaching = Teaching(self._project)
        return self._save(plan_shares(teaching.shares(), teaching.classes).make_figure(), out)

    def traces(self, measure: str | Traces, out: AnyPath | None = None) -> Figure:
        """Show each sample over time: the mean of its replicates, with the 95% interval.

        ``measure`` is a name, or what `Movies.traces` gave.
        """
        return self._save(trace_plots.plan_mean_traces(self._trace(measure)).make_figure(), out)

    def trace_heat_map(self, measure: str | Traces, out: AnyPath | None = None) -> Figure:
        """Show each cell over time, as a row of colours."""
        return self._save(trace_plots.plan_trace_heat_map(self._trace(measure)).make_figure(), out)

    def filmstrip(
        self,
        measure: str | Traces,
        out: AnyPath | None = None,
        position: str | None = None,
        track: int | None = None,
    ) -> Figure:
        """Show one cell of a movie in eight frames, over its trace; by default a typical one."""
        traces, movies = self._trace(measure), self._project.movies
        if position is None and track is not None:
            if len(positions := movies.positions) > 1:
                raise PlastError(f"Name the position of that track: {list_some(positions, 8)}.")
            position = positions[0]
        if position is None or track is None:
            is_there = traces.cells["position"].isin([position] if position else movies.positions)
            if not is_there.any():
                raise PlastError(f"No cell in {position or 'these movies'} has this measure.")
            own = replace(traces, cells=traces.cells[is_there])
            position, track = trace_plots.choose_typical_track(own)
        pictures = movies.picture_track(position, track)
        return self._save(trace_plots.draw_filmstrip(pictures, traces, position, track), out)

    def _trace(self, measure: str | Traces) -> Traces:
        return self._project.movies.traces(measure) if isinstance(measure, str) else measure

    def _save(self, figure: Figure, out: AnyPath | None) -> Figure:
        """Write a figure to ``out`` if that is given, and give it back."""
        if out is not None:
            with self._project.protecting_inputs():
                save_figure(figure, Path(out))
        return figure


def _find_cell(project: Questions, field: str, cell: int) -> CellPlace:
    fields = project.fields().set_index("field")
    if field not in fields.index:
        raise PlastError(f"There is no field {field}; the table of fields lists them.")
    (name,) = name_samples(fields.loc[[field]])
    for place in project.rank_cells(fields["protein"][field] if project.condition else name):
        if (place.field, place.cell) == (field, cell):
            return place
    raise PlastError(f"The field {field} has no kept cell {cell}; the table of cells lists them.")


def limit_clusters(profiles: int, count: int = USUAL_CLUSTERS) -> int:
    """Give a number of clusters that leaves about three profiles for each."""
    return min(count, max(profiles // 3, 1))


def list_panel_samples(project: Questions, names: Sequence[str] = ()) -> list[str]:
    """Give the profiles that some names mean, or all, with each protein's reference first."""
    queries = project.queries()
    samples = queries.fit.samples
    found = (
        sorted(queries.list_samples(name), key=lambda n: samples[n].condition != queries.reference)
        for name in names or queries.index.proteins
    )
    return list(dict.fromkeys(name for listed in found for name in listed))


def choose_typical(
    project: Questions, names: Sequence[str], count: int
) -> dict[str, list[CellPlace]]:
    """Give the typical cells of the samples of a panel."""
    if not 1 <= count <= MOST_CELLS:
        raise PlastError(f"A panel has room for 1 to {MOST_CELLS} cells of a sample, not {count}.")
    if len(names) > MOST_SAMPLES:
        raise PlastError(
            f"A panel has room for {MOST_SAMPLES} samples, not {len(names):,}; choose some."
        )
    return {name: project.rank_cells(name)[:count] for name in names}


def picture_rows(
    project: Questions,
    places: Mapping[str, Sequence[CellPlace]],
    picked: Iterable[str] = (),
    compartments: bool = False,
    outlines: bool = False,
    spots: bool | str = False,
) -> list[PanelRow]:
    """Read the cells of some samples in every channel, all equally many pixels wide.

    With ``compartments``, samples of budding yeast also get their calls.
    """
    queries, picked = project.queries(), set(picked)
    if not any(places.values()):
        raise PlastError("This project was imported from a table, so it has no cells to show.")
    if outlines and not queries.fit.recipe.has_cells:
        raise PlastError("These fields were measured whole, so their cells have no outlines.")
    if max(map(len, places.values())) > MOST_CELLS or len(places) > MOST_SAMPLES:
        raise PlastError(f"A panel has room for {MOST_CELLS} cells of {MOST_SAMPLES} samples.")
    diameters = [place.diameter for own in places.values() for place in own]
    # All pictures have one width. It suits the usual cell, and only just holds the largest.
    diameter = max(median(diameters), 0.7 * max(diameters))
    rows = []
    for name, own in places.items():
        protein, condition = sample = queries.fit.samples[name]
        call = ""
        if compartments and queries.fit.recipe.shows_yeast:
            call = project.locations(sample.name).samples[sample].call or NO_CALL
        pictures = project.picture_cells(
            [replace(place, diameter=diameter) for place in own], outlines, spots
        )
        rows.append(
            PanelRow(queries.display_name(protein), condition, pictures, name in picked, call)
        )
    return rows
