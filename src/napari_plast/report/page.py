"""One self-contained HTML file about a project."""

import base64
import io
import os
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
from napari_plast.errors import PlastError
from napari_plast.io.outputs import writing_output
from napari_plast.profiles.compartments import find_best_compartments
from napari_plast.project.arguments import CatalogSource
from napari_plast.project.project import Project
from napari_plast.project.queries import Queries
from napari_plast.project.studies import find_clusters
from napari_plast.report.map_plots import draw_exemplar_map, draw_heat_map
from napari_plast.report.plate_plots import WELL_MEASURES, draw_wells, tabulate_wells
from napari_plast.report.style import make_figure

_MOST_PLATES = 24


def write_report(project: Project, path: Path, catalog: CatalogSource | None = None) -> None:
    """Write quality control, the compartment map, exemplars with their cells, and the settings."""
    if path.suffix.lower() not in (".html", ".htm"):
        raise PlastError(f"Cannot write a report as {path}; end the name in .html.")
    queries = project.queries(catalog)
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__, ""), autoescape=True, undefined=jinja2.StrictUndefined
    )
    templates.filters["cell"] = _format_cell
    # A colleague has no use for the folders of this computer.
    summary = [line for line in project.summary() if not line.startswith("Settings")]
    for place in (*project.sources, project.path):
        summary = (
            [line.replace(f"{place.parent}{os.sep}", f"…{os.sep}") for line in summary]
            if place.parent.name
            else summary
        )
    settings, folder = queries.fit.recipe.settings, project.path.resolve()
    experiment = folder.parent.name if folder.name == "project" else folder.name
    page = templates.get_template("page.html.jinja").render(
        title=f"Protein localization: {experiment}",
        summary=summary,
        plates=_draw_plates(project),
        settings=settings.model_dump(mode="json", exclude={"input"}),
        **_describe_exemplars(project, queries),
        **_describe_map(queries),
    )
    with writing_output(path) as draft:
        draft.write_text(page, encoding="utf-8")


def _draw_plates(project: Project) -> dict[str, str]:
    wells, figures = tabulate_wells(project), {}
    for plate in wells["plate"].unique()[:_MOST_PLATES]:
        figure = make_figure(11, 2.5)
        for axes, measure in zip(figure.subplots(1, 3), WELL_MEASURES, strict=True):
            draw_wells(axes, wells, plate, measure)
        figures[plate] = _encode_png(figure)
    return figures


def _describe_exemplars(project: Project, queries: Queries) -> dict[str, Any]:
    profiles = queries.fit.profiles
    count = max(min(20, len(profiles) // 5), 1)
    clustering = find_clusters(project, count, catalog=queries.catalog)
    figure = make_figure(9, 6.5)
    draw_exemplar_map(figure.add_subplot(), embed_profiles(profiles), clustering)
    rows = []
    for row in clustering.clusters.itertuples():
        try:
            pictures = project.typical_cells(row.exemplar, 6)
            cells = [_encode_png(picture.pixels) for picture in pictures]
        except PlastError:
            cells = None
        rows.append((row, queries.display_name(row.exemplar), cells))
    return {
        "exemplar_map": _encode_png(figure),
        "clusters": rows,
        "cluster_notes": clustering.notes,
    }


def _describe_map(queries: Queries) -> dict[str, Any]:
    table = queries.fit.trust.dropna(axis=1, how="all").copy()
    if queries.index.names:
        proteins = (sample.protein for sample in queries.fit.samples.values())
        table.insert(1, "gene", [queries.index.display_name(name) for name in proteins])
    if not queries.can_score:
        return {"proteins": queries.fit.split_names(table), "heat_map": None}
    figure = make_figure(9, 6.5)
    draw_heat_map(figure.add_subplot(), arrange_heat_map(queries.all_scores))
    best = find_best_compartments(queries.all_scores)
    table = table.merge(best[["protein", "compartment", "z", "assigned"]], on="protein")
    table.loc[table["dim"], ["compartment", "z"]] = "", np.nan
    notes = queries.all_scores.attrs["notes"]
    return {
        "proteins": queries.fit.split_names(table),
        "heat_map": _encode_png(figure),
        "map_notes": notes,
    }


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
        picture.savefig(file, format="png", dpi=110)
    else:
        Image.fromarray((picture * 255).astype(np.uint8)).save(file, "png")
    return base64.b64encode(file.getvalue()).decode()
