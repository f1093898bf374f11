"""Taking the channels to segment from one file, outside any screen."""

from collections.abc import Mapping
from pathlib import Path

from napari_plast.arrays import Image
from napari_plast.errors import PlastError, Remedy
from napari_plast.io.images.read import list_positions, read_image, read_plane
from napari_plast.io.screen.channels.roles import COLOURS, ChannelName, find_roles, keep_named
from napari_plast.model import Role, Source
from napari_plast.settings.inputs import InputSettings, ReadSettings


def read_cell_image(
    path: Path, channels: Mapping[str, str | list[str]], read: ReadSettings
) -> tuple[Image, Image | None]:
    """Read the channel that shows the cells, and the nuclei if the file has them too.

    Without a cell channel, the one that is given as the signal or the nucleus is segmented.
    """
    given = InputSettings.model_validate({"channels": channels}).words
    if Role.CELL not in given and Role.SIGNAL in given:
        given[Role.CELL] = given.pop(Role.SIGNAL)
    (position, stack), *others = list_positions(path, read).items()
    if others or (stack.count("C") == 1 and not given):
        return read_image(path, read), None
    titles, count = stack.channel_names, stack.count("C")
    if count == 1:
        titles = COLOURS if stack.count("S") > 1 else titles
        count = max(stack.count("Q"), min(stack.count("S"), len(COLOURS)))
    names = [
        ChannelName("", title, n) for n, title in enumerate((*titles, *[""] * count)[:count], 1)
    ]
    roles = find_roles(names, given)
    if set(given) == {Role.NUCLEUS}:
        roles[Role.CELL] = roles[Role.CELL] or roles[Role.NUCLEUS]
    for role in (*keep_named(given), Role.CELL):
        if len(roles.get(role, ())) != 1:
            raise PlastError(
                f"Cannot tell which channel of {path} ({', '.join(map(str, names))}) is the "
                f"{role} channel; give its name or number, as in "
                f"{Remedy.CHANNEL.set_to(f'{role}=1')}."
            )
    cell, *dna = (
        read_plane(Source(path, at, position), read, [])
        for role in (Role.CELL, Role.NUCLEUS)
        for at in roles[role]
        if role == Role.CELL or role in given or titles is not COLOURS
    )
    return cell, next(iter(dna), None)
