"""CellProfiler's SQLite databases, with a table of images and one for each kind of object."""

import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd

from napari_plast.errors import PlastError
from napari_plast.io import limits
from napari_plast.io.file_locks import lacks_locks
from napari_plast.io.tables.files import Row, check_cell_count, report_damage
from napari_plast.phrases import list_some

SQLITE = b"SQLite format"
_IMAGE_KEYS = ("TableNumber", "ImageNumber")


def read_database(path: Path) -> pd.DataFrame:
    """Give a row for each object, joined with its parents and with its image's metadata."""
    address = f"{path.absolute().as_uri()}?mode=ro&nolock={lacks_locks(path):d}"
    try:
        with closing(sqlite3.connect(address, uri=True)) as database:
            return _join(path, database)
    except (sqlite3.Error, pd.errors.DatabaseError, pd.errors.MergeError) as error:
        raise report_damage(path, error) from error


def _join(path: Path, database: sqlite3.Connection) -> pd.DataFrame:
    names = [n for (n,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
    columns = {
        name: [c for (c,) in database.execute("SELECT name FROM pragma_table_info(?)", [name])]
        for name in names
    }
    numbers = {n: own for n in names if (own := _find_number(_name_kind(n), columns[n]))}
    child = next(
        (
            n
            for n in numbers
            if all(_link(n, other) in columns[n] for other in numbers.keys() - {n})
        ),
        None,
    )
    if child is None:
        raise PlastError(
            f"Cannot tell which tables of {path} ({list_some(names)}) make a cell: join them into "
            "one Parquet file with CytoTable, and import that."
        )
    (count,) = database.execute(f"SELECT count(*) FROM {_quote(child)}").fetchone()
    width = sum(len(columns[name]) for name in numbers)
    check_cell_count(path, count * width, limits.MAX_FEATURE_VALUES)

    def read(name: str, wanted: Row) -> pd.DataFrame:
        query = f"SELECT {', '.join(map(_quote, wanted))} FROM {_quote(name)}"
        return pd.concat(pd.read_sql_query(query, database, chunksize=2000), ignore_index=True)

    keys = [key for key in _IMAGE_KEYS if key in columns[child]]
    cells = read(child, columns[child])
    for name in sorted(numbers.keys() - {child}):
        link = _link(child, name)
        wanted = [c for c in columns[name] if c in (*keys, numbers[name]) or c not in cells]
        parents = read(name, wanted).rename(columns={numbers[name]: link})
        cells = cells.merge(parents, "left", [*keys, link], validate="many_to_one")
    for name in names:
        if _name_kind(name) == "Image" and set(keys) <= set(columns[name]):
            images = read(name, keys + [c for c in columns[name] if "Metadata_" in c])
            cells = cells.merge(images, "left", keys, validate="many_to_one")
    return cells


def _name_kind(table: str) -> str:
    """ExportToDatabase calls the table of cells MyExpt_Per_Cells."""
    return re.sub(".*Per_", "", table)


def _find_number(kind: str, columns: Row) -> str | None:
    found = (c for c in ("ObjectNumber", f"{kind}_Number_Object_Number") if c in columns)
    return next(found, None) if "ImageNumber" in columns else None


def _link(child: str, parent: str) -> str:
    return f"{_name_kind(child)}_Parent_{_name_kind(parent)}"


def _quote(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
