"""The plot of each analysis, with its title and its size on paper."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.image import AxesImage

from napari_plast.analysis.comparison import Comparison
from napari_plast.analysis.exemplars import Clustering
from napari_plast.analysis.heat_map import arrange_heat_map
from napari_plast.analysis.pairs import PairStudy
from napari_plast.phrases import count, list_some
from napari_plast.project.arguments import list_given
from napari_plast.report import map_plots, plate_plots, study_plots
from napari_plast.report.brackets import ROOMY
from napari_plast.report.style import (
    COLUMN,
    LIGHT,
    PAGE,
    SMALL,
    Plot,
    Theme,
    add_legend,
    check_colours,
    literal,
    make_figure,
    save_figure,
    set_italic,
)
from napari_plast.report.superplot import SuperPlot, draw_superplot, measure_brackets

if TYPE_CHECKING:
    from napari_plast.analysis.classification import Classification

_ROW = 0.15  # inches


def plan_exemplar_map(
    points: pd.DataFrame, clustering: Clustering, display: Callable[[str], str]
) -> Plot[PathCollection]:
    """Give the map of all proteins; see `map_plots.draw_exemplar_map`."""
    return Plot(
        f"Map of {count(len(points), 'localization profile')} ({points.attrs['layout']})",
        lambda axes, theme: map_plots.draw_exemplar_map(axes, points, clustering, theme, display),
        PAGE,
        6 if len(points) > 100 else 4.5,
    )


def plan_heat_map(z_scores: pd.DataFrame, display: Callable[[str], str] = str) -> Plot[AxesImage]:
    """Give the heat map of what `arrange_heat_map` gave."""
    named = z_scores.rename(index=display)
    return Plot(
        f"Closeness of {count(len(named), 'profile')} to each compartment",
        lambda axes, theme: map_plots.draw_heat_map(axes, named, theme),
        COLUMN if named.shape[1] <= 10 else PAGE,
        min(2.2 + _ROW * len(named), 9),
    )


def plan_z_scores(scores: pd.DataFrame, threshold: float, name: str) -> Plot[list[str]]:
    """Give one sample's bars; see `map_plots.draw_z_scores`."""
    return Plot(
        f"{name}: closeness to the catalog's compartments",
        lambda axes, theme: map_plots.draw_z_scores(axes, scores, threshold, theme),
        height=1.3 + _ROW * min(len(scores), map_plots.MOST_BARS),
    )


def plan_plate(wells: pd.DataFrame, plate: str, measure: str) -> Plot[dict[tuple[int, int], str]]:
    """Give one plate of what `tabulate_wells` gave."""
    return Plot(
        f"{measure.capitalize()} by well",
        lambda axes, theme: plate_plots.draw_wells(axes, wells, plate, measure, theme),
        height=2.5,
    )


def plan_comparison(
    comparison: Comparison, colours: Sequence[str] = (), italic: Sequence[str] = ()
) -> Plot[SuperPlot]:
    """Give a comparison's SuperPlot; see `Figures.comparison`."""
    palette = check_colours(list_given(colours))

    def draw(axes: Axes, theme: Theme) -> SuperPlot:
        set_italic(axes, italic)
        return draw_superplot(axes, comparison, theme, palette)

    table = comparison.table
    proteins = list(table["protein"].unique())
    by = " by condition" if table["condition"].nunique() > 1 else ""
    whose = list_some(proteins) if len(proteins) <= 3 else f"{len(proteins):,} proteins"
    return Plot(
        f"{whose}{by}",
        draw,
        COLUMN if len(table) <= 2 else PAGE,
        (3.0 if len(table) <= ROOMY else 5.3) + max(measure_brackets(comparison), 0.2),
    )


def plan_changes(table: pd.DataFrame, before: str = "", after: str = "") -> Plot[pd.DataFrame]:
    """Give the largest changes between two conditions; see `study_plots.draw_changes`."""
    rows = int(np.clip(len(table), 3, 20))

    def draw(axes: Axes, theme: Theme) -> pd.DataFrame:
        drawn = study_plots.draw_changes(axes, table, theme)
        # One protein's bar must not fill the plot.
        axes.set_ylim(rows - 0.5, -0.5)
        return drawn

    between = f" from {before} to {after}" if before and after else ""
    return Plot(f"The largest changes{between}", draw, PAGE, 1 + _ROW * rows)


