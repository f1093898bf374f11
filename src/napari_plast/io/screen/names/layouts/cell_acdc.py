"""Cell-ACDC's folders: ``Position_1/Images``, with a file for each channel."""

import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from napari_plast.io.images.stack import to_microns
from napari_plast.io.screen.names.layouts.layout import (
    UNREADABLE_INDEX,
    Layout,
    Matches,
    name_match,
)
from napari_plast.io.screen.names.naming import Folder, Name, drop_images_folder


def _locate_metadata(folder: Folder, match: re.Match[str]) -> Path:
    return folder.root / f"{match['base']}_metadata.csv"


def _confirm(folder: Folder, match: re.Match[str]) -> bool:
    home = folder.files[match.string].absolute().parent
    is_position = home.name == "Images" and home.parent.name.startswith("Position_")
    return is_position or _locate_metadata(folder, match).is_file()


def _read(folder: Folder, matches: Matches) -> list[Name]:
    names = []
    for match in matches:
        name, size = name_match(match), None
        with suppress(*UNREADABLE_INDEX):
            text = _locate_metadata(folder, match).read_text(errors="replace")
            size = to_microns(dict(re.findall(r"^(\w+),(.*)$", text, re.M))["PhysicalSizeX"])
        names.append(replace(name, key=drop_images_folder(name.key), pixel_size=size))
    return names


LAYOUT = Layout(
    "Cell-ACDC",
    re.compile(r"^(?P<base>.*_(?P<field>s\d+))_(?P<channel>[^/]+)\.tiff?$", re.I),
    _read,
    _confirm,
    holds_channels=True,
)
