"""Reading the sample from the part of a path that a person typed.

One rule: two labels are of one sample only if all that differs between them is understood, as a
counter of fields or replicates or as a date. Every other part that varies ends up in the protein
or in the condition. Which of the two is a matter of likelihood, and pools nothing either way.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from itertools import pairwise
from statistics import median_low
from typing import NamedTuple

from napari_plast.io.screen.naming import CHANNEL_MARK, Meaning
from napari_plast.io.screen.parts import DAY, Kind, Part, split_parts
from napari_plast.io.screen.plate_maps import locate_well
from napari_plast.io.screen.roles import EVERYDAY, ChannelName, read_role
from napari_plast.model import Role

_UNDERSTOOD = {
    Kind.FIELD: Meaning.FIELD,
    Kind.REPLICATE: Meaning.REPLICATE,
    Kind.DATE: Meaning.REPLICATE,
    Kind.PLATE: Meaning.PLATE,
    Kind.PROJECTION: Meaning.IGNORE,
    Kind.FILLER: Meaning.IGNORE,
}
_NAMES = (Kind.WORD, Kind.GENE, Kind.INITIALS, Kind.STRAIN_ID)
_WAVELENGTHS = range(340, 751)
_COUNTS = (Kind.NUMBER, Kind.SHORT_FIELD)
_JOINTS = ("-", ".", "")


class Label(NamedTuple):
    """What is left of a field's path, and the name that its file gives its position.

    ``protein`` is given where a pattern or a layout has named it, so that only the rest is read.
    """

    path: str
    scene: str = ""
    protein: str = ""


@dataclass(frozen=True)
class Reading:
    """What a label says. The protein is empty where only the well is known.

    Attributes
    ----------
    meanings
        Of its parts, by their text.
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


class _Level(IntEnum):
    FOLDER = 0
    FILE = 1
    SCENE = 2


@dataclass(eq=False, slots=True)
class _Token:
    text: str
    kind: Kind
    start: int
    gap: str
    level: _Level
    meaning: Meaning | None = None
    varies: bool = False
    is_strain: bool = False
    tag: str = ""

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def key(self) -> tuple[_Level, str]:
        return self.level, self.text.casefold()


@dataclass(eq=False)
class _Row:
    text: str
    tokens: list[_Token]
    protein: str = ""
    condition: str = ""
    well: _Token | None = None
    rest: list[_Token] = field(default_factory=list)

    @property
    def open(self) -> list[_Token]:
        """The tokens that are not understood yet."""
        return [token for token in self.tokens if token.meaning is None]

    def quote(self, tokens: Sequence[_Token]) -> str:
        """Join tokens as they were typed where they are neighbours, and else by a space."""
        text = tokens[0].text if tokens else ""
        for before, token in pairwise(tokens):
            is_next = before.end + len(token.gap) == token.start
            is_plain = is_next and token.gap != "/" and CHANNEL_MARK not in token.gap
            text += (token.gap if is_plain else " ") + token.text
        return text


def read_labels(
    labels: Iterable[Label], folder: str, is_mapped: bool = False
) -> dict[Label, Reading]:
    """Read the labels of a screen together.

    Parameters
    ----------
    folder
        The name of the folder that holds them, which is the protein where they name none.
    is_mapped
        A plate map will say which wells belong together.
    """
    rows = {label: _make_row(label) for label in dict.fromkeys(labels)}
    every = list(rows.values())
    _mark_varying(every)
    unnamed = [row for row in every if not row.protein]
    _recognise_genes(unnamed)
    plated = _find_wells(unnamed, is_mapped)
    named = [row for row in unnamed if row not in plated]
    is_strain = any(part.kind is Kind.GENE for part in split_parts(folder))
    _find_counters(every, plated, is_strain)
    if is_strain and all(t.kind not in _NAMES for row in every for t in row.open):
        for row in named:
            row.protein = folder
    else:
        _choose_proteins(named, folder)
    _find_conditions(every)
    return {label: _report(row) for label, row in rows.items()}


