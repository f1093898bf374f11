"""A folder's files, and what the name of each one says."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum, auto
from pathlib import Path
from typing import NamedTuple, TypeVar

from napari_plast.io.images.formats import ENDINGS
from napari_plast.io.images.masks import MASK_ENDINGS
from napari_plast.io.images.stack import UNKNOWN
from napari_plast.model import Spacing

GAPS = "-_. "
CHANNEL_MARK = "\0"
"""Stands in a label where the channel's word was. A colon stands for any other known part."""

_ENDING = re.compile(
    rf"\.(?:ome\.)?(?:{'|'.join(re.escape(e[1:]) for e in ENDINGS + MASK_ENDINGS)})$", re.I
)
_NUMBER = re.compile("[0-9]+")
_IMAGES_FOLDER = re.compile("(?<![^/])images/", re.I)
_Item = TypeVar("_Item")


class Meaning(StrEnum):
    """What a part of a name is read as. All but the last are placeholders of a pattern."""

    PROTEIN = auto()
    CONDITION = auto()
    REPLICATE = auto()
    FIELD = auto()
    CHANNEL = auto()
    PLATE = auto()
    WELL = auto()
    Z = auto()
    TIME = auto()
    IGNORE = auto()


class Span(NamedTuple):
    """A stretch of a path, and what it is read as."""

    start: int
    end: int
    meaning: Meaning


@dataclass(frozen=True)
class Folder:
    """The images under a root: each one's path from the root, as text with ``/``, and its file."""

    root: Path
    files: Mapping[str, Path]


class Name(NamedTuple):
    """What a file's path says, and what the instrument's index says of the file.

    Attributes
    ----------
    key
        What the files of one field share, and so its id: ``SEC7_2`` for ``SEC7_2_GFP_z03.tif``.
    channel, channel_name
        The word that marks its channel, such as w2, and that channel's name if known, as FITC.
    label
        The path with marks for the parts that are understood; see `make_label`. The protein and
        condition are read from it later. None where the instrument named it all.
    seconds, interval
        When it was taken, from any origin, and the seconds from one frame to the next.
    left_out
        Why it is no part of a field, if it is none.
    spans
        Where in the path each part that is understood lies.
    """

    path: str
    key: str
    channel: str = ""
    channel_name: str = ""
    label: str | None = None
    protein: str = ""
    condition: str = ""
    plate: str = ""
    well: str = ""
    replicate: str = ""
    z: int | None = None
    time: int | None = None
    spacing: Spacing = UNKNOWN
    seconds: float | None = None
    interval: float | None = None
    is_projection: bool = False
    left_out: str = ""
    spans: tuple[Span, ...] = ()


def strip_ending(path: str) -> str:
    """Take off an image's ending, and no other dot."""
    return _ENDING.sub("", path)


def cut_out(text: str, spans: Iterable[tuple[int, int]]) -> str:
    """Take stretches out of a path, with their separators: GFP out of ``a/b_GFP_1`` is a/b_1."""
    for start, end in sorted(spans, reverse=True):
        before, after = text[:start], text[end:]
        if not before or before[-1] == "/":
            after = after.lstrip(GAPS)
        elif not after[:1].isalnum():
            before = before.rstrip(GAPS)
        text = before + after
    return "/".join(filter(None, text.split("/")))


def make_label(stem: str, spans: Iterable[Span]) -> str:
    """Put a mark for each part that is understood, so that the others keep their neighbours."""
    for start, end, meaning in sorted(spans, reverse=True):
        stem = stem[:start] + (CHANNEL_MARK if meaning is Meaning.CHANNEL else ":") + stem[end:]
    return stem


def drop_images_folder(key: str) -> str:
    """Leave out a folder called ``images``, so that images/SEC7 pairs with masks/SEC7."""
    return _IMAGES_FOLDER.sub("", key) if "/" in key else key


def read_number(text: str | None) -> int | None:
    """Give the last number in a text such as ``ZStep_10``."""
    return int(found[-1]) if text and (found := _NUMBER.findall(text)) else None


def spread(items: Sequence[_Item], most: int) -> list[_Item]:
    """Take a few items from all over a list.

    The steps follow the golden ratio, since every second of GFP, DIC, GFP, DIC… would miss DIC.
    """
    if len(items) <= most:
        return list(items)
    return [items[at] for at in sorted({int(n * 0.618034 % 1 * len(items)) for n in range(most)})]
