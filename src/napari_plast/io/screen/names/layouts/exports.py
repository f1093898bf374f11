"""Exports of ZEN, NIS-Elements and FluoView, whose counters are run together after a typed name."""

import re

from napari_plast.io.screen.names.layouts.layout import Layout, name_match

# The counters' order depends on the program and its version. m is a tile, x and y a region.
_STEPS = (
    r"(?P<channel>(?i:c)\d+)|(?P<z>(?i:z)\d+)|(?P<time>(?i:t)\d+)|(?P<field>(?:xy|XY|s)\d+)"
    r"|(?P<field_2>m\d+)|(?P<field_3>x\d+-\d+y\d+-\d+)|(?P<field_4>b\d+)|(?P<ignore>(?:[hv]0)+)"
)

LAYOUT = Layout(
    "ZEN, NIS-Elements or FluoView export",
    re.compile(rf"(?<![A-Za-z])(?P<steps>(?:{_STEPS})+)(?:_ORG)?\.(?i:tiff?|png|jpe?g|bmp)$"),
    lambda _, matches: [name_match(match) for match in matches if match["channel"]],
    lambda _, match: match["channel"] not in (None, match["steps"]),
)
