"""Micro-Manager's ways of saving: a file for each plane, a stack for each position, or NDTiff."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from napari_plast.io.images.stack import read_micromanager_spacing, to_seconds
from napari_plast.io.screen.names.layouts.layout import (
    TIFF,
    UNREADABLE_INDEX,
    Layout,
    Matches,
    find_parent,
    name_match,
)
from napari_plast.io.screen.names.layouts.ome import name_sets
from napari_plast.io.screen.names.naming import Folder, Name, read_number

# The summary comes first, and a record of every plane follows it.
_MOST_SUMMARY_BYTES = 2_000_000


def _read_planes(folder: Folder, matches: Matches) -> list[Name]:
    homes = [find_parent(match.string) for match in matches]
    summaries = {home: _read_summary(folder.root / home) for home in set(homes)}
    names = []
    for home, match in zip(homes, matches, strict=True):
        name, summary = name_match(match), summaries[home]
        listed = dict(enumerate(summary.get("ChNames", ())))
        names.append(
            name._replace(
                channel=match["channel"] or match["channel_2"],
                channel_name=listed.get(read_number(match["channel_2"]), ""),  # type: ignore[arg-type]
                time=read_number(match["time"] or match["time_2"]),
                spacing=read_micromanager_spacing(summary),
                interval=to_seconds(summary.get("Interval_ms"), "ms"),
            )
        )
    return names


def _read_summary(home: Path) -> dict[str, Any]:
    with suppress(*UNREADABLE_INDEX), (home / "metadata.txt").open(errors="replace") as file:
        text = file.read(_MOST_SUMMARY_BYTES)
        summary = json.JSONDecoder().raw_decode(text, text.index("{", text.index('"Summary"')))[0]
        return dict(summary)
    return {}


PLANES = Layout(
    "Micro-Manager",
    re.compile(
        r"(?:^|/)img_(?:(?P<time>\d{9})_(?P<channel>[^/]*)"
        r"|(?P<channel_2>channel\d+)_(?P<field>position\d+)_(?P<time_2>time\d+))"
        rf"_(?P<z>z?\d{{3,}}){TIFF}",
        re.I,
    ),
    _read_planes,
)
STACKS = Layout(
    "Micro-Manager", re.compile(rf"_MMStack[^/]*{TIFF}"), name_sets, holds_channels=True
)
NDTIFF = Layout(
    "NDTiff",
    re.compile(rf"NDTiffStack(?:_\d+)?{TIFF}"),
    name_sets,
    extras={r"(?:^|/)Downsampled_x\d+/": "it is a smaller copy for display"},
    holds_channels=True,
)
