"""The SuperPlot (Lord et al. 2020): cells, their replicates, and the mean of those replicates."""

from collections.abc import Sequence
from dataclasses import dataclass
from textwrap import fill

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from napari_plast.analysis.comparison import Comparison, Measure, is_adjusted
from napari_plast.arrays import Vector
from napari_plast.phrases import count
from napari_plast.project.search.queries import name_samples
from napari_plast.report.brackets import ROOMY, Bracket, arrange_brackets, draw_brackets
from napari_plast.report.style import (
    LIGHT,
    PALETTE,
    SMALL,
    Theme,
    draw_message,
    label_axis,
    literal,
    prepare_axes,
)

MOST_SAMPLES = 40
_MOST_CELLS = 400
_MARKERS = "os^DvP"
_HALF_WIDTH = 0.36
_CLICK_PIXELS = 8
_SAMPLE = ["protein", "condition"]


@dataclass(frozen=True, eq=False)
class SuperPlot:
    """What was drawn. ``points`` are rows of the comparison's cells, at ``x`` and ``value``."""

    axes: Axes
    points: pd.DataFrame

    def find_cell(self, x: float, y: float) -> pd.Series | None:
        """Give the cell at a mouse event's ``x`` and ``y``, with its ``field`` and ``cell``."""
        if self.points.empty:
            return None
        places = self.axes.transData.transform(self.points[["x", "value"]].to_numpy(float))
        distance = np.hypot(*(places - (x, y)).T)
        return self.points.iloc[distance.argmin()] if distance.min() <= _CLICK_PIXELS else None


def draw_superplot(
    axes: Axes, comparison: Comparison, theme: Theme = LIGHT, colours: Sequence[str] = ()
) -> SuperPlot:
    """Draw cells as dots, replicates as symbols, and their mean ± SEM, under each adjusted P.

    Of very many samples, those with the lowest P are drawn, with their references. The
    replicates take the ``colours`` in turn.
    """
    measure, table = comparison.measure, _choose_drawn(comparison.table)
    if not table["cells"].any():
        draw_message(axes, "No cell has a value of this measure.", theme)
        return SuperPlot(axes, comparison.cells.iloc[:0].assign(x=0.0))
    prepare_axes(axes, theme, y=label_axis(measure.label))
    is_log = measure.kind == "amount"
    places = table[_SAMPLE].assign(x=np.arange(len(table), dtype=float))
    replicates = comparison.replicates.merge(places)
    names = sorted(set(replicates["replicate"]))
    palette = colours or PALETTE
    styles = {
        name: (palette[at % len(palette)], _MARKERS[at % len(_MARKERS)])
        for at, name in enumerate(names)
    }

    points = comparison.cells.merge(places).sample(frac=1, random_state=0)
    points = points.groupby("x").head(0 if measure.kind == "share" else _MOST_CELLS)
    points = points[points["value"] > 0] if is_log else points
    heights = np.log(points["value"]) if is_log else points["value"]
    points = points.assign(x=points["x"] + heights.groupby(points["x"]).transform(_spread))
    tints = [styles[name][0] for name in points["replicate"]]
    # Dots are large where cells are few, and small and pale where they would hide each other.
    area, alpha = (18, 0.8) if len(points) < 60 * len(table) else (7, 0.5)
    axes.scatter(points["x"], points["value"], area, tints or None, alpha=alpha, linewidths=0)

    size = 4.5 if len(table) > ROOMY else 7
    for x, rows in replicates.groupby("x"):
        offsets = np.linspace(-1, 1, len(rows) + 2)[1:-1] * _HALF_WIDTH
        for offset, name, value in zip(offsets, rows["replicate"], rows["value"], strict=True):
            colour, marker = styles[name]
            axes.plot(x + offset, value, marker, color=colour, mec=theme.ink, ms=size, zorder=3)
        values = np.log(rows["value"]) if is_log else rows["value"]
        levels = values.mean() + np.array([-1, 0, 1]) * np.nan_to_num(values.sem())
        low, middle, high = np.exp(levels) if is_log else levels
        # The error bar has no caps, which would run into the mean's line where the error is small.
        axes.hlines(middle, x - _HALF_WIDTH, x + _HALF_WIDTH, theme.ink, lw=1, zorder=4)
        axes.vlines(x, low, high, theme.ink, lw=1.4, zorder=4)

    if is_log:
        axes.set_yscale("log")
        is_wide = points["value"].max() > 300 * points["value"].min()
        axes.yaxis.set_major_locator(LogLocator(subs=(1,) if is_wide else (1, 2, 5)))
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_formatter(NullFormatter())
    elif measure.kind == "share":
        axes.set_ylim(-0.04, 1.04)
    elif len(points) and (points["value"] % 1 == 0).all():
        axes.yaxis.set_major_locator(MaxNLocator("auto", integer=True))
    # A reference that serves several samples is drawn as it was imaged. If it was matched to the
    # imaging of one, that sample gets a dotted line at the value that it was compared with.
    matched = table.assign(x=places["x"])[
        pd.Index(name_samples(table)).isin(comparison.matched.get("matched_to", ()))
    ]
    for x, level in matched[["x", "reference_average"]].dropna().to_numpy():
        axes.hlines(level, x - _HALF_WIDTH, x + _HALF_WIDTH, theme.ink, ":", lw=1, zorder=4)
    _label_samples(axes, table, theme)
    draw_brackets(axes, _arrange_brackets(comparison, table), theme)
    _add_key(axes, styles, measure, _list_remarks(comparison, table), len(matched) > 0, theme)
    return SuperPlot(axes, points)


