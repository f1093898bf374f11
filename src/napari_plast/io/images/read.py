"""From a source to one finite plane, and from a field to its channels."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np

from napari_plast.arrays import Image
from napari_plast.errors import PlastError, Remedy
from napari_plast.io.images import planes
from napari_plast.io.images.formats import naming_faults, open_stacks
from napari_plast.io.images.masks import read_mask
from napari_plast.io.images.stack import MOST_CHANNELS, MissingPlaneError, Stack
from napari_plast.model import Field, FieldImages, Role, Source, Spacing, Volume
from napari_plast.settings.inputs import ReadSettings


def list_positions(path: Path, read: ReadSettings) -> dict[int | None, Stack]:
    """Give the positions that lie in a file by their numbers, which is None for an only one."""
    with open_stacks(path, read.axes) as stacks:
        if len(stacks) == 1:
            return {None: stacks[0]}
        return {n: s for n, s in enumerate(stacks) if s.lies_in(path)}


def read_image(path: Path, read: ReadSettings) -> Image:
    """Read a file that holds one channel of one position."""
    if (positions := len(list_positions(path, read))) > 1:
        raise PlastError(f"{path} holds {positions} positions; save the one you mean by itself.")
    return read_plane(Source(path), read, [], is_one_channel=True)


def read_field(field: Field, read: ReadSettings) -> FieldImages:
    """Read a field's channels. Those that were binned are enlarged to the size of the others."""
    notes: list[str] = []
    # A projection of transmitted light shows no outline.
    in_focus = read.model_copy(update={"z": "focus"}) if read.z in ("max", "mean") else read
    sources = field.without([Role.MARKER]).sources
    mask = sources.pop(Role.MASK, None)
    is_split = any(source.path != field.signal.path for source in sources.values())
    images, volumes = {}, {}
    for key, source in sources.items():
        own = in_focus if key == Role.CELL else read
        volumes[key] = open_volume(source, own, notes, is_split)
        images[key] = _reduce_depth(source.path, volumes[key], own, notes)
    shape = max(image.shape for image in images.values())
    binning = round(shape[0] / len(images[Role.SIGNAL]))
    for key, image in images.items():
        if image.shape != shape:
            images[key] = planes.undo_binning(image, shape, sources[key].path)
            volumes[key] = _enlarge(volumes[key], shape, sources[key].path)
            notes.append(f"The {key} channel was binned, and is enlarged to match the others.")
    for marker in (channel for channel in field.channels if channel.role is Role.MARKER):
        # A marker adds measures, so the field does without one that is unfit.
        path = marker.source.path
        try:
            volume = open_volume(marker.source, read, notes, is_split or path != field.signal.path)
            image = _reduce_depth(path, volume, read, notes)
            if image.shape != shape:
                image = planes.undo_binning(image, shape, path)
                volume = _enlarge(volume, shape, path)
            images[marker.key], volumes[marker.key] = image, volume
        except PlastError as error:
            notes.append(f"A marker is left out: {error}")
    x, y, z = field.spacing
    return FieldImages(
        images,
        read_mask(mask.path, shape, mask.frame) if mask else None,
        Spacing(x and x / binning, y and y / binning, z),
        volumes={key: volume for key, volume in volumes.items() if len(volume) > 1},
        notes=tuple(dict.fromkeys(notes)),
    )


def read_plane(
    source: Source, read: ReadSettings, notes: list[str], is_one_channel: bool = False
) -> Image:
    """Read one channel as one plane; see `open_volume`."""
    return _reduce_depth(source.path, open_volume(source, read, notes, is_one_channel), read, notes)


def open_volume(
    source: Source, read: ReadSettings, notes: list[str], is_one_channel: bool = False
) -> Volume:
    """Give one channel's planes unread, adding to ``notes`` what the user should know of them.

    ``is_one_channel`` says that the file's unlabelled planes, if any, cannot be channels.
    """
    if source.more_planes or source.planes:
        paths = source.paths
        files = {
            number: replace(source, path=path, more_planes=(), planes=())
            for number, path in zip(source.planes or range(1, len(paths) + 1), paths, strict=True)
        }
        if isinstance(read.z, int) and source.planes and read.z not in files:
            raise PlastError(
                f"Plane {read.z} of {source.path} is missing; choose another {Remedy.Z}."
            )
        return {n: partial(read_plane, f, read, notes, is_one_channel) for n, f in files.items()}
    path = source.path
    with open_stacks(path, read.axes) as stacks:
        stack = _label_unknown_axis(source, _choose_position(source, stacks), is_one_channel, notes)
    notes += stack.notes
    channels = stack.count("C")
    colour = source.channel if channels == 1 else None
    if source.channel is None and channels > 1:
        raise PlastError(
            f"{path} holds {channels} channels; say which is which, as in "
            f"{Remedy.CHANNEL.set_to('signal=1')}, or give {Remedy.AXES.set_to('ZYX')} if they "
            "are planes of one channel."
        )
    if 1 < channels <= (source.channel or 0):
        raise PlastError(f"{path} has only {channels} channels; check {Remedy.CHANNEL}.")
    at = {"T": _choose_time(source, stack, read), "C": source.channel if colour is None else 0}

    def read_depth(z: int) -> Image:
        with naming_faults(path):
            pixels = stack.take({axis: n or 0 for axis, n in at.items()} | {"Z": z})
            plane = planes.drop_colour(pixels, colour, path)
        return planes.fill_gaps(plane, path, notes) if pixels.dtype.kind == "f" else plane

    return {z + 1: partial(read_depth, z) for z in range(stack.count("Z"))}


