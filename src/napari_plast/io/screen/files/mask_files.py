"""Telling masks from images by their names, and finding the field that each was drawn on."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import lru_cache

from napari_plast.io.images.masks import MASK_ENDINGS
from napari_plast.io.screen.channels.roles import MASK_WORDS, keep_named, match_any
from napari_plast.io.screen.names.naming import (
    GAPS,
    Meaning,
    Name,
    cut_out,
    drop_images_folder,
    strip_ending,
)
from napari_plast.io.screen.names.rule.parts import Kind, split_parts
from napari_plast.model import Role

# These mark a mask, but often one that nobody has checked, so it is used only if asked for.
_OFFERED = ["labeled", "labelled", "segmentation", "segmented", "outlines"]


def is_mask_name(path: str, channels: Mapping[Role, str]) -> bool:
    """Tell whether a file is named as a mask."""
    return path.lower().endswith(MASK_ENDINGS) or bool(
        _find_words(path, keep_named(channels).get(Role.MASK))
    )


class MaskPlaces:
    """The names that a mask may have in common with each field."""

    def __init__(self, names: Iterable[Name], channels: Mapping[Role, str]) -> None:
        self._asked = keep_named(channels).get(Role.MASK)
        self._ids: dict[str, set[str]] = defaultdict(set)
        self._keys: dict[str, set[str]] = defaultdict(set)
        for name in names:
            stem = strip_ending(name.path)
            self._ids[_fold(name.key)].add(name.key.casefold())
            words = [span[:2] for span in name.spans if span.meaning is Meaning.CHANNEL]
            # Cellpose names a mask after its image, and others after the image's first part.
            for alias in (stem, cut_out(stem, words), stem[: max(words or [(0, 0)])[0]]):
                self._keys[_fold(alias)].add(name.key.casefold())

    def place(self, path: str) -> tuple[str, str]:
        """Give the folded key of a mask's field, or nothing, and the word that marks the mask."""
        stem = strip_ending(path)
        spans = _find_words(path, self._asked)
        word = stem[slice(*spans[-1])] if spans else path.rpartition(".")[2]
        rest = cut_out(stem, spans)
        tried = [(rest, word)]
        if spans and spans[-1][0] > stem.rfind("/"):
            start, end = spans[-1]
            # Cell-ACDC lets a mask's name go on, and other tools put their own name before it.
            tried += [(stem[:start], word)] if path.lower().endswith(".npz") else []
            before = split_parts(stem[:start])[-1:]
            if before and before[0].kind in (Kind.WORD, Kind.INITIALS) and end == len(stem):
                tried.append((stem[: before[0].start], stem[before[0].start :]))
        for alias, marked in tried:
            keys = self._ids.get(_fold(alias)) or self._keys.get(_fold(alias), set())
            if alias and len(keys) == 1:
                return next(iter(keys)), marked
        return "", word


def _fold(alias: str) -> str:
    return drop_images_folder(alias).rstrip(GAPS).casefold()


@lru_cache(maxsize=4)
def _compile(asked: str | None) -> re.Pattern[str]:
    words = match_any([*MASK_WORDS, *_OFFERED, *([asked] if asked else [])])
    return re.compile(rf"(?<![^{GAPS}/])(?:{words})(?![^{GAPS}/])", re.I)


def _find_words(path: str, asked: str | None) -> list[tuple[int, int]]:
    """Give where a path has a folder of masks, and a mask's word that no channel's word follows."""
    stem = strip_ending(path)
    spans = [match.span() for match in _compile(asked).finditer(stem)]
    folders = [(a, b) for a, b in spans if stem[a - 1 : a] in ("", "/") and stem[b : b + 1] == "/"]
    last = [(a, b) for a, b in spans[-1:] if a > stem.rfind("/")]
    if last and not folders and last[0][0] > stem.rfind("/") + 1:
        after = split_parts(stem[last[0][1] :])
        is_image = any(part.kind in (Kind.CHANNEL, Kind.TAG) for part in after)
        return [] if is_image and not path.lower().endswith(MASK_ENDINGS) else last
    return folders + last
