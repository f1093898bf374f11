"""One self-contained HTML file about a project."""

import base64
import io
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from numpy.typing import NDArray
from PIL import Image

from napari_plast.analysis.changes import WITHHELD
from napari_plast.analysis.comparison import Comparison
from napari_plast.analysis.embedding import embed_profiles
from napari_plast.analysis.heat_map import arrange_heat_map
from napari_plast.errors import PlastError
from napari_plast.io.outputs import writing_output
from napari_plast.phrases import count, join_words
from napari_plast.project.arguments import CatalogSource
from napari_plast.project.outputs.contents import FEWEST_MAPPED, Contents, choose_report_contents
from napari_plast.project.outputs.methods import write_methods
from napari_plast.project.outputs.report_tables import (
    describe_quality,
    tabulate_measures,
    tabulate_settings,
)
from napari_plast.project.questions import Questions
from napari_plast.project.search.queries import Queries, name_samples
from napari_plast.report import figures
from napari_plast.report.cell_panel import measure_bar
from napari_plast.report.italics import match_italics
from napari_plast.report.plate_plots import WELL_MEASURES, draw_wells, tabulate_wells
from napari_plast.report.project_figures import limit_clusters, list_panel_samples
from napari_plast.report.style import make_figure
from napari_plast.report.tables import drop_empty, word_clusters, word_comparison
from napari_plast.report.trace_plots import plan_mean_traces
from napari_plast.report.wording import word_for_reader, word_notes, word_refusal

# These names say nothing of an experiment, so the title takes that of the folder above.
_PLAIN_FOLDERS = ("project", "manifest-plast")
_Bar = tuple[float, str]
_MOST_PLATES = 24
_MOST_PICTURED = 200
_MOST_ROWS = 6000
_MOST_CHANGES = 20
_RESULT = ["cells", "replicates", "average", "reference_average", "effect", "low", "high"]
_TEST = ["p_adjusted", "test", "note"]
_HEADINGS = {
    "p": "P",
    "fdr": "FDR",
    "effect": "effect (SDs)",
    "brightness": "brightness (counts)",
    "abundance": "fold in brightness",
    "abundance_call": "amount",
}


def write_report(
    project: Questions,
    path: Path,
    catalog: CatalogSource | None = None,
    comparisons: Sequence[Comparison] = (),
    changes: bool | None = None,
) -> None:
    """Write each sample's call and cells, comparisons, maps, quality control and the methods."""
    if path.suffix.lower() not in (".html", ".htm"):
        raise PlastError(f"Cannot write a report as {path}; end the name in .html.")
    queries = project.queries(catalog)
    contents = choose_report_contents(project, queries.can_score, comparisons, changes)
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__, ""), autoescape=True, undefined=jinja2.StrictUndefined
    )
    templates.filters["cell"] = _format_cell
    templates.filters["heading"] = lambda name: _HEADINGS.get(name, name)
    templates.filters["for_reader"] = word_notes
    templates.filters["split_italics"] = match_italics().split
    samples, notes = _tabulate_samples(project, queries)
    if not contents.has_profiles:
        samples = samples.drop(columns="agreement", errors="ignore")
    contents = replace(contents, has_calls="call" in samples)
    page = templates.get_template("page.html.jinja").render(
        title=_make_title(project, queries),
        samples=samples,
        sample_notes=notes,
        sample_count=len(queries.fit.samples),
        cells=_picture_samples(project, list(samples.index[:_MOST_PICTURED])),
        measured=tabulate_measures(project, queries, contents.described, list(samples.index)),
        comparisons=list(map(_describe_comparison, comparisons)),
        traces=_draw_traces(project, queries, contents),
        changes=[_describe_changes(queries.reference, *one) for one in contents.changes.items()],
        exemplars=_describe_exemplars(project, queries),
        heat_map=_describe_heat_map(queries),
        quality=describe_quality(project, queries),
        plates=_draw_plates(project, contents.has_profiles),
        methods=write_methods(project, queries, contents),
        settings=tabulate_settings(project, queries),
    )
    with writing_output(path) as draft:
        draft.write_text(page, encoding="utf-8")


def _make_title(project: Questions, queries: Queries) -> str:
    proteins = [queries.display_name(name) for name in queries.index.proteins]
    conditions = [name for name in queries.fit.conditions if name]
    folder = project.path.parent if project.path.name in _PLAIN_FOLDERS else project.path
    whose = join_words(proteins) if len(proteins) <= 3 else count(len(proteins), "protein")
    if conditions:
        whose += f", {join_words(conditions)}" if len(conditions) <= 3 else ", by condition"
    return f"Localization of {whose} ({folder.name.removesuffix('-plast')})"


def _tabulate_samples(project: Questions, queries: Queries) -> tuple[pd.DataFrame, list[str]]:
    """Give a row for each profile. A compartment shows only where it is called or assigned."""
    names, fit = list_panel_samples(project)[:_MOST_ROWS], queries.fit
    table = pd.DataFrame({"sample": map(queries.display_name, names)}, names)
    notes: list[str] = []
    features = fit.recipe.features
    is_yeast = fit.recipe.shows_yeast
    if is_yeast and not features.has_patterns and len(names) > _MOST_PICTURED:
        notes.append("Compartments are not named here, since there are so many samples.")
    elif is_yeast:
        try:
            found = project.locate()
        except PlastError as error:
            notes.append(f"No compartment was called. {word_refusal(error)}")
        else:
            notes += found.attrs["notes"]
            found.index = name_samples(found) if project.condition is None else found["protein"]
            table["call"] = found["call"].where(found["call"] != "", "no call: " + found["reason"])
            table["confidence"] = found["confidence"].where(found["call"] == found["compartment"])
    if queries.can_score:
        scores = queries.all_scores.query("assigned").sort_values("z")
        table["assigned by the catalog"] = scores.groupby("protein")["compartment"].agg(", ".join)
    if features.rows != "protein":
        trust = (
            fit.trust.drop(columns="call")
            .set_index("protein")
            .rename(columns={"cells": f"{features.rows}s"})
        )
        table = table.join(trust.loc[:, trust.any()].rename(columns=lambda n: n.replace("_", " ")))
    return table, notes


