"""One self-contained HTML file about a project."""

import base64
import io
from collections.abc import Iterator
from html import escape
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from PIL import Image

from napari_plast.analysis.embedding import embed_profiles
from napari_plast.analysis.heat_map import arrange_heat_map
from napari_plast.errors import PlastError
from napari_plast.io.atomic import replacing
from napari_plast.profiles.compartments import find_best_compartments
from napari_plast.project.pictures import picture_typical_cells
from napari_plast.project.project import CatalogSource, Project
from napari_plast.project.queries import Queries
from napari_plast.project.studies import find_clusters
from napari_plast.report.map_plots import draw_exemplar_map, draw_heat_map
from napari_plast.report.plate_plots import WELL_MEASURES, draw_wells, tabulate_wells
from napari_plast.report.style import make_figure

_MOST_PLATES = 24
_MOST_PROTEINS = 6000
_HEAD = """<!doctype html><html lang="en"><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
body { font: 15px/1.5 system-ui, sans-serif; max-width: 62rem; margin: 2rem auto; padding: 0 1rem }
h2 { margin-top: 2.2rem; border-bottom: 1px solid #ccc }
img { max-width: 100% } td img { width: 64px; margin-right: 3px; vertical-align: middle }
table { border-collapse: collapse } th { text-align: left } summary { cursor: pointer }
td, th { padding: 2px 12px 2px 0; border-bottom: 1px solid #eee }
</style>"""


def write_report(project: Project, path: Path, catalog: CatalogSource | None = None) -> None:
    """Write quality control, the compartment map, exemplars with their cells, and the settings."""
    if path.suffix.lower() not in (".html", ".htm"):
        raise PlastError(f"Cannot write a report as {path}; end the name in .html.")
    queries, title = project.ask(catalog), escape(project.path.name)
    sections = (
        [_HEAD, f"<title>{title}</title><h1>{title}</h1>"],
        _describe_quality(project),
        _describe_exemplars(project, queries),
        _describe_map(queries),
        _describe_settings(project),
    )
    page = "\n".join(part for section in sections for part in section)
    with replacing(path) as draft:
        draft.write_text(page, encoding="utf-8")


def _describe_quality(project: Project) -> Iterator[str]:
    yield "<h2>Quality control</h2><ul>"
    # A colleague has no use for the folders of this computer.
    root = str(project.storage.folder.image_root)
    yield from (
        f"<li>{escape(line.replace(root, '…'))}"
        for line in project.summary()
        if not line.startswith("Settings")
    )
    yield "</ul>"
    wells = tabulate_wells(project)
    for plate in wells["plate"].unique()[:_MOST_PLATES]:
        figure = make_figure(11, 2.5)
        for axes, measure in zip(figure.subplots(1, 3), WELL_MEASURES, strict=True):
            draw_wells(axes, wells, plate, measure)
        yield _embed_figure(figure, f"The wells of plate {plate}")
    if len(wells):
        yield "<p>A cross marks a well whose protein is too dim, or that has no cells.</p>"


def _describe_exemplars(project: Project, queries: Queries) -> Iterator[str]:
    profiles = queries.fit.profiles
    clustering = find_clusters(
        project, max(min(20, len(profiles) // 5), 1), catalog=queries.catalog
    )
    figure = make_figure(9, 6.5)
    draw_exemplar_map(figure.add_subplot(), embed_profiles(profiles), clustering)
    yield "<h2>Exemplars</h2><p>Each dot is a protein; near ones are localized alike.</p>"
    yield _embed_figure(figure, "A map of the proteins")
    yield from (f"<p>{escape(note)}</p>" for note in clustering.notes)
    yield "<table><tr><th>Cluster<th>Proteins<th>Exemplar<th>"
    for row in clustering.clusters.itertuples():
        name = queries.index.display_name(row.exemplar) or row.exemplar
        yield f"<tr><td>{escape(row.name)}<td>{row.size:,}<td>{escape(name)}<td>"
        try:
            pictures = picture_typical_cells(project.storage, row.exemplar, 6)
        except PlastError:
            yield "Its images cannot be read."
            continue
        for picture in pictures:
            file = io.BytesIO()
            Image.fromarray((picture.pixels * 255).astype(np.uint8)).save(file, "png")
            yield _embed_png(file, f"A typical cell of {name}")
    yield "</table>"


def _describe_map(queries: Queries) -> Iterator[str]:
    table = queries.fit.trust.dropna(axis=1, how="all").copy()
    if queries.index.names:
        table.insert(1, "gene", [queries.index.display_name(name) for name in table["protein"]])
    yield "<h2>Compartments</h2>"
    if queries.can_score:
        figure = make_figure(9, 6.5)
        draw_heat_map(figure.add_subplot(), arrange_heat_map(queries.whole_map))
        yield _embed_figure(figure, "The z-score of each protein for each compartment")
        yield from (f"<p>{escape(note)}</p>" for note in queries.whole_map.attrs["notes"])
        best = find_best_compartments(queries.whole_map)[
            ["protein", "compartment", "z", "assigned"]
        ]
        table = table.merge(best, on="protein")
        table.loc[table["dim"], ["compartment", "z"]] = "", np.nan
    else:
        yield "<p>The project has no catalog of compartments.</p>"
    shown = table.head(_MOST_PROTEINS)
    yield f"<details><summary>{len(shown):,} of {len(table):,} proteins</summary>"
    yield f"{_tabulate(shown)}</details>"


def _describe_settings(project: Project) -> Iterator[str]:
    settings = project.storage.require_fit().recipe.settings
    rows = [
        (step, name, str(value))
        for step, values in settings.model_dump(mode="json", exclude={"input"}).items()
        for name, value in values.items()
    ]
    yield "<h2>Settings</h2>" + _tabulate(pd.DataFrame(rows, columns=["step", "setting", "value"]))


def _tabulate(table: pd.DataFrame) -> str:
    return str(
        table.to_html(index=False, border=0, na_rep="", float_format=lambda value: f"{value:.3g}")
    )


def _embed_figure(figure: Figure, description: str) -> str:
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=110)
    return _embed_png(file, description)


def _embed_png(file: io.BytesIO, description: str) -> str:
    data = base64.b64encode(file.getvalue()).decode()
    return f'<img alt="{escape(description)}" src="data:image/png;base64,{data}">'