def _list_remarks(comparison: Comparison, drawn: pd.DataFrame) -> list[str]:
    """Say what a reader of the plot alone must know: the test, and what is not shown."""
    table, remarks = comparison.table, []
    if tests := list(dict.fromkeys(drawn["test"][drawn["p"].notna()])):
        remarks.append(f"{' or '.join(tests)}-test" + ", Holm" * is_adjusted(table))
    elif len(table) > 1 and table["replicates"].max() == 1:
        remarks.append("one replicate, so no P")
    if comparison.handling.matched.keys() & name_samples(drawn):
        remarks.append("after matching the imaging")
    if comparison.handling.of_first_frames:
        remarks.append("movies: first frame only")
    if len(drawn) < len(table):
        remarks.append(f"{len(drawn)} of {len(table):,} samples")
    if comparison.measure.kind != "share" and drawn["cells"].max() > _MOST_CELLS:
        remarks.append(f"dots: up to {_MOST_CELLS} cells a sample")
    return remarks


def _choose_drawn(table: pd.DataFrame) -> pd.DataFrame:
    """Order the samples by protein, each reference first. Of too many, keep the lowest P's."""
    names = pd.Series(name_samples(table), table.index)
    keys = table.assign(later=names != table["reference"])
    keys["later_protein"] = keys.groupby("protein")["later"].transform("all")
    table = table.loc[keys.sort_values(["later_protein", "protein", "later"], kind="stable").index]
    if len(table) <= MOST_SAMPLES:
        return table
    is_fold = table["effect_type"] == "fold"
    size = table["effect"].mask(is_fold, np.log(table["effect"].where(is_fold)))
    ranked = table.assign(size=-size.abs()).sort_values(["p", "size"]).head(MOST_SAMPLES // 2)
    return table[table.index.isin(ranked.index) | names[table.index].isin(ranked["reference"])]


def _spread(heights: pd.Series) -> Vector:
    """Scatter points sideways, widest where they are densest."""
    values = heights.to_numpy(float)
    bandwidth = 0.25 * values.std() or 1
    density = np.exp(-0.5 * ((values[:, None] - values) / bandwidth) ** 2).sum(axis=1)
    chance = np.random.default_rng(0).uniform(-1, 1, len(values))
    return np.asarray(_HALF_WIDTH * chance * density / density.max())


def _label_samples(axes: Axes, table: pd.DataFrame, theme: Theme) -> None:
    is_crowded = len(table) > ROOMY
    parts = [name for name in _SAMPLE if table[name].nunique() > 1] or ["protein"]
    labels = [
        (" " if is_crowded else "\n").join(
            [*map(literal, filter(None, row)), f"({count(cells, 'cell')})"]
        )
        for *row, cells in table[[*parts, "cells"]].itertuples(index=False)
    ]
    axes.set_xticks(range(len(table)), labels, rotation=90 if is_crowded else 0)
    axes.set_xlim(-0.6, len(table) - 0.4)
    if "protein" not in parts:
        axes.set_xlabel(literal(table["protein"].iloc[0]), color=theme.ink, size=SMALL + 1)


def measure_brackets(comparison: Comparison) -> float:
    """Give the height in inches of the brackets above the plot."""
    brackets = _arrange_brackets(comparison, _choose_drawn(comparison.table))
    return max((one.top for one in brackets), default=0) / 72


def _arrange_brackets(comparison: Comparison, drawn: pd.DataFrame) -> list[Bracket]:
    return arrange_brackets(drawn, "adj. P" if is_adjusted(comparison.table) else "P")


def _add_key(
    axes: Axes,
    styles: dict[str, tuple[str, str]],
    measure: Measure,
    remarks: Sequence[str],
    has_matched: bool,
    theme: Theme,
) -> None:
    average, is_log = measure.average, measure.kind == "amount"
    handles: list[Artist] = [
        Line2D([], [], color=colour, marker=marker, mec=theme.ink, ls="")
        for colour, marker in styles.values()
    ]
    labels = [literal(name or "unnamed") for name in styles]
    if len(styles) > len(PALETTE):
        handles, labels = handles[:1], ["one replicate"]
    if len(styles) > 1:
        handles.append(Line2D([], [], color=theme.ink, marker="|", ms=8))
        labels.append("geometric mean\n± SEM" if is_log else "mean ± SEM")
    else:
        labels = ["all cells" if measure.kind == "share" else f"cells' {average}"]
    if has_matched:
        handles.append(Line2D([], [], color=theme.ink, ls=":"))
        labels.append("reference, at the\nsame imaging")
    handles += [Line2D([], [], ls="") for _ in remarks]
    labels += [fill(remark, 16) for remark in remarks]
    title = "Replicate" if measure.kind == "share" else f"Replicate's {average}"
    key = axes.legend(
        handles,
        labels,
        title=title if len(styles) > 1 else None,
        loc="upper left",
        bbox_to_anchor=(1, 1),
        frameon=False,
        fontsize=SMALL,
        title_fontsize=SMALL,
        labelcolor=theme.ink,
    )
    key.get_title().set_color(theme.ink)
