"""Telling which channel is which, from words in names and from a file's metadata."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from napari_plast.errors import PlastError
from napari_plast.io.images.read import COLOURS, Contents
from napari_plast.model import Role, Source

_USUAL_WORDS: dict[Role, str] = {
    Role.SIGNAL: "signal gfp egfp sfgfp yfp fitc green mneongreen mng",
    Role.CELL: "cell dic bf brightfield bright-field bright_field phase ph pc trans transmitted tl",
    Role.NUCLEUS: "nucleus nuclei nuclear nuc dapi hoechst dna blue",
    Role.MASK: "mask masks cp_masks labels label seg rois roiset",
}
OTHER_CHANNELS = r"rfp|mcherry|tdtomato|cfp|cy[35]|tritc|red|yellow|(?:ch|channel)\d\d?"
"""Words that mark a channel without saying what it is for."""


def assign_words(channels: Mapping[Role, str]) -> dict[str, Role]:
    """Give each channel word's role. The user's word for a role replaces the usual ones."""
    given = {word.casefold(): role for role, word in channels.items()}
    if len(given) < len(channels):
        raise PlastError("One channel was given two roles; give each role a channel of its own.")
    usual = {w: role for role, words in _USUAL_WORDS.items() for w in words.split()}
    return {word: role for word, role in usual.items() if role not in channels} | given


def match_any_word(channels: Mapping[Role, str]) -> str:
    """Give a regular expression for every channel word, with or without a role."""
    words = sorted({*assign_words({}), *assign_words(channels)}, key=lambda w: (-len(w), w))
    return "|".join([*map(re.escape, words), OTHER_CHANNELS])


def split_channels(
    path: Path, contents: Contents, channels: Mapping[Role, str]
) -> dict[Role, Source]:
    """Give the roles of the channels in one file; nothing if it holds a single channel."""
    names: Sequence[str] = contents.channels
    wanted = {role: word for role, word in channels.items() if role != "mask"}
    if len(names) == 1:
        if contents.unlabelled > 1 and any(word.isdigit() for word in wanted.values()):
            names = [""] * contents.unlabelled
        elif wanted.get(Role.SIGNAL, "").casefold() in COLOURS:
            names = COLOURS
        else:
            return {}
    listed = ", ".join(f"{number} {name}".strip() for number, name in enumerate(names, 1))
    found: dict[Role, int] = {}
    words = assign_words(channels)
    roles = [Role.SIGNAL, Role.CELL, Role.NUCLEUS]
    for role in sorted(roles, key=lambda role: role not in wanted):
        own = [word for word in words if words[word] == role]
        numbers = _find_channels(names, own) if role in wanted or names is not COLOURS else []
        numbers = [number for number in numbers if number not in found.values()]
        if len(numbers) == 1:
            found[role] = numbers[0]
        elif numbers or role == "signal" or role in wanted:
            raise PlastError(
                f"Cannot tell which channel of {path} ({listed}) is the {role}; give its name or "
                f"number, as in --channel {role}=1, or --axes ZYX for planes of one channel."
            )
    return {role: Source(path, number) for role, number in found.items()}


def _find_channels(names: Sequence[str], words: Sequence[str]) -> list[int]:
    if len(words) == 1 and words[0].isdigit() and 1 <= int(words[0]) <= len(names):
        return [int(words[0]) - 1]
    exact = [number for number, name in enumerate(names) if name.casefold() in words]
    inside = re.compile(rf"(?<![a-z])(?:{'|'.join(map(re.escape, words))})(?![a-z])", re.I)
    return exact or [number for number, name in enumerate(names) if words and inside.search(name)]
