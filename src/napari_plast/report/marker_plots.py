"""Plots of spots and of second colours."""

from textwrap import fill

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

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
    label_rows,
    literal,
    prepare_axes,
)

# From pale to dark, so that the order shows in grey too. Each has the colour of its text.
_COUNTS = {
    "no_spot": ("0", "#DCE3EA", "black"),
    "one_spot": ("1", "#9CC7E4", "black"),
    "two_spots": ("2", "#2F86BE", "white"),
    "more_spots": ("3 or more", "#08406B", "white"),
}
_FEWEST_ROWS, _MOST_SAMPLES = 3, 48
_MOST_DOTS = 4000


def plan_spot_counts(counts: pd.DataFrame, key: str) -> Plot[None]:
    """Give the share of each sample's cells with 0, 1, 2 or more spots; see `Spots.counts`."""
    shown = counts[counts["cells"] > 0].head(_MOST_SAMPLES)
    conditions = shown.get("condition", pd.Series("", shown.index))
    names = shown["protein"] + conditions.map(lambda name: f" [{name}]" if name else "")

    def draw(axes: Axes, theme: Theme) -> None:
        prepare_axes(axes, theme, x="share of cells (%)")
        rows, left = np.arange(len(shown)), np.zeros(len(shown))
        for column, (label, colour, ink) in _COUNTS.items():
            shares = 100 * shown[column].to_numpy()
            bars = axes.barh(rows, shares, 0.75, left, color=colour, label=label)
            texts = [f"{share:.0f}%" if share >= 10 else "" for share in shares]
            axes.bar_label(bars, texts, label_type="center", color=ink, size=SMALL - 1)
            left += shares
        for row, (cells, mean) in enumerate(zip(shown["cells"], shown["spots"], strict=True)):
            words = f"mean {mean:.3g}\nn = {cells:,}"
            axes.text(101.5, row, words, va="center", color=theme.ink, size=SMALL - 1)
        label_rows(axes, names, 26)
        # One sample's bar must not fill the plot.
        axes.set(xlim=(0, 100), ylim=(max(len(shown), _FEWEST_ROWS) - 0.5, -0.5))
        axes.legend(
            loc="lower right",
            bbox_to_anchor=(1, 1),
            ncols=len(_COUNTS),
            frameon=False,
            fontsize=SMALL,
            labelcolor=theme.ink,
            handlelength=1,
            columnspacing=1,
            borderaxespad=0,
        )

    title = f"Spots of {call_marker(key)} per cell" if is_marker(key) else "Spots per cell"
    if (more := counts["cells"].gt(0).sum()) > len(shown):
        title += f", the first {len(shown)} of {more:,} samples"
    width = COLUMN if names.str.len().max() <= 14 else PAGE
    return Plot(title, draw, width, 1.2 + 0.22 * max(len(shown), _FEWEST_ROWS))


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
            "manders_tm1": "Manders' M1",
            "manders_tm2": "M2",
        }
        known = (f"{text} {found[n]:.2f}" for n, text in names.items() if np.isfinite(found[n]))
        axes.set_title(fill(", ".join(known), 44), color=theme.ink, size=SMALL, loc="left")

    return Plot(f"{cell.field}, cell {cell.cell}", draw)
