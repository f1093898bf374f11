"""A project's cells, feature means and masks, for other tools."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from napari_plast.errors import PlastError
from napari_plast.io.images.masks import require_replaceable, write_mask, write_rois
from napari_plast.project.pipeline.fit import read_cells
from napari_plast.project.recipe import FeatureColumns
from napari_plast.project.store.outline_files import decode_outlines
from napari_plast.project.store.results import StoredField
from napari_plast.project.store.stamps import make_file_name
from napari_plast.project.store.store import Storage

_PLACES = ("protein", "field", "plate", "well", "replicate")
_ROWS_PER_CHUNK = 5000


def tabulate_cells(
    storage: Storage, proteins: Collection[str] | None = None
) -> Iterator[pd.DataFrame]:
    """Give chunks of a row per cell. A dropped cell has its reason and no features."""
    features = storage.require_recipe().features
    waiting: list[StoredField] = []
    rows = 0
    for fields in storage.results.read_measured(features, proteins):
        waiting += fields
        if (rows := rows + sum(len(field.features) + 1 for field in fields)) > _ROWS_PER_CHUNK:
            yield _tabulate_fields(waiting, features)
            waiting, rows = [], 0
    yield _tabulate_fields(waiting, features)


def tabulate_means(storage: Storage, by_replicate: bool = False) -> pd.DataFrame:
    """Give the raw mean of each profile feature, indexed by protein and perhaps replicate."""
    features = storage.require_recipe().features
    means = {}
    for cells in read_cells(storage, features):
        values = cells.fill_gaps()
        replicates = cells.replicates if by_replicate else np.full(len(cells), "")
        for replicate in np.unique(replicates).tolist():
            means[cells.protein, replicate] = values[replicates == replicate].mean(
                axis=0, dtype=float
            )
    if not means:
        raise PlastError(f"{storage.folder.path} has no measured cells.")
    index = pd.MultiIndex.from_tuples(list(means), names=["protein", "replicate"])
    columns = np.compress(features.profile_mask, features.columns)
    table = pd.DataFrame(np.array(list(means.values())), index, columns)
    return table if by_replicate else table.droplevel("replicate")


def export_masks(
    storage: Storage, folder: Path, rois: bool = False, overwrite: bool = False
) -> int:
    """Write each field's bodies, corrected where they were, and give the number of files."""
    if storage.folder.source is None or not storage.require_recipe().has_cells:
        raise PlastError(f"{storage.folder.path} has no masks: its cells were not outlined here.")
    ending = "_rois.zip" if rois else "_mask.tif"
    paths = {
        field_id: folder / ("/".join(map(make_file_name, field_id.split("/"))) + ending).lstrip("/")
        for field_id in storage.results.read_keys()
    }
    for path in () if overwrite else paths.values():
        require_replaceable(path)
    corrections = {correction.key: correction.data for correction in storage.corrections.list_all()}
    applied = storage.results.read_applied_corrections()
    for field_id, path in paths.items():
        data = (
            corrections.get(applied.get(field_id, "")) or storage.results.read_outlines(field_id)[0]
        )
        assert data is not None
        (write_rois if rois else write_mask)(decode_outlines(data).bodies, path)
    return len(paths)


def _tabulate_fields(fields: Sequence[StoredField], features: FeatureColumns) -> pd.DataFrame:
    counts = [len(field.cells.get("cell", field.features)) for field in fields]
    places = ("protein",) if features.name == "imported" else _PLACES
    about = pd.DataFrame(
        {name: np.repeat([getattr(field, name) for field in fields], counts) for name in places},
        dtype=str,
    )
    for name in next((field.cells for field in fields if field.cells), {}):
        column = [value for field in fields for value in field.cells.get(name, ())]
        kind = {"cell": int, "area": int, "reason": str}.get(name, float)
        about[name] = pd.Series(column, dtype=kind)
    values = np.full((len(about), len(features.columns)), np.nan, np.float32)
    is_kept = (about["reason"] == "").to_numpy() if "reason" in about else slice(None)
    if len(about):
        values[is_kept] = np.concatenate([field.features for field in fields])
    return pd.concat([about, pd.DataFrame(values, columns=features.columns)], axis=1)
