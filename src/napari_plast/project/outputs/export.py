"""A project's tables and masks, for other tools."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from napari_plast.errors import PlastError
from napari_plast.model import Sample
from napari_plast.project.cell_table import FIELD_COLUMNS, stream_cells
from napari_plast.project.conditions.dropped_cells import rate_doubt
from napari_plast.project.pipeline.fit import read_cells
from napari_plast.project.search.queries import Queries, name_samples
from napari_plast.project.store.fields import FieldRecord
from napari_plast.project.store.outline_files import decode_outlines
from napari_plast.project.store.stamps import make_file_name
from napari_plast.project.store.store import Store
from napari_plast.project.view import ProjectView

_PLACES = ("plate", "well", "replicate")
_IF_USED = ("condition", "checked", "missed", "doubt")
_OF_MOVIES = ("position", "frame", "seconds")


def stream_exported_cells(
    store: Store, samples: Collection[Sample] | None = None
) -> Iterator[pd.DataFrame]:
    """Give chunks of a row per cell. A dropped cell has its reason and no features."""
    features, records = store.require_recipe().features, store.read_records()
    about = ["protein", *_list_used(records, ["condition"])]
    about += _list_used(records, _PLACES) if features.is_imported else ["field", *_PLACES]
    about += _OF_MOVIES if _list_used(records, ["position"]) else ()
    metadata = tabulate_metadata(records)
    unused = [name for name in FIELD_COLUMNS if name not in (*about, *features.columns)]
    for table in stream_cells(store, samples, dropped=True, every_frame=True):
        given = metadata.reindex(table["field"])
        yield _add_columns(table.drop(columns=unused), given, len(about))


def tabulate_means(store: Store, samples: Collection[Sample] | None = None) -> pd.DataFrame:
    """Give the raw mean of each profile feature, by protein and condition."""
    means = {
        (cells.protein, cells.condition): cells.fill_gaps().mean(axis=0, dtype=float)
        for cells in read_cells(store, samples)
    }
    if not means:
        raise PlastError(f"{store.folder.path} has no measured cells.")
    index = pd.MultiIndex.from_tuples(list(means), names=["protein", "condition"])
    columns = store.require_recipe().features.profile_columns
    return pd.DataFrame(np.array(list(means.values())), index, columns)


def tabulate_profiles(queries: Queries) -> pd.DataFrame:
    """Give each sample's unit vector, under the names of its features."""
    fit = queries.fit
    columns = np.take(fit.recipe.features.profile_columns, fit.model.coordinates)
    table = pd.DataFrame(fit.profiles.vectors, columns=columns)
    table.insert(0, "protein", fit.profiles.proteins)
    return fit.split_names(table)


def tabulate_fields(store: Store, condition: str | None = None) -> pd.DataFrame:
    """Give a row per field. Columns that no field has a use for are left out."""
    table = _tabulate_status(store)
    if store.movies.notes:
        rows = {r.id: (r.position, r.frame, r.seconds) for r in store.read_records()}
        frames = pd.DataFrame(map(rows.get, table["field"]), columns=["position", "frame", "time"])
        table = _add_columns(table, frames.astype({"time": float}), table.columns.get_loc("done"))
    metadata = tabulate_metadata(store.read_described()).reindex(table["field"], fill_value="")
    table = _add_columns(table, metadata, table.columns.get_loc("done"))
    unused = [name for name in _IF_USED if not table[name].any()]
    table = _add_columns(table, _tabulate_acquisitions(store, table["field"]), len(table.columns))
    if condition is not None:
        table = table[table["condition"] == condition].reset_index(drop=True)
    return table.drop(columns=unused)


def update_fields(
    project: ProjectView, table: pd.DataFrame, corrected: Collection[str]
) -> pd.DataFrame:
    """Give a table of `tabulate_fields` with the present counts and states of some fields."""
    is_corrected = table["field"].isin(corrected).to_numpy()
    now, changes = _tabulate_status(project.store, table["field"][is_corrected].tolist()), {}
    for name in now.columns[now.columns.get_loc("done") :]:
        column = table[name].array if name in table else np.zeros(len(table), now[name].dtype)
        if (column[is_corrected] != now[name].array).any():
            changes[name] = column.copy()
            changes[name][is_corrected] = now[name].array
    return table.assign(**changes)


