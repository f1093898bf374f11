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

from napari_plast.analysis.traces import SAMPLE, TRACK, Traces
from napari_plast.model import Role, Sample
from napari_plast.project.outputs.pictures import CellPicture, find_limits, stretch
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
    add_legend,
    draw_message,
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
    """Plan each sample's mean over its replicates, with the 95% interval where there is one."""
    has_interval = traces.table["low"].notna().any()
    what = "Mean of replicates, with 95% interval" if has_interval else "One replicate's cells"
    return Plot(what, partial(_draw_means, traces))


def plan_trace_heat_map(traces: Traces) -> Plot[None]:
    """Plan a row for each cell, by sample and from the highest mean down."""
    return Plot("Single cells", partial(_draw_heat_map, traces), PAGE * 0.7, 4)


def draw_cell_traces(
    traces: Traces, position: str, chosen: int | None, axes: Axes, theme: Theme = LIGHT
) -> pd.DataFrame:
    """Draw a line for each cell of one movie, and give the rows drawn, with their ``x``."""
    cells = traces.cells[traces.cells["position"] == position]
    if cells.empty:
        draw_message(axes, _NO_CELL, theme)
        return cells.assign(x=0.0)
    x, label = read_clock(cells)
    prepare_axes(axes, theme, label, literal(traces.measure.label, 60))
    longest = cells["track"].value_counts().index[:_MOST_LINES]
    cells = cells.assign(x=x)[cells["track"].isin([*longest, chosen])]
    for track, own in cells.groupby("track"):
        if track == chosen:
            axes.plot(own["x"], own["value"], ".-", color=ACCENT, linewidth=2, zorder=3)
        else:
            axes.plot(own["x"], own["value"], color=MUTED, linewidth=0.7, alpha=0.6)
    return cells


def draw_filmstrip(
    pictures: Mapping[int, CellPicture], traces: Traces, position: str, track: int
) -> Figure:
    """Show one cell in some frames, all at one contrast, over its trace."""
    first = next(iter(pictures.values()))
    roles = [role for role in (Role.SIGNAL, Role.NUCLEUS, Role.CELL) if role in first.channels]
    side = PAGE / max(len(pictures), 6)
    figure = make_figure(PAGE, side * len(roles) + 2.7, f"{position}, track {track}")
    grid = figure.add_gridspec(
        len(roles) + 1, len(pictures), height_ratios=[side] * len(roles) + [1.9]
    )
    own = traces.cells[traces.cells["position"] == position]
    times, label = read_clock(own)
    clock = dict(zip(own["frame"], times, strict=True))
    unit = label.partition("(")[2].rstrip(")")
    for row, role in enumerate(roles):
        limits = find_limits(picture.channels[role] for picture in pictures.values())
        for column, (frame, picture) in enumerate(pictures.items()):
            axes = figure.add_subplot(grid[row, column], xticks=[], yticks=[], frameon=False)
            axes.imshow(stretch(picture.channels[role], limits), cmap="gray", vmin=0, vmax=1)
            if column == 0:
                axes.set_ylabel(role, size=SMALL)
            if row == 0:
                when = f"{clock[frame]:.4g} {unit}" if unit and frame in clock else f"frame {frame}"
                axes.set_title(when, size=SMALL)
    draw_cell_traces(traces, position, track, figure.add_subplot(grid[-1, :]))
    return figure


def choose_typical_track(traces: Traces) -> tuple[str, int]:
    """Give the longest-followed cell that is most like its sample, of the one that changes most."""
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
    prepare_axes(axes, theme, label, literal(traces.measure.label, 60))
    samples = list(table.assign(x=x).groupby(SAMPLE))
    if len(samples) > len(PALETTE):
        axes.set_title(f"The {len(PALETTE)} that change most", color=theme.ink, size=SMALL)
        samples.sort(key=lambda one: one[1]["mean"].min() - one[1]["mean"].max())
    handles: dict[str, Artist] = {}
    for colour, (sample, own) in zip(PALETTE, samples, strict=False):
        axes.fill_between(own["x"], own["low"], own["high"], color=colour, alpha=0.2, linewidth=0)
        (handles[Sample(*map(str, sample)).name],) = axes.plot(
            own["x"], own["mean"], color=colour, marker="." if len(own) <= 40 else ""
        )
    add_legend(axes, handles, theme)


def _draw_heat_map(traces: Traces, axes: Axes, theme: Theme) -> None:
    if traces.cells.empty:
        draw_message(axes, _NO_CELL, theme)
        return
    x, label = read_clock(traces.cells)
    prepare_axes(axes, theme, label)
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
        ticks[(start + top) / 2] = f"{name}\n{top - start:,} cells"
    axes.set_yticks(list(ticks), list(ticks.values()))
    axes.set_ylim(top, 0)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=label == "frame"))
    add_colour_bar(axes, mesh, literal(traces.measure.label, 60), theme)
