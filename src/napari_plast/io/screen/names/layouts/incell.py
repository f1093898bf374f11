"""Plates from the IN Cell Analyzer."""

import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from napari_plast.io.images.stack import to_microns
from napari_plast.io.screen.names.layouts.layout import (
    THUMBNAIL,
    TIFF,
    UNREADABLE_INDEX,
    Layout,
    Matches,
    find_beside,
    find_parent,
    name_match,
    name_plates,
)
from napari_plast.io.screen.names.naming import Folder, Name


def _read(folder: Folder, matches: Matches) -> list[Name]:
    homes = [find_parent(match.string) for match in matches]
    sizes = {home: _read_pixel_size(folder.root / home) for home in set(homes)}
    names = []
    for home, match in zip(homes, matches, strict=True):
        name = name_match(match)
        # In "Blue - FITC" the first word is the light that excites, and the second the dye.
        light, _, dye = name.channel.removeprefix("wv ").partition(" - ")
        is_transmitted = light.upper().startswith("TL")
        names.append(
            replace(
                name,
                well=name.well.replace(" - ", ""),
                channel=light if is_transmitted or not dye else dye,
                channel_name="" if is_transmitted or not dye else f"{light} - {dye}",
                pixel_size=sizes[home],
            )
        )
    return name_plates(names, homes)


def _read_pixel_size(home: Path) -> float | None:
    with suppress(*UNREADABLE_INDEX):
        for path in find_beside(home, ".xdce"):
            with path.open("rb") as file:
                if found := re.search(rb'pixel_width="([\d.]+)"', file.read(200_000)):
                    return to_microns(found[1].decode())
    return None


LAYOUT = Layout(
    "IN Cell Analyzer",
    re.compile(
        r"(?:^|/)(?:(?P<plate>[^/]+)_)?(?P<well>[A-Z]{1,2} - \d+)\((?P<field>fld \d+)? ?"
        r"(?P<channel>wv .+?)? ?(?P<z>z \d+)? ?(?:(?P<time>time \d+)(?P<ignore> - \d+ ?ms)?)?\)"
        + TIFF,
        re.I,
    ),
    _read,
    extras={r"(?:^|/)thumbs?/|_thumb\.\w+$": THUMBNAIL},
)