def read_known_conditions(paths: Collection[str]) -> dict[str, str]:
    """Give the words for conditions, such as ``rapamycin``, in which some paths differ."""
    rows = {path: _make_row(Label(path)) for path in paths}
    _mark_varying(list(rows.values()))
    return {
        path: row.quote([t for t in row.tokens if t.varies and t.kind is Kind.CONDITION])
        for path, row in rows.items()
    }


def _make_row(label: Label) -> _Row:
    text = f"{label.path}/{label.scene}" if label.scene else label.path
    name_start = label.path.rfind("/") + 1
    tokens: list[_Token] = []
    for part in split_parts(text):
        level = _Level((part.start >= name_start) + (part.start >= len(label.path)))
        is_everyday = part.kind is Kind.CHANNEL and part.text.casefold() in EVERYDAY
        plain = Kind.INITIALS if len(part.text) == 2 else Kind.WORD
        kind = plain if is_everyday else part.kind
        if tokens and _is_one_word(text, tokens[-1], part):
            tokens[-1].text = text[tokens[-1].start : part.end]
            continue
        if tokens and kind is Kind.TAG and part.gap in ("-", "::"):
            tokens[-1].tag = part.text
        tokens.append(_Token(part.text, kind, part.start, part.gap, level, _UNDERSTOOD.get(kind)))
    return _Row(text, tokens, label.protein)


def _is_one_word(text: str, before: _Token, part: Part) -> bool:
    """Among underscores, a hyphen is inside a word, as in HLA-A or UNC-54."""
    if part.gap not in ("-", ".") or before.kind not in _NAMES:
        return False
    segment = text[text.rfind("/", 0, part.start) + 1 :].partition("/")[0]
    is_inner = (part.gap == "." and before.kind is not Kind.GENE) or bool(
        re.search("[_ ]", segment)
    )
    is_suffix = part.kind is Kind.NUMBER or (part.kind is Kind.WORD and len(part.text) == 1)
    is_compound = part.kind is Kind.WORD and before.kind is Kind.WORD
    return is_inner and (is_suffix or is_compound) and not _is_well(before)


def _mark_varying(rows: Sequence[_Row]) -> None:
    counts = Counter(key for row in rows for key in {token.key for token in row.tokens})
    for row in rows:
        for token in row.tokens:
            token.varies = counts[token.key] < len(rows)


def _recognise_genes(rows: Sequence[_Row]) -> None:
    """POS5, IMG1 and MAX are genes, in a name that has no other."""
    usual = {t.level for row in rows for t in row.tokens if t.kind is Kind.GENE and t.varies}
    for row in rows:
        if any(token.kind is Kind.GENE for token in row.tokens):
            continue
        has_name = any(token.kind in _NAMES for token in row.tokens)
        for token in sorted(row.tokens, key=lambda token: not token.text.isupper()):
            is_shaped = token.meaning and re.fullmatch(r"[A-Za-z]{3}[1-9]\d?", token.text)
            is_written = token.text.isupper() or token.tag or token.level in usual
            if (is_shaped and is_written) or (
                token.text == "MAX" and token.varies and not has_name
            ):
                token.kind, token.meaning = Kind.GENE, None
                break


def _is_well(token: _Token) -> bool:
    return bool(re.fullmatch(r"(?:well)?(?:[a-z]{1,2}\d\d?|r\d+c\d+)", token.text, re.I)) and bool(
        locate_well(_strip_well(token.text))
    )


def _strip_well(text: str) -> str:
    return re.sub("^well", "", text, flags=re.I)


