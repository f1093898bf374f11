"""Putting the notes of analyses, which advise the user, before a reader who can act on none."""

import re
from collections.abc import Iterable

from napari_plast.errors import word_remedies

_CLAUSES = re.compile(r"(?<=;) |(?<=\.) (?=[A-Z])")
_PATH = re.compile(r"(?<![\w)])(?:/|[A-Z]:\\|\\\\)[^\s/\\]+[/\\]")


def word_for_reader(note: str) -> str:
    """Leave out the clauses of a note that name a `Remedy`, or a folder of the user's computer."""
    text = ""
    for clause in _CLAUSES.split(note):
        if word_remedies(clause, lambda *_: "") == clause and not _PATH.search(clause):
            text += f" {clause}"
        elif not clause.endswith(";"):
            text = re.sub(";$", "." * clause.endswith("."), text)
    text = text.replace("`", "").strip()
    return text[:1].upper() + text[1:] if note[:1].isupper() else text


def word_notes(notes: Iterable[str]) -> list[str]:
    """Do so for several, and give each once."""
    return list(dict.fromkeys(filter(None, map(word_for_reader, notes))))
