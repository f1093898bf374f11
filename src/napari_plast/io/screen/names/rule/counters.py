"""Telling the numbers that count fields from those that name strains or conditions."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from itertools import pairwise
from statistics import median_low

from napari_plast.io.screen.names.naming import Meaning
from napari_plast.io.screen.names.rule.parts import Kind
from napari_plast.io.screen.names.rule.rows import (
    NAMES,
    WAVELENGTHS,
    Level,
    Token,
    TokenRow,
    mark_varying,
)

_COUNTS = (Kind.NUMBER, Kind.SHORT_FIELD)
_FIELDS = (Kind.FIELD, Kind.SHORT_FIELD)
# Up to here, a lone s12 or p12 is likelier a position than a protein, plasmid or strain.
_MOST_LONE_SITE = 20
_AMOUNT = r"\d+(?:[^\W\d_]|%)"
_UNDER_ONE = r"0[-_]\d+(?:[munµμ]?M|[munµμ]g|h|%)"


def find_counters(rows: Sequence[TokenRow], plated: Collection[TokenRow], is_strain: bool) -> None:
    """Mark the numbers that count fields, as those of SEC7_1 and SEC7_s2 do.

    A number does if it runs like a count, and another part of the label can name the sample.
    ``plated`` are the rows whose well names the sample. ``is_strain`` says that the screen's folder
    is named after a gene.
    """
    typed = [row for row in rows if row not in plated]
    _recognise_names(typed)
    if _join_decimals(typed):
        mark_varying(rows)
    starts = _find_counts(rows, plated)
    for row in rows:
        words = [t for t in row.open if t.kind not in _COUNTS and t is not row.well]
        has_gene = any(token.kind is Kind.GENE for token in words)
        is_named = is_known = bool(is_strain or row.protein or row in plated or has_gene)
        # In 1_ctrl and 1_a, only the number could name the strain.
        first = next(iter(row.open), None)
        is_led = first and re.fullmatch(r"[sS]?[1-9]\d*", first.text)
        is_named |= any(
            t.varies and not (is_led and (t.kind is Kind.CONDITION or len(t.text) == 1))
            for t in words
        )
        strain = None if is_known else _find_strain_number(row, starts)
        for token in row.open:
            if token is strain:
                token.kind = Kind.STRAIN_ID
            elif has_gene and re.fullmatch(r"[rR]\d", token.text):
                token.kind, token.meaning = Kind.REPLICATE, Meaning.REPLICATE
            elif token in starts or token.kind is Kind.SHORT_FIELD:
                # If every name has KL, then KL_12 and KL_13 are someone's strains, while KL_1 and
                # KL_2 are fields.
                kinds = {t.kind for t in words if t.level == token.level and t.start < token.start}
                follows_name = kinds - {Kind.INITIALS} if starts.get(token, 1) > 1 else kinds
                token.meaning = Meaning.FIELD if is_named or follows_name else None
            # In 12_1 and 12_2 the first number names, and the second counts.
            is_named |= token.kind in _COUNTS and token.varies


def _find_strain_number(row: TokenRow, starts: Collection[Token]) -> Token | None:
    """Give the number that must be the strain, as the 1 of ``ctrl/1/img_001`` must.

    There, 001 counts the fields already, and no other part could name the protein.
    """
    if any(token.kind in NAMES for token in row.open):
        return None
    counts = [t for t in row.tokens if t.varies and (t in starts or t.kind in _FIELDS)]
    if len(counts) < 2 or counts[0].meaning or counts[0].level is Level.SCENE:
        return None
    # Only a number that begins a name will do, since Micro-Manager itself adds the 1 and 2 of
    # ctrl_1 and ctrl_2.
    is_first = counts[0].gap == "/" and not re.match("[cfp]", counts[0].text, re.I)
    return counts[0] if is_first and any(t.kind is Kind.CONDITION for t in row.open) else None


def _recognise_names(rows: Sequence[TokenRow]) -> None:
    """Take p53, p416 or S288 for a name, unless p1 or p54 is there to show that it counts."""
    short = [t for row in rows for t in row.tokens if t.kind is Kind.SHORT_FIELD]
    for letter in "ps":
        tokens = [t for t in short if re.fullmatch(rf"{letter}[1-9]\d*", t.text, re.I)]
        values = {int(token.text[1:]) for token in tokens}
        is_run = 1 in values or any(value + 1 in values for value in values if value < 100)
        for token in tokens:
            if not is_run and (token.tag or max(values) > _MOST_LONE_SITE):
                token.kind = Kind.STRAIN_ID


def _join_decimals(rows: Sequence[TokenRow]) -> bool:
    """Make one token of a dose such as ``0_5uM``, and tell whether there were any.

    The 2 of ``2_5uM`` may count fields instead. It does not if some dose has no such number, or if
    something else counts in its name.
    """
    pairs = {
        row: (whole, part)
        for row in rows
        for whole, part in pairwise(row.tokens)
        if whole.kind is Kind.NUMBER and part.gap in ("-", "_") and re.match(_AMOUNT, part.text)
    }
    if not pairs:
        return False
    is_lacking = any(re.match(_AMOUNT, t.text) for r in rows if r not in pairs for t in r.open)
    counting = (Kind.REPLICATE, Kind.NUMBER, *_FIELDS)
    halves = {row for row, (_, part) in pairs.items() if re.match(r"[27]?5\D", part.text)}
    is_counted = halves == pairs.keys() and all(
        any(t.kind in counting and t.start > pairs[row][1].start for t in row.tokens)
        for row in pairs
    )
    zeros = {row for row, (whole, _) in pairs.items() if whole.text == "0"}
    is_plain = any(re.match(_UNDER_ONE, row.text[pairs[row][0].start :]) for row in zeros)
    joined = pairs.keys() if is_plain else halves | zeros if is_lacking or is_counted else ()
    for row in joined:
        whole, part = pairs[row]
        whole.text, whole.kind = row.text[whole.start : part.end], Kind.CONDITION
        row.tokens.remove(part)
    return bool(joined)


def _find_counts(rows: Sequence[TokenRow], plated: Collection[TokenRow]) -> dict[Token, int]:
    """Give the numbers that run like a count, each with where its count begins."""
    # A slot is the same place in all labels, such as the last number of the file's name.
    slots: dict[tuple[Level, int], dict[Token, TokenRow]] = defaultdict(dict)
    for row in rows:
        seen: Counter[Level] = Counter()
        for token in reversed(row.open):
            if token.kind is Kind.NUMBER:
                slots[token.level, seen[token.level]][token] = row
                seen[token.level] += 1
    starts: dict[Token, int] = {}
    # The last number of a label is judged first, since it is the likeliest to count fields.
    for place in sorted(slots, key=lambda place: (-place[0], place[1])):
        slot = slots[place]
        values = sorted({int(token.text) for token in slot})
        is_padded = any(len(token.text) > 1 and token.text[0] == "0" for token in slot)
        is_count = _runs_like_count(values, is_padded)
        is_plated = any(row in plated for row in slot.values())
        if is_count and not is_plated:
            is_count = not _completes_word(slot, rows, starts)
        if is_count and len(values) > 1 and not is_plated:
            is_count = _may_be_outer_count(slot, values, starts)
            is_count &= not _has_planned_gaps(slot, values, is_padded)
        if is_count:
            starts |= dict.fromkeys(slot, values[0])
        for token in slot:
            if not is_count and int(token.text) > WAVELENGTHS[-1]:
                token.kind = Kind.STRAIN_ID
    return starts


def _runs_like_count(values: Sequence[int], is_padded: bool) -> bool:
    """Tell 1, 2, 4 from minutes (0, 30, 60), temperatures (25, 37) and strains (4741, 4742)."""
    steps = [after - before for before, after in pairwise(values)]
    if not steps:
        return True
    if 1 not in steps and (values[0] == 0 or all(value % 5 == 0 for value in values)):
        return False
    return is_padded or (values[0] < 100 and median_low(steps) <= 5)


def _completes_word(
    slot: dict[Token, TokenRow], rows: Sequence[TokenRow], starts: Collection[Token]
) -> bool:
    """Tell whether some numbers belong to the word before them, as those of mut_1 and mut_2 do.

    They do if a later number counts the fields, and another sample, such as WT, has only that one.
    """
    if len({token.text for token in slot}) < 2:
        return False
    for token, row in slot.items():
        at = row.tokens.index(token)
        is_counted = any(t in starts or t.kind is Kind.REPLICATE for t in row.tokens[at + 1 :])
        is_after_word = at and row.tokens[at - 1].kind in (Kind.WORD, Kind.CONDITION)
        if not (is_counted and is_after_word and token.gap != "/"):
            return False
    return not set(map(_name_sample, slot.values())).issuperset(map(_name_sample, rows))


def _name_sample(row: TokenRow) -> tuple[tuple[Level, str], ...]:
    return tuple(token.key for token in row.open if token.kind not in _COUNTS)


def _may_be_outer_count(
    slot: dict[Token, TokenRow], values: Sequence[int], starts: dict[Token, int]
) -> bool:
    """Tell whether a number is a count even though a later one counts the fields.

    The 1 and 2 of ``SEC7_1_pos1`` and ``SEC7_2_pos1`` are. In that place 0, 1, 2 or 1, 5, 10 are
    hours or doses.
    """
    inner = {
        starts.get(later, 1)
        for token, row in slot.items()
        for later in row.tokens
        if later.start > token.start and later.varies
        if later in starts or later.kind in _FIELDS
    }
    is_folder = next(iter(slot)).level is Level.FOLDER
    is_unbroken = len(values) == values[-1] - values[0] + 1
    # A file's number may have gaps if no count follows it, or if no two files share it: in SEC7_3,
    # SEC7_7 and VPH1_12 the microscope counted on through the session.
    if not is_folder and (not inner or len(slot) == len(values) > 2):
        return True
    return is_unbroken and values[0] in (1, min(inner, default=0))


def _has_planned_gaps(slot: dict[Token, TokenRow], values: Sequence[int], is_padded: bool) -> bool:
    """Tell whether the gaps among some numbers show them to be doses or times.

    If SEC7 and VPH1 both have _1, _2 and _4, those are hours. If SEC7 has _1, _2, _4 and VPH1 has
    _1, _3, they count fields, of which some were deleted.
    """
    by_sample = defaultdict(set)
    for token, row in slot.items():
        by_sample[_name_sample(row)].add(int(token.text))
    is_spaced = all(after > before + 1 for before, after in pairwise(values))
    if is_spaced and values[0] > 9 and not is_padded:
        # 12, 25, 40 are doses if they recur or there is one sample. Otherwise they number the
        # images that were kept.
        return len(by_sample) == 1 or sum(map(len, by_sample.values())) > len(values)
    # In SEC7/1.tif, SEC7/2.tif, SEC7/4.tif the numbers count images, whatever their gaps.
    is_alone = all(t is n or t.level is not n.level for n, row in slot.items() for t in row.open)
    if is_alone or 2 * sum(len(own) == len(values) for own in by_sample.values()) <= len(by_sample):
        return False
    # Numbers that begin at 11 for every sample, or go 0, 1, 5, are doses or times.
    has_gap = len(values) <= values[-1] - values[0]
    if len(by_sample) > 1 and (values[0] > 9 or (values[0] == 0 and has_gap and not is_padded)):
        return True
    if is_padded:
        return is_spaced and len(by_sample) > 1 and len(values) > 2
    is_doubling = 3 not in values and {1, 2} <= set(values) and bool({4, 5, 6} & set(values))
    return (is_spaced or is_doubling) and len(values) > (2 if len(by_sample) > 1 else 3)
