"""Wells, plate maps and lists of strains."""

import re
from dataclasses import dataclass
from pathlib import Path
from string import ascii_uppercase

from napari_plast.errors import PlastError
from napari_plast.io.names import report_dates
from napari_plast.io.tables.files import Row, Sheet, fold_heading, read_sheets
from napari_plast.io.tables.read import choose_sheet, split_header

ROWS = [*ascii_uppercase, *(f"A{letter}" for letter in "ABCDEF")]
PLATE_FORMATS = ((8, 12), (16, 24), (32, 48))

_PROTEIN = ("protein", "orf", "gene", "strain", "name")
_HEADINGS = ("plate", "well", "row", "column", *_PROTEIN)
Place = tuple[int, int]


def locate_well(well: str) -> Place | None:
    """Give the row and column, from 0, of a well named like ``B07`` or ``r02c07``."""
    well = well.strip().upper()
    if parts := re.fullmatch(r"R(\d+)[-_ ]?C(\d+)", well):
        row, column = int(parts[1]) - 1, int(parts[2]) - 1
    elif parts := re.fullmatch(r"([A-Z]|A[A-F])[-_ ]*(\d+)", well):
        row, column = ROWS.index(parts[1]), int(parts[2]) - 1
    else:
        return None
    rows, columns = PLATE_FORMATS[-1]
    return (row, column) if 0 <= row < rows and 0 <= column < columns else None


def name_well(row: str, column: str) -> str:
    """Name a well by its row, as a letter or number, and its column."""
    return f"r{row}c{column}" if row.isdigit() else f"{row}{column}"


@dataclass(frozen=True)
class PlateMap:
    """The protein in each well of each plate; the plate is empty where the map names none."""

    path: Path
    plates: dict[str, dict[Place, str]]
    notes: tuple[str, ...]

    def find(self, plate: str, well: str) -> str:
        """Give a well's protein; empty if the map has none."""
        if not plate and len(self.plates) > 1:
            raise PlastError(
                f"{self.path} maps several plates, but the images name none; put {{plate}} in "
                "--pattern."
            )
        applies_to_all = "" in self.plates or not plate
        wells = self.plates.get(next(iter(self.plates)) if applies_to_all else _fold(plate), {})
        return wells.get(locate_well(well) or (-1, -1), "")


def read_plate_map(path: Path) -> PlateMap:
    """Read a list of wells and proteins, or one or more grids."""
    sheets = read_sheets(path, _HEADINGS)
    entries = _read_grids(sheets) or _read_list(path, choose_sheet(path, sheets, _HEADINGS))
    plates: dict[str, dict[Place, str]] = {}
    for plate, well, protein in entries:
        if not protein:
            continue
        if (place := locate_well(well)) is None:
            raise PlastError(f"'{well}' in {path} is not a well; write it like B07 or r02c07.")
        known = plates.setdefault(_fold(plate), {}).setdefault(place, protein)
        if known.casefold() != protein.casefold():
            raise PlastError(
                f"{path} puts both {known} and {protein} in well {well}; correct it, or name the "
                "plate of each."
            )
    if not plates:
        raise PlastError(f"{path} names no protein in any well; check that it is the right file.")
    return PlateMap(path, plates, report_dates((entry[2] for entry in entries), path.name))


def read_strain_list(path: Path) -> list[str]:
    """Read names from a list, or from the protein column of a table."""
    sheet = choose_sheet(path, read_sheets(path, _PROTEIN), _PROTEIN)
    rows = [row for row in sheet.rows if any(row) and not row[0].startswith("#")]
    for number, row in enumerate(rows):
        headings = list(map(fold_heading, row))
        if found := [headings.index(name) for name in _PROTEIN if name in headings]:
            return [
                cell.rstrip(",;")
                for row in rows[number + 1 :]
                for cell in row[found[0] :][:1]
                if cell
            ]
    # DUR1,2 is one name, though a comma may have been taken to separate cells.
    lines = [(sheet.separator or ";").join(row) for row in rows]
    names = (name.strip(' "') for line in lines for name in re.split(r"[;\t|]|,(?!\d+\b)", line))
    return list(filter(None, names))


def _fold(plate: str) -> str:
    """One spelling for ``Plate 01``, ``001`` and the ``1`` that a spreadsheet makes of it."""
    return re.sub(r"^(?:plate)?0*(?=.)", "", fold_heading(plate))


def _read_list(path: Path, sheet: Sheet) -> list[tuple[str, str, str]]:
    names, rows = split_header(path, sheet, _HEADINGS)
    protein = next((name for name in _PROTEIN if name in names), None)
    if protein is None or not ("well" in names or {"row", "column"} <= set(names)):
        raise PlastError(
            f"{path} is not a plate map; give a table with the columns well and protein, or a "
            "grid with rows A, B, … and columns 1, 2, …."
        )
    records = [dict(zip(names, row, strict=True)) for row in rows]
    return [
        (
            r.get("plate", ""),
            r["well"] if "well" in r else name_well(r["row"], r["column"]),
            r[protein],
        )
        for r in records
    ]


def _read_grids(sheets: list[Sheet]) -> list[tuple[str, str, str]]:
    entries = []
    grids = 0
    for sheet in sheets:
        title, columns = sheet.name, list[tuple[int, str]]()
        plate = ""
        for row in filter(any, sheet.rows):
            first = next(filter(None, row))
            if numbered := _find_column_numbers(row):
                columns, grids = numbered, grids + 1
                plate = title if first.isdigit() else first
            elif columns and first.upper() in ROWS:
                entries += [(plate, first + n, row[at]) for at, n in columns if at < len(row)]
            else:
                title = first
    return entries if grids > 1 else [("", well, protein) for _, well, protein in entries]


def _find_column_numbers(row: Row) -> list[tuple[int, str]]:
    """Give the places and numbers of a grid's columns, if this row heads them."""
    cells = [(at, cell) for at, cell in enumerate(row) if cell]
    cells = cells if cells[0][1].isdigit() else cells[1:]
    if len(cells) < 2 or any(cell.lstrip("0") != str(n) for n, (_, cell) in enumerate(cells, 1)):
        return []
    return [(at + (cells[0][0] == 0), cell) for at, cell in cells]