def _enlarge(volume: Volume, shape: tuple[int, ...], path: Path) -> Volume:
    def read_enlarged(number: int) -> Image:
        return planes.undo_binning(volume[number](), shape, path)

    return {number: partial(read_enlarged, number) for number in volume}


def _choose_position(source: Source, stacks: Sequence[Stack]) -> Stack:
    if source.position is None:
        stack = next((s for s in stacks if s.lies_in(source.path)), stacks[0])
    elif source.position < len(stacks):
        stack = stacks[source.position]
    else:
        raise PlastError(f"{source.path} has no position {source.position + 1}; check the file.")
    if stack.refusal:
        raise PlastError(f"{source.path} {stack.refusal}.")
    return stack


def _label_unknown_axis(
    source: Source, stack: Stack, is_one_channel: bool, notes: list[str]
) -> Stack:
    sizes = zip(stack.axes, stack.shape, strict=True)
    stack = replace(stack, axes="".join("-" if a in "QC" and n == 1 else a for a, n in sizes))
    count = stack.count("Q")
    if stack.axes.count("Q") == 1 and source.channel is not None and "C" not in stack.axes:
        return replace(stack, axes=stack.axes.replace("Q", "C"))
    is_depth = "Z" not in stack.axes and (is_one_channel or count > MOST_CHANNELS)
    if stack.axes.count("Q") == 1 and is_depth:
        notes.append(
            f"Stacks that do not name their axis are read as Z; {Remedy.AXES} changes that."
        )
        return replace(stack, axes=stack.axes.replace("Q", "Z"))
    if "Q" in stack.axes:
        raise PlastError(
            f"{source.path} is {' × '.join(map(str, stack.shape))} and does not say whether its "
            f"planes are channels, Z or time; give {Remedy.AXES}, such as CYX or ZYX."
        )
    return stack


def _choose_time(source: Source, stack: Stack, read: ReadSettings) -> int:
    count, path = stack.count("T"), source.path
    time = read.time if source.frame is None else source.frame + 1
    if count == 1:
        return 0
    if time is None:
        raise PlastError(
            f"{path} is a series of {count} time points; choose one with {Remedy.TIME}."
        )
    if time > count:
        raise PlastError(f"{path} has {count} time points, so {Remedy.TIME} cannot be {time}.")
    return time - 1


def _reduce_depth(path: Path, readers: Volume, read: ReadSettings, notes: list[str]) -> Image:
    """Give one plane of a stack whose planes are numbered from 1."""
    if isinstance(read.z, int) and len(readers) > 1:
        if read.z not in readers:
            raise PlastError(f"{path} has {len(readers)} planes, so {Remedy.Z} cannot be {read.z}.")
        if (image := next(_read_taken([readers[read.z]]), None)) is not None:
            return image
    images = _read_taken(list(readers.values()))
    if (first := next(images, None)) is None:
        try:
            return next(iter(readers.values()))()
        except MissingPlaneError:
            raise PlastError(
                f"{path} lacks a channel at this position and time; choose another {Remedy.TIME}."
            ) from None
    if len(readers) == 1:
        return first
    if isinstance(read.z, int):
        if next(images, None) is not None:
            raise PlastError(f"Plane {read.z} of {path} is missing; choose another {Remedy.Z}.")
        notes.append(
            f"A channel that was taken at one plane only is read there, whatever {Remedy.Z}."
        )
        return first
    if read.z == "focus":
        return max(chain([first], images), key=planes.measure_focus)
    total, count = first.astype(np.float64), 1
    for image in images:
        (np.maximum if read.z == "max" else np.add)(total, image, out=total)
        count += 1
    return (total if read.z == "max" else total / count).astype(np.float32)


def _read_taken(readers: Sequence[Callable[[], Image]]) -> Iterator[Image]:
    """Skip the planes that were not taken, which a file leaves out or fills with zeros."""
    for reader in readers:
        with suppress(MissingPlaneError):
            if (image := reader())[0].any() or image.any():
                yield image
