"""Cell-ACDC's folders: ``Position_1/Images``, with a file for each channel."""

import re
from contextlib import suppress
from pathlib import Path

from napari_plast.io.images.stack import make_spacing, to_seconds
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
        name, about = name_match(match), {}
        with suppress(*UNREADABLE_INDEX):
            text = _locate_metadata(folder, match).read_text(errors="replace")
            about = dict(re.findall(r"^(\w+),(.*)$", text, re.M))
        spacing = make_spacing(*(about.get(f"PhysicalSize{axis}") for axis in "XYZ"))
        # Cell-ACDC writes 1 where it was told no interval.
        interval = to_seconds(about.get("TimeIncrement"))
        names.append(
            name._replace(
                key=drop_images_folder(name.key),
                spacing=spacing,
                interval=None if interval == 1 else interval,
            )
        )
    return names


LAYOUT = Layout(
    "Cell-ACDC",
    re.compile(r"^(?P<base>.*_(?P<field>s\d+))_(?P<channel>[^/]+)\.tiff?$", re.I),
    _read,
    _confirm,
    holds_channels=True,
)
