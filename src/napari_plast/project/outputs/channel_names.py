"""What the user's files call each channel, for figures and text."""

import re
from collections import defaultdict
from collections.abc import Iterable

from napari_plast.io.screen.channels.markers import name_channel
from napari_plast.io.screen.channels.roles import NUMBERED, TAGS, USUAL_ROLES, ChannelName
from napari_plast.model import Channel, Field, Role
from napari_plast.project.store.fields import FieldRecord
from napari_plast.project.store.store import Store
from napari_plast.project.view import ProjectView

_ACRONYMS = ("dna", "dic", "bf", "tl", "pc")


def name_channels(fields: Iterable[Field]) -> dict[str, str]:
    """Give the name, such as GFP or DIC, of each channel that all these fields call alike."""
    found: dict[str, dict[str, str]] = defaultdict(dict)
    for channel in (one for field in fields for one in field.channels):
        name = _name_channel(channel)
        found[channel.key][name.casefold()] = name
    agreed = {key: names.popitem()[1] for key, names in found.items() if len(names) == 1}
    return {key: name for key, name in agreed.items() if name}


def name_project_channels(project: ProjectView) -> dict[str, str]:
    """As `name_channels`, of all of a project's fields."""
    return name_stored_channels(project.store, project.store.read_records())


def name_stored_channels(store: Store, records: Iterable[FieldRecord]) -> dict[str, str]:
    """As `name_channels`, of stored fields. Only their files' names count, not their folders."""
    return name_channels(record.restore(store.folder.path) for record in records)


def _name_channel(channel: Channel) -> str:
    """Give a name such as GFP; empty if it is only a number or a role, as ``ch1`` is."""
    name, role = channel.name, channel.role
    if not name and channel.source.channel is None:
        # A manifest names no channel, but the files that it lists often do.
        words = re.findall(r"[^\W_]+", channel.source.path.stem)
        fitting = [word for word in words if USUAL_ROLES.get(word.casefold()) is role]
        if role in (Role.SIGNAL, Role.NUCLEUS) and words and TAGS.fullmatch(words[-1]):
            fitting = words[-1:]
        name = name_channel(ChannelName(fitting[0])) if len(fitting) == 1 else ""
    is_empty = name.isdecimal() or NUMBERED.fullmatch(name) or name.casefold() == role
    return "" if is_empty else name.upper() if name.casefold() in _ACRONYMS else name
