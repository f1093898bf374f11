"""A figure for each analysis, saved to a file."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from napari_plast.analysis.embedding import embed_profiles
from napari_plast.analysis.exemplars import Clustering
from napari_plast.analysis.heat_map import arrange_heat_map
from napari_plast.analysis.pairs import PairStudy
from napari_plast.profiles.search import Profiles
from napari_plast.report import map_plots, study_plots
from napari_plast.report.style import make_figure, save_figure

if TYPE_CHECKING:
    from napari_plast.analysis.classification import Classification


def plot_map(scores: pd.DataFrame, threshold: float, path: Path) -> None:
    """Save one protein's z-scores as bars, or those of many as a heat map."""
    figure = make_figure(7, 6)
    if scores["protein"].nunique() == 1:
        map_plots.draw_z_scores(figure.add_subplot(), scores, threshold)
    else:
        map_plots.draw_heat_map(figure.add_subplot(), arrange_heat_map(scores))
    save_figure(figure, path)


def plot_clusters(profiles: Profiles, clustering: Clustering, path: Path) -> None:
    """Save the map of all proteins, with the exemplars."""
    figure = make_figure(8, 7)
    map_plots.draw_exemplar_map(figure.add_subplot(), embed_profiles(profiles), clustering)
    save_figure(figure, path)


def plot_pairs(study: PairStudy, by_term: pd.DataFrame | None, path: Path) -> None:
    """Save each measure's distributions, its relation to dissimilarity, and the shares by term."""
    related = [*study.measures[1:], *study.covariates]
    count = len(study.measures) + len(related) + (by_term is not None)
    rows, columns = -(-count // 3), min(count, 3)
    figure = make_figure(4.2 * columns, 3.4 * rows)
    panels = (figure.add_subplot(rows, columns, number + 1) for number in range(count))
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
    figure = make_figure(12, 3.6)
    for axes, measure in zip(figure.subplots(1, 3), ("precision", "recall", "f1"), strict=True):
        study_plots.draw_curves(axes, scores, "query_size", measure, "method")
    save_figure(figure, path)


def plot_counts(counts: pd.DataFrame, path: Path) -> None:
    """Save how many proteins have each number of compartments."""
    long = counts.melt("protein", var_name="source", value_name="compartments")
    table = long.value_counts(["source", "compartments"], sort=False).reset_index(name="proteins")
    figure = make_figure(5, 3.6)
    study_plots.draw_curves(figure.add_subplot(), table, "compartments", "proteins", "source")
    save_figure(figure, path)


def plot_enrichment(table: pd.DataFrame, path: Path) -> None:
    """Save each group's most enriched term."""
    rows = table[table["members"] == "new"] if "members" in table else table
    best = rows.sort_values("p").drop_duplicates("group")
    figure = make_figure(7, 5)
    names = [
        f"{group[:14]}: {term}" for group, term in zip(best["group"], best["term"], strict=True)
    ]
    study_plots.draw_bars(figure.add_subplot(), names, -np.log10(best["p_adjusted"]), "−log10 FDR")
    save_figure(figure, path)


def plot_changes(table: pd.DataFrame, path: Path) -> None:
    """Save the highest scores."""
    names = table.get("gene", table["protein"]).replace("", None).fillna(table["protein"])
    figure = make_figure(5, 5)
    study_plots.draw_bars(figure.add_subplot(), names, table["score"], "change score")
    save_figure(figure, path)


def plot_classification(result: "Classification", path: Path) -> None:
    """Save the confusion matrix, and precision against recall."""
    figure = make_figure(12, 6.5)
    left, right = figure.subplots(1, 2, width_ratios=(5, 3))
    study_plots.draw_confusion(left, result.confusion())
    study_plots.draw_curves(right, result.precision_by_confidence(), "recall", "precision")
    save_figure(figure, path)
