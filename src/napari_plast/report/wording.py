"""Putting the notes of analyses, which advise the user, before a reader who can act on none."""

import re
from collections.abc import Iterable

from napari_plast.errors import find_remedies

_ADVICE = re.compile(
    r"(?:(?:if|to|where) [^,]*, )?(?:you|set|give|choose|name|look|check|compare|repeat|image|run"
    r"|enter|export|add|use|try|teach|open|raise|lower|correct|locate|list|see) ",
    re.IGNORECASE,
)
_CLAUSES = re.compile(r"(?<=;) |(?<=\.) (?=[A-Z])")
_ASIDES = re.compile(r" \([^()]*\)")


def word_for_reader(note: str) -> str:
    """Keep what a note states, and leave out what it tells the user to do."""
    note = _ASIDES.sub(lambda aside: "" if _is_for_user(aside[0][2:]) else aside[0], note)
    text = ""
    for clause in _CLAUSES.split(note):
        if not _is_for_user(clause):
            text += f" {clause}"
        elif not clause.endswith(";"):
            text = re.sub(";$", "." * clause.endswith("."), text)
    text = text.replace("`", "").strip()
    return text[:1].upper() + text[1:] if note[:1].isupper() else text


def word_notes(notes: Iterable[str]) -> list[str]:
    """Do so for several, and give each once."""
    return list(dict.fromkeys(filter(None, map(word_for_reader, notes))))


def _is_for_user(clause: str) -> bool:
    has_path = re.search(r"(?<![\w)])(?:/|[A-Z]:\\|\\\\)[^\s/\\]+[/\\]", clause)
    return bool(_ADVICE.match(clause) or find_remedies(clause) or has_path)
