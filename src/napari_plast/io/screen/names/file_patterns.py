"""The user's own description of file names, such as ``{protein}/*_{field}_{channel}.tif``."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from napari_plast.errors import PlastError
from napari_plast.io.names import ORF_STEM
from napari_plast.io.screen.channels.roles import (
    OTHER_CHANNELS,
    TAGS,
    USUAL_ROLES,
    assign_words,
    match_any,
)
from napari_plast.io.screen.names.naming import GAPS, Meaning, Name, Span, read_number, strip_ending
from napari_plast.io.screen.names.rule.parts import DATE, EXPOSURE
from napari_plast.io.tables.columns import name_well
from napari_plast.model import Role

_PLACEHOLDERS = {
    "protein": rf"{ORF_STEM}-[a-h]|[^/]+?",
    "condition": "[^/]+?",
    "channel": "[^/]+?",
    "field": "[^/]+?",
    "plate": "[^/]+?",
    "well": r"r\d+c\d+|[a-z]\d+|[^/]+?",
    "row": r"[a-z]+|\d+",
    "column": r"\d+",
    "replicate": f"{DATE}|[^/]+?",
    "z": r"\d+",
    "time": r"\d+",
}
_MOST_PATTERN_PARTS = 16


class NamePart(NamedTuple):
    """A stretch of a file's path and what it is read as; None for separators and the ending."""

    text: str
    meaning: Meaning | None


def parse_by_pattern(
    paths: Sequence[str], pattern: str, channels: Mapping[Role, str]
) -> list[Name]:
    """Give the paths that fit a pattern, in any folder and whatever their letter case."""
    pattern = unicodedata.normalize("NFC", pattern)
    # Known words go first, so that {protein}_{channel} leaves a protein its underscores.
    words = match_any([*USUAL_ROLES, *assign_words(channels)])
    known = rf"{words}|{TAGS.pattern}|{OTHER_CHANNELS.pattern}|(?:ch|channel)\d\d?"
    forms = [_compile(pattern, channel) for channel in (known, "[^/]+?")]
    matches = [m for path in paths if (m := forms[0].search(path) or forms[1].search(path))]
    names = [_read_match(match) for match in matches]
    roles = assign_words(channels)
    found = {(n.key.casefold(), n.channel.casefold()) for n in names}
    if max(Counter(key for key, _ in found).values(), default=2) > 1:
        return names
    # No two channels have paired, perhaps because they differ in what a star stands for, as
    # A_GFP_200ms and A_DIC_10ms do. So they are paired by their placeholders alone.
    sites = [
        m.groupdict().get("field") or re.sub(EXPOSURE, "", n.key)
        for n, m in zip(names, matches, strict=True)
    ]
    fields = [
        (n.label or "", n.protein, n.condition, n.plate, n.well, n.replicate, site)
        for n, site in zip(names, sites, strict=True)
    ]
    if len({word for _, word in found if roles.get(word) != Role.MASK}) < 2:
        return names
    keys: dict[tuple[str, ...], str] = {}
    for field, name in zip(fields, names, strict=True):
        if field not in keys or roles.get(name.channel.casefold()) == Role.SIGNAL:
            keys[field] = name.key
    return [name._replace(key=keys[field]) for field, name in zip(fields, names, strict=True)]


