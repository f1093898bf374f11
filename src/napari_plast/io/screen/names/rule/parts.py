"""Splitting a name that a person typed into parts, and telling each one's kind by its form."""

import re
from collections.abc import Sequence
from enum import IntEnum, auto
from functools import lru_cache
from typing import NamedTuple

from napari_plast.io.names import ORF_STEM
from napari_plast.io.screen.channels.roles import (
    CHANNEL_WORDS,
    NUMBERED,
    OTHER_CHANNELS,
    TAGS,
    match_any,
)


class Kind(IntEnum):
    """What a part looks like, before it is compared with the other names."""

    WORD = auto()  # actin
    GENE = auto()  # SEC7, YAL034W
    INITIALS = auto()  # KL
    STRAIN_ID = auto()  # yKL12, clone3
    CONDITION = auto()  # rapamycin, 30min
    NUMBERED_GROUP = auto()  # day2, exp3
    NUMBER = auto()  # 12
    FIELD = auto()  # pos3, img_001
    SHORT_FIELD = auto()  # s2, f3
    REPLICATE = auto()  # rep2
    DATE = auto()  # 2024-03-01
    PLATE = auto()  # plate2
    TAG = auto()  # GFP, mCherry
    CHANNEL = auto()  # DIC, ch2
    PLANE = auto()  # z03
    TIME = auto()  # t12
    PROJECTION = auto()  # MAX
    FILLER = auto()  # raw, stack


class TypedPart(NamedTuple):
    """A part of a path, with the separators before it."""

    text: str
    kind: Kind
    start: int
    gap: str

    @property
    def end(self) -> int:
        """Where it ends in the path."""
        return self.start + len(self.text)


