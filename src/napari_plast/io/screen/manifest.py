"""A screen given as a table with a row for each field."""

import os
from pathlib import Path
from typing import Any

from napari_plast.errors import PlastError
from napari_plast.io.names import list_some, report_dates
from napari_plast.io.screen.naming import strip_ending
from napari_plast.io.tables.read import read_table
from napari_plast.model import Field, Role, Screen, Skipped, Source

_PLACES = ("plate", "well", "replicate")
_COLUMNS = ("protein", "field", *_PLACES, *map(str, Role))


def read_manifest(path: Path) -> Screen:
    """Read a manifest, whose paths are absolute or count from its folder."""
    table = read_table(path, _COLUMNS)
    if "signal" not in table or not {"protein", "well"} & set(table.columns):
        raise PlastError(
            f"The manifest {path} needs the columns protein and signal; it has "
            f"{list_some(table.columns, 10)}."
        )
    rows = table.reindex(columns=_COLUMNS, fill_value="").to_dict("records")
    distinct = [dict(row) for row in dict.fromkeys(tuple(row.items()) for row in rows)]
    notes = report_dates((row["protein"] for row in rows), path.name)
    if len(distinct) < len(rows):
        notes += (f"{len(rows) - len(distinct)} rows of {path.name} are repeats, and count once.",)
    usable, incomplete = [], []
    for row in distinct:
        if row["signal"] and (row["protein"] or row["well"]):
            usable.append(row)
        elif any(row.values()):
            lack = "it names no protein" if row["signal"] else "it has no signal image"
            incomplete.append(Skipped(next(filter(None, row.values())), lack))
    fields = []
    for name, row in zip(_name_fields(path, usable), usable, strict=True):
        sources: dict[str, Any] = {role: _locate(path, row[role]) for role in Role if row[role]}
        fields.append(Field(name, row["protein"], **sources, **{p: row[p] for p in _PLACES}))
    return Screen(tuple(fields), tuple(incomplete), notes=notes)


def _locate(manifest: Path, text: str) -> Source:
    return Source(Path(os.path.normpath(manifest.parent / text.replace("\\", "/"))))


def _name_fields(path: Path, rows: list[dict[str, str]]) -> list[str]:
    """Take the shortest kind of name that tells all rows apart."""
    signals = [strip_ending(row["signal"].replace("\\", "/")) for row in rows]
    parts = ["_".join(filter(None, map(r.get, ("protein", *_PLACES, "field")))) for r in rows]
    choices = [[row["field"] for row in rows], parts] if all(row["field"] for row in rows) else []
    choices += [[signal.rpartition("/")[2] for signal in signals], signals]
    choices.append([f"{part}_{signal}" for part, signal in zip(parts, signals, strict=True)])
    for names in choices:
        if len(set(names)) == len(names):
            return names
    repeated = next(name for name in choices[-1] if choices[-1].count(name) > 1)
    raise PlastError(f"{path} has two different rows for {repeated}; remove one.")