def _picture_samples(
    project: Questions, names: list[str]
) -> dict[str, list[tuple[str, _Bar | None]]]:
    """Give each picture with its scale bar, unless that is the same as the one before."""
    cells = {}
    for name in names:
        with suppress(PlastError):
            if pictures := project.typical_cells(name, 5):
                bars = list(map(measure_bar, pictures))
                cells[name] = [
                    (_encode_png(picture.pixels), None if bar == before else bar)
                    for picture, bar, before in zip(pictures, bars, [None, *bars], strict=False)
                ]
    return cells


def _draw_traces(project: Questions, queries: Queries, contents: Contents) -> dict[str, str]:
    """Plot the measures whose traces were summed up and compared."""
    names = [one.measure.name for one in contents.comparisons]
    features = queries.fit.recipe.features.columns
    plain = (name.rpartition(":")[0] for name in names if ":" in name and name not in features)
    traces = map(project.movies.traces, dict.fromkeys(plain))
    return {one.measure.label: _encode_png(plan_mean_traces(one).make_figure()) for one in traces}


def _describe_comparison(comparison: Comparison) -> dict[str, Any]:
    table = word_comparison(comparison, ["protein", "condition", *_RESULT, *_TEST])
    # Each protein's reference comes first.
    is_tested = name_samples(comparison.table) != comparison.table["reference"]
    table = table.loc[
        comparison.table.assign(later=is_tested).sort_values(["protein", "later"]).index
    ]
    return {
        "label": comparison.measure.label,
        "figure": _encode_png(figures.plan_comparison(comparison).make_figure()),
        "table": _word_reasons(table),
        "notes": comparison.table.attrs["notes"],
    }


def _describe_changes(before: str, after: str, table: pd.DataFrame | PlastError) -> dict[str, Any]:
    part: dict[str, Any] = {"label": f"changes of pattern from {before} to {after}"}
    if isinstance(table, PlastError):
        return part | {"notes": ["These could not be judged.", word_refusal(table)]}
    # A verdict that was withheld is listed however low it ranks.
    is_shown = (table["rank"] <= _MOST_CHANGES) | table["reason"].str.startswith(WITHHELD)
    shown = drop_empty(table[is_shown].drop(columns=["score", "feature"]))
    part |= {"table": _word_reasons(shown), "notes": table.attrs["notes"]}
    if len(table) > 1:
        part["figure"] = _encode_png(figures.plan_changes(table, before, after).make_figure())
    return part


def _word_reasons(table: pd.DataFrame) -> pd.DataFrame:
    names = table.columns.intersection(["note", "reason"])
    return table.assign(**{name: table[name].map(word_for_reader) for name in names})


def _describe_exemplars(project: Questions, queries: Queries) -> dict[str, Any] | None:
    profiles = queries.fit.profiles
    if len(profiles) < FEWEST_MAPPED:
        return None
    clustering = project.clusters(limit_clusters(len(profiles)), catalog=queries.catalog)
    plot = figures.plan_exemplar_map(embed_profiles(profiles), clustering, queries.display_name)
    table = word_clusters(clustering, queries.display_name)
    return {
        "figure": _encode_png(plot.make_figure()),
        "table": table,
        "cells": _picture_samples(project, list(table.index)),
        "notes": clustering.notes,
    }


def _describe_heat_map(queries: Queries) -> dict[str, Any] | None:
    if not queries.can_score:
        return None
    plot = figures.plan_heat_map(arrange_heat_map(queries.all_scores), queries.display_name)
    return {"figure": _encode_png(plot.make_figure()), "notes": queries.all_scores.attrs["notes"]}


def _draw_plates(project: Questions, has_profiles: bool) -> dict[str, str]:
    wells, drawn = tabulate_wells(project), {}
    measures = [name for name in WELL_MEASURES if has_profiles or name != "agreement"]
    for plate in wells["plate"].unique()[:_MOST_PLATES]:
        figure = make_figure(4 * len(measures), 2.3)
        for axes, measure in zip(figure.subplots(1, len(measures)), measures, strict=True):
            draw_wells(axes, wells, plate, measure)
        drawn[plate] = _encode_png(figure)
    return drawn


def _format_cell(value: Any) -> str:
    if pd.api.types.is_bool(value):
        return "yes" if value else "no"
    if pd.isna(value) is True:
        return ""
    if pd.api.types.is_number(value):
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return str(value)


def _encode_png(picture: Figure | NDArray[Any]) -> str:
    file = io.BytesIO()
    if isinstance(picture, Figure):
        picture.savefig(file, format="png", dpi=130)
    else:
        Image.fromarray((picture * 255).astype(np.uint8)).save(file, "png")
    return base64.b64encode(file.getvalue()).decode()
