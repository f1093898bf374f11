"""MetaMorph's multi-dimensional acquisitions: a file for each wavelength, position and time."""

import re
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from napari_plast.io.images.stack import to_microns
from napari_plast.io.screen.names.layouts.layout import (
    THUMBNAIL,
    UNREADABLE_INDEX,
    Layout,
    Matches,
    name_match,
    read_settings_list,
)
from napari_plast.io.screen.names.naming import Folder, Name, drop_images_folder, read_number
from napari_plast.model import Spacing


def _locate_index(folder: Folder, match: re.Match[str]) -> Path:
    return folder.root / f"{match['base']}.nd"


def _confirm(folder: Folder, match: re.Match[str]) -> bool:
    """Nearly any name fits the form, so it needs an index, or to be like a_w1GFP or a_w1_s2."""
    name = match["channel_name"] or ""
    is_plain = bool(name) and ("_" not in name or bool(match["field"] or match["time"]))
    return (
        is_plain
        or bool(match["channel"] and match["field"])
        or _locate_index(folder, match).is_file()
    )


def _read(folder: Folder, matches: Matches) -> list[Name]:
    indexes: dict[str, dict[str, str]] = defaultdict(dict)
    for match in {match["base"]: match for match in matches}.values():
        with suppress(*UNREADABLE_INDEX):
            indexes[match["base"]] = read_settings_list(_locate_index(folder, match))
    names = []
    for match in matches:
        name, index = name_match(match), indexes[match["base"]]
        # Positions may be named after wells or strains.
        stage = index.get(f"Stage{read_number(match['field'])}", "").replace("/", " ")
        names.append(
            name._replace(
                key=drop_images_folder(name.key),
                label=f"{name.label}{stage}",
                spacing=Spacing(z=to_microns(index.get("ZStepSize"))),
                channel_name=name.channel_name
                or index.get(f"WaveName{read_number(name.channel) or 1}", ""),
            )
        )
    return names


LAYOUT = Layout(
    "MetaMorph",
    re.compile(
        r"^(?P<base>.+?)(?:_(?P<channel>w\d)(?P<channel_name>[^/_][^/]*?)?)?(?:_(?P<field>s\d+))?"
        r"(?:_(?P<time>t\d+))?\.(?:tiff?|stk)$",
        re.I,
    ),
    _read,
    _confirm,
    {r"_thumb(?:_[^/]*)?\.\w+$": THUMBNAIL},
)
