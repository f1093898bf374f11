"""Leaving out the strains, wells or plates on a list."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from napari_plast.errors import PlastError, Remedy
from napari_plast.io.names import could_become_date, fold_name, fold_replicate, is_date_like
from napari_plast.io.screen.names.naming import strip_ending
from napari_plast.io.screen.samples.plate_maps import (
    EXPECTED,
    MEANINGS,
    choose_plate_column,
    fold_plate,
)
from napari_plast.io.screen.wells import Place, locate_well
from napari_plast.io.tables.columns import find_columns, find_well
from napari_plast.io.tables.files import Row, read_sheets
from napari_plast.io.tables.read import choose_sheet
from napari_plast.model import Screen, Skipped
from napari_plast.phrases import list_some

_OTHER_HEADINGS = {
    "condition": ("treatment", "drug"),
    "field": ("field", "fieldid", "fov", "site", "image", "file", "filename"),
}


class _Key(NamedTuple):
    """A field's names, each in one spelling. In an entry of the list, an empty one fits all."""

    protein: str | Place = ""
    condition: str = ""
    plate: str = ""
    well: str | Place = ""
    replicate: str = ""
    field: str = ""


def _fold(
    protein: str = "",
    condition: str = "",
    plate: str = "",
    well: str = "",
    replicate: str = "",
    field: str = "",
) -> _Key:
    return _Key(
        locate_well(protein) or fold_name(protein),
        fold_name(condition),
        fold_plate(plate),
        locate_well(well) or well,
        fold_replicate(replicate),
        fold_name(strip_ending(field)),
    )


def exclude_fields(screen: Screen, path: Path | None) -> Screen:
    """Move the fields that a list names to those ignored, and note the entries that name none.

    An entry is a protein, a well of every plate, a plate and its well (``plate1,A01``), or a
    plate. In a table with headings, a row names the fields that agree with all of its protein,
    condition, plate, well, replicate and field.
    """
    if path is None:
        return screen
    keys = [
        _fold(f.protein, f.condition, f.plate, f.well, f.replicate, f.id) for f in screen.fields
    ]
    entries = _read_entries(path, keys)
    # A field is compared with the list once for each combination of names that entries give.
    shapes = {tuple(map(bool, entry)) for _, entry in entries}
    listed = {entry for _, entry in entries}
    kept, ignored, used = [], list(screen.ignored), set()
    for field, key in zip(screen.fields, keys, strict=True):
        masked = {tuple(p if on else "" for p, on in zip(key, s, strict=True)) for s in shapes}
        if hits := masked & listed:
            used |= hits
            ignored.append(Skipped(field.id, "its strain is on the list to exclude"))
        else:
            kept.append(field)
    found = {name for name, entry in entries if entry in used}
    unused = [name for name in dict(entries) if name not in found]
    if lost := [name for name, entry in entries if entry.field and name not in found]:
        raise PlastError(
            f"{path} names a field that the screen lacks ({lost[0]}); give each by its whole "
            f"name, such as {list_some((field.id for field in screen.fields), 2)}."
        )
    if dates := list(filter(is_date_like, unused)):
        _require_no_dated_gene(path, dates, {field.protein for field in kept})
    absent = (f"To exclude, but not in the screen: {list_some(unused)}.",) if unused else ()
    return replace(screen, fields=tuple(kept), ignored=tuple(ignored), notes=screen.notes + absent)


def _require_no_dated_gene(path: Path, dates: list[str], proteins: set[str]) -> None:
    """A list that has 1-Oct for OCT1 would leave that strain in the screen."""
    if genes := sorted(filter(could_become_date, proteins)):
        raise PlastError(
            f"{path} has dates where names should be ({list_some(dates)}), as a spreadsheet makes "
            f"of {list_some(genes)}; retype them in a column formatted as text, or remove them."
        )


def _read_entries(path: Path, keys: list[_Key]) -> list[tuple[str, _Key]]:
    """Pair each entry as it was typed with what it may mean."""
    sheet = choose_sheet(path, read_sheets(path, EXPECTED), EXPECTED)
    rows = [row for row in sheet.rows if any(row) and not row[0].startswith("#")]
    plates = {key.plate for key in keys} - {""}
    for number, row in enumerate(rows):
        columns = find_columns(filter(None, row), MEANINGS)
        # In a plain list, a line such as "plate,3" is no header.
        if {"protein", "well", "column"} & columns.keys() or list(columns.values()) == row:
            entries = list(_read_table(rows[number:], columns, plates, any(k.well for k in keys)))
            if len({bool(e.plate) for _, e in entries if e.well and not e.protein}) > 1:
                raise PlastError(f"{path} names the plate of some wells only; name it for each.")
            break
    else:
        proteins = {key.protein for key in keys}
        lines = ((sheet.separator or ";").join(row) for row in rows)
        entries = [entry for line in lines for entry in _read_line(line, plates, proteins)]
    if not plates:
        if (
            len({entry.plate for _, entry in entries if entry.well and not entry.protein} - {""})
            > 1
        ):
            raise PlastError(
                f"{path} lists wells of several plates, but the images name none; put {{plate}} "
                f"in {Remedy.PATTERN}."
            )
        entries = [(n, e._replace(plate="") if e.well or e.protein else e) for n, e in entries]
    return entries


def _read_table(
    rows: list[Row], columns: dict[str, str], plates: set[str], has_wells: bool
) -> Iterator[tuple[str, _Key]]:
    headings, *body = rows
    records = [dict(zip(headings, row + [""] * len(headings), strict=False)) for row in body]
    columns = choose_plate_column(records, columns, plates)
    columns = find_columns(headings, _OTHER_HEADINGS) | columns
    for record in records:
        given = {m: record[columns[m]].rstrip(",;") for m in _Key._fields if m in columns}
        # A library's table gives each strain's place, which images named by strain do not have.
        given["well"] = find_well(record, columns) if has_wells or not given.get("protein") else ""
        if name := " ".join(filter(None, given.values())):
            yield name, _fold(**given)
            if name == given.get("protein") and locate_well(name):
                yield name, _fold(well=name)


def _read_line(
    line: str, plates: set[str], proteins: set[str | Place]
) -> Iterator[tuple[str, _Key]]:
    # DUR1,2 is one name, though a comma may have been taken to separate cells.
    names = [n for cell in re.split(r"[;\t|]|,(?!\d+\b)", line) if (n := cell.strip(' "'))]
    wells = [name for name in names if locate_well(name) and fold_plate(name) not in plates]
    others = [name for name in names if name not in wells]
    known = [name for name in others if fold_plate(name) in plates]
    # In "plate9,A01", plate9 is a plate even if the screen lacks it, or A01 would be excluded from
    # every other plate.
    if not known and others[:1] == names[:1] and wells[:1] == names[1:2]:
        known = [name for name in others[:1] if fold_name(name) not in proteins]
    if known and wells:
        yield from ((f"{known[0]} {well}", _fold(plate=known[0], well=well)) for well in wells)
        return
    for name in names:
        yield name, _fold(protein=name)
        if locate_well(name):
            yield name, _fold(well=name)
        elif fold_name(name) in proteins:
            continue
        elif fold_plate(name) in plates:
            yield name, _fold(plate=name)
        elif (parts := re.fullmatch(r"(.+)[-_ :/](\w+)", name)) and locate_well(parts[2]):
            yield name, _fold(plate=parts[1], well=parts[2])
