"""Exports of Harmony, from the Opera Phenix and the Operetta."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree

from napari_plast.io.images.stack import UNKNOWN, make_spacing, to_microns, to_seconds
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
from napari_plast.model import Spacing

# An index can hold a million records, and the first few fields show every channel and plane.
# Only for a movie is all of it read.
_MOST_RECORDS = 2000


@dataclass
class _Index:
    plate: str = ""
    names: dict[int | None, str] = field(default_factory=dict)
    spacings: dict[int | None, Spacing] = field(default_factory=dict)
    heights: dict[int | None, dict[int, float]] = field(default_factory=dict)
    seconds: dict[str, float | None] = field(default_factory=dict)


def _read(folder: Folder, matches: Matches) -> list[Name]:
    names = [name_match(match) for match in matches]
    # Newer versions give each well a folder.
    homes = [re.sub(r"(?:^|/)r\d+c\d+$", "", find_parent(name.path)) for name in names]
    is_movie = len({name.time for name in names}) > 1
    indexes = {home: _read_index(folder.root / home, is_movie) for home in set(homes)}
    for at, (name, home) in enumerate(zip(names, homes, strict=True)):
        index, channel = indexes[home], read_number(name.channel)
        titled = re.search(r"([^/]+?)__\d{4}-\d\d-\d\dT", home)
        names[at] = name._replace(
            plate=name.plate or index.plate or (titled[1] if titled else ""),
            channel_name=index.names.get(channel, ""),
            spacing=index.spacings.get(channel, UNKNOWN),
            seconds=index.seconds.get(name.path.rpartition("/")[2]),
        )
    return name_plates(names, homes)


def _read_index(home: Path, is_movie: bool) -> _Index:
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
            elif tag in ("Image", "Entry") and len(element):
                _read_record(element, index)
                records += tag == "Image"
            if tag in ("Well", "Image"):
                element.clear()
            if records > _MOST_RECORDS and not is_movie:
                break
    for channel, heights in index.heights.items():
        low, high = min(heights), max(heights)
        if low < high and channel in index.spacings:
            step = to_microns((heights[high] - heights[low]) / (high - low), "m")
            index.spacings[channel] = index.spacings[channel]._replace(z=step)
    return index


def _read_record(record: ElementTree.Element, index: _Index) -> None:
    about = {part.tag.rpartition("}")[2]: part.text or "" for part in record}
    channel = read_number(record.get("ChannelID") or about.get("ChannelID"))
    if name := about.get("ChannelName"):
        index.names[channel] = name
        x, y = (about.get(f"ImageResolution{axis}") for axis in "XY")
        index.spacings[channel] = make_spacing(x, y, unit="m")
    if about.get("PositionZ") and about.get("PlaneID"):
        index.heights.setdefault(channel, {})[int(about["PlaneID"])] = float(about["PositionZ"])
    if file := about.get("URL"):
        index.seconds[file.rpartition("/")[2]] = to_seconds(about.get("MeasurementTimeOffset"))


LAYOUT = Layout(
    "Harmony (Opera, Operetta)",
    re.compile(
        r"(?:^|/)(?P<plate>[^/]*?)[-_ ]*(?P<well>r\d+c\d+)(?P<field>f\d+)(?P<z>p\d+)(?:-?rc\d+)?"
        rf"-(?P<channel>ch\d+)(?P<time>(?:sk|t)\d+)(?P<ignore>fk\d+fl\d+)?{TIFF}",
        re.I,
    ),
    _read,
)
