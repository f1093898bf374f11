"""Wells, plates, and the maps that say what is in them."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from napari_plast.errors import PlastError, Remedy
from napari_plast.io.names import fold_name, fold_replicate, join_conditions, report_dates
from napari_plast.io.screen.names.rule.parts import Kind, split_parts
from napari_plast.io.screen.wells import ROWS, Place, locate_well
from napari_plast.io.tables.columns import (
    HEADINGS,
    Record,
    find_columns,
    find_well,
    settle_barcodes,
)
from napari_plast.io.tables.conditions import is_condition_heading, read_conditions
from napari_plast.io.tables.files import Row, Sheet, read_sheets
from napari_plast.io.tables.read import choose_sheet, split_header
from napari_plast.model import Pairs
from napari_plast.phrases import list_some

MEANINGS = HEADINGS | {"protein": (*HEADINGS["protein"], "name")}
EXPECTED = tuple(
    f"{prefix}{word}"
    for words in MEANINGS.values()
    for word in words
    for prefix in ("", "metadata")
)
_TITLED = re.compile(r"(?<![a-z])plate[-_\s#:]*(?:no\.?\s?)?([a-z]*\d[a-z\d]*|[a-z]\b)", re.I)


def fold_plate(plate: str) -> str:
    """One spelling for ``Plate 01``, ``P001``, ``1`` and the ``1.0`` that a program makes of it."""
    plate = re.sub(r"^(?:plate[\W_]*(?=.)|p(?=\d+$))", "", fold_name(plate))
    if re.fullmatch(r"\d+[.,]0+|\d([.,]\d+)?e\+\d\d?", plate):
        plate = str(int(Decimal(plate.replace(",", "."))))
    # Numbers stay apart, since plate 1-2 is not plate 12.
    parts = re.findall(r"\d+|[^\W\d_]+", plate)
    return "".join(f"{part.lstrip('0')}#" if part.isdigit() else part for part in parts) or plate


class Well(NamedTuple):
    """What a plate map says of one well. Whatever it does not say is empty."""

    protein: str = ""
    condition: str = ""
    replicate: str = ""
    metadata: Pairs = ()

    def add_condition(self, known: str) -> str:
        """Join its condition to one known otherwise, such as a time, so that neither is lost."""
        own, other = fold_name(self.condition), fold_name(known)
        if own != other and f" {other} " in f" {own} ":
            return self.condition
        return join_conditions(self.condition, known)


def look_up_wells(
    path: Path, places: Sequence[tuple[str, str]], by_instrument: bool
) -> tuple[list[Well | None], tuple[str, ...]]:
    """Read a plate map, a list or grids, and find what it says of some wells.

    Parameters
    ----------
    places
        Pairs of a plate, which may be empty, and a well.
    by_instrument
        The instrument named the plates. If there is only one, the map may call it otherwise.

    Returns
    -------
    wells
        One for each place; None where the map lacks it.
    notes
        What the user should know of how the map was read.
    """
    plates = {fold_plate(plate): plate for plate, _ in places}
    sheets = read_sheets(path, EXPECTED)
    records = _read_grids(path, sheets, plates) or _read_list(path, sheets, plates)
    wells, notes = _index_wells(path, records)
    mapped = {fold_plate(record["plate"]): record["plate"] for record in records}
    if "" in mapped and len(mapped) > 1:
        raise PlastError(f"{path} names the plate of some wells only; name it for every well.")
    if len(mapped) > 1 and set(plates) == {""}:
        raise PlastError(
            f"{path} maps several plates, but the images name none; put {{plate}} in "
            f"{Remedy.PATTERN}."
        )
    only = next(iter(mapped)) if "" in mapped or set(plates) == {""} else None
    # The map may call a lone plate Library_3 where the instrument has BR0011, but not Library_4.
    series = {re.sub(r"\d*#", "#", plate) for plate in (*mapped, *plates)}
    if by_instrument and only is None and len(mapped) == len(plates) == 1 and len(series) > 1:
        only = next(iter(mapped))
        notes += (f"The plate {mapped[only]} of {path.name} is taken to be {places[0][0]}.",)
    found = {
        (plate, well): wells.get((fold_plate(plate) if only is None else only, locate_well(well)))
        for plate, well in set(places)
    }
    if not any(found.values()):
        theirs = list_some(f"{r['plate']} {r['well']}".strip() for r in records)
        ours = list_some(" ".join(place).strip() for place in sorted(found) if place[1])
        raise PlastError(
            f"No image or row is of a plate and well that {path} lists ({theirs}); "
            + (
                f"they are of {ours}."
                if ours
                else f"give their wells by {Remedy.PATTERN} or a column."
            )
        )
    if "" in mapped and len(plates) > 1:
        words = _find_differing_words(plates)
        found = {
            place: well and well._replace(condition=well.add_condition(words[fold_plate(place[0])]))
            for place, well in found.items()
        }
        how = "conditions" if any(words.values()) else "repeats"
        notes += (
            f"{path.name} names no plate, so all {len(plates):,} plates have its layout, as {how}.",
        )
    return [found[place] for place in places], notes


def _find_differing_words(plates: Mapping[str, str]) -> dict[str, str]:
    """Give the words, such as ``dry`` and ``wet``, by which each plate's name differs.

    They become conditions. Plates that differ only in a number or a date get none.
    """
    words: dict[str, dict[str, str]] = {key: {} for key in plates}
    for key, plate in plates.items():
        for part in split_parts(re.sub(r"[\s():\[\]]+", " ", plate)):
            stem = part.text if part.kind is Kind.CONDITION else re.sub(r"\d", "", part.text)
            if len(stem) > 1 and part.kind not in (Kind.DATE, Kind.REPLICATE, Kind.PLATE):
                words[key][stem.casefold()] = part.text
    shared = set.intersection(*map(set, words.values()))
    return {key: " ".join(own[s] for s in own if s not in shared) for key, own in words.items()}


def _index_wells(
    path: Path, records: list[Record]
) -> tuple[dict[tuple[str, Place | None], Well], tuple[str, ...]]:
    if not records:
        raise PlastError(f"{path} names no protein in any well; check that it is the right file.")
    columns = {meaning: meaning for meaning in HEADINGS if meaning in records[0]}
    conditions, notes = read_conditions(records, columns, path.name, is_mapped=True)
    wells: dict[tuple[str, Place | None], Well] = {}
    for record, condition in zip(records, conditions, strict=True):
        if (place := locate_well(name := record["well"])) is None:
            raise PlastError(f"'{name}' in {path} is not a well; write it like B07 or r02c07.")
        metadata = tuple((h, text) for h, text in record.items() if h not in columns)
        well = Well(record.get("protein", ""), condition, record.get("replicate", ""), metadata)
        known = wells.setdefault((fold_plate(record["plate"]), place), well)
        for one, other, fold in zip(
            known, well, (fold_name, fold_name, fold_replicate), strict=False
        ):
            if fold(str(one)) != fold(str(other)):
                raise PlastError(
                    f"{path} puts both {one or 'nothing'} and {other or 'nothing'} in well {name}; "
                    "correct it, or name the plate of each."
                )
    return wells, notes + report_dates((well.protein for well in wells.values()), path.name)


def _read_list(path: Path, sheets: list[Sheet], plates: Collection[str]) -> list[Record]:
    """Read a map that has a row for each well. Known columns are renamed, as Gene to protein."""
    names, rows = split_header(path, choose_sheet(path, sheets, EXPECTED), EXPECTED, rename=False)
    columns = find_columns(names, MEANINGS)
    contents = [columns[m] for m in ("protein", "condition") if m in columns]
    contents += [] if contents else filter(is_condition_heading, names)
    if not contents or not ("well" in columns or {"row", "column"} <= columns.keys()):
        raise PlastError(
            f"{path} is not a plate map; give a table with the columns well and protein, or a "
            "grid with rows A, B, … and columns 1, 2, …."
        )
    records = [dict(zip(names, row, strict=True)) for row in rows]
    records = [record for record in records if any(map(record.get, contents))]
    columns = choose_plate_column(records, columns, plates)
    return [
        {"plate": ""}
        | {heading: text for heading, text in record.items() if heading not in columns.values()}
        | {m: record[heading] for m, heading in columns.items() if m not in ("row", "column")}
        | {"well": find_well(record, columns)}
        for record in records
    ]


def choose_plate_column(
    records: Sequence[Record], columns: dict[str, str], plates: Collection[str]
) -> dict[str, str]:
    """Settle what a column of barcodes is, given the folded names of the screen's plates."""
    barcodes = {fold_plate(r[columns["barcode"]]) for r in records if "barcode" in columns}
    return settle_barcodes(records, columns, not (barcodes - {""}).isdisjoint(plates))


