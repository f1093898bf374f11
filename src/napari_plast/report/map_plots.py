"""Plots of profiles and compartments: the exemplar map, the heat map and one protein's z-scores."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.image import AxesImage
from matplotlib.patheffects import withStroke
from matplotlib.transforms import Bbox
from scipy.special import ndtri

from napari_plast.analysis.exemplars import Clustering
from napari_plast.arrays import Matrix
from napari_plast.report.style import (
    ACCENT,
    LIGHT,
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

_MAX_NAMED_ROWS = 40
_LARGEST_CIRCLE = 900  # square points
_STRONG_Z = -8


def draw_exemplar_map(
    axes: Axes, points: pd.DataFrame, clustering: Clustering | None = None, theme: Theme = LIGHT
) -> PathCollection:
    """Draw every protein as a dot, and each exemplar as a named circle sized by its cluster.

    Parameters
    ----------
    points
        What `embed_profiles` gave. The axes' coordinates are its ``x`` and ``y``.

    Returns
    -------
    The dots, in the order of ``points``.
    """
    prepare_axes(axes, theme)
    axes.set_axis_off()
    axes.set_aspect("equal", adjustable="datalim")
    axes.margins(0.08)
    size = float(np.clip(12_000 / max(len(points), 1), 3, 30))
    dots = axes.scatter(points["x"], points["y"], size, PALETTE[0], alpha=0.6, linewidths=0)
    if clustering is None:
        return dots
    clusters = clustering.clusters
    colours = dict(zip(clusters["cluster"], _colour_clusters(clusters), strict=True))
    membership = clustering.proteins.set_index("protein")["cluster"]
    dots.set_facecolor(points["protein"].map(membership).map(colours).fillna(MUTED).tolist())
    centres = points.set_index("protein").loc[clusters["exemplar"], ["x", "y"]].to_numpy()
    x, y = centres.T
    areas = np.maximum(_LARGEST_CIRCLE * clusters["size"] / clusters["size"].max(), 20)
    axes.scatter(x, y, s=areas, c=list(colours.values()), alpha=0.45, linewidths=0)
    axes.scatter(x, y, s=areas, facecolors="none", edgecolors=theme.ink, linewidths=0.7)
    axes.scatter(x, y, s=6, c=theme.ink, linewidths=0)
    _name_exemplars(axes, centres, list(clusters["name"]), theme)
    return dots


def draw_heat_map(axes: Axes, z_scores: pd.DataFrame, theme: Theme = LIGHT) -> AxesImage:
    """Draw what `arrange_heat_map` gave. Row i is at y = i, and column j at x = j."""
    prepare_axes(axes, theme)
    strongest = min(max(np.nanmin(z_scores.to_numpy(float), initial=0), _STRONG_Z), -3)
    image = axes.imshow(
        z_scores.to_numpy(float), "viridis_r", aspect="auto", vmin=strongest, vmax=0
    )
    image.set_interpolation("nearest")
    step = -(-z_scores.shape[1] // (2 * _MAX_NAMED_ROWS))
    names = [literal(name) for name in z_scores.columns]
    axes.set_xticks(range(0, len(names), step), names[::step], rotation=90)
    if len(z_scores) <= _MAX_NAMED_ROWS:
        label_rows(axes, z_scores.index)
    else:
        axes.set_yticks([])
        axes.set_ylabel(f"{len(z_scores):,} proteins")
    add_colour_bar(axes, image, "z-score (lower is closer)", theme)
    return image


def draw_z_scores(
    axes: Axes, scores: pd.DataFrame, threshold: float, theme: Theme = LIGHT, most: int = 25
) -> list[str]:
    """Draw one protein's z-scores as bars, closest compartment on top, with the threshold.

    Parameters
    ----------
    scores
        The protein's row for every compartment: ``compartment``, ``z`` and ``assigned``.
    threshold
        The Bonferroni-adjusted P at which a compartment is assigned.
    most
        How many compartments to show.

    Returns
    -------
    The compartments shown; the one at index i is at y = i.
    """
    if scores.empty:
        draw_message(axes, "No compartment has a protein in this project.", theme)
        return []
    prepare_axes(axes, theme, x="z-score (closer to the right)")
    shown = scores.sort_values("z", kind="stable").head(most)
    colours = [PALETTE[0] if assigned else MUTED for assigned in shown["assigned"]]
    axes.barh(range(len(shown)), shown["z"], color=colours)
    label_rows(axes, shown["compartment"])
    limit = float(ndtri(min(threshold / len(scores), 0.999)))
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
    axes.set_xlim(max(shown["z"].max(), 0) + 0.3, min(shown["z"].min(), limit) * 1.15 - 0.3)
    return list(shown["compartment"])


def _colour_clusters(clusters: pd.DataFrame) -> list[str]:
    """Give clusters of one compartment one colour; with no catalog, each cluster its own."""
    named = clusters["compartment"] != ""
    keys = clusters["compartment"] if named.any() else clusters["name"]
    order = list(dict.fromkeys(key for key in keys if key))
    return [PALETTE[order.index(key) % len(PALETTE)] if key else MUTED for key in keys]


def _name_exemplars(axes: Axes, centres: Matrix, names: list[str], theme: Theme) -> None:
    """Write each name at the nearest free place above or below its exemplar; else leave it out."""
    axes.figure.figure.draw_without_rendering()
    per_point = axes.figure.dpi / 72
    frame = axes.get_window_extent()
    taken: list[Bbox] = []
    for centre, name in zip(centres, names, strict=True):
        label = axes.annotate(
            literal(name),
            tuple(centre),
            (0, 0),
            textcoords="offset points",
            ha="center",
            va="center",
            color=theme.ink,
            size=SMALL,
            path_effects=[withStroke(linewidth=2.5, foreground=theme.paper)],
            in_layout=False,
        )
        box = label.get_window_extent().padded(per_point)
        inwards = max(frame.x0 - box.x0, 0) + min(frame.x1 - box.x1, 0)
        for rise in (8, -8, 18, -18, 28, -28):
            moved = box.translated(inwards, rise * per_point)
            if not moved.count_overlaps(taken):
                taken.append(moved)
                label.xyann = (inwards / per_point, rise)
                if abs(rise) > 8:
                    axes.annotate(
                        "",
                        tuple(centre),
                        (0, rise - np.sign(rise) * 4),
                        textcoords="offset points",
                        arrowprops={
                            "arrowstyle": "-",
                            "color": theme.ink,
                            "linewidth": 0.5,
                            "shrinkA": 0,
                            "shrinkB": 0,
                        },
                    )
                break
        else:
            label.remove()
