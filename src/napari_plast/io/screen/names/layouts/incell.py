"""Plates from the IN Cell Analyzer."""

import re
from contextlib import suppress
from pathlib import Path

from napari_plast.io.images.stack import UNKNOWN, make_spacing, to_seconds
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
from napari_plast.io.screen.names.naming import Folder, Name, read_number
from napari_plast.model import Spacing


def _read(folder: Folder, matches: Matches) -> list[Name]:
    homes = [find_parent(match.string) for match in matches]
    spacings = {home: _read_spacing(folder.root / home) for home in set(homes)}
    names = []
    for home, match in zip(homes, matches, strict=True):
        name = name_match(match)
        # In "Blue - FITC" the first word is the light that excites, and the second the dye.
        light, _, dye = name.channel.removeprefix("wv ").partition(" - ")
        is_transmitted = light.upper().startswith("TL")
        names.append(
            name._replace(
                well=name.well.replace(" - ", ""),
                channel=light if is_transmitted or not dye else dye,
                channel_name="" if is_transmitted or not dye else f"{light} - {dye}",
                spacing=spacings[home],
                seconds=to_seconds(read_number(match["ignore"]), "ms"),
            )
        )
    return name_plates(names, homes)


def _read_spacing(home: Path) -> Spacing:
    with suppress(*UNREADABLE_INDEX):
        for path in find_beside(home, ".xdce"):
            with path.open(encoding="latin-1") as file:
                stated = dict(
                    re.findall(r'(pixel_\w+|z_step)="([\d.]+)"', file.read(200_000))[::-1]
                )
            x, y, z = map(stated.get, ("pixel_width", "pixel_height", "z_step"))
            return make_spacing(x, y, z)
    return UNKNOWN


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