@dataclass
class _Grid:
    """Cells by well, and the texts that may name them: its corner, the lines above, its sheet."""

    titles: list[str]
    cells: dict[str, str] = field(default_factory=dict)
    margins: list[Row] = field(default_factory=list)
    """The other cells: those beside its rows, and each line above or below it."""


def _read_grids(path: Path, sheets: list[Sheet], plates: Collection[str]) -> list[Record]:
    """Read a map that is drawn as grids, of which proteins and conditions may each have one."""
    grids = [grid for sheet in sheets for grid in _find_grids(sheet) if any(grid.cells.values())]
    layers: dict[str, list[_Grid]] = {}
    for grid in grids:
        meanings = find_columns(grid.titles, {m: HEADINGS[m] for m in ("condition", "replicate")})
        factors = [t for t in grid.titles if is_condition_heading(t) and "strain" not in t.lower()]
        layers.setdefault(next(iter([*meanings, *factors]), "protein"), []).append(grid)
    if layers.keys() <= {"protein", "replicate"}:
        _require_no_condition_beside(path, grids)
    records: dict[tuple[str, str], Record] = {}
    titles: dict[str, str] = {}
    for meaning, layer in layers.items():
        for grid in layer:
            plate = _name_plate(grid, layer, plates)
            titles[fold_plate(plate)] = titles.get(fold_plate(plate)) or next(
                (title for title in grid.titles if plate and plate in title), ""
            )
            for well, text in grid.cells.items():
                empty = {"plate": plate, "well": well} | dict.fromkeys(layers, "")
                record = records.setdefault((fold_plate(plate), well), empty)
                if text and record[meaning].casefold() not in ("", text.casefold()):
                    raise PlastError(
                        f"{path} puts both {record[meaning]} and {text} in well {well}; correct "
                        "it, or write the name of each grid's plate above it."
                    )
                record[meaning] = record[meaning] or text
    words = _find_differing_words({p: title for p, title in titles.items() if p} or {"": ""})
    for (plate, well), record in records.items():
        # Titles such as "Plate 1 (DMSO)" are read like any other column of a list.
        record |= {"title": words.get(plate, "")} if any(words.values()) else {}
        # One grid of conditions may serve every plate.
        shared = records.get(("", well), {}) if plate else {}
        record |= {meaning: record[meaning] or shared.get(meaning, "") for meaning in layers}
    naming = "protein" if "protein" in layers else next(iter(layers), "")
    return [record for record in records.values() if record[naming]]