def _pick_well(row: _Row) -> tuple[_Token, bool] | None:
    """Give the token that is likeliest a well, and whether it could be nothing else."""
    ranked = []
    for at, token in enumerate(row.tokens):
        if not _is_well(token):
            continue
        is_first = not any(t.kind in _NAMES and t.level == token.level for t in row.tokens[:at])
        is_formal = bool(re.fullmatch(r"[A-Z]{1,2}\d\d|(?i:well.*|r\d+c\d+)", token.text))
        has_site = row.text[token.end :].startswith("-Site")
        is_counter = token.text[0].casefold() in "fprstvwz"
        if is_first or is_formal or has_site:
            is_sure = (
                not is_counter or has_site or (is_formal and (is_first or len(token.text) > 3))
            )
            ranked.append(((is_formal, not is_counter, -at), token, is_sure))
    return max(ranked, key=lambda entry: entry[0])[1:] if ranked else None


def _find_wells(rows: Sequence[_Row], is_mapped: bool) -> set[_Row]:
    """If nearly every label has a well, note it. Give the rows that name no protein besides."""
    picks = {row: pick for row in rows if (pick := _pick_well(row))}
    if len(picks) < 0.9 * len(rows) or not any(is_sure for _, is_sure in picks.values()):
        return set()
    before, has_names = {}, False
    for row, (well, _) in picks.items():
        row.well, well.kind = well, Kind.STRAIN_ID
        words = [
            t for t in row.open if t.kind in _NAMES and t.level >= well.level and t is not well
        ]
        has_names |= any(t.kind is Kind.GENE for t in words if t.varies or t.start < well.start)
        has_names |= any(t.varies and t.start > well.start for t in words)
        before[row] = tuple(t.key for t in words if t.varies)
    pairs = {(before[row], well.key) for row, (well, _) in picks.items()}
    # Words that go with one well each are its name; words that many wells share are a plate's.
    has_names |= 1 < len(pairs) == len(set(before.values())) == len({w for _, w in pairs})
    for row, (well, _) in picks.items():
        well.meaning = Meaning.WELL if is_mapped or not has_names else None
        is_plate = False
        for token in () if has_names else row.tokens[: row.tokens.index(well)]:
            is_place = token.meaning is None or token.kind is Kind.DATE
            goes_on = is_plate and token.gap == "_" and token.level is _Level.FOLDER
            if (token.varies or goes_on) and is_place and token.kind is not Kind.CONDITION:
                token.meaning = Meaning.PLATE
            is_plate = token.kind is Kind.PLATE or goes_on
    return set() if has_names else set(picks)


def _find_counters(rows: Sequence[_Row], plated: Collection[_Row], is_strain: bool) -> None:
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


def _find_counts(rows: Sequence[_Row]) -> dict[_Token, int]:
    """Give the numbers that run like a count, each with where its count begins."""
    slots = defaultdict(list)
    for row in rows:
        seen: Counter[_Level] = Counter()
        for token in reversed(row.open):
            if token.kind is Kind.NUMBER:
                slots[token.level, seen[token.level]].append(token)
                seen[token.level] += 1
    starts: dict[_Token, int] = {}
    for slot in slots.values():
        if _is_count([token.text for token in slot]):
            starts |= dict.fromkeys(slot, min(int(token.text) for token in slot))
        for token in slot:
            if token not in starts and int(token.text) > _WAVELENGTHS[-1]:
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


def _choose_proteins(rows: Sequence[_Row], folder: str) -> None:
    genes = {row: max(map(_rank_gene, row.open), default=0) for row in rows}
    # What stands beside a gene in some names is not the protein in the others.
    beside = {t.key for row in rows for t in row.open if genes[row] and not _rank_gene(t)}
    _recognise_strains(rows)
    chosen = {
        row: max(row.open, key=lambda token: _rank_protein(row, token, beside))
        for row in rows
        if row.open
    }
    is_crossed = _is_crossed(chosen)
    is_bare = not any(CHANNEL_MARK in row.text for row in rows)
    for row in rows:
        tokens = [chosen[row]] if row in chosen else []
        if tokens and not is_crossed:
            tokens = _extend(row, tokens[0], is_bare, len(rows) == 1)
        row.protein = row.quote(tokens) or folder
        if not any(token.kind in (*_NAMES, Kind.CONDITION) for token in tokens):
            # Image 1 of one plate is not image 1 of the next.
            plates = [t.text for t in row.tokens if t.meaning is Meaning.PLATE and t.varies]
            row.protein = "_".join([*plates, row.protein])
        for token in tokens:
            token.meaning = Meaning.PROTEIN


