"""Reading the protein and condition from labels: the part of a path that a person typed.

Two labels are pooled as one sample only if all that differs between them is understood, as a date
or as a count of fields or replicates. So ``SEC7_1`` and ``SEC7_2`` are pooled, and ``SEC7_dry`` and
``SEC7_wet`` are not. A part that is not understood goes into the protein or the condition. That
choice may be wrong, but it never pools two samples.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from napari_plast.io.names import are_repeated_daily, require_plain_genotypes
from napari_plast.io.screen.names.naming import CHANNEL_MARK, Meaning
from napari_plast.io.screen.names.rule.counters import find_counters
from napari_plast.io.screen.names.rule.parts import DAY, TECHNICAL, Kind, split_parts
from napari_plast.io.screen.names.rule.proteins import choose_proteins, recognise_genes
from napari_plast.io.screen.names.rule.rows import (
    NAMES,
    WAVELENGTHS,
    Label,
    Level,
    TokenRow,
    make_row,
    mark_varying,
    strip_well,
)
from napari_plast.io.screen.names.rule.wells import find_wells


@dataclass(frozen=True)
class LabelReading:
    """What a label says. The protein is empty where only the well is known.

    Attributes
    ----------
    meanings
        What each of its parts was read as, by the part's text.
    doubt
        A part of its file's name that was read as a condition or protein, but could be a channel.
    """

    protein: str
    condition: str
    plate: str
    well: str
    replicate: str
    meanings: dict[str, Meaning]
    doubt: str


def read_labels(
    labels: Iterable[Label], folder: str, is_mapped: bool = False
) -> dict[Label, LabelReading]:
    """Read the labels of a screen together.

    Parameters
    ----------
    folder
        The name of the folder that holds them, which is the protein where they name none.
    is_mapped
        A plate map will say which wells belong together.
    """
    rows = {label: make_row(label) for label in dict.fromkeys(labels)}
    every = list(rows.values())
    mark_varying(every)
    unnamed = [row for row in every if not row.protein]
    recognise_genes(unnamed)
    plated = find_wells(unnamed, is_mapped)
    named = [row for row in unnamed if row not in plated]
    is_strain = any(p.kind is Kind.GENE and not p.text.islower() for p in split_parts(folder))
    find_counters(every, plated, is_strain)
    if is_strain and all(t.kind not in NAMES for row in every for t in row.open):
        for row in named:
            row.protein = folder
    else:
        choose_proteins(named, folder)
    _find_conditions(every)
    by_day = are_repeated_daily(((r.protein, r.condition), *_name_repeats(r)) for r in every)
    return {label: _report(row, by_day) for label, row in rows.items()}


def read_known_conditions(paths: Collection[str]) -> dict[str, str]:
    """Give the words for conditions, such as ``rapamycin``, in which some paths differ."""
    rows = {path: make_row(Label(path)) for path in paths}
    mark_varying(list(rows.values()))
    return {
        path: row.quote([t for t in row.tokens if t.varies and t.kind is Kind.CONDITION])
        for path, row in rows.items()
    }


def _find_conditions(rows: Sequence[TokenRow]) -> None:
    """Whatever still differs between labels of one protein is their condition."""
    groups: dict[object, list[TokenRow]] = defaultdict(list)
    for row in rows:
        for token in row.open:
            if token.text.casefold() == row.protein.casefold():
                token.meaning = Meaning.PROTEIN
        place = [t.key for t in row.tokens if t.meaning in (Meaning.PLATE, Meaning.WELL)]
        groups[row.protein.casefold() or tuple(place)].append(row)
    # A word that tells the samples of one protein apart is a condition for every protein.
    telling: set[object] = set()
    for group in groups.values():
        genes = (token.text for row in group for token in row.open if token.kind is Kind.GENE)
        require_plain_genotypes(genes, "these images' names")
        keys = [{token.key for token in row.open} for row in group]
        telling |= set.union(*keys) - set.intersection(*keys)
    for group in groups.values():
        signatures = {row: tuple(token.key for token in row.open) for row in group}
        is_single = len(set(signatures.values())) == 1
        known = (Kind.CONDITION, Kind.WORD) if telling and is_single else (Kind.CONDITION,)
        for row in group:
            rest = [t for t in row.open if t.key in telling or (t.varies and t.kind in known)]
            row.rest = list({token.key[1]: token for token in rest}.values())
        # A word that a name has twice is given once, unless two samples would then look alike.
        shortened = {row.quote(row.rest).casefold() for row in group}
        if len(shortened) < len(set(signatures.values())):
            for row in group:
                row.rest = row.open
        for row in group:
            row.condition = row.quote(row.rest)
    spellings: dict[str, str] = {}
    for row in rows:
        # heat_shock and heat-shock are one condition.
        row.condition = spellings.setdefault(
            re.sub(r"(?<=\w)[-_](?=\w)", " ", row.condition), row.condition
        )
        texts = {token.key[1] for token in row.rest}
        for token in row.open:
            token.meaning = Meaning.CONDITION if token.key[1] in texts else Meaning.IGNORE


def _name_repeats(row: TokenRow) -> tuple[str, str]:
    """Give the day that a label names, if others name another, and its replicate's number."""
    dates = (t for t in row.tokens if t.kind is Kind.DATE and t.meaning is Meaning.REPLICATE)
    days = (day[0] for t in dates if t.varies and (day := re.match(DAY, t.text, re.I)))
    counted = (token for token in row.tokens if token.kind is Kind.REPLICATE)
    # In rep1/SEC7_rep2 the inner number counts technical repeats, which are no further evidence.
    outer = max(counted, key=lambda t: ("bio" in t.text.casefold(), t.varies), default=None)
    # NIS-Elements saves the second image of rep1 as rep1001.
    number = re.sub(r"^\D+(?=\d|[A-D]$)|(?<=\D[1-9])00?\d\d$", "", outer.text) if outer else ""
    return "-".join(dict.fromkeys(days)), number


