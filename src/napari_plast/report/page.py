"""One self-contained HTML file about a project."""

import base64
import io
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from numpy.typing import NDArray
from PIL import Image

from napari_plast.analysis.embedding import embed_profiles
from napari_plast.analysis.heat_map import arrange_heat_map
from napari_plast.errors import PlastError, spell_remedies
from napari_plast.io.outputs import writing_output
from napari_plast.phrases import count, join_words
from napari_plast.project.arguments import CatalogSource
from napari_plast.project.questions import Questions
from napari_plast.project.search.queries import Queries, name_samples
from napari_plast.report import figures
from napari_plast.report.plate_plots import WELL_MEASURES, draw_wells, tabulate_wells
from napari_plast.report.project_figures import limit_clusters, list_panel_samples
from napari_plast.report.style import make_figure
from napari_plast.report.tables import drop_empty, word_clusters, word_comparison

_PLAIN_FOLDERS = ("project", "manifest-plast")
_MOST_PLATES = 24
_MOST_PICTURED = 200
_MOST_ROWS = 6000
_MOST_COMPARED = 200
_MOST_CHANGES = 20
_FEWEST_MAPPED = 10
_COMPARED = ("nuclear_ratio", "periphery_ratio", "spots", "brightness")
_RESULT = ["cells", "replicates", "average", "reference_average", "effect", "low", "high"]
_TEST = ["p_adjusted", "test", "note"]
_HEADINGS = {"p": "P", "fdr": "FDR"}


