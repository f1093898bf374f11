"""Plates from MetaXpress, as the ImageXpress stores them and as they are exported."""

import re
from contextlib import suppress
from pathlib import Path

from napari_plast.io.screen.names.layouts.layout import (
    THUMBNAIL,
    TIFF,
    UNREADABLE_INDEX,
    Layout,
    Matches,
    find_beside,
    name_match,
    name_plates,
    read_settings_list,
)
from napari_plast.io.screen.names.naming import Folder, Name, read_number
from napari_plast.io.screen.names.rule.parts import Kind, split_parts

_GUID = r"[\dA-F]{8}(?:-[\dA-F]{4}){3}-[\dA-F]{12}"


def _confirm(_: Folder, match: re.Match[str]) -> bool:
    # In a typed name such as SEC7_T01_w1, what looks like a well may count sites, times or planes.
    is_typed = match["well"][0] in "STZ" or any(
        p.kind is Kind.GENE for p in split_parts(match["plate"])
    )
    return bool(
        match["ignore"] or match["time"] or match["z"] or (match["channel"] and not is_typed)
    )


def _read(folder: Folder, matches: Matches) -> list[Name]:
    homes = [match.string[: match.start()] for match in matches]
    places = {(home, match["plate"]) for home, match in zip(homes, matches, strict=True)}
    waves = {place: _read_waves(folder.root / place[0], place[1]) for place in places}
    stacked = {
        (home, match["plate"]) for home, match in zip(homes, matches, strict=True) if match["z"]
    }
    names = []
    for home, match in zip(homes, matches, strict=True):
        name = name_match(match)
        # In a stack, ZStep_0 and the files outside any ZStep folder are projections.
        is_projection = (home, name.plate) in stacked and not name.z
        wave = waves[home, name.plate].get(f"WaveName{read_number(name.channel) or 1}", "")
        names.append(
            name._replace(channel_name=wave, z=name.z or None, is_projection=is_projection)
        )
    return name_plates(names, homes)


def _read_waves(home: Path, plate: str) -> dict[str, str]:
    with suppress(*UNREADABLE_INDEX):
        for path in find_beside(home, ".htd"):
            if path.stem == plate:
                return read_settings_list(path)
    return {}


LAYOUT = Layout(
    "ImageXpress",
    re.compile(
        r"(?:^|/)(?:(?P<time>TimePoint_\d+)/)?(?:(?P<z>ZStep_\d+)/)?(?P<plate>[^/]+?)"
        r"_(?P<well>(?-i:[A-Z]|A[A-F])\d\d)(?:_(?P<field>s\d+?))?(?:_(?P<channel>w\d))?"
        rf"(?P<ignore>_?{_GUID})?{TIFF}",
        re.I,
    ),
    _read,
    _confirm,
    {rf"_thumb_?(?:{_GUID})?{TIFF}": THUMBNAIL},
)
