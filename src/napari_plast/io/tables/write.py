"""Writing tables, so that names stay text and numbers stay numbers."""

from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from napari_plast.errors import PlastError
from napari_plast.io.names import guard_formula
from napari_plast.io.outputs import writing_output
from napari_plast.io.tables.feature_columns import FEATURE_PREFIX, OBJECTS

_SHEET_ROWS, _SHEET_COLUMNS = 1_048_576, 16_384
_METADATA = "Metadata_"


def write_table(table: pd.DataFrame | Iterable[pd.DataFrame], path: Path) -> None:
    """Write a table, or chunks with the same columns, in the format that the ending names.

    In CSV and TSV, text that a spreadsheet would run as a formula gets a leading apostrophe,
    which `read_table` takes off again.
    """
    check_table_ending(path)
    chunks = iter([table] if isinstance(table, pd.DataFrame) else table)
    first = next(chunks, pd.DataFrame())
    with writing_output(path) as draft:
        _WRITERS[path.suffix.lower()](chain([first], chunks), draft)


def check_table_ending(path: Path) -> None:
    """Refuse an ending that `write_table` does not know, before the work of making the table."""
    if path.suffix.lower() not in _WRITERS:
        raise PlastError(f"Cannot tell the format of {path}: end it in {', '.join(_WRITERS)}.")


def write_profiles(table: pd.DataFrame, path: Path, metadata_prefix: bool = False) -> None:
    """Write profiles as a table or, with the ending .h5ad, as AnnData.

    Columns that are not numeric are metadata. ``metadata_prefix`` names the columns as
    `rename_for_pycytominer` does.
    """
    if metadata_prefix:
        table = rename_for_pycytominer(table, table.select_dtypes("number").columns)
    metadata = list(table.select_dtypes(exclude="number").columns)
    if path.suffix.lower() == ".h5ad":
        from napari_plast.io.tables.h5ad import write_h5ad

        write_h5ad(table.drop(columns=metadata), table[metadata], path)
    else:
        write_table(table, path)


def rename_for_pycytominer(table: pd.DataFrame, features: Collection[str]) -> pd.DataFrame:
    """Put ``Cells_`` before each feature and ``Metadata_`` before every other column.

    The plate and well are named as pycytominer expects: ``Metadata_Plate``, ``Metadata_Well``.
    """
    measured = set(features)

    def rename(name: str) -> str:
        if name in measured:
            return name if name.startswith(OBJECTS) else FEATURE_PREFIX + name
        return _METADATA + {"plate": "Plate", "well": "Well"}.get(
            name, name.removeprefix(_METADATA)
        )

    return table.rename(columns=rename)


def _write_text(chunks: Iterator[pd.DataFrame], path: Path, separator: str) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        for number, chunk in enumerate(chunks):
            safe = chunk.copy(deep=False)
            for name in chunk.select_dtypes(exclude=["number", "bool"]).columns:
                safe[name] = chunk[name].map(_guard_cell)
            headings = [guard_formula(str(name)) for name in chunk.columns]
            safe.to_csv(
                file,
                sep=separator,
                index=False,
                header=headings if number == 0 else False,
                lineterminator="\n",
            )


def _guard_cell(value: object) -> object:
    # The csv module leaves a lone carriage return unquoted, and a spreadsheet starts a row there.
    return guard_formula(value.replace("\r", "\n")) if isinstance(value, str) else value


def _write_parquet(chunks: Iterator[pd.DataFrame], path: Path) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    # An empty chunk does not tell which of its columns are text.
    for chunk in chunks:
        if len(chunk):
            break
    first = pa.Table.from_pandas(chunk, preserve_index=False)
    with pq.ParquetWriter(path, first.schema) as writer:
        writer.write_table(first)
        for chunk in filter(len, chunks):
            writer.write_table(pa.Table.from_pandas(chunk, first.schema, preserve_index=False))


def _write_workbook(chunks: Iterator[pd.DataFrame], path: Path) -> None:
    from xlsxturbo import df_to_xlsx

    parts, rows = [], 0
    for chunk in chunks:
        parts.append(chunk)
        if (rows := rows + len(chunk)) >= _SHEET_ROWS or chunk.shape[1] > _SHEET_COLUMNS:
            raise PlastError(
                f"A worksheet holds only {_SHEET_ROWS:,} rows and {_SHEET_COLUMNS:,} columns: "
                "write this table as .csv or .parquet."
            )
    table = pd.concat([part for part in parts if len(part)] or parts[:1]).rename(columns=str)
    # With the format of text, a name stays text even when its cell is edited.
    texts = table.select_dtypes(exclude=["number", "bool"])
    as_text: Any = {"num_format": "@"}
    # A worksheet has no infinity, and an empty cell would mean that nothing was measured.
    numbers = table.select_dtypes("floating")
    for name in numbers.columns[np.isinf(numbers).any()]:
        table[name] = table[name].astype(object).replace({np.inf: "inf", -np.inf: "-inf"})
    try:
        df_to_xlsx(
            table,
            path,
            freeze_panes=True,
            header_format={"quote_prefix": True},
            constant_memory=True,
            column_formats=dict.fromkeys(texts, as_text),
            compression_level=1,
        )
    except BaseException as error:
        # If the disk of its temporary file fills, the library raises a class that has no import.
        if type(error).__name__ == "PanicException":
            raise OSError(str(error)) from None
        raise


_WRITERS: dict[str, Callable[[Iterator[pd.DataFrame], Path], None]] = {
    ".csv": partial(_write_text, separator=","),
    ".tsv": partial(_write_text, separator="\t"),
    ".parquet": _write_parquet,
    ".xlsx": _write_workbook,
}
