"""Trying a screen's files before it is run."""

from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from napari_plast.errors import PlastError
from napari_plast.io.images.formats import open_stacks
from napari_plast.io.images.read import read_field
from napari_plast.io.images.stack import MissingPlaneError
from napari_plast.io.screen.names.naming import spread
from napari_plast.model import Role, Screen, Skipped, is_marker
from napari_plast.settings.inputs import ReadSettings

_MOST_DECODED_FILES = 500
_MOST_WHOLE_FIELDS = 8


def find_unreadable(screen: Screen, read: ReadSettings) -> list[Skipped]:
    """Give the fields that would fail for their files, each with the reason.

    Every image's header is read. The last plane is decoded in the 500 files that are smallest for
    their channel, as one that was cut short is, and 8 fields are read whole. Markers are not
    tried, since a field is measured without one that cannot be read.
    """
    sizes: dict[str, dict[Path, int]] = defaultdict(dict)
    for field in screen.fields:
        for role, source in field.sources.items():
            if role != Role.MASK and not is_marker(role):
                sizes[role] |= {p: p.stat().st_size if p.exists() else 0 for p in source.paths}
    places = {
        p: n for own in sizes.values() for n, p in enumerate(sorted(own, key=own.__getitem__))
    }
    decoded = set(sorted(places, key=places.__getitem__)[:_MOST_DECODED_FILES])
    faults = {path: _try_file(path, read, path in decoded) for path in places}
    whole = {field.id for field in spread(screen.fields, _MOST_WHOLE_FIELDS)}
    unreadable = []
    for field in screen.fields:
        needed = field.without([Role.MARKER]).sources.values()
        paths = (path for source in needed for path in source.paths)
        fault = next(filter(None, map(faults.get, paths)), "")
        if not fault and field.id in whole:
            try:
                read_field(field, read)
            except PlastError as error:
                fault = str(error)
        if fault:
            unreadable.append(Skipped(field.id, fault))
    return unreadable


def _try_file(path: Path, read: ReadSettings, decode: bool) -> str:
    try:
        with open_stacks(path, read.axes) as stacks, suppress(MissingPlaneError):
            own = [s for s in stacks if not s.refusal and s.lies_in(path)]
            if decode and own:
                own[-1].take({axis: own[-1].count(axis) - 1 for axis in own[-1].axes})
    except PlastError as error:
        return str(error)
    return ""