def _require_no_condition_beside(path: Path, grids: list[_Grid]) -> None:
    """Refuse treatments that are written along a grid, since which wells they mean is a guess."""
    for margin in (margin for grid in grids for margin in grid.margins):
        known = {c for c in margin if any(p.kind is Kind.CONDITION for p in split_parts(c))}
        if len(known) > 1:
            raise PlastError(
                f"{path} has {list_some(sorted(known))} beside a grid; write each well's in a "
                "second grid titled condition."
            )


def _name_plate(grid: _Grid, layer: list[_Grid], plates: Collection[str]) -> str:
    """Tell a grid's plate from its titles; none if it is alone and has a title like "Layout"."""
    others = {title for other in layer if other is not grid for title in other.titles}
    titles = [title for title in grid.titles if title not in others] or grid.titles
    numbered = [match[1] for match in map(_TITLED.search, titles) if match]
    words = [word for title in titles for word in title.replace(":", " ").split() if len(word) > 3]
    if known := [name for name in (*titles, *numbered, *words) if fold_plate(name) in plates]:
        return known[0]
    if len(layer) > 1:
        return next(iter(numbered + titles), "")
    # A grid titled "Plate 1" serves an only plate that the microscope called BR0011, but not one
    # that is called plate 2.
    is_only = len(plates) == 1 and not re.fullmatch(r"\d*#", next(iter(plates)))
    return numbered[0] if numbered and not is_only else ""


def _find_grids(sheet: Sheet) -> Iterator[_Grid]:
    grid, above, columns, last = _Grid([]), list[Row](), list[tuple[int, str]](), -1
    spans = defaultdict(list)
    for number, left, right in sheet.spans:
        spans[number].append((left, right))
    rows = [(number, row) for number, row in enumerate(sheet.rows) if any(row)]
    for (number, row), (_, below) in pairwise([*rows, (0, [])]):
        letter = _read_letter(row, columns)
        numbered = _find_column_numbers(row)
        # A,1,2 is a row of replicates if it continues the letters, and else it heads plate A.
        if numbered and (letter <= last or 0 <= _read_letter(below, columns) <= letter):
            yield grid
            corner = next(filter(None, row)) if sum(map(bool, row)) > len(numbered) else ""
            titles = [corner, *(" ".join(filter(None, line)) for line in above[::-1]), sheet.name]
            grid = _Grid(list(filter(None, titles)), margins=[[], *above])
            above, columns, last = [], numbered, -1
        elif letter >= 0:
            # A name that is merged over several wells is saved only in the first.
            homes = {at: left for left, right in spans[number] for at in range(left, right + 1)}
            grid.cells |= {
                f"{ROWS[letter]}{int(n):02}": row[homes.get(at, at)]
                for at, n in columns
                if at < len(row)
            }
            grid.margins[0] += row[: columns[0][0]] + row[columns[-1][0] + 1 :]
            last = letter
        else:
            above.append(row)
    grid.margins += above
    yield grid


def _read_letter(row: Row, columns: list[tuple[int, str]]) -> int:
    """Tell which row of a grid with these columns this is, from 0; -1 if it is none."""
    before = (cell.upper() for cell in row[: columns[0][0] if columns else 0])
    return next((ROWS.index(cell) for cell in before if cell in ROWS), -1)


def _find_column_numbers(row: Row) -> list[tuple[int, str]]:
    """Give the places and numbers of a grid's columns, if this row could head them."""
    cells = [(at, cell) for at, cell in enumerate(row) if cell]
    # The corner may hold a title, or the plate's number.
    for numbers in (cells, cells[1:]):
        if len(numbers) > 1 and all(re.fullmatch(r"\d\d?", cell) for _, cell in numbers):
            start = int(numbers[0][1])
            if start and all(int(cell) == n for n, (_, cell) in enumerate(numbers, start)):
                return [(at + (numbers[0][0] == 0), cell) for at, cell in numbers]
    return []
