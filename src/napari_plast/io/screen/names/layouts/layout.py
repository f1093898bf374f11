"""What a layout is, and the steps that several of them share."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree

from napari_plast.io.screen.names.naming import (
    Folder,
    Meaning,
    Name,
    Span,
    cut_out,
    drop_images_folder,
    make_label,
    read_number,
    strip_ending,
)
from napari_plast.io.screen.names.rule.labels import read_known_conditions

TIFF = r"(?:\.ome)?\.tiff?$"
WELL = r"(?P<well>[A-Z]{1,2}\d{1,3})"
THUMBNAIL = "it is a thumbnail"
UNREADABLE_INDEX = (OSError, ValueError, KeyError, ElementTree.ParseError)
"""What reading an instrument's index may raise. The images are then found by their names alone."""

Matches = Sequence[re.Match[str]]
_MEANINGS = {str(meaning): meaning for meaning in Meaning}


@dataclass(frozen=True)
class Layout:
    """A named way of laying out files.

    Attributes
    ----------
    form
        Matches the path of each of its images. Its groups are named as in `name_match`.
    read
        Gives a name for each match, with what the instrument's index adds.
    confirm
        Checks a match further, as by looking for an index, where a typed name could fit too.
    extras
        For files that the instrument writes and that are no fields: their form, and the reason.
    holds_channels
        A file may hold several channels or positions, so that each must be opened.
    admits_others
        People, not an instrument, fill its folder, so strains with plain names may lie there too.
    """

    name: str
    form: re.Pattern[str]
    read: Callable[[Folder, Matches], list[Name]]
    confirm: Callable[[Folder, re.Match[str]], bool] = lambda folder, match: True
    extras: Mapping[str, str] = field(default_factory=dict)
    holds_channels: bool = False
    admits_others: bool = False

    def fits(self, folder: Folder, path: str) -> bool:
        """Tell whether a file is named in this way."""
        return bool((match := self.form.search(path)) and self.confirm(folder, match))

    def explain_extra(self, path: str) -> str:
        """Say why a file is no field, if it is one of the instrument's extras."""
        return next((why for form, why in self.extras.items() if re.search(form, path, re.I)), "")

    def read_names(self, folder: Folder) -> list[Name]:
        """Give a name for each file that is of this layout."""
        extras = {path: why for path in folder.files if (why := self.explain_extra(path))}
        matches = [m for p in folder.files if p not in extras and (m := self.form.search(p))]
        return self.read(folder, matches) + [Name(p, p, left_out=why) for p, why in extras.items()]


def name_match(match: re.Match[str]) -> Name:
    """Make a name from a match whose groups are called after meanings, such as ``well``.

    A meaning's further groups are called as ``field_2`` is. The groups ``channel``,
    ``channel_name``, ``z``, ``time`` and ``ignore`` are left out of the key. Without a ``well`` or
    a ``protein``, the path without its groups is the label.
    """
    groups = {name: text for name, text in match.groupdict().items() if text}
    spans = [
        Span(*match.span(name), _MEANINGS[stem])
        for name in groups
        if (stem := name.partition("_")[0]) in _MEANINGS
    ]
    stem = strip_ending(match.string)
    within = (Meaning.CHANNEL, Meaning.Z, Meaning.TIME, Meaning.IGNORE)
    return Name(
        match.string,
        cut_out(stem, [span[:2] for span in spans if span.meaning in within]),
        groups.get("channel", ""),
        groups.get("channel_name", ""),
        None if groups.keys() & {"well", "protein"} else make_label(stem, spans),
        protein=groups.get("protein", ""),
        plate=groups.get("plate", ""),
        well=groups.get("well", ""),
        z=read_number(groups.get("z")),
        time=read_number(groups.get("time")),
        spans=tuple(spans),
    )


def name_plates(names: Sequence[Name], homes: Sequence[str]) -> list[Name]:
    """Give each measurement of a plate a name of its own, so that no two share their wells.

    ``homes`` are the folders of the measurements. A plate keeps the name that the instrument gave
    it unless another has the same, and is otherwise named after its folder.
    """
    places = {(home, name.plate) for home, name in zip(homes, names, strict=True)}
    folders = {home: drop_images_folder(f"{home}/").strip("/") for home, _ in places}
    own = {
        (home, plate): plate or _find_plate_folder(home) or folders[home].rpartition("/")[2]
        for home, plate in places
    }
    if len(places) == 1:
        own = {(home, plate): plate or _find_plate_folder(home) for home, plate in places}
    counts = Counter(plate.casefold() for plate in own.values())
    shared = Counter(home for home, _ in places)
    for home, plate in places:
        if counts[own[home, plate].casefold()] > 1:
            own[home, plate] = "/".join(
                filter(None, (folders[home], plate if shared[home] > 1 else ""))
            )
    conditions = read_known_conditions([f"{home}/{plate}" for home, plate in places])
    return [
        n._replace(plate=own[home, n.plate], condition=conditions[f"{home}/{n.plate}"], label=None)
        for home, n in zip(homes, names, strict=True)
    ]


def find_parent(path: str) -> str:
    """Give the folder of a name; empty for the root."""
    return path.rpartition("/")[0]


def find_beside(folder: Path, ending: str) -> list[Path]:
    """Give a folder's files with an ending, in any letter case."""
    visible = (path for path in folder.iterdir() if not path.name.startswith("."))
    return sorted(path for path in visible if path.name.lower().endswith(ending))


def read_settings_list(path: Path) -> dict[str, str]:
    """Read MetaMorph's ``.nd`` or MetaXpress's ``.HTD``, whose lines are ``"name", value``."""
    lines = re.findall(r'^"([^"]+)", *(.*?)\s*$', path.read_text("latin-1"), re.M)
    return {name: value.strip('"') for name, value in lines}


def _find_plate_folder(home: str) -> str:
    found = re.search(r"(?:^|/)(plate[-_ ]?\w+?)(?=__|[-/ ])", f"{home}/", re.I)
    return found[1] if found else ""