def _recognise_strains(rows: Sequence[_Row]) -> None:
    """An id that goes with one word is that protein's; one that goes with several is the strain."""
    words = defaultdict(set)
    ids = [
        (row, token)
        for row in rows
        for token in row.open
        if token.varies and token is not row.well
        if token.kind is Kind.STRAIN_ID
    ]
    for row, token in ids:
        words[token.key].add(tuple(t.key for t in row.open if t.kind is Kind.WORD))
    is_crossed = any(len(own) > 1 for own in words.values())
    for _, token in ids:
        token.is_strain = is_crossed


def _rank_gene(token: _Token) -> int:
    """A gene in small letters is more often a mutation than the protein that was tagged."""
    if token.kind is not Kind.GENE:
        return 2 if token.tag and token.kind in (Kind.WORD, Kind.STRAIN_ID) else 0
    if token.tag and (read_role(ChannelName(token.tag)) or "-")[0] == Role.SIGNAL:
        return 4
    return 1 if token.text.islower() and not token.tag else 3


def _rank_protein(row: _Row, token: _Token, beside: Collection[object]) -> tuple[int, ...]:
    return (
        _rank_gene(token),
        token.is_strain,
        token is not row.well,
        token.kind in _NAMES and (token.varies or token.kind is not Kind.INITIALS),
        token.key not in beside,
        token.varies,
        token.kind is Kind.WORD and not re.fullmatch(r".\d*", token.text),
        token.kind is not Kind.INITIALS,
        row.text.count("/", 0, token.start),
        -token.start,
    )


def _is_crossed(chosen: dict[_Row, _Token]) -> bool:
    """Tell whether names are built of a protein and other parts, which recur in new pairs."""
    rests: dict[str, set[tuple[object, ...]]] = defaultdict(set)
    owners = defaultdict(set)
    names = set()
    for row, token in chosen.items():
        protein = token.text.casefold()
        rest = tuple(
            t.key for t in row.open if t.varies and t is not token and t.level == token.level
        )
        names.add((protein, rest))
        rests[protein].add(rest)
        for key in rest:
            owners[key].add(protein)
    crossed = sum(len(rests[p]) > 1 or any(len(owners[k]) > 1 for k in rest) for p, rest in names)
    return 2 * crossed >= len(names)


def _extend(row: _Row, protein: _Token, is_bare: bool, is_alone: bool) -> list[_Token]:
    """Take in the neighbours that belong to the name, as in ``bud_neck-BNI5``."""

    def belongs(token: _Token, gap: str, is_whole: bool) -> bool:
        is_word = token.kind in _NAMES or (token.kind is Kind.CHANNEL and not token.gap)
        if token is row.well or gap == "/" or CHANNEL_MARK in gap:
            return False
        if token.meaning or not is_word:
            return is_whole and token.kind is Kind.FILLER
        is_signature = token.kind is Kind.INITIALS and len(protein.text) > 2 and not is_alone
        if gap in _JOINTS:
            return token.varies or not (
                is_signature or (protein.kind is Kind.GENE and not is_alone)
            )
        return is_whole and token.kind in (Kind.WORD, Kind.STRAIN_ID)

    first = last = row.tokens.index(protein)
    for is_whole in (False, is_bare or protein.level is _Level.FOLDER):
        is_whole = is_whole and (protein.kind is not Kind.GENE or first < last)
        while first and belongs(row.tokens[first - 1], row.tokens[first].gap, is_whole):
            first -= 1
        while (after := row.tokens[last + 1 : last + 2]) and belongs(
            after[0], after[0].gap, is_whole
        ):
            last += 1
    named = [at for at in range(first, last + 1) if row.tokens[at].kind is not Kind.FILLER]
    return row.tokens[named[0] : named[-1] + 1]


