"""The one table of cells, which every question about single cells groups by its columns."""

from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from napari_plast.analysis.populations import find_dark_cells, find_dim_cells
from napari_plast.analysis.replicates import name_replicates
from napari_plast.arrays import Vector
from napari_plast.features.noise_floor import remove_noise_floor
from napari_plast.model import Sample
from napari_plast.phrases import list_some
from napari_plast.project.recipe import FeatureColumns
from napari_plast.project.store.results import MeasuredField, stack_kept
from napari_plast.project.store.store import Store

FIELD_COLUMNS = {
    **dict.fromkeys(("protein", "condition", "field", "plate", "well", "replicate"), str),
    "position": str,
    "frame": int,
    "seconds": float,
    "folder": int,
}
"""What a cell has from its field. The frames of a movie share a ``position``."""

_ROWS_PER_CHUNK = 5000
_OTHER_SIZE = 1.3
_FEWEST_CELLS = 5


def tabulate_cells(
    fields: Sequence[MeasuredField],
    features: FeatureColumns,
    columns: Sequence[str] | None = None,
    dropped: bool = False,
) -> pd.DataFrame:
    """Give a row for each kept cell of some fields, or for each whole field or imported row.

    Its columns are the `FIELD_COLUMNS`; those of `CellTable`, where cells were outlined; and the
    features named in ``columns``, or all. With ``dropped``, those cells have rows too, with their
    ``reason`` and no features.
    """
    counts = [len(field.cells.get("cell", field.features)) for field in fields]
    about = {
        name: pd.Series(
            [getattr(f.record, "id" if name == "field" else name) for f in fields], dtype=kind
        )
        for name, kind in FIELD_COLUMNS.items()
    }
    table = (
        pd.DataFrame(about).take(np.repeat(np.arange(len(fields)), counts)).reset_index(drop=True)
    )
    for name in fields[0].cells if fields else ():
        table[name] = np.concatenate([field.cells[name] for field in fields])
    is_kept = (table["reason"] == "").to_numpy() if "reason" in table else np.ones(len(table), bool)
    names = features.columns if columns is None else columns
    chosen = slice(None) if columns is None else [features.columns.index(name) for name in names]
    values = np.full((len(table), len(names)), np.nan, np.float32)
    if fields:
        values[is_kept] = np.concatenate([field.features[:, chosen] for field in fields])
    # An imported table may have a feature that is called as one of ours.
    table = table.drop(columns=[name for name in names if name in table])
    table = pd.concat([table, pd.DataFrame(values, columns=names)], axis=1)
    return table if dropped else table[is_kept].reset_index(drop=True)


def stream_cells(
    store: Store,
    samples: Collection[Sample] | None = None,
    columns: Sequence[str] | None = None,
    dropped: bool = False,
    every_frame: bool = False,
) -> Iterator[pd.DataFrame]:
    """Give `tabulate_cells` of some stored samples, or of all, a few at a time.

    Of a movie there is only the first frame, unless ``every_frame`` is asked for.
    """
    features = store.require_recipe().features
    store.require_finished()
    read = store.results.read_frames if every_frame else store.results.read_samples
    waiting: list[MeasuredField] = []
    rows = 0
    for fields in read(store.read_records(samples), features):
        if rows > _ROWS_PER_CHUNK:
            yield tabulate_cells(waiting, features, columns, dropped)
            waiting, rows = [], 0
        waiting += fields
        rows += sum(len(field.features) + 1 for field in fields)
    yield tabulate_cells(waiting, features, columns, dropped)


def read_cell_table(
    store: Store,
    samples: Collection[Sample] | None,
    columns: Sequence[str],
    every_frame: bool = False,
) -> pd.DataFrame:
    """Give the kept cells of `stream_cells` as one table, with a few of their features."""
    return pd.concat(stream_cells(store, samples, columns, False, every_frame), ignore_index=True)


def add_populations(cells: pd.DataFrame) -> pd.DataFrame:
    """Add each cell's ``signal``, its brightness net of noise, and ``is_dim`` and ``is_dark``.

    A dim cell belongs to a population that has far less signal than the rest of its sample. It is
    also dark if that population shows no protein clearly, and so has no pattern to measure.
    """
    is_dim, is_dark = np.zeros((2, len(cells)), bool)
    if cells.empty:
        return cells.assign(signal=0.0, is_dim=is_dim, is_dark=is_dark)
    noise, names = cells["noise"].to_numpy(float), name_replicates(cells).to_numpy(str)
    signal = remove_noise_floor(cells["brightness"].to_numpy(float), noise)
    peak = cells["peak"].to_numpy(float)
    for rows in cells.groupby(["protein", "condition"]).indices.values():
        is_dim[rows] = find_dim_cells(signal[rows], noise[rows], names[rows])
        is_dark[rows] = find_dark_cells(is_dim[rows], signal[rows], peak[rows], noise[rows])
    return cells.assign(signal=signal, is_dim=is_dim, is_dark=is_dark)


def leave_out_dark(cells: pd.DataFrame) -> tuple[pd.DataFrame, dict[Sample, str]]:
    """Give the cells that are not ``is_dark``, and a remark on each sample that had some."""
    dark = cells.groupby(["protein", "condition"])["is_dark"].mean()
    remarks = {Sample(*name): describe_dark(dark[name]) for name in dark.index[dark > 0]}
    return cells[~cells["is_dark"]], remarks


def describe_dark(share: float, whose: str = "its cells", fate: str = "are left out") -> str:
    """Say that a sample is of two populations."""
    return f"two populations: {share:.0%} of {whose} are dark, and {fate}"


def note_dark(remarks: Mapping[Sample, str]) -> list[str]:
    """Give those remarks as one note, for a table whose rows have none."""
    said = [f"{sample.name} has {remark}" for sample, remark in remarks.items()]
    return [f"{list_some(said, 3)}."] if said else []


def find_diameters(fields: Sequence[MeasuredField]) -> Vector:
    """Give each kept cell of a sample the typical diameter in its field, in that field's pixels.

    That is the diameter that the field was measured at, unless its cells' areas give quite another,
    as those of rods and swollen cells do. A field with few cells goes by its sample's areas.
    """
    counts = [len(field.features) for field in fields]
    usual = np.repeat([field.acquisition.diameter for field in fields], counts)
    sizes = 2 * np.sqrt(stack_kept(fields, "area") / np.pi) / usual
    typical = [
        np.full(len(own), np.median(own if len(own) >= _FEWEST_CELLS else sizes))
        for own in np.split(sizes, np.cumsum(counts))
        if len(own)
    ]
    scale = np.concatenate([[], *typical])
    return np.asarray(usual * np.where(np.abs(np.log(scale)) < np.log(_OTHER_SIZE), 1, scale))
