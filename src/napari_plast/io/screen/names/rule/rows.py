"""A label as a row of tokens, which the steps of the rule explain one after another."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from itertools import pairwise
from typing import NamedTuple

from napari_plast.io.screen.channels.roles import EVERYDAY
from napari_plast.io.screen.names.naming import CHANNEL_MARK, Meaning
from napari_plast.io.screen.names.rule.parts import Kind, TypedPart, split_parts
from napari_plast.io.screen.wells import locate_well

_UNDERSTOOD = {
    Kind.FIELD: Meaning.FIELD,
    Kind.REPLICATE: Meaning.REPLICATE,
    Kind.DATE: Meaning.REPLICATE,
    Kind.PLATE: Meaning.PLATE,
    Kind.PROJECTION: Meaning.IGNORE,
    Kind.FILLER: Meaning.IGNORE,
}
# Parts of these kinds may name a protein.
NAMES = (Kind.WORD, Kind.GENE, Kind.INITIALS, Kind.STRAIN_ID)
# A minus sign on a part of these kinds makes it a condition, as in -rapa or rapa-.
_SIGNED = (Kind.WORD, Kind.CONDITION, Kind.INITIALS)
_WELL = re.compile(r"(?:well)?(?:[a-z]{1,2}\d\d?|r\d+c\d+)", re.I)
WAVELENGTHS = range(340, 751)


class Label(NamedTuple):
    """A field's path less its channel, plane and time, and the name that its file gives it.

    That name is the ``scene``. ``protein`` is given where a pattern or a layout has named it, so
    that only the rest is read. ``is_well`` says that the file calls its position a well.
    """

    path: str
    scene: str = ""
    protein: str = ""
    is_well: bool = False


class Level(IntEnum):
    """Where in a label a token stands."""

    FOLDER = 0
    FILE = 1
    SCENE = 2


_LEVELS = tuple(Level)


@dataclass(eq=False, slots=True)
class Token:
    """A part of a label, with what is known of it so far.

    ``varies`` says that some label lacks it, and ``is_strain`` that it is an id which names the
    samples. ``tag`` is the fluorescent protein that is joined to it: GFP for the SEC7 of SEC7-GFP.
    """

    text: str
    kind: Kind
    start: int
    gap: str
    level: Level
    meaning: Meaning | None = None
    varies: bool = False
    is_strain: bool = False
    tag: str = ""

    @property
    def end(self) -> int:
        """Where it ends in the label."""
        return self.start + len(self.text)

    @property
    def key(self) -> tuple[Level, str]:
        """What it shares with the same token of another label."""
        return self.level, self.text.casefold()


@dataclass(eq=False)
class TokenRow:
    """A label while it is being read. ``rest`` are the tokens that make its condition."""

    text: str
    tokens: list[Token]
    protein: str = ""
    condition: str = ""
    is_scene_well: bool = False
    well: Token | None = None
    rest: list[Token] = field(default_factory=list)

    @property
    def open(self) -> list[Token]:
        """The tokens that are not understood yet."""
        return [token for token in self.tokens if token.meaning is None]

    def quote(self, tokens: Sequence[Token]) -> str:
        """Join tokens as they were typed where they are neighbours, and else by a space."""
        text = tokens[0].text if tokens else ""
        for before, token in pairwise(tokens):
            is_next = before.end + len(token.gap) == token.start
            is_plain = is_next and token.gap != "/" and CHANNEL_MARK not in token.gap
            text += (token.gap if is_plain else " ") + token.text
        return text


def make_row(label: Label) -> TokenRow:
    """Split a label into tokens. Those whose form is enough, such as rep2, get their meaning."""
    text = f"{label.path}/{label.scene}" if label.scene else label.path
    name_start = label.path.rfind("/") + 1
    tokens: list[Token] = []
    for part in split_parts(text):
        level = _LEVELS[(part.start >= name_start) + (part.start >= len(label.path))]
        if part.text[0] == "#" and part.text[1:].isdecimal() and level is not Level.SCENE:
            # #12 in a path may be a strain, so it is read like any bare number.
            part = TypedPart(part.text[1:], Kind.NUMBER, part.start + 1, f"{part.gap}#")
        is_everyday = part.kind is Kind.CHANNEL and part.text.casefold() in EVERYDAY
        plain = Kind.INITIALS if len(part.text) == 2 else Kind.WORD
        kind = plain if is_everyday else part.kind
        if tokens and _is_one_word(text, tokens[-1], part):
            tokens[-1].text = text[tokens[-1].start : part.end]
            continue
        if tokens and kind is Kind.TAG and part.gap in ("-", "::"):
            tokens[-1].tag = part.text
        token = Token(part.text, kind, part.start, part.gap, level, _UNDERSTOOD.get(kind))
        if kind in _SIGNED and re.search("(?:^|[_ /])-$", text[: part.start]):
            # In SEC7_-rapa the hyphen is a minus.
            token = Token(f"-{part.text}", Kind.CONDITION, part.start - 1, part.gap[:-1], level)
        elif kind in _SIGNED and text[part.end : part.end + 2] in ("-", "-_", "- ", "-/"):
            token.text, token.kind = f"{part.text}-", Kind.CONDITION
        elif kind is Kind.GENE and part.gap == "-" and _ends_in_leading_tag(tokens):
            # GFP-Sec7 is another construct than Sec7-GFP.
            token.tag, tokens[-1].text = tokens[-1].text, text[tokens[-1].start : part.end]
        tokens.append(token)
    return TokenRow(text, tokens, label.protein, is_scene_well=label.is_well)


def _ends_in_leading_tag(tokens: Sequence[Token]) -> bool:
    """Tell whether the last token is a tag that goes with the next gene, as in GFP-Sec7."""
    is_taken = len(tokens) > 1 and tokens[-2].tag and tokens[-2].kind in NAMES
    return bool(tokens) and tokens[-1].kind is Kind.TAG and not is_taken


def mark_varying(rows: Sequence[TokenRow]) -> None:
    """Mark the tokens that some labels lack."""
    counts = Counter(key for row in rows for key in {token.key for token in row.tokens})
    for row in rows:
        for token in row.tokens:
            token.varies = counts[token.key] < len(rows)


def is_well(token: Token) -> bool:
    """Tell whether a token has the form of a well."""
    return bool(_WELL.fullmatch(token.text) and locate_well(strip_well(token.text)))


def strip_well(text: str) -> str:
    """Give B07 for WellB07."""
    return re.sub("^well", "", text, flags=re.I)


def _is_one_word(text: str, before: Token, part: TypedPart) -> bool:
    """Tell whether a part continues the token before it, as the A of ``HLA-A_ctrl`` does.

    A hyphen is inside a word if the name separates its parts by underscores or spaces.
    """
    if part.gap not in ("-", ".") or before.kind not in NAMES:
        return False
    segment = text[text.rfind("/", 0, part.start) + 1 :].partition("/")[0]
    is_inner = (part.gap == "." and before.kind is not Kind.GENE) or bool(
        re.search("[_ ]", segment)
    )
    # The 3 of cdc48-3 names an allele in a folder's name, or beside capitals, as in SEC7-cdc48-3.
    if before.kind is Kind.GENE and before.text.islower() and part.kind is Kind.NUMBER:
        is_inner |= before.level is Level.FOLDER or not segment.islower()
    is_suffix = part.kind is Kind.NUMBER or (part.kind is Kind.WORD and len(part.text) == 1)
    is_compound = part.kind is Kind.WORD and before.kind is Kind.WORD
    return is_inner and (is_suffix or is_compound) and not is_well(before)
