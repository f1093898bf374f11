"""Reading features that were measured elsewhere."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain, compress, islice
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from napari_plast.arrays import Mask, Matrix
from napari_plast.errors import PlastError, Remedy
from napari_plast.io import limits
from napari_plast.io.names import fold_name, is_total, report_dates, unguard_formula
from napari_plast.io.tables import files
from napari_plast.io.tables.columns import find_well, fold_column, settle_barcodes
from napari_plast.io.tables.conditions import is_condition_heading, is_measured, read_conditions
from napari_plast.io.tables.database import SQLITE, read_database
from napari_plast.io.tables.feature_columns import choose_features, find_labels
from napari_plast.io.tables.files import Row, Sheet, check_cell_count
from napari_plast.io.tables.numbers import choose_decimal_mark, parse_numbers
from napari_plast.io.tables.read import choose_sheet, name_columns, stream_rows
from napari_plast.io.tables.replicates import DATES, read_replicates
from napari_plast.model import Pairs
from napari_plast.phrases import list_some

LABELS = ("protein", "condition", "plate", "well", "replicate")

_START_BYTES = 8_000_000
_BATCH_CELLS = 1_000_000
_EXPECTED = ("protein", "metadata_protein")
_MISWRITTEN = re.compile(r"\(?[\d.,]+[-)%]")


@dataclass(frozen=True)
class FeatureTable:
    """A row per cell, well or protein. Missing and infinite values are NaN.

    Attributes
    ----------
    labels
        Each row's ``protein``, ``condition``, ``plate``, ``well`` and ``replicate``, empty where
        unknown. Only a row with a well can lack the protein.
    factors
        The columns such as ``genotype`` that have one value in all rows, each with that.
    """

    labels: pd.DataFrame
    columns: tuple[str, ...]
    values: Matrix
    notes: tuple[str, ...] = ()
    factors: Pairs = ()


@dataclass(frozen=True)
class _Batches:
    """A table in pieces, each a list of columns, so that its text is never in memory at once."""

    names: Row
    pieces: Iterator[list[pa.Array]]
    decimal: str = "."


def read_feature_table(
    path: Path, protein: str | None = None, has_map: bool = False, own: Collection[str] = ()
) -> FeatureTable:
    """Read a table of features, as CellProfiler, CytoTable, pycytominer or a spreadsheet saves it.

    The numeric columns are the features, except places, ids, parents, timings and
    ``Metadata_…``. The notes tell what was left out.

    Parameters
    ----------
    protein
        The column that names the proteins. By default it is the one headed ``protein``, else a
        first column of names, else one such as ``Metadata_Gene``; else only wells are known.
    has_map
        Whether a plate map will name the proteins, so that a row needs only a well.
    own
        The names of this package's features, by which its exports are known.
    """
    with _open_batches(path) as batches:
        first = next(batches.pieces, None)
        if first is None:
            raise PlastError(f"{path} has a header but no rows: check that it is the right file.")
        names = batches.names

        def is_text(name: str) -> bool:
            return bool(parse_numbers(first[names.index(name)], batches.decimal)[1].any())

        def read_cells(name: str) -> list[str]:
            return list(_read_names(first[names.index(name)]))

        columns = find_labels(
            path, names, is_text, lambda name: len(set(read_cells(name))), protein, has_map
        )
        conditions = [
            name
            for name in filter(is_condition_heading, names)
            if "metadata" in name.lower() or not is_measured(read_cells(name))
        ]
        dates = [name for name in names if fold_column(name) in DATES]
        texts = list(dict.fromkeys([*columns.values(), *conditions, *dates]))
        batches = replace(batches, pieces=chain([first], batches.pieces))
        table = _collect(path, batches, texts, choose_features(names, texts, own), columns)
    labels, notes = _read_labels(path, table.labels, columns, has_map)
    factors = _find_factors(table, [name for name in conditions if name not in columns.values()])
    used = {*columns.values(), *table.columns}
    if left_out := [name for name in names if name not in used]:
        notes += (f"Not read as features: {list_some(left_out, 10)}.",)
    needed = ["protein", "well"] if has_map or "protein" not in columns else ["protein"]
    is_named = (labels[needed] != "").any(axis=1).to_numpy()
    return _drop_unusable(
        path, replace(table, labels=labels, notes=notes, factors=factors), is_named
    )


@contextmanager
def _open_batches(path: Path) -> Iterator[_Batches]:
    with files.open_unpacked(path, limits.MAX_FEATURE_TABLE_BYTES) as stream:
        start = stream.read(_START_BYTES)
        stream.seek(0)
        if start.startswith(SQLITE):
            yield _open_database(path)
        elif start.startswith(files.WORKBOOKS):
            yield _open_sheets(path, files.read_sheets(path, _EXPECTED))
        elif start.startswith(files.PARQUET):
            try:
                yield _open_parquet(path, stream)
            except pa.ArrowException as error:
                raise files.report_damage(path, error) from error
        else:
            with files.stream_text(path, stream, start, _EXPECTED) as sheet:
                yield _open_sheets(path, [sheet])


def _open_sheets(path: Path, sheets: list[Sheet]) -> _Batches:
    sheet = _join_object_names(choose_sheet(path, sheets, _EXPECTED))
    headings, rows = stream_rows(path, sheet, _EXPECTED)
    pieces = iter(lambda: list(islice(rows, 1 + _BATCH_CELLS // len(headings))), [])
    first = next(pieces, [])
    sample = chain.from_iterable(r[1:] for r in first[:: 1 + len(first) * len(headings) // 50_000])
    return _Batches(
        name_columns(path, headings, _EXPECTED),
        map(_transpose, chain([first] if first else [], pieces)),
        choose_decimal_mark(path, sample, sheet.separator),
    )


def _join_object_names(sheet: Sheet) -> Sheet:
    """CellProfiler heads a file of several objects twice: by object, and by measurement."""
    objects, *rows = sheet.rows
    if not (rows and "ImageNumber" in rows[0] and len(objects) == len(rows[0]) and all(objects)):
        return sheet
    headings = [f"{kind}_{name}" for kind, name in zip(objects, rows[0], strict=True)]
    return replace(sheet, rows=[headings, *rows[1:]])


def _transpose(rows: list[Row]) -> list[pa.Array]:
    cells = pa.array(rows, pa.list_(pa.string())).flatten()
    cells = cells.take(np.arange(len(cells)).reshape(len(rows), -1).T.ravel())
    return [cells.slice(start, len(rows)) for start in range(0, len(cells), len(rows))]


def _open_database(path: Path) -> _Batches:
    cells = read_database(path)
    # SQLite lets a column hold both numbers and text, such as "nan".
    columns = [
        pa.array(column.astype("string") if column.dtype == object else column)
        for _, column in cells.items()
    ]
    return _Batches(list(cells.columns), iter([columns] if len(cells) else []))


def _open_parquet(path: Path, stream: IO[bytes]) -> _Batches:
    import pyarrow.parquet as pq

    file = pq.ParquetFile(stream)
    schema = file.schema_arrow
    names = schema.names
    check_cell_count(path, file.metadata.num_rows * len(schema), limits.MAX_FEATURE_VALUES)
    # pandas shows its index first, but stores it last.
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    order = sorted(range(len(schema)), key=lambda column: names[column] not in index)
    pieces = ([batch.column(i) for i in order] for batch in file.iter_batches(batch_size=4096))
    return _Batches(name_columns(path, [names[i].strip() for i in order], _EXPECTED), pieces)


def _collect(
    path: Path, batches: _Batches, texts: Row, measured: Row, columns: dict[str, str]
) -> FeatureTable:
    """Read the columns ``texts`` as text, and those of ``measured`` that mostly hold numbers."""
    place = {name: index for index, name in enumerate(batches.names)}
    naming = columns.get("protein", texts[0])
    labels, blocks, count = [], [], 0
    words = np.zeros(len(measured), int)
    first_word: dict[int, tuple[str, str]] = {}
    for piece in batches.pieces:
        labels.append(pd.DataFrame({name: _read_names(piece[place[name]]) for name in texts}))
        names = labels[-1][naming].to_numpy()
        check_cell_count(path, count := count + len(names) * len(piece), limits.MAX_FEATURE_VALUES)
        is_data = ~_find_totals(labels[-1][naming]) & (names != naming)
        block = np.empty((len(measured), len(names)))
        for at, name in enumerate(measured):
            block[at], is_word = parse_numbers(piece[place[name]], batches.decimal)
            if (rows := np.flatnonzero(is_word & is_data)).size:
                words[at] += rows.size
                first_word.setdefault(at, (str(piece[place[name]][rows[0]]), names[rows[0]]))
        blocks.append(block)

    numbers = np.sum([np.count_nonzero(~np.isnan(block), axis=1) for block in blocks], axis=0)
    is_feature = numbers > words
    for at, (word, protein) in first_word.items():
        if is_feature[at] or (numbers[at] and _MISWRITTEN.fullmatch(word)):
            raise PlastError(
                f"In {path}, the column '{measured[at]}' holds numbers, but '{word[:40]}' for "
                f"{protein}: correct or empty that cell."
            )
    if not is_feature.any():
        raise PlastError(
            f"{path} has no columns of measurements: give a table with the protein in its first "
            "column and a feature in each of the others."
        )
    features = tuple(compress(measured, is_feature))
    values = np.concatenate([blocks.pop(0)[is_feature].T for _ in range(len(blocks))])
    return FeatureTable(pd.concat(labels, ignore_index=True), features, values)


def _read_names(column: pa.Array) -> NDArray[np.object_]:
    coded = column.cast(pa.string()).fill_null("").dictionary_encode()
    names = [unguard_formula(name.strip()) for name in coded.dictionary.to_pylist()]
    return np.asarray(np.array(names, object)[coded.indices.to_numpy()])


def _find_totals(names: pd.Series) -> Mask:
    return np.asarray(names.isin(list(filter(is_total, names.unique()))))


def _read_labels(
    path: Path, texts: pd.DataFrame, columns: dict[str, str], has_map: bool
) -> tuple[pd.DataFrame, tuple[str, ...]]:
    records = texts.drop_duplicates().to_dict("records")
    columns = settle_barcodes(records, columns, has_map and "plate" not in columns)
    conditions, notes = read_conditions(records, columns, path.name, has_map)
    replicates, of_days = read_replicates(records, columns, conditions, path.name)
    notes += of_days
    distinct = pd.DataFrame(
        {m: [r[columns[m]] if m in columns else "" for r in records] for m in LABELS}
        | {"condition": conditions, "well": [find_well(record, columns) for record in records]}
        | {"replicate": replicates}
    )
    if columns.get("protein", "protein") != "protein":
        notes += (f"The proteins are named by the column {columns['protein']}.",)
    elif "protein" not in columns and not has_map:
        notes += (
            f"No column names the proteins, so each well is one; see {Remedy.PROTEIN} and "
            f"{Remedy.PLATE_MAP}.",
        )
    rows = texts.groupby(list(texts.columns), sort=False).ngroup()
    return distinct.take(rows).reset_index(drop=True), notes


def _find_factors(table: FeatureTable, headings: Row) -> Pairs:
    rows = table.labels[~np.isnan(table.values).all(axis=1)] if headings else table.labels
    levels = {name: set(rows[name].unique()) - {""} for name in headings}
    return tuple((h, min(own)) for h, own in levels.items() if len(set(map(fold_name, own))) == 1)


def _drop_unusable(path: Path, table: FeatureTable, is_named: Mask) -> FeatureTable:
    values, labels, notes = table.values, table.labels, list(table.notes)
    missing = ~np.isfinite(values)
    values[missing] = np.nan
    filled = ~missing.all(axis=1)
    totals = _find_totals(labels["protein"]) | _find_totals(labels["well"])
    if unnamed := np.count_nonzero(filled & ~is_named):
        notes.append(f"{unnamed:,} rows name no protein and were left out.")
    names = labels["protein"].where(labels["protein"] != "", labels["well"])
    if len(empty := names[is_named & ~filled]):
        notes.append(
            f"{len(empty):,} rows with no value were left out: {list_some(empty.unique())}."
        )
    if totals.any():
        notes.append(f"Totals or averages were left out: {list_some(names[totals].unique())}.")
    kept = is_named & filled & ~totals
    if not kept.any():
        raise PlastError(f"No row of {path} has both a protein and a number: check its columns.")
    if gaps := np.count_nonzero(missing[kept]):
        notes.append(f"{gaps:,} values are missing or infinite.")
    notes += report_dates(labels["protein"][kept].unique(), path.name)
    values = values if kept.all() else values[kept]
    labels = labels[kept].reset_index(drop=True)
    return replace(table, labels=labels, values=values, notes=tuple(notes))
