"""Making a project from features that were measured elsewhere."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

import numpy as np
from numpy.typing import NDArray

from napari_plast.annotations.names import GeneNames
from napari_plast.errors import PlastError, Remedy
from napari_plast.features.sets import choose_feature_sets
from napari_plast.io.names import join_conditions
from napari_plast.io.screen.samples.assigning import assign_samples
from napari_plast.io.tables.feature_columns import FEATURE_PREFIX
from napari_plast.io.tables.features import FeatureTable, read_feature_table
from napari_plast.model import Field, Screen
from napari_plast.phrases import list_some
from napari_plast.project.digests import digest, digest_bytes
from napari_plast.project.pipeline.acceptance import (
    KEEP_OR_REPLACE,
    require_most_kept,
    require_told_apart,
)
from napari_plast.project.pipeline.finding import list_pooled, respell
from napari_plast.project.pipeline.request import Request
from napari_plast.project.pipeline.run import change_project, finish_run
from napari_plast.project.recipe import IMPORTED, FeatureColumns, Recipe, StoredSet
from napari_plast.project.store.fields import FieldRecord, InputReport
from napari_plast.project.store.results import FieldResult
from napari_plast.project.store.store import Store
from napari_plast.settings import FeatureSettings, Settings
from napari_plast.settings.combining import combine_settings

_Rows = dict[FieldRecord, NDArray[np.intp]]
_KEEP_BOTH = (
    f"to keep both, save it under another name and give {Remedy.ADD}, or give {Remedy.REPLACE} to "
    "drop them"
)


def import_table(
    project: Path, request: Request, protein: str | None = None, plate_map: Path | None = None
) -> None:
    """Store a table as a project.

    The rows of one sample, plate, well and replicate are stored as a field that has no images.
    """
    path, settings = request.source, request.settings
    own = _list_own_features(settings.features)
    table = read_feature_table(path, protein, plate_map is not None, own)
    if np.nanmax(np.abs(table.values)) > np.finfo(np.float32).max:
        raise PlastError(f"{path} holds numbers beyond 3e38; rescale that column.")
    rows, is_by_cell, notes = _group_rows(table, request, plate_map)
    if not is_by_cell:
        if settings.profiles.method == "svm":
            raise PlastError(f"An SVM profile needs cells, and {path} has a row for each protein.")
        plain = {"profiles": {"method": "mean", "scaling": "standard"}}
        settings = combine_settings(settings, plain)
    stored = StoredSet(name=IMPORTED, version=1, columns=table.columns)
    # Our own cells come with their shape and brightness, which their profiles did not use.
    in_profile = [own.get(name.removeprefix(FEATURE_PREFIX), True) for name in table.columns]
    features = FeatureColumns(
        rows="cell" if is_by_cell else "protein",
        sets=(stored,),
        in_profile=tuple(used or not is_by_cell or not any(in_profile) for used in in_profile),
    )
    records, results, contents = [], [], defaultdict(list)
    for record, listed in rows.items():
        values = table.values[listed]
        if not is_by_cell and len(values) > 1:
            values = np.ma.masked_invalid(values).mean(axis=0, keepdims=True).filled(np.nan)
        contents[record.protein].append(digest_bytes(values.tobytes()))
        key = digest(record.id, stored.key, contents[record.protein][-1])
        records.append(replace(record, result=key))
        results.append(FieldResult(record.id, key, features={stored.key: values}))
    recipe = Recipe(settings=settings, features=features)

    def has_values(old: FieldRecord) -> bool:
        name = old.id.removesuffix(f" ({old.folder})")
        return any(digest(name, stored.key, one) == old.result for one in contents[old.protein])

    def store_table(store: Store) -> int:
        joined = _join_records(store, request, records, recipe, has_values)
        if not store.folder.exists:
            store.folder.save(settings, [], request.made_from)
        store.results.write(results)
        report = InputReport([*table.notes, *notes])
        finish_run(store, replace(request, settings=settings), [], joined, recipe, report)
        return len(records)

    change_project(project, store_table)


def _join_records(
    store: Store,
    request: Request,
    new: Sequence[FieldRecord],
    recipe: Recipe,
    has_values: Callable[[FieldRecord], bool],
) -> list[FieldRecord]:
    """Give the project's fields after the import, or refuse it.

    ``has_values`` tells whether the table has a stored field's values, under any condition.
    """
    if store.folder.image_folders:
        raise PlastError(f"{store.folder.path} holds a screen of images; name a new folder.")
    before = store.read_records()
    number = store.folder.number_input(request.source)
    is_known = any(record.folder == number for record in before)
    # A table that is imported again takes the place of its own rows only.
    keeps_others = is_known or request.add
    others = [record for record in before if keeps_others and record.folder != number]
    replaced = [record for record in before if not keeps_others or record.folder == number]
    if others and store.require_recipe().features != recipe.features:
        raise PlastError(
            f"{request.source} and {store.folder.path} differ in their features, or in whether "
            "a row is a cell; import it into a new folder."
        )
    added = _number_records(new, others, number)
    if request.condition is None and (pooled := list_pooled(added, others)):
        raise PlastError(
            f"The project has {list_some(pooled, 3)} already, and nothing tells their rows in "
            f"{request.source} from those; name its {Remedy.CONDITION}, or give an empty one to "
            "pool."
        )
    require_told_apart([*others, *added], request.source)
    if not request.replace:
        dropped = [one for one in _list_dropped(replaced, added, is_known) if not has_values(one)]
        advice = _KEEP_BOTH if is_known else KEEP_OR_REPLACE
        require_most_kept(before, dropped, request.source, advice)
    return sorted([*others, *added], key=lambda record: record.id)


def _number_records(
    new: Sequence[FieldRecord], others: Sequence[FieldRecord], number: int
) -> list[FieldRecord]:
    """Give a table's fields its number, and ids that no other has. Repeats are left out."""
    taken, held = {one.id for one in others}, {one.result for one in others}
    return [
        replace(one, folder=number, id=f"{one.id} ({number})" if one.id in taken else one.id)
        for one in (respell(new, others) if others else new)
        if one.result not in held
    ]


