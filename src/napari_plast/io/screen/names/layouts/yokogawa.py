"""Plates from Yokogawa's CellVoyager."""

import re
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from xml.etree import ElementTree

from napari_plast.io.images.stack import make_spacing
from napari_plast.io.screen.names.layouts.layout import (
    TIFF,
    UNREADABLE_INDEX,
    WELL,
    Layout,
    Matches,
    find_beside,
    find_parent,
    name_match,
    name_plates,
)
from napari_plast.io.screen.names.naming import Folder, Name, read_number

_SPACING = ("HorizontalPixelDimension", "VerticalPixelDimension", "SliceLength")


def _read(folder: Folder, matches: Matches) -> list[Name]:
    homes = [find_parent(match.string) for match in matches]
    channels = {home: _read_channels(folder.root / home) for home in set(homes)}
    is_movie = len({match["time"] for match in matches}) > 1
    clocks = {home: _read_clocks(folder.root / home) for home in channels if is_movie}
    actions = [(home, m["channel"], m["ignore"]) for home, m in zip(homes, matches, strict=True)]
    deep = {action for action, m in zip(actions, matches, strict=True) if int(m["z"][1:]) > 1}
    stacked = {action[:2] for action in deep}
    names = []
    for home, action, match in zip(homes, actions, matches, strict=True):
        about = channels[home].get(read_number(match["channel"]), {})
        is_light = about.get("Kind", "").startswith(("Bright", "Phase"))
        names.append(
            name_match(match)._replace(
                channel_name="Brightfield" if is_light else about.get("Target", ""),
                spacing=make_spacing(*map(about.get, _SPACING)),
                seconds=clocks.get(home, {}).get(match.string.rpartition("/")[2]),
                # If a channel has a stack, another action (A02) of one plane is its projection.
                is_projection=action not in deep and action[:2] in stacked,
            )
        )
    return name_plates(names, homes)


def _read_channels(home: Path) -> dict[int | None, dict[str, str]]:
    channels: dict[int | None, dict[str, str]] = {}
    with suppress(*UNREADABLE_INDEX):
        for path in find_beside(home, ".mrf") + find_beside(home, ".mes"):
            for element in ElementTree.parse(path).iter():
                if element.tag.endswith("Channel"):
                    about = _read_attributes(element)
                    channels.setdefault(read_number(about.get("Ch")), {}).update(about)
                elif step := _read_attributes(element).get("SliceLength"):
                    for channel in element.iterfind("{*}Ch"):
                        channels.setdefault(read_number(channel.text), {})["SliceLength"] = step
    return channels


def _read_clocks(home: Path) -> dict[str, float]:
    """Give the second at which each file was taken, by its name."""
    clocks = {}
    with suppress(*UNREADABLE_INDEX):
        for path in find_beside(home, ".mlf"):
            for _, element in ElementTree.iterparse(path):
                if element.text and (time := _read_attributes(element).get("Time")):
                    clocks[element.text] = datetime.fromisoformat(time).timestamp()
                element.clear()
    return clocks


def _read_attributes(element: ElementTree.Element) -> dict[str, str]:
    return {key.rpartition("}")[2]: text for key, text in element.items()}


LAYOUT = Layout(
    "Yokogawa CellVoyager",
    re.compile(
        rf"(?:^|/)(?P<plate>[^/]+)_{WELL}_(?P<time>T\d+)(?P<field>F\d+L\d+)(?P<ignore>A\d+)"
        rf"(?P<z>Z\d+)(?P<channel>C\d+){TIFF}",
        re.I,
    ),
    _read,
    extras={r"(?:^|/)(?:DC|SC|BP)_(?![^/]*_T\d+F\d+)[^/]*$": "it is a calibration image"},
)
