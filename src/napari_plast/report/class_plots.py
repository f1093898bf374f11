"""Plots of taught classes: their shares in each sample, and how well they are told apart."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_hex

from napari_plast.analysis.teaching.checks import Assessment
from napari_plast.arrays import Mask
from napari_plast.model import Sample
from napari_plast.phrases import count
from napari_plast.report.study_plots import draw_confusion
from napari_plast.report.style import (
    COLUMN,
    PAGE,
    PALETTE,
    SMALL,
    Plot,
    Theme,
    add_key_above,
    draw_message,
    label_rows,
    literal,
    mark_unlike,
    prepare_axes,
)

MOST_BARS = 60
_COLOURS = (*PALETTE, *(to_hex(colormaps["tab20"](at)) for at in range(1, 20, 2)))


def colour_class(number: int) -> str:
    """Give the colour of a class by its place in the list, the same in every plot and image."""
    return _COLOURS[number % len(_COLOURS)]


def plan_shares(shares: pd.DataFrame, classes: Sequence[str]) -> Plot[None]:
    """Give a stacked bar for each sample of `Teaching.shares`, or for the first `MOST_BARS`."""
    samples = shares.reindex(columns=["protein", "condition", "note"], fill_value="")
    named = shares.assign(sample=[Sample(*row).name for *row, _ in samples.to_numpy()])
    counts = named.pivot_table("cells", "sample", "class", "sum", sort=False)
    cut = f" (the first {MOST_BARS} of {len(counts):,})" if len(counts) > MOST_BARS else ""
    shown = counts.head(MOST_BARS)
    is_unlike = shown.index.isin(named["sample"][samples["note"] != ""])
    return Plot(
        f"Taught classes in each sample{cut}",
        lambda axes, theme: _draw_shares(axes, shown, is_unlike, classes, theme),
        COLUMN if shown.shape[1] <= 4 else PAGE,
        1.2 + 0.15 * -(-shown.shape[1] // 2) + 0.18 * len(shown) + 0.3 * is_unlike.any(),
    )


def plan_confusion(found: Assessment) -> Plot[None]:
    """Give the confusion matrix."""
    side = 2.2 + 0.25 * len(found.confusion)
    return Plot(
        f"Examples held out by {found.held_out}",
        lambda axes, theme: _draw_confusion(axes, found, theme),
        max(side, COLUMN),
        side,
    )


def _draw_shares(
    axes: Axes, counts: pd.DataFrame, is_unlike: Mask, classes: Sequence[str], theme: Theme
) -> None:
    if counts.empty:
        draw_message(axes, "No cell has a class yet.", theme)
        return
    prepare_axes(axes, theme, x="share of cells")
    totals, start, bars = counts.sum(axis=1).to_numpy(), np.zeros(len(counts)), {}
    for name, cells in counts.items():
        share, colour = cells.to_numpy() / totals, colour_class(classes.index(name))
        bars[literal(name, 22)] = axes.barh(range(len(counts)), share, left=start, color=colour)[0]
        start = start + share
    label_rows(axes, counts.index)
    mark_unlike(axes, is_unlike)
    axes.set_xlim(0, 1)
    for row, total in enumerate(totals):
        axes.text(1.02, row, count(total, "cell"), va="center", size=SMALL - 1, color=theme.ink)
    add_key_above(axes, bars, theme, 2 if len(bars) <= 4 else 4)


def _draw_confusion(axes: Axes, found: Assessment, theme: Theme) -> None:
    if found.confusion.to_numpy().any():
        draw_confusion(axes, found.confusion, "sorted as", theme)
    else:
        draw_message(axes, "Sort cells of each class from several fields to test it.", theme)
