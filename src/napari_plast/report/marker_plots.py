"""Plots of spots and of second colours."""

from collections.abc import Sequence
from textwrap import fill

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from napari_plast.arrays import Vector
from napari_plast.model import is_marker
from napari_plast.project.markers.measures import call_marker
from napari_plast.project.markers.pixels import CellPixels
from napari_plast.report.style import (
    ACCENT,
    COLUMN,
    PAGE,
    PALETTE,
    SMALL,
    Plot,
    Theme,
    add_key_above,
    label_rows,
    literal,
    mark_unlike,
    prepare_axes,
)

# They go from pale to dark, so that the order shows in grey too.
# Each tint comes with the ink for its text.
_TINTS = ("#DCE3EA", "black"), ("#9CC7E4", "black"), ("#2F86BE", "white"), ("#08406B", "white")
_FEWEST_ROWS, _MOST_SAMPLES = 2, 48
_MOST_DOTS = 4000


def plan_spot_counts(counts: pd.DataFrame, key: str) -> Plot[None]:
    """Give the share of each sample's cells by their number of spots; see `Spots.counts`."""
    shown = counts.head(_MOST_SAMPLES)
    bins = _bin_counts(counts.attrs["histograms"][:_MOST_SAMPLES])
    conditions = shown.get("condition", pd.Series("", shown.index))
    names = shown["protein"] + conditions.map(lambda name: f" [{name}]" if name else "")
    is_unlike = shown.get("note", pd.Series("", shown.index)) != ""
    when = "; movies in their first frame" if counts.attrs.get("of_first_frames") else ""

    def draw(axes: Axes, theme: Theme) -> None:
        prepare_axes(axes, theme, x=f"share of cells (%){when}")
        rows, left, keys = np.arange(len(shown)), np.zeros(len(shown)), {}
        for (label, shares), (colour, ink) in zip(bins.items(), _TINTS, strict=True):
            bars = axes.barh(rows, shares, 0.75, left, color=colour)
            texts = [f"{share:.0f}%" if share >= 10 else "" for share in shares]
            axes.bar_label(bars, texts, label_type="center", color=ink, size=SMALL - 1)
            left, keys[label] = left + shares, Patch(color=colour)
        for row, (cells, mean) in enumerate(zip(shown["cells"], shown["spots"], strict=True)):
            words = f"mean {mean:.{2 if mean < 1 else 1}f},\nn = {cells:,}"
            axes.text(101.5, row, words, va="center", color=theme.ink, size=SMALL - 1)
        label_rows(axes, names, 26)
        mark_unlike(axes, is_unlike)
        # One sample's bar must not fill the plot.
        axes.set(xlim=(0, 100), ylim=(max(len(shown), _FEWEST_ROWS) - 0.5, -0.5))
        add_key_above(axes, dict(keys), theme, len(keys))

    title = f"Spots of {call_marker(key)} per cell" if is_marker(key) else "Spots per cell"
    if (more := len(counts)) > len(shown):
        title += f", the first {len(shown)} of {more:,} samples"
    width = COLUMN if names.str.len().max() <= 14 else PAGE
    return Plot(
        title, draw, width, 1.2 + 0.22 * max(len(shown), _FEWEST_ROWS) + 0.3 * is_unlike.any()
    )


def _bin_counts(histograms: Sequence[Sequence[int]]) -> dict[str, Vector]:
    """Give the percentage of each sample's cells with 0, 1, 2 or more spots, by its label.

    Where the median cell of a sample has many, the bins are wider, such as 0–9, 10–19 and so on.
    """
    cells = [np.repeat(np.arange(len(one)), one) for one in histograms]
    most = max((np.median(one) for one in cells), default=0)
    step = next((width for width in (1, 2, 5, 10, 20, 50) if most <= 4 * width), 100)
    labels = [f"{low}" if step == 1 else f"{low}–{low + step - 1}" for low in (0, step, 2 * step)]
    return {
        label: np.array([100 * np.mean(np.minimum(one // step, 3) == at) for one in cells])
        for at, label in enumerate([*labels, f"{3 * step} or more"])
    }


def plan_scatter(cell: CellPixels) -> Plot[None]:
    """Give one cell's pixels in the two channels, with the thresholds of Manders' coefficients."""

    def draw(axes: Axes, theme: Theme) -> None:
        prepare_axes(axes, theme, "protein (counts)", f"{literal(cell.name)} (counts)")
        step, found = 1 + len(cell.signal) // _MOST_DOTS, cell.measures
        axes.scatter(cell.signal[::step], cell.marker[::step], 5, PALETTE[4], alpha=0.6, lw=0)
        axes.axvline(found["signal_threshold"], color=ACCENT, lw=0.8, ls="--")
        axes.axhline(found["marker_threshold"], color=ACCENT, lw=0.8, ls="--")
        names = {
            "colocalization": "colocalization",
            "pearson": "Pearson's r",
            "manders_tm1": "Manders' tM1",
            "manders_tm2": "tM2",
        }
        known = (f"{text} {found[n]:.2f}" for n, text in names.items() if np.isfinite(found[n]))
        axes.set_title(fill(", ".join(known), 44), color=theme.ink, size=SMALL, loc="left")

    return Plot(f"{cell.field}, cell {cell.cell}", draw)