def plot_map(scores: pd.DataFrame, threshold: float, path: Path) -> None:
    """Save one protein's z-scores as bars, or those of many as a heat map."""
    if scores["protein"].nunique() == 1:
        plan_z_scores(scores, threshold, scores["protein"].iloc[0]).save(path)
    else:
        plan_heat_map(arrange_heat_map(scores)).save(path)


def plot_pairs(study: PairStudy, by_term: pd.DataFrame | None, path: Path) -> None:
    """Save each measure's distributions, its relation to dissimilarity, and the shares by term."""
    related = [*study.measures[1:], *study.covariates]
    plots = len(study.measures) + len(related) + (by_term is not None)
    rows, columns = -(-plots // 2), min(plots, 2)
    figure = make_figure(PAGE, 0.4 + 2.4 * rows, "The given pairs of proteins against random pairs")
    panels = (figure.add_subplot(rows, columns, number + 1) for number in range(plots))
    for measure in study.measures:
        cutoff = study.cutoff if measure == "dissimilarity" else None
        study_plots.draw_distributions(next(panels), study.pairs, measure, cutoff)
    for column in related:
        study_plots.draw_scatter(next(panels), study.given, "dissimilarity", column)
    if by_term is not None:
        top = by_term.head(10)
        study_plots.draw_bars(
            next(panels), top["term"], top["dissimilar_share"], "share dissimilar"
        )
    save_figure(figure, path)


def plot_complexes(scores: pd.DataFrame, path: Path) -> None:
    """Save precision, recall and F1 by query size."""
    figure = make_figure(PAGE, 2.8, "Finding a complex's subunits from a few of them")
    for axes, measure in zip(figure.subplots(1, 3), ("precision", "recall", "f1"), strict=True):
        lines = study_plots.draw_curves(axes, scores, "query_size", measure, "method")
    look: dict[str, Any] = {"frameon": False, "fontsize": SMALL, "labelcolor": LIGHT.ink}
    names = list(map(literal, lines))
    figure.legend(lines.values(), names, loc="outside lower center", ncols=3, **look)
    save_figure(figure, path)


def plot_counts(counts: pd.DataFrame, path: Path) -> None:
    """Save how many proteins have each number of compartments."""
    long = counts.melt("protein", var_name="source", value_name="compartments")
    table = long.value_counts(["source", "compartments"], sort=False).reset_index(name="proteins")
    figure = make_figure(COLUMN, 2.8, "Compartments per protein")
    axes = figure.add_subplot()
    lines = study_plots.draw_curves(axes, table, "compartments", "proteins", "source")
    add_legend(axes, lines, LIGHT)
    save_figure(figure, path)


def plot_enrichment(table: pd.DataFrame, path: Path) -> None:
    """Save each group's most enriched term."""
    rows = table[table["members"] == "new"] if "members" in table else table
    best = rows.sort_values("p").drop_duplicates("group")
    figure = make_figure(PAGE, 4, "Each group's most enriched term")
    axes, names = figure.add_subplot(), list(best["group"] + ": " + best["term"])
    label = "−log10 FDR (the dotted line is at 0.05)"
    study_plots.draw_bars(axes, names, -np.log10(best["p_adjusted"]), label, letters=64)
    if names:
        axes.axvline(-np.log10(0.05), color=LIGHT.ink, linestyle=":", linewidth=1)
    save_figure(figure, path)


def plot_classification(result: "Classification", path: Path) -> None:
    """Save the confusion matrix, and precision against recall."""
    figure = make_figure(PAGE, 4.8, "Held-out predictions against the labels")
    left, right = figure.subplots(1, 2, width_ratios=(3, 1))
    study_plots.draw_confusion(left, result.confusion(), "label")
    study_plots.draw_curves(right, result.precision_by_confidence(), "recall", "precision")
    right.set(xlim=(0, 1.04), ylim=(0, 1.04), aspect="equal", anchor="N")
    save_figure(figure, path)
