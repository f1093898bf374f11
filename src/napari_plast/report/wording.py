"""Taking the advice out of notes and errors, since a report's reader can act on none of it."""

import re
from collections.abc import Iterable

from napari_plast.errors import PlastError, word_remedies

_CLAUSES = re.compile(r"(?<=;) |(?<=\.) (?=[A-Z])")
_PATH = re.compile(r"(?<![\w)])(?:/|[A-Z]:\\|\\\\)[^\s/\\]+[/\\]")


def word_for_reader(note: str) -> str:
    """Leave out the clauses of a note that name a `Remedy`, or a folder of the user's computer."""
    text = ""
    for clause in _CLAUSES.split(note):
        if word_remedies(clause, lambda *_: "") == clause and not _PATH.search(clause):
            text += f" {clause}"
        elif not clause.endswith(";"):
            # The end of a sentence is dropped, so the clause before it must now end that sentence.
            text = re.sub(";$", "." * clause.endswith("."), text)
    text = text.replace("`", "").strip()
    return text[:1].upper() + text[1:] if note[:1].isupper() else text


def word_notes(notes: Iterable[str]) -> list[str]:
    """Apply `word_for_reader` to several notes, and drop those that are empty or repeated."""
    return list(dict.fromkeys(filter(None, map(word_for_reader, notes))))


def word_refusal(error: PlastError) -> str:
    """Give what went wrong, without the way out that follows a message's semicolon."""
    return f"{str(error).partition('; ')[0].removesuffix('.')}."
