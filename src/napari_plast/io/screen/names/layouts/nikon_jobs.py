"""Files of NIS-Elements' JOBS, named after its loops: ``WellB02_Point0001_Seq0001.nd2``."""

import re

from napari_plast.io.screen.names.layouts.layout import (
    Layout,
    Matches,
    find_parent,
    name_match,
    name_plates,
)
from napari_plast.io.screen.names.naming import Folder, Name, strip_ending

# A point is named after its well or has only a number. The order of the loops is the user's.
_LOOPS = (
    r"(?P<plate>Plate\d+)|(?P<time>Time\d+)|Well(?P<well>[A-Z]{1,2}\d+)"
    r"|(?P<field>Point(?:[A-Z]{1,2}\d+_)?\d+)|(?P<field_2>Count\d+)|(?P<z>ZStack\d+)"
)


def _read(_: Folder, matches: Matches) -> list[Name]:
    words = {match["channel"] or "" for match in matches}
    # "ChannelDAPI,GFP" lists what one file holds, and the file names those channels itself.
    is_split = len(words) > 1 and not any("," in word for word in words)
    names = []
    for match in matches:
        name = name_match(match)
        if not is_split:
            name = name._replace(channel="")
        if not (is_split or match["time"] or match["z"]):
            # Seq numbers every file, so it stays in the key for files that differ in nothing else.
            name = name._replace(key=strip_ending(name.path))
        names.append(name)
    if all(name.well for name in names):
        return name_plates(names, [find_parent(name.path) for name in names])
    return names


LAYOUT = Layout(
    "NIS-Elements JOBS",
    re.compile(
        rf"(?:^|/)(?:(?:{_LOOPS})_)+(?:(?P<ignore_2>Channel)(?P<channel>[^/]+)_)?"
        r"(?P<ignore>Seq\d+)\.(?i:nd2|(?:ome\.)?tiff?)$"
    ),
    _read,
    holds_channels=True,
)