_MONTH, _DAY, _YEAR = r"(?:0[1-9]|1[0-2])", r"(?:0[1-9]|[12]\d|3[01])", r"[1-3]\d"
_NAMED_MONTH = (
    "(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    "|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_SHORT_DAY = r"(?:[12]\d|3[01]|0?[1-9])"
# 3.4.25 is a date only where it begins a name and no fourth number follows.
_LOOSE_DATE = (
    rf"(?<![^/])(?:2\d_{_MONTH}_{_DAY}|{_SHORT_DAY}[-._]{_SHORT_DAY}[-._]2\d)(?=$|[-_ /][a-z])"
)
DAY = (
    rf"20\d\d[-_.]?{_MONTH}[-_.]?{_DAY}|(?:{_DAY}[-_.]?{_MONTH}|{_MONTH}[-_.]?{_DAY})[-_.]?20\d\d"
    rf"|{_YEAR}[-.]?{_MONTH}[-.]?{_DAY}|(?:{_DAY}[-.]?{_MONTH}|{_MONTH}[-.]?{_DAY})[-.]?{_YEAR}"
    rf"|(?:20)?\d\d?[-_ ]?{_NAMED_MONTH}[-_ ]?(?:20)?\d\d|20\d\d[-.]\d\d?[-.]\d\d?"
    rf"|{_NAMED_MONTH}[-_ ]?{_SHORT_DAY},?[-_ ]20\d\d|{_SHORT_DAY}{_NAMED_MONTH}"
    rf"|{_SHORT_DAY}[-.]{_SHORT_DAY}[-.]20\d\d|(?<![^/])20[1-3]\d_\d\d?_{_SHORT_DAY}|{_LOOSE_DATE}"
    rf"|(?<![^/])(?:{_NAMED_MONTH} {_SHORT_DAY}|{_SHORT_DAY} {_NAMED_MONTH})"
)
DATE = rf"(?:{DAY})(?:[-_ t](?:[01]\d|2[0-3])(?:[-_.hm]?[0-5]\d){{2}}s?)?"
ORF = rf"{ORF_STEM}(?:-?(?-i:[A-H]))?"
EXPOSURE = r"\d+(?:\.\d+)?[-_ ]?ms"
_UNIT = (
    r"s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|hp[fit]|d|days?|weeks?|[munµμp]m"
    r"|[munµμ]g(?:ml)?|%|pct|percent|x|°c|deg"
)
_FIELD = (
    r"(?:img|image|field|fld|fov|pos|position|site|snap|xy|series|scene|tile|tilescan|pic|picture"
    r"|photo|capture|acq|stack|view|area|point|roi|scanregion|ver)[-_ #]{0,2}\d+"
)
_REPEAT = r"rep(?:licate|eat|l)?[-_ ]?(?:\d+|(?-i:[A-D]))"
_REPLICATE = rf"(?:bio(?:logical)?[-_ ]?)?{_REPEAT}|trial[-_ ]?(?:\d+|(?-i:[A-D]))"
# A technical replicate, such as techrep2, is no independent evidence, so it counts as a field.
TECHNICAL = rf"tech(?:nical)?[-_ ]?{_REPEAT}"
_PLATE = r"plate[-_ ]?(?:[a-z]*\d[a-z\d]*|[a-z])"
_STRAIN = r"(?:strain|clone|sample|mutant|colony|line|construct|isolate)[-_ ]?\d+"
_NUMBERED_GROUP = (
    r"(?:cond|condition|treatment|dose|conc|(?-i:pH|OD)|temp|hours?|days?|week|passage|exp|experiment"
    r"|concentration|temperature|genotype|run|batch|slide|dish|group)[-_ ]?\d+(?:\.\d+)?"
)
_CONDITIONS = (
    r"(?:log|lag|exponential|stationary|g[012]|s|m)[- ]phase"
    r"|wt|wild[-_ ]?type|mut|mutant|ko|kd|oe|null|del|delta|ctrl|ctl|control|mock|vehicle|dmso|etoh"
    r"|(?:un|non)?(?:treated|induced|stressed|starved)|drug|before|after|pre|post|rapa?|rapamycin"
    r"|hu|mms|chx|cycloheximide|noc|nocodazole|dtt|tm|tunicamycin|h2o2|nacl|kcl|sorbitol|salt|heat"
    r"|heat[-_ ]?shock|hs|cold|stress|starvation|glu|glc|glucose|gal|galactose|raffinose|glycerol"
    r"|ethanol|oleate|ypd|ypg|log|stationary|auxin|iaa|dox|alpha[-_ ]?factor|wortmannin"
    r"|plus|minus|with|without|no|low|high|recovery|washout"
    r"|s[cd](?:-(?:n|ade|his|leu|met|trp|ura))*"
    r"|dna[-_ ]damage|(?:blue|red)[-_ ]light"
    # Cell lines are listed, since several, such as MCF7, have the form of a gene.
    r"|hela|(?:hek-?)?293t|hek-?293|u-?2-?os|mcf-?(?:7|10a)|hct-?116|a549|ht-?29|hepg2|k562|mdck"
)
_AMOUNT = rf"t?\d+(?:[.,p]\d+)?[-_ ]?(?:{_UNIT})|\d+\.\d+|\d\d(?-i:C)|{EXPOSURE}"
_BRACKETED = rf"[(\[](?:{match_any(CHANNEL_WORDS)}|{TAGS.pattern}|{OTHER_CHANNELS.pattern})[)\]]"

# The first form that fits the whole of a part gives its kind.
_FORMS = {
    Kind.DATE: DATE,
    Kind.TAG: TAGS.pattern,
    Kind.CHANNEL: rf"{match_any(CHANNEL_WORDS)}|{OTHER_CHANNELS.pattern}|{NUMBERED.pattern}"
    rf"|w\d[a-z].*|{_BRACKETED}",
    Kind.FIELD: rf"\(?{_FIELD}\)?(?:-[a-z]-\d+ms)?|#\d+|\(\d+\)|first|second|third|fourth|fifth"
    f"|{TECHNICAL}",
    Kind.SHORT_FIELD: r"(?:cell|frame)[-_ ]?\d+|[fs]\d+|(?-i:p)\d+",
    Kind.REPLICATE: _REPLICATE,
    Kind.PLATE: _PLATE,
    Kind.PLANE: r"(?:z|slice|plane|zstep)[-_ =]?\d+",
    Kind.TIME: r"(?:t|tp|time|timepoint)[-_ =]?\d+",
    Kind.CONDITION: rf"{_CONDITIONS}|{_AMOUNT}|.*[Δ∆].*|[a-z]{{3}}\d+(?:d|del|delta|ko)|\+.*",
    Kind.PROJECTION: "(?-i:MAX|AVG|SUM|STD|MIN|MED)|mip|maxip|maxproj|proj|prj",
    Kind.FILLER: "img|images?|field|fov|pos|snap|series|stack|data|raw|tiff?s?|export|default|ome"
    r"|chr[ivx]+|mmstack|ndtiffstack|org|r3d|nd2|lif|czi|dv|well|[^\w+]+",
    Kind.NUMBER: r"[0-9]+",
    Kind.NUMBERED_GROUP: _NUMBERED_GROUP,
    Kind.STRAIN_ID: _STRAIN + r"|(?-i:[a-z][A-Z]{1,3}\d+|[A-Z]{2}\d{3,}|[A-Z]{3}\d{4,})",
    Kind.GENE: rf"(?:{ORF}|[a-z]{{3}}\d{{1,3}}(?:,\d+|'|p|(?-i:[A-C]))?)(?:{TAGS.pattern})?",
    Kind.INITIALS: "(?-i:[A-Z]{2,3})",
}
_KINDS = re.compile("|".join(f"(?P<{kind.name}>{form})" for kind, form in _FORMS.items()), re.I)
# Phrases such as a date or 'heat shock' hold separators, and are still one part.
_PHRASES = (
    rf"[\da-f]{{8}}(?:-[\da-f]{{4}}){{3}}-[\da-f]{{12}}|(?=\d|{_NAMED_MONTH}){DATE}"
    rf"|{ORF}|r\d+c\d+|{_FORMS[Kind.FIELD]}"
    rf"|{_REPLICATE}|{_PLATE}|{_STRAIN}|{_NUMBERED_GROUP}|{_AMOUNT}"
    r"|(?:channel|ch|frame|slice|plane|time)[-_ ]\d+|cell \d+"
    rf"|{_CONDITIONS}|{OTHER_CHANNELS.pattern}|(?-i:[a-z]{{3}}\d+-\d+(?=[_ ]))"
)
# Nikon's and Zeiss's exports run their counters together, as in NUP49xy01z3c2.
_RUN = r"(?-i:(?:xy|ch|[cstz])\d+)"
RUN_ON = re.compile(r"e?[gycrb]fp|mcherry|fitc|dic|bf|brightfield|phase|dapi|hoechst", re.I)
"""Channels' words that people join to others, as in NUP49DIC or DIC001."""
_BREAK = r"(?=$|[-_. /:\x00])"
# The point of 0.2%glc separates nothing, or that name would be the 2%glc of a field 0.
_BEFORE_POINT = r"(?:\d+\.(?=\d+[a-z%µμ]))"
_SEPARATORS = tuple("-_. :\0")

# NIS-Elements adds 001 to a name that is taken, so GFP001 and ctrl001 are split before it. A short
# word is left whole, since HU001 may be a strain.
_NUMBERED_ON = (
    rf"(?=[a-z]+0\d\d{_BREAK})(?:{TAGS.pattern}|(?=[a-z]{{4}})(?:{_CONDITIONS}))(?=0\d\d{_BREAK})"
)


def split_parts(path: str, words: Sequence[str] = (), is_run_on: bool = False) -> list[TypedPart]:
    """Split a path that has no ending.

    ``words`` are the user's own words for channels. With ``is_run_on``, ``NUP49DIC`` is split into
    NUP49 and DIC.
    """
    parts: list[TypedPart] = []
    offset = 0
    for segment in path.split("/"):
        parts += _split_rest(segment, offset, "/", tuple(words), is_run_on)
        offset += len(segment) + 1
    return parts


@lru_cache(maxsize=8)
def _compile(words: tuple[str, ...], is_run_on: bool) -> re.Pattern[str]:
    phrases = match_any([*words, *(word for word in CHANNEL_WORDS if not word.isalnum())])
    inner = RUN_ON.pattern if is_run_on else "(?!)"
    return re.compile(
        rf"(?:{phrases}|(?![-_. :\x00])(?:{_PHRASES})){_BREAK}"
        rf"|{_NUMBERED_ON}|{_RUN}(?={_RUN}*{_BREAK})|{inner}"
        rf"|{_BEFORE_POINT}?[^-_. :\x00]+?(?:{_BREAK}|(?={inner}|{_BRACKETED}|\+[a-z])"
        rf"|(?-i:(?<=[\dA-Z]))(?=(?!s){_RUN}+{_BREAK}))",
        re.I,
    )


@lru_cache(maxsize=4096)
def _split_rest(
    text: str, offset: int, gap: str, words: tuple[str, ...], is_run_on: bool
) -> tuple[TypedPart, ...]:
    """Split one name, or the rest of one, which begins at ``offset`` in the path.

    It calls itself after each separator, so that the cache splits an ending that many names share,
    such as ``_1_GFP``, only once.
    """
    parts, end = [], 0
    for match in _compile(words, is_run_on).finditer(text):
        kind = _tell_kind(part := match[0])
        if kind is not Kind.TAG and part.casefold() in words:
            kind = Kind.CHANNEL
        start = match.start()
        parts.append(TypedPart(part, kind, offset + start, gap or text[end:start]))
        end, gap = match.end(), ""
        if text.startswith(_SEPARATORS, end):
            return *parts, *_split_rest(text[end:], offset + end, "", words, is_run_on)
    return tuple(parts)


@lru_cache(maxsize=65_536)
def _tell_kind(text: str) -> Kind:
    match = _KINDS.fullmatch(text)
    return Kind[match.lastgroup] if match and match.lastgroup else Kind.WORD
