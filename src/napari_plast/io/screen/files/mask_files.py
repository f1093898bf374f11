"""Telling masks from images by their names, and finding the field that each was drawn on."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import lru_cache
from pathlib import Path

from napari_plast.io.images.masks import MASK_ENDINGS, holds_labels
from napari_plast.io.screen.channels.roles import MASK_WORDS, keep_named, match_any
from napari_plast.io.screen.names.naming import (
    GAPS,
    Meaning,
    Name,
    cut_out,
    drop_images_folder,
    spread,
    strip_ending,
)
from napari_plast.io.screen.names.rule.parts import Kind, split_parts
from napari_plast.model import Role

# These words often mark a mask that nobody has checked, so it is used only if asked for.
_OFFERED = ["labeled", "labelled", "segmentation", "segmented", "outlines"]
_MOST_OPENED = 3


def is_mask_name(path: str, channels: Mapping[Role, str]) -> bool:
    """Tell whether a file's name has a mask's word or ending."""
    asked = keep_named(channels).get(Role.MASK)
    return path.lower().endswith(MASK_ENDINGS) or bool(_find_words(path, asked))


def find_masks(files: Mapping[str, Path], channels: Mapping[Role, str]) -> set[str]:
    """Give the names of the files that are masks.

    ``masks/SEC7`` and ``SEC7_mask`` are masks by their names alone. Elsewhere such a word may be
    part of any name, as in ``labeled_positions`` or ``NUP49_segm_GFP``, so the pixels of a few
    files with that word decide.
    """
    asked = keep_named(channels).get(Role.MASK)
    masks, doubtful = set(), defaultdict(list)
    for path in files:
        if path.lower().endswith(MASK_ENDINGS):
            masks.add(path)
        elif spans := _find_words(path, asked):
            stem, (start, end) = strip_ending(path), spans[-1]
            after = [part.kind for part in split_parts(stem[end:])]
            is_in_folder = spans[0][0] < stem.rfind("/")
            if is_in_folder or not after:
                masks.add(path)
            else:
                is_first = start == stem.rfind("/") + 1
                is_likely = is_first or {Kind.CHANNEL, Kind.TAG}.isdisjoint(after)
                doubtful[stem[start:end].casefold(), is_first, is_likely].append(path)
    for (_, _, is_likely), paths in doubtful.items():
        seen = {holds_labels(files[path]) for path in spread(paths, _MOST_OPENED)} - {None}
        if len(seen) > 1:
            masks |= {path for path in paths if holds_labels(files[path])}
        elif next(iter(seen), is_likely):
            masks |= set(paths)
    return masks


class MaskPlaces:
    """Finds the field that a mask was drawn on, by the names that the two may share."""

    def __init__(self, names: Iterable[Name], channels: Mapping[Role, str]) -> None:
        self._asked = keep_named(channels).get(Role.MASK)
        self._ids: dict[str, set[tuple[str, int | None]]] = defaultdict(set)
        self._keys: dict[str, set[tuple[str, int | None]]] = defaultdict(set)
        for name in names:
            stem = strip_ending(name.path)
            self._ids[_fold(name.key)].add((name.key.casefold(), None))
            words = [span[:2] for span in name.spans if span.meaning is Meaning.CHANNEL]
            # The mask of SEC7_DIC_1 may be named after SEC7_DIC_1, as by Cellpose, SEC7_1 or SEC7.
            for alias in (stem, cut_out(stem, words), stem[: max(words or [(0, 0)])[0]]):
                self._keys[_fold(alias)].add((name.key.casefold(), name.time))

    def place(self, path: str) -> tuple[str, int | None, str]:
        """Give a mask's field as its key in lower case or nothing, its time point, and its word."""
        stem = strip_ending(path)
        spans = _find_words(path, self._asked)
        word = stem[slice(*spans[-1])] if spans else path.rpartition(".")[2]
        rest = cut_out(stem, spans)
        tried = [(rest, word)]
        if spans and spans[-1][0] > stem.rfind("/"):
            start, end = spans[-1]
            # Cell-ACDC writes SEC7_segm_edited, and other tools SEC7_stardist_labels.
            tried += [(stem[:start], word)] if path.lower().endswith(".npz") else []
            before = split_parts(stem[:start])[-1:]
            if before and before[0].kind in (Kind.WORD, Kind.INITIALS) and end == len(stem):
                tried.append((stem[: before[0].start], stem[before[0].start :]))
        for alias, marked in tried:
            places = self._ids.get(_fold(alias)) or self._keys.get(_fold(alias), set())
            if alias and len({key for key, _ in places}) == 1:
                key, time = next(iter(places))
                return key, time if len(places) == 1 else None, marked
        # A file that is called only "mask" can be of nothing but a folder's only field.
        if not _fold(rest) and len(self._ids) == 1:
            key, _ = min(next(iter(self._ids.values())))
            return key, None, word
        return "", None, word


def _fold(alias: str) -> str:
    return drop_images_folder(alias).rstrip(GAPS).casefold()


@lru_cache(maxsize=4)
def _compile(asked: str | None) -> re.Pattern[str]:
    words = match_any([*MASK_WORDS, *_OFFERED, *([asked] if asked else [])])
    return re.compile(rf"(?<![^{GAPS}/])(?:{words})(?![^{GAPS}/])", re.I)


def _find_words(path: str, asked: str | None) -> list[tuple[int, int]]:
    """Give where a path has a folder of masks, and the last mask's word of its file's name."""
    stem = strip_ending(path)
    if not (spans := [match.span() for match in _compile(asked).finditer(stem)]):
        return []
    folders = [(a, b) for a, b in spans if stem[a - 1 : a] in ("", "/") and stem[b : b + 1] == "/"]
    last = [(a, b) for a, b in spans[-1:] if a > stem.rfind("/")]
    return folders + last