def _report(row: TokenRow, by_day: bool) -> LabelReading:
    day, number = _name_repeats(row)
    number = "" if by_day and day else number
    meanings = {t.text: t.meaning or Meaning.IGNORE for t in row.tokens}
    for token in row.tokens:
        is_used = bool(number) if token.kind is Kind.REPLICATE else token.varies and not number
        if token.meaning is Meaning.REPLICATE and not is_used:
            meanings[token.text] = Meaning.IGNORE
    plates = {t.key[1]: t for t in row.tokens if t.meaning is Meaning.PLATE}
    return LabelReading(
        row.protein,
        row.condition,
        row.quote(list(plates.values())),
        strip_well(row.well.text) if row.well else "",
        number or day,
        meanings,
        _find_doubt(row),
    )


def _find_doubt(row: TokenRow) -> str:
    """Give the part that may name a channel, as Quad may in ``SEC7_Quad`` beside ``SEC7_Tri``."""
    mark = row.text.rfind(CHANNEL_MARK)
    is_tag = mark < 0 or row.text[mark - 1] in "-:"
    # In actin/Left.tif and actin/Right.tif, the word taken for the protein may be a channel.
    is_open_pair = any(t.kind is Kind.WORD and t.level is Level.FOLDER for t in row.rest)
    proteins = [t for t in row.tokens if t.meaning is Meaning.PROTEIN and t.kind is Kind.WORD]
    for token in reversed(row.rest + proteins if is_open_pair else row.rest):
        is_wavelength = token.kind is Kind.NUMBER and int(token.text) in WAVELENGTHS
        is_open = is_tag or (mark < token.start and "/" not in row.text[mark : token.start])
        is_last = not any(
            t.meaning is Meaning.PROTEIN and t.start > token.start for t in row.tokens
        )
        could_be = (
            token.kind is Kind.WORD or is_wavelength or (token.kind is Kind.INITIALS and is_last)
        )
        if token.level is Level.FILE and ((could_be and is_open) or token.kind is Kind.CHANNEL):
            return token.text
    return _find_spare_count(row) if is_tag else ""


def _find_spare_count(row: TokenRow) -> str:
    """Give the 1 of ``Pos3_1``: Pos3 numbers the field already, so it may number a channel."""
    if not row.tokens or not re.fullmatch(r"\d", (last := row.tokens[-1]).text):
        return ""
    named = (t.text for t in row.tokens if t.meaning is Meaning.FIELD and t.kind is not Kind.NUMBER)
    has_field = any(not re.fullmatch(TECHNICAL, text, re.I) for text in named)
    is_spare = has_field and last.meaning is Meaning.FIELD and last.level is Level.FILE
    return last.text if is_spare else ""
