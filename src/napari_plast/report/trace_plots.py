"""A measure over time: the mean of replicates, a heat map of single cells, and a filmstrip."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from napari_plast.analysis.frames import SAMPLE
from napari_plast.analysis.traces import TRACK, Traces
from napari_plast.model import Sample
from napari_plast.phrases import count, word_range
from napari_plast.project.outputs.pictures import CellPicture, find_limits, stretch
from napari_plast.report.cell_panel import draw_bar_in, head_channels, measure_bar
from napari_plast.report.style import (
    ACCENT,
    LIGHT,
    MUTED,
    PAGE,
    PALETTE,
    SMALL,
    Plot,
    Theme,
    add_colour_bar,
    add_key_above,
    draw_message,
    label_axis,
    literal,
    make_figure,
    prepare_axes,
)

_NO_CELL = "No cell has a value of this measure."
_MOST_LINES = 150


def read_clock(table: pd.DataFrame) -> tuple[pd.Series, str]:
    """Give each row's place on the axis of time, and that axis's label."""
    if table["time"].isna().any():
        return table["frame"], "frame"
    longest = table["time"].max()
    seconds, unit = (
        (3600, "h") if longest > 6 * 3600 else (60, "min") if longest > 180 else (1, "s")
    )
    return table["time"] / seconds, f"time ({unit})"


def plan_mean_traces(traces: Traces) -> Plot[None]:
    """Plan each sample's mean over its replicates, or its cells' spread if it has only one."""
    if traces.table["replicates"].max() > 1:
        what = "Mean of replicates, with 95% confidence interval"
    elif traces.measure.kind == "share":
        what = "The cells of one replicate"
    else:
        what = (
            f"{traces.measure.average.capitalize()} of one replicate's cells, and their quartiles"
        )
    samples = min(traces.table.groupby(SAMPLE).ngroups, len(PALETTE))
    return Plot(what, partial(_draw_means, traces), height=2.8 + 0.16 * samples)


def plan_trace_heat_map(traces: Traces) -> Plot[None]:
    """Plan a row for each cell, by sample and from the highest mean down."""
    return Plot(
        "Single cells (blank where not measured)", partial(_draw_heat_map, traces), PAGE * 0.7, 4
    )


def draw_cell_traces(
    traces: Traces, position: str, chosen: int | None, axes: Axes, theme: Theme = LIGHT
) -> pd.DataFrame:
    """Draw a line for each cell of one movie, and give the rows drawn, with their ``x``."""
    cells = traces.cells[traces.cells["position"] == position]
    if cells.empty:
        draw_message(axes, _NO_CELL, theme)
        return cells.assign(x=0.0)
    x, label = read_clock(cells)
    _prepare(axes, theme, label, traces.measure.label)
    cells, average = cells.assign(x=x), traces.measure.average
    middle, lengths = cells.groupby("x")["value"].agg(average), cells["track"].value_counts()
    cells = cells[cells["track"].isin([*lengths.index[:_MOST_LINES], chosen])]
    shown = f", {_MOST_LINES} drawn" if len(lengths) > _MOST_LINES else ""
    handles: dict[str, Artist] = {}
    for track, own in cells.groupby("track"):
        if track == chosen:
            (line,) = axes.plot(own["x"], own["value"], ".-", color=ACCENT, linewidth=2, zorder=4)
            handles[f"track {track}"] = line
        else:
            (line,) = axes.plot(own["x"], own["value"], color=MUTED, linewidth=0.7, alpha=0.6)
            handles["single cells"] = line
    (line,) = axes.plot(middle, color=theme.ink, linewidth=2, zorder=3)
    handles[f"{average} of {count(len(lengths), 'cell')}{shown}"] = line
    add_key_above(axes, handles, theme, len(handles))
    return cells


def draw_filmstrip(
    pictures: Mapping[int, CellPicture], traces: Traces, position: str, track: int
) -> Figure:
    """Show one cell in some frames, all at one contrast, over its trace."""
    first = next(iter(pictures.values()))
    keys, side = list(first.channels), PAGE / max(len(pictures), 6)
    headings = head_channels(keys, first.names)
    title = f"{first.place.protein}: track {track} of {position}, at one contrast for each channel"
    figure = make_figure(PAGE, 0.9 * side * len(keys) + 2.9, title)
    parts = figure.add_gridspec(2, height_ratios=[0.9 * side * len(keys) + 0.25, 2.3])
    strip, below = figure.add_subfigure(parts[0]), figure.add_subfigure(parts[1])
    grid = strip.subplots(len(keys), len(pictures), squeeze=False)
    own = traces.cells[traces.cells["position"] == position]
    times, label = read_clock(own)
    clock = dict(zip(own["frame"], times, strict=True))
    unit = label.partition("(")[2].rstrip(")")
    for row, key in zip(grid, keys, strict=True):
        limits = find_limits(picture.channels[key] for picture in pictures.values())
        for axes, picture in zip(row, pictures.values(), strict=True):
            axes.imshow(stretch(picture.channels[key], limits), cmap="gray", vmin=0, vmax=1)
            axes.set(xticks=[], yticks=[], frame_on=False)
        row[0].set_ylabel(literal(headings[key], 14), size=SMALL)
    for axes, frame in zip(grid[0], pictures, strict=True):
        when = f"{clock[frame]:.4g} {unit}" if unit and frame in clock else f"frame {frame}"
        axes.set_title(when, size=SMALL, pad=3)
    draw_bar_in(grid[0, 0], *measure_bar(first))
    draw_cell_traces(traces, position, track, below.add_subplot())
    return figure


def choose_typical_track(traces: Traces) -> tuple[str, int]:
    """Give the position and track of a typical cell, in the sample that changes most.

    Among the cells that are followed longest, it is the one nearest to the sample's median.
    """
    medians = traces.cells.groupby([*SAMPLE, "frame"])["value"].median().groupby(SAMPLE)
    change = medians.max() - medians.min()
    cells = traces.cells.merge(change.nlargest(1).reset_index()[SAMPLE])
    off = (cells["value"] - cells.groupby("frame")["value"].transform("median")).abs()
    tracks = off.groupby([cells[name] for name in TRACK]).agg(["size", "mean"])
    position, track = tracks.sort_values(["size", "mean"], ascending=[False, True]).index[0]
    return position, int(track)


def _draw_means(traces: Traces, axes: Axes, theme: Theme) -> None:
    table = traces.table
    if traces.cells.empty:
        draw_message(axes, _NO_CELL, theme)
        return
    x, label = read_clock(table)
    _prepare(axes, theme, label, traces.measure.label)
    samples = list(table.assign(x=x).groupby(SAMPLE))
    if len(samples) > len(PALETTE):
        axes.set_xlabel(f"{label}; the {len(PALETTE)} of {len(samples)} samples that change most")
        samples.sort(key=lambda one: one[1]["mean"].min() - one[1]["mean"].max())
    handles: dict[str, Artist] = {}
    # Without replicates the band is the cells' spread, which says nothing of the mean's error.
    has_quartiles = table["replicates"].max() == 1 and traces.measure.kind != "share"
    for colour, (key, own) in zip(PALETTE, samples, strict=False):
        sample, band = Sample(*map(str, key)), own
        if has_quartiles and own["cells"].any():
            band = _find_quartiles(traces, sample).reindex(own["frame"])
        axes.fill_between(own["x"], band["low"], band["high"], color=colour, alpha=0.2, linewidth=0)
        (line,) = axes.plot(own["x"], own["mean"], ".-" if len(own) <= 40 else "-", color=colour)
        replicates, cells = own["replicates"].max(), word_range(own["cells"])
        n = f"n = {replicates}; " if replicates > 1 else ""
        handles[f"{literal(sample.name, 30)} ({n}{cells} cell{'s' * (cells != '1')})"] = line
    add_key_above(axes, handles, theme, 1)


def _find_quartiles(traces: Traces, sample: Sample) -> pd.DataFrame:
    cells = traces.cells[(traces.cells[SAMPLE] == list(sample)).all(axis=1)]
    values = cells.groupby("frame")["value"]
    return pd.DataFrame({"low": values.quantile(0.25), "high": values.quantile(0.75)})


def _prepare(axes: Axes, theme: Theme, clock: str, measure: str = "") -> None:
    prepare_axes(axes, theme, clock, label_axis(measure))
    axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=clock == "frame"))


def _draw_heat_map(traces: Traces, axes: Axes, theme: Theme) -> None:
    if traces.cells.empty:
        draw_message(axes, _NO_CELL, theme)
        return
    x, label = read_clock(traces.cells)
    _prepare(axes, theme, label)
    low, high = traces.cells["value"].quantile([0.02, 0.98])
    colours = colormaps["viridis"].with_extremes(bad=theme.paper)
    top, ticks = 0, {}
    # Each movie has its own times, so each is a block of its own.
    for sample, cells in traces.cells.assign(x=x).groupby(SAMPLE):
        start = top
        for _, movie in cells.groupby("position"):
            rows = movie.pivot_table("value", "track", "x")
            rows = rows.loc[rows.mean(axis=1).sort_values(ascending=False).index]
            times = rows.columns.to_numpy(float)
            steps = np.diff(times) if len(times) > 1 else np.ones(1)
            edges = np.r_[times - np.r_[steps[0], np.diff(times)] / 2, times[-1] + steps[-1] / 2]
            mesh = axes.pcolormesh(
                edges, top + np.arange(len(rows) + 1), rows, cmap=colours, vmin=low, vmax=high
            )
            mesh.set_rasterized(True)
            top += len(rows)
        axes.axhline(top, color=theme.ink, linewidth=0.8)
        name = literal(Sample(*map(str, sample)).name)
        ticks[(start + top) / 2] = f"{name}\n{count(top - start, 'cell')}"
    axes.set_yticks(list(ticks), list(ticks.values()))
    axes.set_ylim(top, 0)
    add_colour_bar(axes, mesh, label_axis(traces.measure.label), theme, "both")