def _tabulate_status(store: Store, among: Collection[str] | None = None) -> pd.DataFrame:
    table = store.read_status(among)
    table.insert(list(table).index("missed") + 1, "doubt", rate_doubt(table))
    table["dropped"] = [sum(reasons.values()) for reasons in table["dropped"]]
    table["notes"] = [" ".join(notes) for notes in table["notes"]]
    return table


def tabulate_metadata(records: Sequence[FieldRecord]) -> pd.DataFrame:
    """Give the other columns of a manifest or plate map, indexed by field."""
    rows = [dict(record.metadata) for record in records]
    return pd.DataFrame(rows, [record.id for record in records], dtype=str).fillna("")


def add_sample_metadata(table: pd.DataFrame, records: Sequence[FieldRecord]) -> pd.DataFrame:
    """Add a manifest's other columns to a table of samples.

    Where a sample's fields differ in one, it lists all their values, as in ``day 1; day 2``.
    """
    metadata = tabulate_metadata(records)
    if metadata.empty:
        return table
    by_sample = metadata.groupby([record.sample.name for record in records]).agg(
        lambda values: "; ".join(filter(None, dict.fromkeys(values)))
    )
    place = sum(name in table for name in Sample._fields)
    return _add_columns(table, by_sample.reindex(name_samples(table)), place)


def list_inputs(store: Store) -> Iterator[Path]:
    """List every file that a project was made from, which no output may replace."""
    folders = store.folder.image_folders
    yield from store.folder.made_from
    for images in folders:
        yield from (images.path, *images.tables.values())
    roots = {images.number: images.root for images in folders}
    for record in (one for one in store.read_records() if one.folder in roots):
        sources = record.restore(roots[record.folder]).sources.values()
        yield from (path for source in sources for path in source.all_paths)


def export_cells(
    store: Store, samples: Collection[Sample] | None, path: Path, for_pycytominer: bool
) -> None:
    """Write a row per cell; for pycytominer, only the kept ones, under the headings it expects."""
    from napari_plast.io.tables.write import rename_for_pycytominer, write_table

    chunks = stream_exported_cells(store, samples)
    if for_pycytominer:
        features = store.require_recipe().features.columns
        kept = (chunk[chunk["reason"] == ""] if "reason" in chunk else chunk for chunk in chunks)
        chunks = (rename_for_pycytominer(chunk, features) for chunk in kept)
    write_table(chunks, path)


def export_masks(
    store: Store, records: Sequence[FieldRecord], folder: Path, rois: bool, overwrite: bool
) -> None:
    """Write each field's bodies, corrected where they were."""
    from napari_plast.io.images.masks import is_exported_mask, write_mask, write_rois
    from napari_plast.io.outputs import check_output

    recipe = store.require_recipe()
    if recipe.features.is_imported or not recipe.has_cells:
        raise PlastError(f"{store.folder.path} has no masks: its cells were not outlined here.")
    store.require_finished()
    ending = "_rois.zip" if rois else "_mask.tif"
    paths = {
        one: folder / ("/".join(map(make_file_name, one.id.split("/"))) + ending).lstrip("/")
        for one in records
        if one.result
    }
    for path in paths.values():
        check_output(path, overwrite or is_exported_mask(path))
    for record, path in paths.items():
        bodies = decode_outlines(store.results.read_outlines(record)).bodies
        (write_rois if rois else write_mask)(bodies, path, overwrite)


def _tabulate_acquisitions(store: Store, fields: Sequence[str]) -> pd.DataFrame:
    if store.read_recipe() is None or store.require_recipe().features.is_imported:
        return pd.DataFrame()
    taken = store.results.read_acquisitions(store.read_records())
    table = pd.DataFrame([one.tabulate() for one in taken.values()], index=list(taken))
    return table.reindex(fields).dropna(axis=1, how="all")


def _list_used(records: Sequence[FieldRecord], names: Sequence[str]) -> list[str]:
    return [name for name in names if any(getattr(record, name) for record in records)]


def _add_columns(table: pd.DataFrame, more: pd.DataFrame, place: int) -> pd.DataFrame:
    """Insert columns at a place. One whose heading is taken gets ``_given`` after it."""
    if more.columns.empty:
        return table
    more = more.rename(columns=lambda name: f"{name}_given" if name in table else name)
    parts = [table.iloc[:, :place], more.set_axis(table.index), table.iloc[:, place:]]
    return pd.concat(parts, axis=1)
