"""Plots of where proteins are by the built-in reference."""

from collections.abc import Mapping
from textwrap import fill

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from napari_plast.arrays import Image
from napari_plast.patterns.calling import Location
from napari_plast.patterns.compartments import PUNCTATE
from napari_plast.report.cell_panel import choose_bar, draw_bar_in
from napari_plast.report.style import (
    LIGHT,
    MUTED,
    PALETTE,
    SMALL,
    Theme,
    draw_message,
    label_rows,
    literal,
    make_figure,
    prepare_axes,
)

_AXIS = "confidence"
_ROW_HEIGHT = 0.95


def draw_location(axes: Axes, location: Location, theme: Theme = LIGHT, most: int = 8) -> list[str]:
    """Draw a sample's likeliest compartments as bars, in colour only where they are called.

    Returns
    -------
    The compartments shown; the one at index i is at y = i.
    """
    if not location.compartment:
        draw_message(axes, describe_call(location), theme)
        return []
    prepare_axes(axes, theme, x=_AXIS)
    shown = location.compartments.head(most)
    called = PUNCTATE if location.call == "punctate" else location.call.split(" or ")
    colours = [PALETTE[0] if name in called else MUTED for name in shown["compartment"]]
    bars = axes.barh(range(len(shown)), shown["confidence"], color=colours)
    labels = [f"{value:.2f}" for value in shown["confidence"]]
    axes.bar_label(bars, labels, padding=2, color=theme.ink, size=SMALL)
    label_rows(axes, shown["compartment"])
    axes.set_xlim(0, 1.15)
    axes.set_xticks([0, 0.5, 1])
    return list(shown["compartment"])


def describe_call(location: Location) -> str:
    """Give the call, or the reason for none."""
    return location.call or f"No call: {location.reason}"


def draw_locations(rows: Mapping[str, tuple[Location, list[Image], list[float | None]]]) -> Figure:
    """Give a figure with a row per sample: its name and call, its bars, and example cells.

    Each row has its cells' pictures, and their widths in µm where those are known.
    """
    figure = make_figure(10.5, 0.5 + _ROW_HEIGHT * len(rows))
    grid = figure.subplots(len(rows), 3, width_ratios=(1.9, 2, 5.4), squeeze=False)
    for (words, bars, gallery), (name, (location, cells, widths)) in zip(
        grid, rows.items(), strict=True
    ):
        ink = PALETTE[0] if location.call else LIGHT.ink
        words.text(0, 0.95, literal(name), size=SMALL + 2, weight="bold", va="top")
        words.text(0, 0.68, fill(describe_call(location), 28), size=SMALL + 1, color=ink, va="top")
        words.text(0, 0, f"cells: {len(location.cells):,}", size=SMALL, color=MUTED)
        if location.compartment:
            draw_location(bars, location, most=3)
            bars.set_xticks([])
            bars.set_xlabel(_AXIS if bars is grid[-1, 1] else "")
        else:
            bars.set_axis_off()
        if cells:
            gallery.imshow(_line_up(cells), cmap="gray", interpolation="lanczos")
            gallery.set_anchor("W")
            _draw_scale_bars(gallery, widths, len(cells[0]))
        words.set_axis_off()
        gallery.set_axis_off()
    return figure


def _draw_scale_bars(gallery: Axes, widths: list[float | None], side: int) -> None:
    """Each field is zoomed to its own cells, so a picture gets a bar if its scale is a new one."""
    for at, (width, before) in enumerate(zip(widths, [None, *widths], strict=False)):
        if width and width != before:
            box = (at * (side + 1) - 0.5, -0.5, side, side)
            tile = gallery.inset_axes(box, transform=gallery.transData)
            tile.set_axis_off()
            draw_bar_in(tile, *choose_bar(width, "µm"))


def _line_up(cells: list[Image]) -> Image:
    """Put cells side by side, each stretched to its own middle's peak, with white between."""
    parts = []
    for cell in cells:
        rim = len(cell) // 5
        low, high = np.quantile(cell, 0.02), cell[rim:-rim, rim:-rim].max()
        parts += [np.clip((cell - low) / max(high - low, 1e-30), 0, 1), np.ones((len(cell), 1))]
    return np.hstack(parts).astype(np.float32)
