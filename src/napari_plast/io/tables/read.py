"""Reading a table as a spreadsheet saved it or a person typed it."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from itertools import chain
from pathlib import Path
from statistics import median_high
from typing import TYPE_CHECKING

from napari_plast.errors import PlastError
from napari_plast.io import limits
from napari_plast.io.tables.files import (
    TITLE_ROWS,
    Row,
    Sheet,
    check_cell_count,
    count_headings,
    fold_heading,
    read_sheets,
)
from napari_plast.phrases import list_some

if TYPE_CHECKING:
    import pandas as pd


def read_table(path: Path, expected: Collection[str] = ()) -> "pd.DataFrame":
    """Read CSV, TSV, xlsx, xls or Parquet, plain or compressed, with every cell as stripped text.

    Titles above the header, empty rows and repeats of the header are left out.

    Parameters
    ----------
    expected
        Headings, in lower case, that the table may have. They locate the header, and the
        columns that match them but for case and punctuation come back under these names.
    """
    import pandas as pd

    sheet = choose_sheet(path, read_sheets(path, expected), expected)
    names, rows = split_header(path, sheet, expected)
    return pd.DataFrame(rows, columns=names, dtype=str)


def choose_sheet(path: Path, sheets: list[Sheet], expected: Collection[str]) -> Sheet:
    """Take the sheet with the most expected headings, or else the largest."""
    sheets = [sheet for sheet in sheets if any(map(any, sheet.rows))]
    if not sheets:
        raise PlastError(f"{path} is empty: check that it is the right file and was saved.")
    found = [
        max(count_headings(row, expected) for row in sheet.rows[:TITLE_ROWS]) for sheet in sheets
    ]
    best = [sheet for sheet, count in zip(sheets, found, strict=True) if count == max(found)]
    chosen = max(best, key=lambda sheet: sum(map(len, sheet.rows)))
    headings = [set(sheet.rows[find_header(sheet.rows, expected)]) for sheet in (chosen, *best)]
    if headings[1:].count(headings[0]) > 1 or (max(found) > 1 and len(best) > 1):
        raise PlastError(
            f"{path} has such a table on several sheets ({list_some(s.name for s in best)}): "
            "join them on one sheet, or save the one you mean as a file of its own."
        )
    return chosen


def find_header(rows: list[Row], expected: Collection[str]) -> int:
    """Give the index of the row with the most expected headings, or of the first full row."""
    top = [index for index, row in enumerate(rows[: 10 * TITLE_ROWS]) if any(row)][:TITLE_ROWS]
    if not top:
        return 0
    filled = {index: sum(map(bool, rows[index])) for index in top}
    usual = median_high(filled.values())
    return max(
        top,
        key=lambda index: (
            count_headings(rows[index], expected),
            not rows[index][0].startswith("#") or filled[index] >= usual,
            2 * filled[index] > usual or (filled[index] == usual - 1 and not rows[index][0]),
        ),
    )


def stream_rows(path: Path, sheet: Sheet, expected: Collection[str]) -> tuple[Row, Iterator[Row]]:
    """Give the headings as they were typed, and the rows below them, all of one length."""
    start = find_header(sheet.rows, expected)
    headings = _trim(sheet.rows[start])

    def select(rows: Iterable[Row]) -> Iterator[Row]:
        filled = (row for row in map(_trim, rows) if row and row != headings)
        return (row for row in filled if not (row[0].startswith("# ") and len(row) < len(headings)))

    top = list(select(sheet.rows[start + 1 :]))
    named = ["", *headings] if _has_row_names(sheet.rows[start], top) else headings
    width = max(len(named), len(sheet.rows[start]))
    if sheet.separator not in {",", ";"}:
        width = max([width, *map(len, top)])
    check_cell_count(path, len(top) * width, limits.MAX_TABLE_CELLS)

    def pad(row: Row) -> Row:
        if len(row) > width:
            raise PlastError(
                f"The row '{sheet.separator.join(row)[:80]}' of {path} has {len(row)} cells under "
                f"{len(headings)} headings: put quotation marks around any value that holds "
                f"'{sheet.separator}', or add the missing heading."
            )
        return row + [""] * (width - len(row))

    return pad(named), map(pad, chain(top, select(sheet.rest)))


def split_header(
    path: Path, sheet: Sheet, expected: Collection[str], rename: bool = True
) -> tuple[Row, list[Row]]:
    """Give distinct column names and the rows below them, without the empty columns."""
    headings, body = stream_rows(path, sheet, expected)
    rows = list(body)
    used = [at for at, heading in enumerate(headings) if heading or any(row[at] for row in rows)]
    if len(used) < len(headings):
        headings, *rows = ([row[at] for at in used] for row in [headings, *rows])
    return name_columns(path, headings, expected if rename else ()), rows


def name_columns(path: Path, headings: Row, expected: Collection[str]) -> Row:
    """Give each column a name of its own: the expected spelling, or "column N" if it has none."""
    spelling = {fold_heading(name): name for name in expected}
    names = []
    seen: Counter[str] = Counter()
    for number, heading in enumerate(headings, 1):
        name = spelling.get(fold_heading(heading), heading) if heading else f"column {number}"
        seen[name] += 1
        if seen[name] > 1 and name in expected:
            raise PlastError(f"{path} has two columns named '{name}': remove or rename one.")
        names.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return names


def _has_row_names(headings: Row, rows: list[Row]) -> bool:
    """Recognise R's tables, whose first column is distinct row names and has no heading."""
    lengths = set(map(len, rows))
    if lengths != {len(headings) + 1} or len({row[0] for row in rows}) < len(rows):
        return False
    numbered = all(row[0].isdigit() for row in rows)
    return numbered or all(row[-1].lstrip("-")[:1].isdigit() or row[-1] == "NA" for row in rows)


def _trim(row: Row) -> Row:
    end = len(row)
    while end and not row[end - 1]:
        end -= 1
    return row[:end]
