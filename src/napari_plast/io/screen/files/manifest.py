"""A screen given as a table with a row for each field."""

import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from napari_plast.errors import PlastError
from napari_plast.io.names import report_dates
from napari_plast.io.screen.channels.markers import is_dye
from napari_plast.io.screen.channels.roles import USUAL_ROLES, ChannelName, assign_words
from napari_plast.io.screen.names.naming import strip_ending
from napari_plast.io.tables.columns import HEADINGS, Record, find_columns, settle_barcodes
from napari_plast.io.tables.conditions import read_conditions
from napari_plast.io.tables.files import fold_heading
from napari_plast.io.tables.read import read_table
from napari_plast.io.tables.replicates import read_replicates
from napari_plast.model import Channel, Field, Role, Screen, Skipped, Source
from napari_plast.phrases import list_some
from napari_plast.settings.inputs import InputSettings

_PLACES = ("plate", "well", "replicate")
_NAMING = ("protein", *_PLACES, "field")
_MEANINGS = {m: words for m, words in HEADINGS.items() if m not in ("row", "column")} | {
    "field": ("field",)
}
_SINGLE_ROLES = tuple(role for role in Role if role is not Role.MARKER)
_MARKER_HEADING = re.compile(r"\s*marker(?![a-z])[-_ :]*(.*?)\s*", re.I)
_CHANNEL_HEADINGS = ("channel", "channelname", "wavelength", "filter")
_FILE_WORDS = re.compile(r"filename|pathname|file|path|image|img|url|channel")


def read_manifest(path: Path, settings: InputSettings) -> Screen:
    """Read a manifest, whose paths are absolute or count from its folder.

    It has the columns ``signal`` and ``protein`` (or ``well``), and perhaps ``cell``, ``nucleus``,
    ``marker`` or ``marker_NAME``, ``mask``, ``condition``, ``plate``, ``well``, ``replicate`` and
    ``field``. The user's words for channels may head columns of images too. Any other column
    becomes the fields' metadata.
    """
    table = read_table(path, (*_MEANINGS, *map(str, _SINGLE_ROLES)))
    images, marker_names = _find_images(path, table, settings.words, settings.markers or ())
    columns = find_columns(table.columns, _MEANINGS) | images
    if "signal" not in columns or not {"protein", "well"} & columns.keys():
        raise PlastError(
            f"The manifest {path} needs the columns protein and signal; it has "
            f"{list_some(table.columns, 10)}."
        )
    records: list[Record] = table.to_dict("records")
    columns = settle_barcodes(records, columns)
    _require_row_for_each_field(path, table, columns)
    conditions, notes = read_conditions(records, columns, path.name, settings.plate_map is not None)
    replicates, of_days = read_replicates(records, columns, conditions, path.name)
    notes += of_days
    if renamed := [f"{heading} as {m}" for m, heading in columns.items() if heading != m]:
        notes += (f"Columns of {path.name} are read so: {list_some(renamed, 10)}.",)

    distinct: dict[tuple[str, ...], tuple[Record, Record]] = {}
    for record, condition, replicate in zip(records, conditions, replicates, strict=True):
        row = {m: record[columns[m]] if m in columns else "" for m in (*_MEANINGS, *_SINGLE_ROLES)}
        row |= {heading: record[heading] for heading in marker_names}
        row |= {"condition": condition, "replicate": replicate}
        distinct.setdefault(tuple(row.values()), (row, record))
    notes += report_dates((row["protein"] for row, _ in distinct.values()), path.name)
    if repeats := len(records) - len(distinct):
        notes += (f"{repeats} rows of {path.name} are repeats, and count once.",)

    usable, incomplete = [], []
    for row, record in distinct.values():
        if row["signal"] and (row["protein"] or row["well"]):
            usable.append((row, record))
        elif any(row.values()):
            lack = "it names no protein" if row["signal"] else "it has no signal image"
            incomplete.append(Skipped(next(filter(None, row.values())), lack))
    notes += _report_shared([row for row, _ in usable], path.name)
    used = {*columns.values(), *marker_names}
    carried = [heading for heading in table.columns if heading not in used]
    names = {role: _name_column(heading) for role, heading in images.items() if heading != role}
    fields = []
    for name, (row, record) in zip(_name_fields(path, usable), usable, strict=True):
        own = tuple(
            Channel(role, _locate(path, row[role]), names.get(role, ""))
            for role in _SINGLE_ROLES
            if row[role]
        )
        own += tuple(
            Channel(Role.MARKER, _locate(path, row[heading]), marker)
            for heading, marker in marker_names.items()
            if row[heading]
        )
        known: dict[str, Any] = {
            meaning: row[meaning] for meaning in ("protein", "condition", *_PLACES)
        }
        fields.append(
            Field(name, channels=own, metadata=tuple((h, record[h]) for h in carried), **known)
        )
    return Screen(tuple(fields), tuple(incomplete), notes=notes)


