"""Trying a screen's files before it is run."""

from collections import defaultdict
from contextlib import suppress
from itertools import chain, zip_longest
from pathlib import Path

from napari_plast.errors import PlastError
from napari_plast.io.images.formats import open_stacks
from napari_plast.io.images.read import read_field
from napari_plast.io.images.stack import MissingPlaneError
from napari_plast.io.peeking import Peek, peek
from napari_plast.io.screen.names.naming import spread
from napari_plast.model import Role, Screen, Skipped
from napari_plast.settings.inputs import ReadSettings

_MOST_DECODED_FILES = 500
_MOST_WHOLE_FIELDS = 8
_FIRST_BYTES = 32


def find_unreadable(screen: Screen, read: ReadSettings) -> list[Skipped]:
    """Give the fields that would fail for their files, each with the reason.

    Reading all would take too long. A file that was cut short is small, so the last plane is
    decoded in the 500 files that are smallest for their channel. Of every other file only the
    header is read, and not even that if a sound file has the same size and first bytes. Eight
    fields are read whole. Markers are not tried, since a field is measured without one that cannot
    be read.
    """
    # Paths are kept as text, which is far quicker to look up.
    needed = {
        field.id: [
            (channel.role, str(path))
            for channel in field.channels
            if channel.role not in (Role.MASK, Role.MARKER)
            for path in channel.source.paths
        ]
        for field in screen.fields
    }
    looks: dict[Role, dict[str, Peek]] = defaultdict(dict)
    for path, role in {path: role for own in needed.values() for role, path in own}.items():
        looks[role][path] = peek(path, _FIRST_BYTES)
    ranked = (sorted(own.items(), key=lambda item: item[1].size) for own in looks.values())
    faults, sound = {}, set()
    for number, (path, look) in enumerate(filter(None, chain(*zip_longest(*ranked)))):
        decode = number < _MOST_DECODED_FILES
        if decode or look not in sound:
            faults[path] = _try_file(Path(path), read, decode)
            if look.start and not faults[path]:
                sound.add(look)
    whole = {field.id for field in spread(screen.fields, _MOST_WHOLE_FIELDS)}
    unreadable = []
    for field in screen.fields:
        fault = next(filter(None, (faults.get(path) for _, path in needed[field.id])), "")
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