def _list_dropped(
    replaced: Sequence[FieldRecord], added: Sequence[FieldRecord], is_known: bool
) -> list[FieldRecord]:
    """List the fields that a table does not update when it takes their place.

    A new version of a table updates the samples that it has. Any other table may be of another
    experiment, so it updates none.
    """
    # Format 1 noted neither its table nor conditions, so any table may be its new version.
    if not any(one.folder for one in replaced):
        proteins = {one.protein for one in added}
        return [one for one in replaced if one.protein not in proteins]
    samples = {one.sample for one in added} if is_known else set()
    return [one for one in replaced if one.sample not in samples]


def _list_own_features(settings: FeatureSettings) -> dict[str, bool]:
    """Tell, for each feature that a project can export, whether profiles would use it."""
    choices = (FeatureSettings(), FeatureSettings(set="both"), FeatureSettings(set="field"))
    return {
        name: used
        for choice in choices
        for one in choose_feature_sets(Settings(features=choice), has_cells=True, has_nucleus=True)
        for name, used in zip(one.columns, one.choose_for_profiles(settings), strict=True)
    }


def _group_rows(
    table: FeatureTable, request: Request, plate_map: Path | None
) -> tuple[_Rows, bool, list[str]]:
    """Give each field's rows, whether rows are cells, and notes on how they were named."""
    groups = table.labels.groupby(list(table.labels.columns), sort=False).indices
    named = (dict(zip(table.labels, labels, strict=True)) for labels in groups)
    given = [Field("", metadata=table.factors, **one) for one in named]
    screen = assign_samples(Screen(tuple(given)), plate_map)
    counts: Counter[object] = Counter()
    for field, rows in zip(screen.fields, groups.values(), strict=True):
        counts[field.sample] += len(rows)
    is_by_cell = 2 * sum(count > 1 for count in counts.values()) > len(counts)

    names = request.names or GeneNames({})
    parts, sources = defaultdict(list), defaultdict[str, list[str]](list)
    for typed, field, rows in zip(given, screen.fields, groups.values(), strict=True):
        protein = names.resolve(field.protein) or _decode_name(field.protein)
        condition = join_conditions(request.condition or "", field.condition)
        place = field.plate, field.well
        record = FieldRecord("", protein, condition, *place, field.replicate, field.metadata)
        parts[record].append(rows)
        name = field.protein if plate_map or not typed.protein else typed.protein
        sources[record.sample.name] += [name] * min(len(rows), 2)
    joined = [
        f"{sample} ({' + '.join(dict.fromkeys(listed))})"
        for sample, listed in sources.items()
        if len(set(listed) if is_by_cell else listed) > 1
    ]
    lists = {f"Rows of one protein that were {'pooled' if is_by_cell else 'averaged'}": joined}
    if names:
        unknown = sorted({f.protein for f in screen.fields if names.resolve(f.protein) is None})
        lists["Ambiguous names, kept as they are"] = [n for n in unknown if names.candidates(n)]
        lists["Unknown names, kept as they are"] = [n for n in unknown if not names.candidates(n)]
    notes = [
        f"{title} ({len(some):,}): {list_some(some, 10)}." for title, some in lists.items() if some
    ]
    fields = {_name_field(record): np.sort(np.concatenate(rows)) for record, rows in parts.items()}
    return fields, is_by_cell, [*screen.notes, *notes]


def _decode_name(name: str) -> str:
    """Published tables write ARG5,6 as ARG5%2C6, but the sign in 2%DEX is a percentage."""
    return re.sub("%2[0-9A-Fa-f]", lambda code: unquote(code[0]), name)


def _name_field(record: FieldRecord) -> FieldRecord:
    parts = (record.sample.name, record.plate, record.well, record.replicate)
    return replace(record, id="/".join(parts).rstrip("/"))