def make_pattern(parts: Iterable[NamePart]) -> str:
    """Write the pattern for a name whose parts are marked, such as ``{protein}_{channel}.tif``.

    Neighbouring parts of one meaning become one placeholder, and ignored parts a star. Where two
    parts that are not neighbours are marked as the protein, the later is read as a condition.
    A placeholder takes as little as it can, so one of several words gets a plus, to take as much:
    ``9ArrD Aly2 Git1`` gives ``{condition+} {protein}``.
    """
    merged: list[NamePart] = []
    for part in parts:
        is_next = len(merged) > 1 and merged[-1].meaning is None and "/" not in merged[-1].text
        if part.meaning and is_next and merged[-2].meaning == part.meaning != Meaning.IGNORE:
            merged[-2:] = [NamePart(merged[-2].text + merged[-1].text + part.text, part.meaning)]
        else:
            merged.append(part)
    pattern, seen = "", dict[Meaning, str]()
    for at, (text, meaning) in enumerate(merged):
        if meaning is None:
            pattern += re.sub(r"[{}*]", "?", text)
            continue
        if meaning != Meaning.CONDITION and seen.setdefault(meaning, text) != text:
            # A placeholder that is repeated stands for the same text.
            is_sample = meaning in (Meaning.PROTEIN, Meaning.PLATE, Meaning.WELL)
            meaning = Meaning.CONDITION if is_sample else Meaning.IGNORE
        counter = re.fullmatch(r"(\D*)\d+", text)
        is_counter = meaning in (Meaning.Z, Meaning.TIME, Meaning.FIELD, Meaning.REPLICATE)
        prefix = counter[1] if counter and is_counter else ""
        is_cut_short = any(after.text in text for after in merged[at + 1 : at + 2])
        plus = "+" * (is_cut_short and meaning in (Meaning.PROTEIN, Meaning.CONDITION))
        pattern += "*" if meaning == Meaning.IGNORE else f"{prefix}{{{meaning}{plus}}}"
    return pattern


def _compile(pattern: str, channel: str) -> re.Pattern[str]:
    parts = re.split(r"(\{[^{}]*\}|\*\*/|\*+|\?)", pattern.replace("\\", "/").removeprefix("./"))
    if len(parts) // 2 > _MOST_PATTERN_PARTS:
        raise PlastError(f"The pattern has over {_MOST_PATTERN_PARTS} placeholders and stars.")
    expression = ""
    for number, part in enumerate(parts):
        name = part[1:-1].lower().removesuffix("+")
        form = channel if name == "channel" else _PLACEHOLDERS.get(name, "")
        form = form.replace("+?", "+") if part.endswith("+}") else form
        if number % 2 == 0:
            if re.search("[{}]", part):
                raise PlastError(f"The pattern {pattern} has a brace that is not paired.")
            expression += re.sub(r"\\\.tiff?$", r"\\.tiff?", re.escape(part), flags=re.I)
        elif not part.startswith("{"):
            expression += {"**/": "(?:.*/)?", "?": "[^/]"}.get(part, "[^/]*")
        elif name not in _PLACEHOLDERS:
            known = ", ".join(f"{{{name}}}" for name in _PLACEHOLDERS)
            raise PlastError(f"The pattern has the unknown placeholder {part}; use {known}.")
        elif name == "condition":
            expression += f"(?P<condition{number}>{form})"
        elif f"(?P<{name}>" in expression:
            expression += f"(?P={name})"
        else:
            expression += f"(?P<{name}>{form})"
    if not re.search(r"\(\?P<(protein|well|row|condition\d+)>", expression):
        raise PlastError(f"The pattern {pattern} names no protein; add {{protein}} or {{well}}.")
    return re.compile(f"(?:^|/){expression}$", re.I)


def _read_match(match: re.Match[str]) -> Name:
    parts = match.groupdict()
    key = match.string
    varying = [name for name in ("channel", "z", "time") if name in parts]
    for start, end in sorted(map(match.span, varying), reverse=True):
        key = key[:start] + "\0" + key[end:]
    # The channel may be named twice: by a folder and by the file.
    if "(?P=channel)" in match.re.pattern:
        key = re.sub(re.escape(parts["channel"]), "\0", key, flags=re.I)
    key = re.sub(rf"[{GAPS}]*\0|^\0/", "", strip_ending(key)).replace("//", "/").lstrip("/")
    well = name_well(parts["row"], parts.get("column", "")) if "row" in parts else parts.get("well")
    conditions = [text for name, text in parts.items() if name.startswith("condition")]
    meanings = {name: re.sub(r"\d+$", "", re.sub("row|column", "well", name)) for name in parts}
    return Name(
        match.string,
        key,
        parts.get("channel", ""),
        # The folders above those that the pattern describes may still tell samples apart.
        label=f"{match.string[: match.start()]}/",
        protein=parts.get("protein", ""),
        condition=" ".join(dict.fromkeys(conditions)),
        plate=parts.get("plate", ""),
        well=well or "",
        replicate=parts.get("replicate", ""),
        z=read_number(parts.get("z")),
        time=read_number(parts.get("time")),
        spans=tuple(Span(*match.span(name), Meaning(meanings[name])) for name in parts),
    )
