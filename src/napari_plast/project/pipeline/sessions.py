"""Grouping a folder's fields by when they may have been taken, and sampling each group."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import zip_longest

from napari_plast.imaging.shift_evidence import Session
from napari_plast.model import Field
from napari_plast.project.digests import digest

_FIELDS_FOR_A_PLATE = 16
_MOST_SESSIONS_OF_A_PLATE = 32


def find_sessions(fields: Sequence[Field]) -> dict[str, Session]:
    """Give each field's session: a number for its plate, condition, replicate and each folder.

    Any of those may stand for a day with other shifts. Numbers, unlike names, stay the same when a
    folder is moved or a condition renamed.
    """
    names = [(f.plate, f.condition, f.replicate, *_list_folders(f)) for f in fields]
    factors = []
    for own in zip_longest(*names):
        numbers = {name: number for number, name in enumerate(dict.fromkeys(own))}
        if len(numbers) > 1:
            factors.append([numbers[name] for name in own])
    return {field.id: tuple(one[at] for one in factors) for at, field in enumerate(fields)}


def sample_sessions(fields: Iterable[Field], sessions: Mapping[str, Session]) -> list[Field]:
    """Choose the fields to find shifts in, evenly from the sessions of each plate."""
    plates: dict[str, dict[Session, list[Field]]] = defaultdict(lambda: defaultdict(list))
    for field in fields:
        plates[field.plate][sessions[field.id]].append(field)
    chosen = []
    for own in plates.values():
        each = max(1, round(_FIELDS_FOR_A_PLATE / len(own)))
        taken = [field for group in own.values() for field in sample_fields(group, each)]
        chosen += sample_fields(taken, _MOST_SESSIONS_OF_A_PLATE)
    return chosen


def sample_fields(fields: Iterable[Field], count: int) -> list[Field]:
    """Choose fields by a hash of their ids, so the sample rarely changes as more are added."""
    return heapq.nsmallest(count, fields, key=lambda field: digest(field.id))


def _list_folders(field: Field) -> list[str]:
    """List a field's folders, but blank one named after its strain or well, which is no day."""
    own = [name.lower() for name in (field.protein, field.well) if name]
    return [
        "" if any(name == part.lower() for name in own) else part
        for part in field.signal.path.parts[:-1]
    ]
