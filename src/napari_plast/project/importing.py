"""Making a project from features that were measured elsewhere."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

import numpy as np

from napari_plast.annotations.names import GeneNames
from napari_plast.errors import PlastError
from napari_plast.io.names import list_some
from napari_plast.io.tables.features import FeatureTable, read_feature_table
from napari_plast.model import Sample
from napari_plast.project.pipeline.acceptance import require_most_kept
from napari_plast.project.pipeline.run import Request, change_project, finish_run
from napari_plast.project.recipe import IMPORTED, FeatureColumns, Recipe, StoredSet
from napari_plast.project.store.fields import FieldRecord
from napari_plast.project.store.results import FieldResult
from napari_plast.project.store.stamps import digest, digest_bytes
from napari_plast.project.store.store import Store
from napari_plast.settings.combining import combine_settings


def import_table(project: Path, request: Request) -> None:
    """Store a table as a project. Each sample's rows are stored as a field that has no images."""
    path, settings = request.source, request.settings
    table = read_feature_table(path)
    if np.nanmax(np.abs(table.values)) > np.finfo(np.float32).max:
        raise PlastError(f"{path} holds numbers beyond 3e38; rescale that column.")
    _, repeats = np.unique(table.proteins, return_counts=True)
    is_by_cell = 2 * int(np.count_nonzero(repeats > 1)) > len(repeats)
    rows, notes = _group_rows(table, request.names or GeneNames({}), is_by_cell)
    if not is_by_cell:
        if settings.profiles.method == "svm":
            raise PlastError(f"An SVM profile needs cells, and {path} has a row for each protein.")
        plain = {"profiles": {"method": "mean", "scaling": "standard"}}
        settings = combine_settings(settings, plain)
    stored = StoredSet(name=IMPORTED, version=1, columns=table.columns)
    features = FeatureColumns(
        rows="cell" if is_by_cell else "protein",
        sets=(stored,),
        in_profile=(True,) * len(table.columns),
    )
    records, results = [], []
    for protein, listed in rows.items():
        values = table.values[listed]
        if not is_by_cell and len(values) > 1:
            values = np.ma.masked_invalid(values).mean(axis=0, keepdims=True).filled(np.nan)
        sample = Sample(protein, request.condition or "")
        key = digest(sample, stored.key, digest_bytes(values.tobytes()))
        records.append(FieldRecord(sample.name, *sample, result=key))
        results.append(FieldResult(sample.name, key, features={stored.key: values}))
    recipe = Recipe(settings=settings, features=features)

    def store_table(store: Store) -> int:
        joined = _join_records(store, request, records, recipe)
        if not store.folder.exists:
            store.folder.save(settings, [])
        store.results.write(results)
        about: dict[str, list[object]] = {"notes": [*table.notes, *notes]}
        finish_run(store, replace(request, settings=settings), [], joined, recipe, about)
        return len(records)

    change_project(project, store_table)


def _join_records(
    store: Store, request: Request, new: Sequence[FieldRecord], recipe: Recipe
) -> list[FieldRecord]:
    """Give the project's fields after the import, or refuse it."""
    if store.folder.batches:
        raise PlastError(f"{store.folder.path} holds a screen of images; name a new folder.")
    before = store.read_records()
    if request.add and before:
        if store.require_recipe().features != recipe.features:
            raise PlastError(
                f"{request.source} and {store.folder.path} differ in their features, or in whether "
                "a row is a cell; import it into a new folder."
            )
        taken, held = {one.id for one in before}, {one.result for one in before}
        added = [
            replace(one, id=f"{one.id} {one.result[:6]}") if one.id in taken else one
            for one in new
            if one.result not in held
        ]
        return sorted([*before, *added], key=lambda record: record.id)
    if not request.replace:
        samples = {record.sample for record in new}
        dropped = [record for record in before if record.sample not in samples]
        require_most_kept(store, before, dropped, str(request.source))
    return sorted(new, key=lambda record: record.id)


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
