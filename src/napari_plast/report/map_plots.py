"""Plots of profiles and compartments: the exemplar map, the heat map and one protein's z-scores."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import scipy
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.image import AxesImage

from napari_plast.analysis.exemplars import Clustering
from napari_plast.report.labels import PointLabels, name_rows_that_fit
from napari_plast.report.style import (
    ACCENT,
    MUTED,
    PALETTE,
    SMALL,
    Theme,
    add_colour_bar,
    draw_message,
    label_rows,
    literal,
    prepare_axes,
)

_MOST_NAMED_ROWS, _MOST_NAMED_COLUMNS = 40, 80
_COLOURS = (
    *PALETTE,
    "#8C564B", "#E31A1C", "#7FC21B", "#F4A6A0", "#4B4BC8",
    "#00C5D7", "#FF4FA3", "#667A2B", "#C49C6B", "#B9A5E8",
)  # fmt: skip
MOST_BARS = 25
_STRONG_Z = -8


def draw_exemplar_map(
    axes: Axes,
    points: pd.DataFrame,
    clustering: Clustering,
    theme: Theme,
    display: Callable[[str], str],
) -> PathCollection:
    """Draw every protein as a dot, and each exemplar as a ring that bears its cluster's name.

    Where few enough dots are in view, they are named too.

    Parameters
    ----------
    points
        What `embed_profiles` gave. The axes' coordinates are its ``x`` and ``y``.
    display
        Gives the name to show for a protein.

    Returns
    -------
    The dots, in the order of ``points``.
    """
    prepare_axes(axes, theme)
    axes.set_axis_off()
    axes.set_aspect("equal", adjustable="datalim")
    axes.margins(0.08)
    clusters = clustering.clusters
    colours = dict(zip(clusters["cluster"], _colour_clusters(clusters), strict=True))
    membership = clustering.proteins.set_index("protein")["cluster"]
    own = points["protein"].map(membership).map(colours).tolist()
    dots = axes.scatter(points["x"], points["y"], c=own, alpha=0.7, linewidths=0)
    places = points.set_index("protein")[["x", "y"]]

    def size_dots(axes: Axes) -> None:
        low, high = axes.viewLim.get_points()
        in_view = ((places >= low) & (places <= high)).all(axis=1).sum()
        dots.set_sizes([np.clip(24_000 / max(in_view, 1), 4, 36)])

    size_dots(axes)
    axes.callbacks.connect("ylim_changed", size_dots)
    centres = places.loc[clusters["exemplar"]].to_numpy()
    x, y = centres.T
    axes.scatter(x, y, s=55, c=list(colours.values()), edgecolors=theme.ink, lw=1.1, zorder=3)
    # A cluster with no compartment has only a number, so it bears its exemplar's name instead.
    names = clusters["name"].where(clusters["compartment"] != "", clusters["exemplar"].map(display))
    dots_named, taken = zip(map(display, places.index), places.to_numpy(), strict=True), set(names)
    axes.add_artist(
        PointLabels(
            list(zip(names, centres, strict=True)),
            [(name, at) for name, at in dots_named if name not in taken],
            theme,
        )
    )
    return dots


def draw_heat_map(axes: Axes, z_scores: pd.DataFrame, theme: Theme) -> AxesImage:
    """Draw what `arrange_heat_map` gave. Row i is at y = i, and column j at x = j."""
    prepare_axes(axes, theme)
    strongest = min(max(np.nanmin(z_scores.to_numpy(float), initial=0), _STRONG_Z), -3)
    image = axes.imshow(
        z_scores.to_numpy(float), "viridis_r", aspect="auto", vmin=strongest, vmax=0
    )
    image.set_interpolation("nearest")
    step = -(-z_scores.shape[1] // _MOST_NAMED_COLUMNS)
    names = [literal(name) for name in z_scores.columns]
    axes.set_xticks(range(0, len(names), step), names[::step], rotation=90)
    name_rows_that_fit(axes, list(z_scores.index))
    if len(z_scores) > _MOST_NAMED_ROWS:
        axes.set_ylabel(f"{len(z_scores):,} samples")
    add_colour_bar(axes, image, "z-score (lower is closer)", theme)
    return image


def draw_z_scores(axes: Axes, scores: pd.DataFrame, threshold: float, theme: Theme) -> list[str]:
    """Draw one protein's z-scores as bars, closest compartment on top, with the threshold.

    Parameters
    ----------
    scores
        The protein's row for every compartment: ``compartment``, ``z`` and ``assigned``.
    threshold
        The Bonferroni-adjusted P at which a compartment is assigned.

    Returns
    -------
    The compartments shown; the one at index i is at y = i.
    """
    if scores.empty:
        draw_message(axes, "No compartment has a protein in this project.", theme)
        return []
    prepare_axes(axes, theme, x="z-score (lower is closer)")
    shown = scores.sort_values("z", kind="stable").head(MOST_BARS)
    colours = [PALETTE[0] if assigned else MUTED for assigned in shown["assigned"]]
    axes.barh(range(len(shown)), shown["z"], color=colours)
    label_rows(axes, shown["compartment"])
    limit = float(scipy.special.ndtri(min(threshold / len(scores), 0.999)))
    axes.axvline(0, color=MUTED, linewidth=0.8)
    axes.axvline(limit, color=ACCENT, linestyle="--", linewidth=1.2)
    axes.annotate(
        "threshold",
        (limit, 1),
        (0, 2),
        xycoords=axes.get_xaxis_transform(),
        textcoords="offset points",
        ha="center",
        color=theme.ink,
        size=SMALL,
    )
    axes.set_xlim(min(shown["z"].min(), limit) * 1.15 - 0.3, max(shown["z"].max(), 0) + 0.3)
    return list(shown["compartment"])


def _colour_clusters(clusters: pd.DataFrame) -> list[str]:
    """Give clusters of one compartment one colour; with no catalog, each cluster its own."""
    named = clusters["compartment"] != ""
    keys = clusters["compartment"] if named.any() else clusters["name"]
    order = list(dict.fromkeys(key for key in keys if key))
    return [_COLOURS[order.index(key) % len(_COLOURS)] if key else MUTED for key in keys]
