"""Reading features that were measured elsewhere."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from napari_plast.arrays import Matrix
from napari_plast.errors import PlastError
from napari_plast.io import limits
from napari_plast.io.names import list_some, report_dates, unguard_formula
from napari_plast.io.tables.files import (
    PARQUET,
    WORKBOOKS,
    Row,
    Sheet,
    check_cell_count,
    fold_heading,
    open_unpacked,
    read_sheets,
    report_damage,
    stream_text,
)
from napari_plast.io.tables.numbers import choose_decimal_mark, parse_numbers
from napari_plast.io.tables.read import choose_sheet, name_columns, stream_rows

_START_BYTES = 8_000_000
_BATCH_CELLS = 1_000_000
_PROTEIN = ("protein", "metadata_protein")
_TOTALS = ("total", "grand total", "sum", "mean", "average")
_NAMING = re.compile(r".*(protein|gene|strain|orf|name|entrez|target).*")
_UNNAMED = re.compile(r"column \d+|Unnamed: \d+|__index_level_\d+__")
_BOOKKEEPING = re.compile(
    r"metadata.*|(plate|well|replicate|field|frame|cell|image|object)(id|number|index)?"
    r"|numberobjectnumber|label|index"
)


@dataclass(frozen=True)
class FeatureTable:
    """A row per cell or protein. Missing and infinite values are NaN."""

    proteins: NDArray[np.str_]
    columns: tuple[str, ...]
    values: Matrix
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Batches:
    """A table in pieces, each a list of columns, so that its text is never in memory at once."""

    names: Row
    pieces: Iterator[list[pa.Array]]
    decimal: str = "."


def read_feature_table(path: Path) -> FeatureTable:
    """Read a table whose first column, or one named ``protein``, names each row's protein.

    The numeric columns are the features, except for bookkeeping such as ``plate``, ``cell`` and
    ``Metadata_…``. The notes tell what was left out.
    """
    with open_unpacked(path, limits.MAX_FEATURE_TABLE_BYTES) as stream:
        start = stream.read(_START_BYTES)
        stream.seek(0)
        if start.startswith(WORKBOOKS):
            return _collect(path, _open_sheets(path, read_sheets(path, _PROTEIN)))
        if start.startswith(PARQUET):
            try:
                return _collect(path, _open_parquet(path, stream))
            except pa.ArrowException as error:
                raise report_damage(path, error) from error
        with stream_text(path, stream, start, _PROTEIN) as sheet:
            return _collect(path, _open_sheets(path, [sheet]))


def _open_sheets(path: Path, sheets: list[Sheet]) -> _Batches:
    sheet = choose_sheet(path, sheets, _PROTEIN)
    headings, rows = stream_rows(path, sheet, _PROTEIN)
    pieces = iter(lambda: list(islice(rows, 1 + _BATCH_CELLS // len(headings))), [])
    first = next(pieces, [])
    sample = chain.from_iterable(r[1:] for r in first[:: 1 + len(first) * len(headings) // 50_000])
    return _Batches(
        name_columns(path, headings, _PROTEIN),
        map(_transpose, chain([first] if first else [], pieces)),
        choose_decimal_mark(path, sample, sheet.separator),
    )


def _transpose(rows: list[Row]) -> list[pa.Array]:
    cells = pa.array(rows, pa.list_(pa.string())).flatten()
    cells = cells.take(np.arange(len(cells)).reshape(len(rows), -1).T.ravel())
    return [cells.slice(start, len(rows)) for start in range(0, len(cells), len(rows))]


def _open_parquet(path: Path, stream: IO[bytes]) -> _Batches:
    import pyarrow.parquet as pq

    file = pq.ParquetFile(stream)
    schema = file.schema_arrow
    check_cell_count(path, file.metadata.num_rows * len(schema), limits.MAX_FEATURE_VALUES)
    # pandas shows its index first, but stores it last.
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    order = sorted(range(len(schema)), key=lambda column: schema.names[column] not in index)
    pieces = ([batch.column(i) for i in order] for batch in file.iter_batches(batch_size=4096))
    return _Batches(name_columns(path, [schema.names[i].strip() for i in order], _PROTEIN), pieces)


def _collect(path: Path, batches: _Batches) -> FeatureTable:
    first = next(batches.pieces, None)
    if first is None:
        raise PlastError(f"{path} has a header but no rows: check that it is the right file.")
    names = batches.names
    naming = _find_protein_column(path, batches, first)
    others = [index for index in range(len(names)) if index != naming]
    measured = [index for index in others if not _is_bookkeeping(names[index])]

    proteins: list[str] = []
    blocks = []
    words = np.zeros(len(measured), int)
    first_word: dict[int, tuple[str, str]] = {}
    for columns in chain([first], batches.pieces):
        labels = _read_names(columns[naming])
        check_cell_count(
            path, (len(proteins) + len(labels)) * len(names), limits.MAX_FEATURE_VALUES
        )
        is_data = np.array([label != names[naming] for label in labels], bool)
        block = np.empty((len(measured), len(labels)))
        for place, index in enumerate(measured):
            block[place], is_word = parse_numbers(columns[index], batches.decimal)
            if (rows := np.flatnonzero(is_word & is_data)).size:
                words[place] += rows.size
                first_word.setdefault(place, (str(columns[index][rows[0]]), labels[rows[0]]))
        proteins += labels
        blocks.append(block)

    numbers = sum(np.count_nonzero(~np.isnan(block), axis=1) for block in blocks)
    is_feature = np.asarray(numbers > words)
    for place, (word, protein) in first_word.items():
        if is_feature[place]:
            raise PlastError(
                f"In {path}, the column '{names[measured[place]]}' holds numbers, but "
                f"'{word[:40]}' for {protein}: correct or empty that cell."
            )
    if not is_feature.any():
        raise PlastError(
            f"{path} has no columns of numbers: give a table with the protein in its first "
            "column and a feature in each of the others."
        )
    features = tuple(names[measured[place]] for place in np.flatnonzero(is_feature))
    left_out = [names[index] for index in others if names[index] not in set(features)]
    notes = [f"Not read as features: {list_some(left_out, 10)}."] if left_out else []
    values = np.concatenate([blocks.pop(0)[is_feature].T for _ in range(len(blocks))])
    return _drop_unusable(path, FeatureTable(np.array(proteins), features, values, tuple(notes)))


def _is_bookkeeping(name: str) -> bool:
    return bool(_UNNAMED.fullmatch(name) or _BOOKKEEPING.fullmatch(fold_heading(name)))


def _read_names(column: pa.Array) -> Row:
    return [unguard_formula((name or "").strip()) for name in column.cast(pa.string()).to_pylist()]


def _find_protein_column(path: Path, batches: _Batches, columns: list[pa.Array]) -> int:
    names = batches.names
    for name in _PROTEIN:
        if name in names:
            return names.index(name)
    if all(re.fullmatch(r"-?\d*[.,]\d+(e[-+]?\d+)?", name, re.I) for name in names[1:] or [""]):
        raise PlastError(f"{path} has no header: add a first row that names its columns.")
    for index, name in enumerate(names[:2]):
        is_text = parse_numbers(columns[index], batches.decimal)[1].any()
        if is_text or (index == 0 and _NAMING.fullmatch(name.casefold())):
            return index
        if not _UNNAMED.fullmatch(name):
            break
    raise PlastError(
        f"The first column of {path}, '{names[0]}', holds numbers, not proteins: add a column "
        "named 'protein', or give that name to this one."
    )


def _drop_unusable(path: Path, table: FeatureTable) -> FeatureTable:
    values, notes = table.values, list(table.notes)
    missing = ~np.isfinite(values)
    values[missing] = np.nan
    named, filled = table.proteins != "", ~missing.all(axis=1)
    if unnamed := np.count_nonzero(filled & ~named):
        notes.append(f"{unnamed:,} rows name no protein and were left out.")
    if (empty := table.proteins[named & ~filled]).size:
        notes.append(f"Rows with no value were left out: {list_some(dict.fromkeys(empty))}.")
    kept = named & filled
    if (is_total := np.isin(np.char.lower(table.proteins), _TOTALS)).any():
        notes.append("A row of totals or averages was left out.")
        kept &= ~is_total
    if not kept.any():
        raise PlastError(f"No row of {path} has both a protein and a number: check its columns.")
    if gaps := np.count_nonzero(missing[kept]):
        notes.append(f"{gaps:,} values are missing or infinite.")
    notes += report_dates(table.proteins[kept].tolist(), path.name)
    values = values if kept.all() else values[kept]
    return FeatureTable(table.proteins[kept], table.columns, values, tuple(notes))
