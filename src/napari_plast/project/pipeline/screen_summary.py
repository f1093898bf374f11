"""Saying how a screen's files were understood, before any of them is measured."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import astuple
from pathlib import Path

from napari_plast.model import Screen, Source, list_channels
from napari_plast.phrases import count, list_some
from napari_plast.project.store.stamps import find_image_root, make_relative

MOST_LISTED = 10


def list_columns(screen: Screen, source: Path) -> dict[str, list[str]]:
    """Give a table of the fields with their files, leaving out the columns that are empty."""
    from napari_plast.io.screen.files.folders import make_text

    root = find_image_root(source)

    def describe(given: Source | None) -> str:
        if given is None:
            return ""
        channel = "" if given.channel is None else f" [channel {given.channel + 1}]"
        planes = f" [{len(given.paths)} planes]" if given.more_planes else ""
        position = "" if given.position is None else f" [position {given.position + 1}]"
        return make_text(make_relative(given.path, root)) + position + channel + planes

    fields = screen.fields
    about = ("protein", "condition", "id", "plate", "well", "replicate")
    columns = {name: [getattr(field, name) for field in fields] for name in about}
    sources = [field.sources for field in fields]
    columns |= {key: [describe(own.get(key)) for own in sources] for key in list_channels(fields)}
    return {"field" if name == "id" else name: own for name, own in columns.items() if any(own)}


def count_screen(screen: Screen) -> str:
    """Write ``12 fields of 3 proteins in 2 conditions (control, rapamycin)``."""
    fields = screen.fields
    proteins = len({field.protein for field in fields})
    named = sorted({field.condition for field in fields} - {""})
    conditions = f" in {count(len(named), 'condition')} ({list_some(named)})" if named else ""
    return f"{count(len(fields), 'field')} of {count(proteins, 'protein')}{conditions}"


def describe_screen(screen: Screen) -> list[str]:
    """Say what a screen holds and what was left out."""
    return [
        f"{count_screen(screen)}; channels: {', '.join(list_channels(screen.fields))}.",
        *describe_reading(screen),
    ]


def describe_reading(screen: Screen) -> list[str]:
    """Say which of a screen's files were left out, and how the others were understood."""
    return [
        *list_by_reason("Incomplete, not run", map(astuple, screen.incomplete)),
        *list_by_reason("Left out", map(astuple, screen.ignored)),
        *screen.notes,
    ]


def list_by_reason(title: str, skipped: Iterable[Sequence[str]]) -> list[str]:
    names = defaultdict(list)
    for name, reason in skipped:
        names[reason.rstrip(".")].append(name)
    lines = [f"{title}: {list_some(listed, 3)}: {reason}." for reason, listed in names.items()]
    more = len(lines) - MOST_LISTED
    return lines[:MOST_LISTED] + ([f"{title}: {more:,} more."] if more > 0 else [])
