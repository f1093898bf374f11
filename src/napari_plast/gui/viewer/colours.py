"""The colour of each channel, from its name and its role."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from napari_plast.io.screen.channels.roles import ChannelName, read_role
from napari_plast.model import Role

# Red light is shown as magenta, which everybody can tell from green.
_BY_NAME = {
    "green": "gfp|fitc|neon|mng|green|488",
    "magenta": "rfp|cherry|mch|scarlet|ruby|kate|tomato|tritc|cy3|red|fm4|56[18]|594",
    "blue": "dapi|hoechst|bfp|blue|405",
    "cyan": "cfp|turquoise|cyan",
    "yellow": "yfp|venus|citrine|yellow",
}
_SPARE = ("green", "magenta", "cyan", "yellow", "blue", "bop orange")
# napari adds the lowest layer to black. A translucent one would fade into the light theme's white.
_TRANSMITTED = {"colormap": "gray", "gamma": 1.6, "opacity": 0.6, "blending": "additive"}


def choose_looks(names: Mapping[str, str]) -> dict[str, dict[str, Any]]:
    """Give a layer's style for each channel, by its key. No two share a colour."""
    glowing = sorted((key for key in names if key != Role.CELL), key=lambda key: key != Role.SIGNAL)
    colours: dict[str, str] = {}
    for key in glowing:
        own = (one for one, words in _BY_NAME.items() if re.search(words, names[key], re.I))
        if (colour := next(own, None)) and colour not in colours.values():
            colours[key] = colour
    for key in glowing:
        # Green would pass for GFP, so a channel with no role yet (its key is a number) avoids it.
        first = ("cyan", "yellow") if key.isdigit() else ("blue",) * (key == Role.NUCLEUS)
        spare = (*first, *_SPARE)
        colours.setdefault(key, next((c for c in spare if c not in colours.values()), "gray"))
    return {
        key: _TRANSMITTED
        if key == Role.CELL
        else {"colormap": colours[key], "blending": "additive"}
        for key in sorted(names, key=lambda key: (key != Role.CELL, key == Role.SIGNAL))
    }


def guess_looks(names: Sequence[str]) -> dict[int, dict[str, Any]]:
    """Give `choose_looks` for channels that have names but no roles yet, by their numbers."""
    places: dict[str, int] = {}
    for place, name in enumerate(names):
        role = (read_role(ChannelName(name=name)) or [""])[0]
        places[role if role and role not in places else str(place)] = place
    looks = choose_looks({key: names[place] for key, place in places.items()})
    return {places[key]: look for key, look in looks.items()}
