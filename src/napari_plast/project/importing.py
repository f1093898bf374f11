"""Making a project from features that were measured elsewhere."""

import json
from collections import defaultdict
from pathlib import Path
from urllib.parse import unquote

import numpy as np

from napari_plast.annotations.names import GeneNames
from napari_plast.errors import PlastError
from napari_plast.io.names import list_some
from napari_plast.io.tables.features import FeatureTable, read_feature_table
from napari_plast.project.pipeline.fit import fit_profiles
from napari_plast.project.recipe import FeatureColumns, Recipe
from napari_plast.project.results import FieldResult
from napari_plast.project.store.folder import ProjectFolder
from napari_plast.project.store.stamps import digest_bytes
from napari_plast.project.store.store import Storage
from napari_plast.settings import Settings
from napari_plast.settings.combining import combine_settings


def import_table(path: Path, project: Path, names: GeneNames, settings: Settings) -> None:
    """Store a table as a project. Each protein is stored as one field that has no images."""
    table = read_feature_table(path)
    if np.nanmax(np.abs(table.values)) > np.finfo(np.float32).max:
        raise PlastError(f"{path} holds numbers beyond 3e38; rescale that column.")
    _, repeats = np.unique(table.proteins, return_counts=True)
    is_by_cell = 2 * int(np.count_nonzero(repeats > 1)) > len(repeats)
    rows, notes = _group_rows(table, names, is_by_cell)
    if not is_by_cell:
        if settings.profiles.method == "svm":
            raise PlastError(f"An SVM profile needs cells, and {path} has a row for each protein.")
        plain = {"profiles": {"method": "mean", "scaling": "standard"}}
        settings = combine_settings(settings, plain)
    features = FeatureColumns(
        name="imported",
        version=1,
        rows="cell" if is_by_cell else "protein",
        columns=table.columns,
        in_profile=(True,) * len(table.columns),
    )
    recipe = Recipe(settings=settings, features=features)

    def make_result(protein: str) -> FieldResult:
        values = table.values[rows[protein]]
        if not is_by_cell and len(values) > 1:
            values = np.ma.masked_invalid(values).mean(axis=0, keepdims=True).filled(np.nan)
        return FieldResult(protein, key=digest_bytes(values.tobytes()), features=values)

    storage = Storage(ProjectFolder.create(project, None, settings))
    with storage.folder.lock():
        if storage.folder.source is not None:
            raise PlastError(f"{project} holds a screen of images; name a new folder.")
        storage.folder.save(None, settings)
        if names:
            storage.names.write(names)
        storage.profiles.clear()
        about = json.dumps({"notes": [*table.notes, *notes]})
        storage.results.write_facts(finished=None, recipe=recipe.model_dump_json(), input=about)
        storage.results.write_field_rows((protein, protein, "", "", "", "{}") for protein in rows)
        storage.results.write_results(map(make_result, rows), features)
        fit_profiles(storage, recipe)
        storage.results.write_facts(finished="yes")


def _group_rows(
    table: FeatureTable, names: GeneNames, is_by_cell: bool
) -> tuple[dict[str, list[int]], list[str]]:
    given = table.proteins.tolist()
    spelling = {name.casefold(): name for name in sorted(set(given), reverse=True)}
    resolved = {
        name: names.resolve(name) or unquote(spelling[name.casefold()]) for name in set(given)
    }
    rows = defaultdict(list)
    for row, name in enumerate(given):
        rows[resolved[name]].append(row)
    sources = {protein: [given[row] for row in listed] for protein, listed in rows.items()}
    joined = [
        f"{protein} ({' + '.join(dict.fromkeys(listed))})"
        for protein, listed in sources.items()
        if len(set(listed) if is_by_cell else listed) > 1
    ]
    lists = {f"Rows of one protein that were {'pooled' if is_by_cell else 'averaged'}": joined}
    if names:
        unknown = sorted(name for name in resolved if names.resolve(name) is None)
        lists["Ambiguous names, kept as they are"] = [n for n in unknown if names.candidates(n)]
        lists["Unknown names, kept as they are"] = [n for n in unknown if not names.candidates(n)]
    notes = [
        f"{title} ({len(some):,}): {list_some(some, 10)}." for title, some in lists.items() if some
    ]
    return dict(sorted(rows.items())), notes
