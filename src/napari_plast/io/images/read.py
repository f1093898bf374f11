"""From a source to one finite plane, and from a field to its channels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from napari_plast.arrays import Image
from napari_plast.errors import PlastError
from napari_plast.io.images import planes
from napari_plast.io.images.formats import Stack, open_stacks
from napari_plast.io.images.masks import read_mask
from napari_plast.model import Field, FieldImages, Source
from napari_plast.settings.inputs import ReadSettings

COLOURS = ("red", "green", "blue")
# More unlabelled planes than this are not channels.
_MOST_CHANNELS = 4


@dataclass(frozen=True)
class Contents:
    """What a file holds: its axes as understood, its positions and times, and its channels.

    ``unlabelled`` counts the planes along an axis that the file does not name.
    """

    axes: str
    positions: int
    times: int
    channels: tuple[str, ...]
    unlabelled: int


def inspect_file(path: Path, read: ReadSettings) -> Contents:
    """Look at a file's header."""
    with open_stacks(path) as stacks:
        stack = _apply_axes(path, stacks[0], read.axes)
        count = stack.count("C")
        names = (*stack.channel_names, *[""] * count)[:count]
        sizes = zip(stack.axes.replace("Q", "?"), stack.shape, strict=True)
        axes = ", ".join(f"{axis} {size}" for axis, size in sizes if size > 1 and axis != "S")
        return Contents(
            axes, len(stacks) * stack.count("P"), stack.count("T"), names, stack.count("Q")
        )


def read_image(path: Path, read: ReadSettings) -> Image:
    """Read a file that holds one channel of one position."""
    if (positions := inspect_file(path, read).positions) > 1:
        raise PlastError(f"{path} holds {positions} positions; save the one you mean by itself.")
    return read_plane(Source(path), read, [], is_one_channel=True)


def read_field(field: Field, read: ReadSettings) -> FieldImages:
    """Read a field's channels. Those that were binned are enlarged to the size of the others."""
    notes: list[str] = []
    # A projection of transmitted light shows no outline.
    in_focus = read.model_copy(update={"z": "focus"}) if read.z in ("max", "mean") else read
    is_split = any(s and s.path != field.signal.path for s in (field.cell, field.nucleus))
    channels = {
        role: read_plane(source, in_focus if role == "cell" else read, notes, is_split)
        for role in ("signal", "cell", "nucleus")
        if (source := getattr(field, role))
    }
    height, width = max(image.shape for image in channels.values())
    for role, image in channels.items():
        if image.shape != (height, width):
            channels[role] = planes.undo_binning(image, height, width, getattr(field, role).path)
            notes.append(f"The {role} channel was binned, and is enlarged to match the others.")
    mask = read_mask(field.mask.path, (height, width)) if field.mask else None
    return FieldImages(**channels, mask=mask, notes=tuple(dict.fromkeys(notes)))


def read_plane(
    source: Source, read: ReadSettings, notes: list[str], is_one_channel: bool = False
) -> Image:
    """Read one channel, adding to ``notes`` what the user should know of it.

    ``is_one_channel`` says that the file's unlabelled planes, if any, cannot be channels.
    """
    if source.more_planes:
        files = [replace(source, path=p, more_planes=()) for p in source.paths]
        readers = [partial(read_plane, file, read, notes, is_one_channel) for file in files]
        return _reduce_depth(source.path, readers, read)
    path = source.path
    with open_stacks(path) as stacks:
        stacks = [_apply_axes(path, stack, read.axes) for stack in stacks]
        series, position = divmod(source.position or 0, stacks[0].count("P"))
        stack = _label_unknown_axis(source, stacks[series], is_one_channel, notes)
        notes += stack.notes
        at = {"P": position, "T": _choose_time(path, stack, read), "C": source.channel or 0}
        channels = stack.count("C")
        colour = source.channel if channels == 1 else None
        if source.channel is None and channels > 1:
            raise PlastError(
                f"{path} holds {channels} channels; say which is which, as in --channel signal=1, "
                "or give --axes ZYX if they are planes of one channel."
            )

        def read_depth(z: int) -> Image:
            image = planes.drop_colour(stack.take(at | {"Z": z}), colour, path)
            return planes.fill_gaps(image, path, notes)

        return _reduce_depth(path, [partial(read_depth, z) for z in range(stack.count("Z"))], read)


def _apply_axes(path: Path, stack: Stack, axes: str | None) -> Stack:
    """Relabel a stack as the user says. Single planes are left alone."""
    sizes = zip(stack.axes, stack.shape, strict=True)
    stacked = [at for at, (axis, size) in enumerate(sizes) if size > 1 and axis not in "YXS"]
    if axes is None or not stacked:
        return stack
    places = sorted([*stacked, stack.axes.index("Y"), stack.axes.index("X")])
    if len(axes) != len(places):
        shape = " × ".join(str(stack.shape[at]) for at in places)
        raise PlastError(f"The axes {axes} do not fit {path}, which is {shape}; name each axis.")
    labels = dict(zip(places, axes, strict=True))
    letters = (labels.get(at, "S" if axis == "S" else "-") for at, axis in enumerate(stack.axes))
    return replace(stack, axes="".join(letters))


def _label_unknown_axis(
    source: Source, stack: Stack, is_one_channel: bool, notes: list[str]
) -> Stack:
    sizes = zip(stack.axes, stack.shape, strict=True)
    stack = replace(stack, axes="".join("-" if a == "Q" and n == 1 else a for a, n in sizes))
    count = stack.count("Q")
    if stack.axes.count("Q") == 1 and source.channel is not None and "C" not in stack.axes:
        return replace(stack, axes=stack.axes.replace("Q", "C"))
    is_depth = "Z" not in stack.axes and (is_one_channel or count > _MOST_CHANNELS)
    if stack.axes.count("Q") == 1 and is_depth:
        notes.append("Stacks that do not name their axis are read as Z; --axes changes that.")
        return replace(stack, axes=stack.axes.replace("Q", "Z"))
    if "Q" in stack.axes:
        raise PlastError(
            f"{source.path} is {' × '.join(map(str, stack.shape))} and does not say whether its "
            "planes are channels, Z or time; give --axes, such as CYX or ZYX."
        )
    return stack


def _choose_time(path: Path, stack: Stack, read: ReadSettings) -> int:
    count = stack.count("T")
    if count == 1:
        return 0
    if read.time is None or read.time > count:
        raise PlastError(f"{path} is a series of {count} time points; choose one with --time.")
    return read.time - 1


def _reduce_depth(path: Path, readers: Sequence[Callable[[], Image]], read: ReadSettings) -> Image:
    if len(readers) == 1:
        return readers[0]()
    if isinstance(read.z, int):
        if read.z > len(readers):
            raise PlastError(f"{path} has {len(readers)} planes, so --z cannot be {read.z}.")
        return readers[read.z - 1]()
    images = (reader() for reader in readers)
    if read.z == "focus":
        return max(images, key=planes.measure_focus)
    total = next(images).astype(np.float64)
    for image in images:
        (np.maximum if read.z == "max" else np.add)(total, image, out=total)
    return (total if read.z == "max" else total / len(readers)).astype(np.float32)