def _find_conditions(rows: Sequence[_Row]) -> None:
    """Whatever still differs between labels of one protein is their condition."""
    groups: dict[object, list[_Row]] = defaultdict(list)
    for row in rows:
        for token in row.open:
            if token.text.casefold() == row.protein.casefold():
                token.meaning = Meaning.PROTEIN
        place = [t.key for t in row.tokens if t.meaning in (Meaning.PLATE, Meaning.WELL)]
        groups[row.protein.casefold() or tuple(place)].append(row)
    telling: set[object] = set()
    for group in groups.values():
        keys = [{token.key for token in row.open} for row in group]
        telling |= set.union(*keys) - set.intersection(*keys)
    for group in groups.values():
        signatures = {row: tuple(token.key for token in row.open) for row in group}
        is_single = len(set(signatures.values())) == 1
        known = (Kind.CONDITION, Kind.WORD) if telling and is_single else (Kind.CONDITION,)
        for row in group:
            rest = [t for t in row.open if t.key in telling or (t.varies and t.kind in known)]
            row.rest = list({token.key[1]: token for token in rest}.values())
        # Where leaving out repeats would make two labels alike, nothing is left out.
        shortened = {row.quote(row.rest).casefold() for row in group}
        if len(shortened) < len(set(signatures.values())):
            for row in group:
                row.rest = row.open
        for row in group:
            row.condition = row.quote(row.rest)
    spellings: dict[str, str] = {}
    for row in rows:
        # heat_shock and heat-shock are one condition.
        row.condition = spellings.setdefault(re.sub(r"[-_ ]+", " ", row.condition), row.condition)
        texts = {token.key[1] for token in row.rest}
        for token in row.open:
            token.meaning = Meaning.CONDITION if token.key[1] in texts else Meaning.IGNORE


def _report(row: _Row) -> Reading:
    counted = [t.text for t in row.tokens if t.kind is Kind.REPLICATE]
    dates = [t for t in row.tokens if t.kind is Kind.DATE and t.meaning is Meaning.REPLICATE]
    days = [day[0] for t in dates if t.varies and (day := re.match(DAY, t.text, re.I))]
    numbers = [re.sub(r"^\D+(?=\d|[A-D]$)", "", text) for text in counted]
    meanings = {t.text: t.meaning or Meaning.IGNORE for t in row.tokens}
    meanings |= {t.text: Meaning.IGNORE for t in dates if counted or not t.varies}
    plates = {t.key[1]: t for t in row.tokens if t.meaning is Meaning.PLATE}
    return Reading(
        row.protein,
        row.condition,
        row.quote(list(plates.values())),
        _strip_well(row.well.text) if row.well else "",
        "-".join(dict.fromkeys(numbers or days)),
        meanings,
        _find_doubt(row),
    )


def _find_doubt(row: _Row) -> str:
    mark = row.text.rfind(CHANNEL_MARK)
    is_tag = mark < 0 or row.text[mark - 1] in "-:"
    # Between two unknown words, the one taken for the protein may be the channel.
    is_open_pair = any(t.kind is Kind.WORD and t.level is _Level.FOLDER for t in row.rest)
    proteins = [t for t in row.tokens if t.meaning is Meaning.PROTEIN and t.kind is Kind.WORD]
    for token in reversed(row.rest + proteins if is_open_pair else row.rest):
        is_wavelength = token.kind is Kind.NUMBER and int(token.text) in _WAVELENGTHS
        is_open = is_tag or (mark < token.start and "/" not in row.text[mark : token.start])
        is_last = not any(
            t.meaning is Meaning.PROTEIN and t.start > token.start for t in row.tokens
        )
        could_be = (
            token.kind is Kind.WORD or is_wavelength or (token.kind is Kind.INITIALS and is_last)
        )
        if token.level is _Level.FILE and ((could_be and is_open) or token.kind is Kind.CHANNEL):
            return token.text
    return ""
