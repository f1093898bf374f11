"""Plots of the analyses."""

from collections.abc import Sequence
from itertools import cycle
from textwrap import shorten
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from napari_plast.analysis.changes import WITHHELD
from napari_plast.analysis.doubts import COULD_EXPLAIN
from napari_plast.report.style import (
    ACCENT,
    LIGHT,
    LONGEST_LABEL,
    MUTED,
    PALETTE,
    SMALL,
    Theme,
    add_colour_bar,
    add_legend,
    draw_message,
    label_rows,
    literal,
    prepare_axes,
)

_MOST_BARS, _MOST_LETTERS = 20, 60


def draw_distributions(
    axes: Axes, table: pd.DataFrame, measure: str, cutoff: float | None = None
) -> None:
    """Draw the cumulative distribution of a measure in each ``group``; the last group in grey."""
    prepare_axes(axes, LIGHT, x=measure.replace("_", " "), y="share of pairs up to this value")
    groups = [(name, rows[measure].dropna()) for name, rows in table.groupby("group", sort=False)]
    colours = [*(PALETTE * len(groups))[: len(groups) - 1], MUTED]
    lines = {
        f"{name} ({len(values):,})": axes.ecdf(values, color=colour)
        for (name, values), colour in zip(groups, colours, strict=True)
        if len(values)
    }
    if cutoff is not None:
        axes.axvline(cutoff, color=MUTED, linestyle=":")
    add_legend(axes, dict(lines), LIGHT)


def draw_curves(
    axes: Axes, table: pd.DataFrame, x: str, y: str, by: str | None = None
) -> dict[str, Artist]:
    """Draw the mean of ``y`` at each ``x``, from 0 up; give the line of each value of ``by``."""
    prepare_axes(axes, LIGHT, x=x.replace("_", " "), y="F1" if y == "f1" else y)
    groups = table.groupby(by, sort=False) if by else [("", table)]
    lines: dict[str, Artist] = {
        str(name): axes.plot(rows.groupby(x)[y].mean(), "o-", color=colour, markersize=3)[0]
        for (name, rows), colour in zip(groups, cycle(PALETTE))
    }
    axes.set_ylim(bottom=0)
    if pd.api.types.is_integer_dtype(table[x]):
        axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True))
    return lines


def draw_bars(
    axes: Axes,
    names: Sequence[str],
    values: Sequence[float],
    label: str,
    theme: Theme = LIGHT,
    letters: int = LONGEST_LABEL,
) -> None:
    """Draw the first values as bars, whose names are cut to so many ``letters``."""
    if not len(names):
        draw_message(axes, "There is nothing to show.", theme)
        return
    prepare_axes(axes, theme, x=label)
    axes.barh(range(min(len(names), _MOST_BARS)), list(values)[:_MOST_BARS], color=PALETTE[0])
    label_rows(axes, list(names)[:_MOST_BARS], letters)


def draw_changes(axes: Axes, table: pd.DataFrame, theme: Theme) -> pd.DataFrame:
    """Draw the largest effects. Those that are called stand out, with their compartments.

    Returns
    -------
    The rows drawn, indexed by their height on the axes: 0, 1, ... from the top.
    """
    is_withheld = table["reason"].str.startswith(WITHHELD)
    rows = table[table["effect"].notna() | is_withheld].head(_MOST_BARS).reset_index(drop=True)
    names = rows.get("gene", rows["protein"]).replace("", None).fillna(rows["protein"])
    draw_bars(axes, names, rows["effect"].fillna(0), "change of pattern (SDs)", theme)
    for bar, row in zip(axes.patches, rows.to_dict("records"), strict=True):
        bar.set_color(ACCENT if row["call"] else MUTED)
        words = [f"{row['abundance']:.2g}× as bright"] if row["abundance_call"] else []
        if row["call"] and row["from"] != row["to"]:
            words.insert(0, f"{literal(row['from'] or '?')} → {literal(row['to'] or '?')}")
        elif row["reason"].startswith(WITHHELD):
            words.insert(0, row["reason"].removesuffix(COULD_EXPLAIN).partition(", and cannot")[0])
        else:
            words.insert(0, row["call"] or "not called")
        words += [f"FDR = {row['fdr']:.2g}"] if pd.notna(row["fdr"]) else []
        look: dict[str, Any] = {"va": "center", "size": SMALL, "color": theme.ink}
        text = " " + shorten(", ".join(words), _MOST_LETTERS, placeholder="…")
        # A long text must not squeeze the plot to make room for itself.
        axes.annotate(text, (1, 0.5), xycoords=bar, in_layout=False, **look)
    # The words lie beyond the bars' ends.
    axes.set_xlim(0, max(1.8 * rows["effect"].fillna(0).to_numpy().max(initial=0), 1))
    return rows


def draw_scatter(axes: Axes, table: pd.DataFrame, x: str, y: str) -> None:
    """Draw one column against another, with the line of least squares."""
    prepare_axes(axes, LIGHT, x=literal(x.replace("_", " ")), y=literal(y.replace("_", " ")))
    rows = table[[x, y]].dropna()
    axes.scatter(rows[x], rows[y], 6, PALETTE[0], alpha=0.4, linewidths=0)
    if rows[x].nunique() > 1:
        axes.plot(*np.polynomial.Polynomial.fit(rows[x], rows[y], 1).linspace(2), color=PALETTE[1])


def draw_confusion(axes: Axes, counts: pd.DataFrame, truth: str, theme: Theme = LIGHT) -> None:
    """Draw each label's predictions as shares, with the counts written in."""
    prepare_axes(axes, theme, x="predicted", y=truth)
    shares = counts.div(counts.sum(axis=1).clip(lower=1), axis=0).to_numpy()
    image = axes.imshow(shares, "Blues", vmin=0, vmax=1, aspect="auto")
    names = [literal(name, 24) for name in counts.columns]
    axes.set_xticks(range(len(names)), names, rotation=90 if len(names) > 2 else 0)
    label_rows(axes, counts.index, 24)
    for row, column in np.argwhere(shares > 0) if len(counts) <= 30 else ():
        ink = "white" if shares[row, column] > 0.5 else LIGHT.ink
        axes.text(
            column,
            row,
            counts.iat[row, column],
            ha="center",
            va="center",
            size=SMALL + (2 if len(counts) <= 4 else -2 if len(counts) <= 12 else -3.5),
            color=ink,
        )
    add_colour_bar(axes, image, "share of the row", theme)