def write_report(project: Questions, path: Path, catalog: CatalogSource | None = None) -> None:
    """Write each sample's call and cells, comparisons, maps, quality control and the methods."""
    if path.suffix.lower() not in (".html", ".htm"):
        raise PlastError(f"Cannot write a report as {path}; end the name in .html.")
    queries = project.queries(catalog)
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__, ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_spell,
    )
    templates.filters["cell"] = _format_cell
    templates.filters["heading"] = lambda name: _HEADINGS.get(name, name.replace("_", " "))
    samples, notes = _tabulate_samples(project, queries)
    page = templates.get_template("page.html.jinja").render(
        title=_make_title(project, queries),
        samples=samples,
        sample_notes=[_hide_folders(project, note) for note in notes],
        sample_count=len(queries.fit.samples),
        cells=_picture_samples(project, list(samples.index[:_MOST_PICTURED])),
        comparisons=_describe_comparisons(project, queries),
        changes=_describe_changes(project, queries),
        exemplars=_describe_exemplars(project, queries),
        heat_map=_describe_heat_map(queries),
        summary=[
            _hide_folders(project, line)
            for line in project.summary()
            if not line.startswith("Settings")
        ],
        plates=_draw_plates(project),
        methods=project.methods(catalog),
        settings=_list_settings(queries),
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


def _hide_folders(project: Questions, line: str) -> str:
    """A colleague has no use for the folders of this computer."""
    for place in (*project.sources, project.path):
        if place.parent.name:
            line = line.replace(f"{place.parent}{os.sep}", f"…{os.sep}")
    return line


def _tabulate_samples(project: Questions, queries: Queries) -> tuple[pd.DataFrame, list[str]]:
    """Give a row for each profile. A compartment shows only where it is called or assigned."""
    names, fit = list_panel_samples(project)[:_MOST_ROWS], queries.fit
    table = pd.DataFrame({"sample": map(queries.display_name, names)}, names)
    notes: list[str] = []
    features = fit.recipe.features
    is_yeast = fit.recipe.shows_yeast
    if is_yeast and not features.has_patterns and len(names) > _MOST_PICTURED:
        notes.append("Calls would need all images to be read again; export the table of locations.")
    elif is_yeast:
        try:
            found = project.locate()
        except PlastError as error:
            notes.append(f"No compartment was called. {error}")
        else:
            notes += found.attrs["notes"]
            found.index = name_samples(found) if project.condition is None else found["protein"]
            table["call"] = found["call"].where(found["call"] != "", "no call: " + found["reason"])
            table["confidence"] = found["confidence"].where(found["call"] == found["compartment"])
    if queries.can_score:
        scores = queries.all_scores.query("assigned").sort_values("z")
        table["assigned by the catalog"] = scores.groupby("protein")["compartment"].agg(", ".join)
    if fit.recipe.features.rows != "protein":
        trust = (
            fit.trust.drop(columns="call")
            .set_index("protein")
            .rename(columns={"cells": f"{fit.recipe.features.rows}s"})
        )
        table = table.join(trust.loc[:, trust.any()])
    return table, notes


def _picture_samples(project: Questions, names: list[str]) -> dict[str, list[str]]:
    cells = {}
    for name in names:
        with suppress(PlastError):
            if pictures := project.typical_cells(name, 5):
                cells[name] = [_encode_png(picture.pixels) for picture in pictures]
    return cells


def _describe_comparisons(project: Questions, queries: Queries) -> list[dict[str, Any]]:
    """The same few measures whatever they show, so that none is picked for its P."""
    if len(queries.fit.conditions) < 2:
        return []
    if len(queries.fit.samples) > _MOST_COMPARED:
        why = f"These are left out above {_MOST_COMPARED} samples; export the comparisons."
        return [{"label": "ratios, spots and brightness", "notes": [why]}]
    parts = []
    for measure in project.list_measures():
        if measure.name in _COMPARED:
            comparison = project.comparison(measure.name)
            parts.append(
                {
                    "label": measure.label,
                    "figure": _encode_png(figures.plan_comparison(comparison).make_figure()),
                    "table": word_comparison(
                        comparison, ["protein", "condition", *_RESULT, *_TEST]
                    ),
                    "notes": comparison.table.attrs["notes"],
                }
            )
    return parts


def _describe_changes(project: Questions, queries: Queries) -> list[dict[str, Any]]:
    parts, before = [], queries.reference
    for after in (name for name in queries.fit.conditions if name != before):
        part: dict[str, Any] = {"label": f"changes of pattern from {before} to {after}"}
        try:
            table = project.changes(before, after)
        except PlastError as error:
            part["notes"] = [_hide_folders(project, str(error))]
        else:
            part |= {"table": drop_empty(table.head(_MOST_CHANGES)), "notes": table.attrs["notes"]}
            if len(table) > 1:
                plot = figures.plan_changes(table, before, after)
                part["figure"] = _encode_png(plot.make_figure())
        parts.append(part)
    return parts


def _describe_exemplars(project: Questions, queries: Queries) -> dict[str, Any] | None:
    profiles = queries.fit.profiles
    if len(profiles) < _FEWEST_MAPPED:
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


def _draw_plates(project: Questions) -> dict[str, str]:
    wells, drawn = tabulate_wells(project), {}
    for plate in wells["plate"].unique()[:_MOST_PLATES]:
        figure = make_figure(12, 2.3)
        for axes, measure in zip(figure.subplots(1, 3), WELL_MEASURES, strict=True):
            draw_wells(axes, wells, plate, measure)
        drawn[plate] = _encode_png(figure)
    return drawn


def _list_settings(queries: Queries) -> pd.DataFrame:
    recipe = queries.fit.recipe
    steps = dict(recipe.settings) | {"map": queries.settings}
    used = ("profiles", "map") if recipe.features.is_imported else steps.keys() - {"input"}
    rows = [
        (step, field.title or name, getattr(values, name))
        for step, values in steps.items()
        for name, field in type(values).model_fields.items()
        if step in used
    ]
    return pd.DataFrame(rows, columns=["step", "setting", "value"])


def _format_cell(value: Any) -> str:
    if pd.api.types.is_bool(value):
        return "yes" if value else "no"
    if pd.isna(value) is True:
        return ""
    if pd.api.types.is_number(value):
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return str(value)


def _spell(value: object) -> object:
    """Markup, which is a kind of text, is left as it is."""
    return spell_remedies(value) if type(value) is str else value


def _encode_png(picture: Figure | NDArray[Any]) -> str:
    file = io.BytesIO()
    if isinstance(picture, Figure):
        picture.savefig(file, format="png", dpi=130)
    else:
        Image.fromarray((picture * 255).astype(np.uint8)).save(file, "png")
    return base64.b64encode(file.getvalue()).decode()
