"""Exports of Harmony, from the Opera Phenix and the Operetta."""

import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from xml.etree import ElementTree

from napari_plast.io.images.stack import to_microns
from napari_plast.io.screen.names.layouts.layout import (
    TIFF,
    UNREADABLE_INDEX,
    Layout,
    Matches,
    find_parent,
    name_match,
    name_plates,
)
from napari_plast.io.screen.names.naming import Folder, Name, read_number

# An index can hold a million records, and the first few fields show every channel.
_MOST_RECORDS = 2000


@dataclass
class _Index:
    plate: str = ""
    names: dict[int | None, str] = field(default_factory=dict)
    sizes: dict[int | None, float | None] = field(default_factory=dict)


def _read(folder: Folder, matches: Matches) -> list[Name]:
    names = [name_match(match) for match in matches]
    # Newer versions give each well a folder.
    homes = [re.sub(r"(?:^|/)r\d+c\d+$", "", find_parent(name.path)) for name in names]
    indexes = {home: _read_index(folder.root / home) for home in set(homes)}
    for at, (name, home) in enumerate(zip(names, homes, strict=True)):
        index, channel = indexes[home], read_number(name.channel)
        titled = re.search(r"([^/]+?)__\d{4}-\d\d-\d\dT", home)
        names[at] = replace(
            name,
            plate=name.plate or index.plate or (titled[1] if titled else ""),
            channel_name=index.names.get(channel, ""),
            pixel_size=index.sizes.get(channel),
        )
    return name_plates(names, homes)


def _read_index(home: Path) -> _Index:
    index = _Index()
    paths = [home / name for name in ("Index.idx.xml", "Index.xml", "Index.ref.xml")]
    paths += sorted((home.parent / "index").glob("*.xml"))
    records = 0
    with (
        suppress(*UNREADABLE_INDEX),
        next(filter(Path.is_file, paths), paths[0]).open("rb") as file,
    ):
        for _, element in ElementTree.iterparse(file):
            tag = element.tag.rpartition("}")[2]
            if tag == "PlateID":
                index.plate = (element.text or "").strip()
            elif tag in ("Image", "Entry") and (name := element.findtext("{*}ChannelName")):
                channel = read_number(element.get("ChannelID") or element.findtext("{*}ChannelID"))
                index.names[channel] = name
                index.sizes[channel] = to_microns(element.findtext("{*}ImageResolutionX"), "m")
            if tag == "Well":
                element.clear()
            records += tag == "Image" and len(element) > 0
            if records > _MOST_RECORDS:
                break
    return index


LAYOUT = Layout(
    "Harmony (Opera, Operetta)",
    re.compile(
        r"(?:^|/)(?P<plate>[^/]*?)[-_ ]*(?P<well>r\d+c\d+)(?P<field>f\d+)(?P<z>p\d+)(?:-?rc\d+)?"
        rf"-(?P<channel>ch\d+)(?P<time>(?:sk|t)\d+)(?P<ignore>fk\d+fl\d+)?{TIFF}",
        re.I,
    ),
    _read,
)
