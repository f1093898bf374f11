"""From a table file, whatever its format and packing, to rows of text."""

import bz2
import csv
import datetime
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections import deque
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any, cast

from napari_plast.errors import PlastError
from napari_plast.io import limits
from napari_plast.io.names import unguard_formula
from napari_plast.phrases import list_some

Row = list[str]

TITLE_ROWS = 100
"""How far down the header is looked for."""

PARQUET = b"PAR1"
WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_UNPACKERS = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}
_SEPARATORS = "\t;,|"
_SAMPLE_CHARACTERS = 30_000
_TOP_CHARACTERS = 1_000_000
# Only the encodings that spreadsheets save are tried, or a lone "µ" would suggest a rare one.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "windows-1252")
_DAMAGE = (EOFError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, NotImplementedError)


@dataclass(frozen=True)
class Sheet:
    """Rows of stripped text, as ragged as they were saved. Only text files have a separator.

    Of a file that is streamed, ``rows`` are the first; ``rest`` yields the others, not stripped.
    ``spans`` are the cells that are merged along a row: its index, the first column and the last.
    """

    rows: list[Row]
    separator: str = ""
    name: str = ""
    rest: Iterable[Row] = ()
    spans: tuple[tuple[int, int, int], ...] = ()


def read_sheets(path: Path, expected: Collection[str] = ()) -> list[Sheet]:
    """Read a workbook's visible sheets, or any other table as one sheet.

    The format is told by the content, since published files are often misnamed.
    """
    with open_unpacked(path, limits.MAX_TABLE_BYTES) as stream:
        data = stream.read(limits.MAX_TABLE_BYTES + 1)
    _check_size(path, len(data), limits.MAX_TABLE_BYTES)
    if data.startswith(WORKBOOKS):
        return _read_workbook(path, data)
    if data.startswith(PARQUET):
        return [_read_parquet(path, data)]
    with stream_text(path, io.BytesIO(data), data, expected) as sheet:
        return [Sheet([*sheet.rows, *map(_clean, sheet.rest)], sheet.separator)]


@contextmanager
def open_unpacked(path: Path, limit: int) -> Iterator[IO[bytes]]:
    """Open a file, or the one file that it holds if it is compressed."""
    try:
        with ExitStack() as files:
            _check_size(path, path.stat().st_size, limit)
            stream: IO[bytes] = files.enter_context(path.open("rb"))
            start = stream.read(8)
            stream.seek(0)
            if start.startswith(WORKBOOKS[0]):
                archive = files.enter_context(zipfile.ZipFile(stream))
                if member := _find_packed_table(path, archive, limit):
                    stream = files.enter_context(archive.open(member))
                stream.seek(0)
            for magic, unpack in _UNPACKERS.items():
                if start.startswith(magic):
                    stream = files.enter_context(cast(Any, unpack)(stream))
            yield stream
    except _DAMAGE as error:
        raise report_damage(path, error) from error
    except OSError as error:
        raise PlastError(f"Cannot read {path}: {error.strerror or error}.") from error


@contextmanager
def stream_text(
    path: Path, stream: IO[bytes], start: bytes, expected: Collection[str]
) -> Iterator[Sheet]:
    """Split delimited text into rows as they are asked for. ``start`` tells its encoding."""
    import chardet

    found = chardet.detect(start, include_encodings=_ENCODINGS, max_bytes=len(start) + 1)
    with io.TextIOWrapper(stream, found["encoding"] or "utf-8", "backslashreplace") as text:
        top = text.readlines(_TOP_CHARACTERS)
        if any("\0" in line for line in top):
            raise PlastError(f"{path} is not a table: give CSV, TSV, xlsx, xls or Parquet.")
        separator = _choose_separator(top, expected)
        rows = _split_lines(path, chain(top, text), separator)
        yield Sheet(list(map(_clean, islice(rows, len(top)))), separator, rest=rows)


def fold_heading(heading: str) -> str:
    """Reduce a heading to what stays the same however it is typed."""
    return re.sub(r"[\W_]+", "", heading.casefold())


def count_headings(row: Row, expected: Collection[str]) -> int:
    """Count the expected headings in a row."""
    words = (cell for cell in row if cell.strip("-.,0123456789"))
    return len(set(map(fold_heading, words)) & set(map(fold_heading, expected)) - {""})


def _clean(row: Row) -> Row:
    return [unguard_formula(_strip(cell)) for cell in row]


def _strip(cell: str) -> str:
    return cell.strip().strip("\ufeff\u200b")


def _check_size(path: Path, size: int, limit: int) -> None:
    if size > limit:
        raise PlastError(
            f"{path} holds more than {limit // 10**6:,} MB, the limit for such a table: "
            "check that it is the right file, or leave out what is not needed."
        )


def check_cell_count(path: Path, count: int, limit: int) -> None:
    """Refuse a table of more than ``limit`` cells."""
    if count > limit:
        raise PlastError(
            f"{path} has more than {limit:,} cells, the limit for such a table: "
            "leave out the rows or columns that are not needed."
        )


def report_damage(path: Path, error: BaseException) -> PlastError:
    """Give the error for a file that its format's reader cannot finish."""
    return PlastError(f"{path} is damaged or cut short ({error}): save or download it again.")


