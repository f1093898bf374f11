"""Telling whether labels name wells, and which of their tokens are the plate."""

import re
from collections.abc import Sequence

from napari_plast.io.screen.names.naming import Meaning
from napari_plast.io.screen.names.rule.parts import Kind
from napari_plast.io.screen.names.rule.rows import (
    NAMES,
    Level,
    Token,
    TokenRow,
    is_well,
)


def find_wells(rows: Sequence[TokenRow], is_mapped: bool) -> set[TokenRow]:
    """If nine labels in ten have a well, mark it and its plate. Give the rows that it names.

    Those are none if the labels name proteins too, as ``SEC7_A01`` does.
    """
    picks = {row: pick for row in rows if (pick := _pick_well(row))}
    if len(picks) < 0.9 * len(rows) or not any(is_sure for _, is_sure in picks.values()):
        return set()
    before, has_names = {}, False
    for row, (well, _) in picks.items():
        row.well, well.kind = well, Kind.STRAIN_ID
        words = [t for t in row.open if t.kind in NAMES and t.level >= well.level and t is not well]
        has_names |= any(t.kind is Kind.GENE for t in words if t.varies or t.start < well.start)
        has_names |= any(t.varies and t.start > well.start for t in words)
        before[row] = tuple(t.key for t in words if t.varies)
    pairs = {(before[row], well.key) for row, (well, _) in picks.items()}
    # In actin_A01 and tubulin_A02 each word has a well of its own, so it is a protein. In
    # monday_A01 and monday_A02 the word is a plate.
    has_names |= 1 < len(pairs) == len(set(before.values())) == len({w for _, w in pairs})
    for row, (well, _) in picks.items():
        well.meaning = Meaning.WELL if is_mapped or not has_names else None
        if well.level is Level.SCENE:
            _ignore_files_wells(row)
        is_plate = False
        for token in () if has_names else row.tokens[: row.tokens.index(well)]:
            is_place = token.meaning is None or token.kind is Kind.DATE
            goes_on = is_plate and token.gap == "_" and token.level is Level.FOLDER
            if (token.varies or goes_on) and is_place and token.kind is not Kind.CONDITION:
                token.meaning = Meaning.PLATE
            is_plate = token.kind is Kind.PLATE or goes_on
    return set() if has_names else set(picks)


def _ignore_files_wells(row: TokenRow) -> None:
    """Ignore the ``WellD6-7`` by which ZEN names a file, or it would be taken for a plate."""
    for found in re.finditer(r"Well[A-Z]{1,2}\d\d?(?:-[A-Z]{0,2}\d\d?)*", row.text):
        for token in row.tokens:
            if token.level is Level.FILE and found.start() <= token.start < found.end():
                token.meaning = Meaning.IGNORE


def _pick_well(row: TokenRow) -> tuple[Token, bool] | None:
    """Give the token that is likeliest a well, and whether it could be nothing else."""
    ranked = []
    for at, token in enumerate(row.tokens):
        if not is_well(token):
            continue
        is_first = not any(t.kind in NAMES and t.level == token.level for t in row.tokens[:at])
        is_formal = bool(re.fullmatch(r"[A-Z]{1,2}\d\d|(?i:well.*|r\d+c\d+)", token.text))
        has_site = row.text[token.end :].startswith("-Site")
        # These letters also begin counters, such as f01, s02 and t03.
        is_counter = token.text[0].casefold() in "fprstvwz"
        # A file of several wells is often named after the first, so a position's own well wins.
        is_own = token.level is Level.SCENE and (row.is_scene_well or not is_counter)
        if is_first or is_formal or has_site:
            is_sure = (
                not is_counter
                or is_own
                or has_site
                or (is_formal and (is_first or len(token.text) > 3))
            )
            ranked.append(((is_own, is_formal, not is_counter, -at), token, is_sure))
    return max(ranked, key=lambda entry: entry[0])[1:] if ranked else None
