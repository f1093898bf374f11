"""Telling a marker's file from a signal's by their names."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from napari_plast.io.screen.channels.markers import DYE
from napari_plast.io.screen.channels.roles import match_any
from napari_plast.io.screen.names.naming import (
    GAPS,
    Meaning,
    Name,
    Span,
    cut_out,
    drop_images_folder,
    strip_ending,
)


def pair_marker_files(names: Sequence[Name], given: Iterable[str]) -> list[Name]:
    """Join a file such as ``VPH1_FM4-64.tif`` to the field of ``VPH1_GFP.tif``.

    Only a file that the rule for plain names left without a partner is moved, so the dye in
    ``VPH1_FM4-64_GFP.tif`` is still a condition.
    """
    words = defaultdict(set)
    for name in names:
        words[name.key.casefold()].add(name.channel.casefold())
    typed = match_any([word for word in given if not word.isdecimal()])
    marker = re.compile(rf"(?<![^{GAPS}/])(?:{typed}|{DYE})(?![^{GAPS}/])", re.I)

    def move(name: Name) -> Name:
        stem = strip_ending(name.path)
        counters = tuple(s for s in name.spans if s.meaning in (Meaning.Z, Meaning.TIME))
        for found in marker.finditer(stem):
            spans = (*counters, Span(*found.span(), Meaning.CHANNEL))
            key = drop_images_folder(cut_out(stem, [span[:2] for span in spans]))
            partners = words.get(key.casefold(), set()) - {""}
            if partners and partners.isdisjoint({found[0].casefold()}) and key != name.key:
                return name._replace(key=key, channel=found[0], channel_name="", spans=spans)
        return name

    return [move(name) if len(words[name.key.casefold()]) == 1 else name for name in names]
