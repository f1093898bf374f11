"""Telling the numbers that count fields from those that name strains or conditions."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from itertools import pairwise
from statistics import median_low

from napari_plast.io.screen.naming import Meaning
from napari_plast.io.screen.rule.parts import Kind
from napari_plast.io.screen.rule.rows import (
    WAVELENGTHS,
    Level,
    Row,
    Token,
)

_COUNTS = (Kind.NUMBER, Kind.SHORT_FIELD)


def find_counters(rows: Sequence[Row], plated: Collection[Row], is_strain: bool) -> None:
    """A bare number, or ``s2``, counts fields if it runs like a count and something else names."""
    starts = _find_counts(rows)
    for row in rows:
        words = [t for t in row.open if t.kind not in _COUNTS and t is not row.well]
        has_gene = any(token.kind is Kind.GENE for token in words)
        is_named = bool(is_strain or row.protein or row in plated or has_gene)
        is_named |= any(token.varies for token in words)
        for token in row.open:
            if has_gene and re.fullmatch(r"[rR]\d", token.text):
                token.kind, token.meaning = Kind.REPLICATE, Meaning.REPLICATE
            elif token in starts or token.kind is Kind.SHORT_FIELD:
                # After initials, a count that does not begin at 1 is of someone's strains.
                kinds = {t.kind for t in words if t.level == token.level and t.start < token.start}
                follows_name = kinds - {Kind.INITIALS} if starts.get(token, 1) > 1 else kinds
                token.meaning = Meaning.FIELD if is_named or follows_name else None
            # In 12_1 and 12_2 the first number names, and the second counts.
            is_named |= token.kind in _COUNTS and token.varies


def _find_counts(rows: Sequence[Row]) -> dict[Token, int]:
    """Give the numbers that run like a count, each with where its count begins."""
    slots = defaultdict(list)
    for row in rows:
        seen: Counter[Level] = Counter()
        for token in reversed(row.open):
            if token.kind is Kind.NUMBER:
                slots[token.level, seen[token.level]].append(token)
                seen[token.level] += 1
    starts: dict[Token, int] = {}
    for slot in slots.values():
        if _is_count([token.text for token in slot]):
            starts |= dict.fromkeys(slot, min(int(token.text) for token in slot))
        for token in slot:
            if token not in starts and int(token.text) > WAVELENGTHS[-1]:
                token.kind = Kind.STRAIN_ID
    return starts


def _is_count(texts: Sequence[str]) -> bool:
    """Tell 1, 2, 4 from minutes (0, 30, 60), temperatures (25, 37) and strains (4741, 4742)."""
    values = sorted(set(map(int, texts)))
    steps = [after - before for before, after in pairwise(values)]
    if not steps:
        return True
    is_padded = any(len(text) > 1 and text[0] == "0" for text in texts)
    is_scale = 1 not in steps and (values[0] == 0 or all(value % 5 == 0 for value in values))
    return not is_scale and (is_padded or (values[0] < 100 and median_low(steps) <= 5))