def _report_shared(rows: Sequence[Record], file_name: str) -> tuple[str, ...]:
    """Note the cells that are listed for several samples: a shared control, or a row copied."""
    uses = {(r["signal"], r["mask"], r["protein"].casefold(), r["condition"]) for r in rows}
    counts = Counter(use[:2] for use in uses)
    shared = sorted(signal for (signal, _), count in counts.items() if count > 1)
    note = f"{file_name} lists one image for several samples, so check: {list_some(shared)}."
    return (note,) if shared else ()


def _find_images(
    path: Path, table: pd.DataFrame, channels: Mapping[Role, str], markers: Sequence[str]
) -> tuple[dict[str, str], dict[str, str]]:
    """Give the column of each role, and the name of the marker in each column that has one.

    A column of images that gets no role is refused, unless it is headed ``metadata_…``. A column
    ``marker`` that lists no images, but say KanMX, is metadata.
    """
    columns = {str(role): str(role) for role in _SINGLE_ROLES if role in table}
    marker_names = {}
    typed = {fold_heading(word): word for word in markers}
    words = USUAL_ROLES | assign_words(channels)
    words = {fold_heading(word): role for word, role in words.items()}
    unknown = []
    others = [
        h for h in table.columns if h not in (*_MEANINGS, *columns) and _lists_images(table[h])
    ]
    for heading in others:
        folded = fold_heading(heading)
        if folded.startswith("metadata"):
            continue
        word = _FILE_WORDS.sub("", folded)
        # A lone column headed "file" or "image" can only be the signal.
        lone = Role.SIGNAL if not word and "signal" not in table else None
        role = words.get(folded) or words.get(word) or lone
        dye = _name_column(heading)
        if named := _MARKER_HEADING.fullmatch(heading):
            marker_names[heading] = "" if _FILE_WORDS.fullmatch(named[1].lower()) else named[1]
        elif typed.keys() & {folded, word} or (role is None and is_dye(ChannelName(dye))):
            marker_names[heading] = dye
        elif role is None or role in columns:
            unknown.append(heading)
        else:
            columns[str(role)] = heading
    if unknown:
        raise PlastError(
            f"Cannot tell what the images in the column '{unknown[0]}' of {path} are for: head it "
            f"{', '.join(role for role in Role if role not in columns)}, or "
            f"'metadata_{unknown[0]}' if they are not to be measured."
        )
    return columns, marker_names


def _name_column(heading: str) -> str:
    """Give GFP for the heading ``GFP file``."""
    return " ".join(w for w in re.split("[_ ]+", heading) if not _FILE_WORDS.fullmatch(w.lower()))


def _require_row_for_each_field(
    path: Path, table: pd.DataFrame, columns: Mapping[str, str]
) -> None:
    """Refuse a table with a row for each channel's file, of which each would be a signal."""
    samples = table.groupby(columns.get("protein") or columns["well"])
    for heading in find_columns(table.columns, {"channel": _CHANNEL_HEADINGS}).values():
        if heading not in columns.values() and samples[heading].nunique().max() > 1:
            raise PlastError(
                f"{path} has a row for each {heading}; give each field one row, with its images "
                "in the columns signal, cell and nucleus."
            )


def _lists_images(column: pd.Series) -> bool:
    cells = [cell for cell in column if cell]
    return 2 * sum(strip_ending(cell) != cell for cell in cells) > len(cells)


def _locate(manifest: Path, text: str) -> Source:
    return Source(Path(os.path.normpath(manifest.parent / text.replace("\\", "/"))))


def _name_fields(path: Path, rows: list[tuple[Record, Record]]) -> list[str]:
    """Give the fields' ids: the first of several kinds of name that tells all rows apart.

    Projects know their fields by these ids, so a new kind may only be added at the end.
    """
    signals = [strip_ending(row["signal"].replace("\\", "/")) for row, _ in rows]
    fields = [record.get("field", "") for _, record in rows]
    parts = ["_".join(filter(None, map(record.get, _NAMING))) for _, record in rows]
    choices = [fields, parts] if all(fields) else []
    choices += [[signal.rpartition("/")[2] for signal in signals], signals]
    choices.append([f"{part}_{signal}" for part, signal in zip(parts, signals, strict=True)])
    whole = ["_".join(filter(None, map(row.get, (*_NAMING, "condition")))) for row, _ in rows]
    choices.append([f"{part}_{signal}" for part, signal in zip(whole, signals, strict=True)])
    for names in choices:
        if len(set(names)) == len(names):
            return names
    ((repeated, _),) = Counter(choices[-1]).most_common(1)
    raise PlastError(f"{path} has two different rows for {repeated}; remove one.")