def _find_packed_table(path: Path, archive: zipfile.ZipFile, limit: int) -> zipfile.ZipInfo | None:
    """Give the one file in a zip archive, or None if the archive is itself a workbook."""
    if {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
        size = sum(member.file_size for member in archive.infolist())
        _check_size(path, size, limits.MAX_WORKBOOK_BYTES)
        return None
    members = [
        member
        for member in archive.infolist()
        if not member.is_dir() and not Path(member.filename).name.startswith(".")
    ]
    if len(members) != 1 or members[0].flag_bits & 1:
        names = list_some(member.filename for member in members) or "nothing"
        raise PlastError(f"{path} holds {names}: unpack it and give the table itself.")
    _check_size(path, members[0].file_size, limit)
    return members[0]


def _choose_separator(lines: list[str], expected: Collection[str]) -> str:
    """Take the separator that reveals the expected headings, or else the one that fits best."""
    top = list(islice(filter(str.strip, lines), TITLE_ROWS))
    found = {
        separator: max((count_headings(line.split(separator), expected) for line in top), default=0)
        for separator in _SEPARATORS
    }
    best = max(found, key=found.__getitem__)
    if found[best]:
        return best

    # Titles and notes lie at the ends, and a comma in a few names (DUR1,2) separates nothing.
    body = top[len(top) // 4 :]
    present = [mark for mark in _SEPARATORS if 2 * sum(mark in line for line in body) > len(body)]
    if len(present) < 2 or present[0] == "\t":
        return present[0] if present else "\t"

    from clevercsv import Detector

    sample = "".join(top[: max(3, _SAMPLE_CHARACTERS // max(map(len, top)))])
    dialect = Detector().detect(sample, delimiters=present)
    return dialect.delimiter if dialect and dialect.delimiter in present else present[0]


def _split_lines(path: Path, lines: Iterator[str], separator: str) -> Iterator[Row]:
    """Split lines; where a stray quote swallows those after it, these are read again."""
    taken: list[str] = []
    again: deque[str] = deque()
    done = 0

    def feed() -> Iterator[str]:
        while line := again.popleft() if again else next(lines, ""):
            taken.append(line)
            yield line

    while True:
        with suppress(csv.Error):
            for row in csv.reader(feed(), delimiter=separator, skipinitialspace=True, strict=True):
                if len(taken) > 1 and any("\t" in cell for cell in row):
                    break
                done += len(taken)
                taken.clear()
                yield row
        if not taken:
            return
        done += 1
        yield _split_stray_quote(path, taken[0], done, separator)
        again.extendleft(reversed(taken[1:]))
        taken.clear()


def _split_stray_quote(path: Path, line: str, number: int, separator: str) -> Row:
    """Split a line whose quotes do not enclose cells, so that it cannot swallow the next."""
    if separator == "\t":
        return [re.sub(r'^"([^"]*)"$', r"\1", cell.strip()) for cell in line.split("\t")]
    if line.count('"') % 2 or len(line) > csv.field_size_limit():
        raise PlastError(
            f"Line {number} of {path} has a quotation mark that is not closed: close or remove it."
        )
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True))


def _read_workbook(path: Path, data: bytes) -> list[Sheet]:
    import python_calamine as calamine

    # Merged cells cannot be read from OpenDocument files.
    has_merges = b"mimetype" not in data[:60]
    sheets = []
    try:
        with calamine.CalamineWorkbook.from_filelike(io.BytesIO(data)) as book:
            for about in book.sheets_metadata:
                if about.visible != calamine.SheetVisibleEnum.Visible:
                    continue
                sheet = book.get_sheet_by_name(about.name, load_merged_cells=has_merges)
                check_cell_count(
                    path, sheet.total_height * sheet.total_width, limits.MAX_TABLE_CELLS
                )
                cells = sheet.to_python(skip_empty_area=False)
                rows = [[_format_cell(cell) for cell in row] for row in cells]
                # A name merged over several rows is shown for all, but saved only in the first.
                spans = []
                for (top, left), (bottom, right) in sheet.merged_cell_ranges or ():
                    spans += [(at, left, right) for at in range(len(rows))[top : bottom + 1]]
                    for row in rows[top + 1 : bottom + 1]:
                        row[left : left + 1] = rows[top][left : left + 1]
                sheets.append(Sheet(rows, name=about.name, spans=tuple(spans)))
    except calamine.CalamineError as error:
        raise report_damage(path, error) from error
    return sheets


def _read_parquet(path: Path, data: bytes) -> Sheet:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(pa.BufferReader(data))
        count = file.metadata.num_rows * file.metadata.num_columns
        check_cell_count(path, count, limits.MAX_TABLE_CELLS)
        table = file.read()
    except (pa.ArrowException, OSError) as error:
        raise report_damage(path, error) from error
    columns = [map(_format_cell, column.to_pylist()) for column in table.columns]
    return Sheet([list(map(_strip, table.column_names)), *map(list, zip(*columns, strict=True))])


def _format_cell(value: object) -> str:
    if value is None or value != value:
        return ""
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return str(int(value))
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return str(value.date())
    return _strip(str(value))
