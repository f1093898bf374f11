"""From a source to one finite plane, and from a field to its channels."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from napari_plast.arrays import Image, Mask
from napari_plast.errors import PlastError, Remedy
from napari_plast.io import limits
from napari_plast.io.images import planes
from napari_plast.io.images.focus import KeptVolume, choose_focus, choose_outlining
from napari_plast.io.images.formats import naming_faults, open_stacks
from napari_plast.io.images.masks import read_mask
from napari_plast.io.images.stack import MOST_CHANNELS, MissingPlaneError, Stack
from napari_plast.model import Field, FieldImages, Role, Source, Spacing, Volume
from napari_plast.settings.inputs import ReadSettings

# Of each channel of a stack, this many pixels (256 MB) stay in memory. The rest are read again.
_PIXELS_KEPT = 2**26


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
    channels = {
        key: _open_channel(source, in_focus if key == Role.CELL else read, notes, is_split)
        for key, source in sources.items()
    }
    shape = max(one.shape for one in channels.values())
    binning = round(shape[0] / channels[Role.SIGNAL].shape[0])
    for key, one in channels.items():
        if one.shape != shape:
            planes.check_binning(one.shape, shape, one.path)
            notes.append(f"The {key} channel was binned, and is enlarged to match the others.")
    for marker in (channel for channel in field.channels if channel.role is Role.MARKER):
        # A marker adds measures, so the field does without one that is unfit.
        is_alone = is_split or marker.source.path != field.signal.path
        try:
            one = _open_channel(marker.source, read, notes, is_alone)
            if one.shape != shape:
                planes.check_binning(one.shape, shape, one.path)
            channels[marker.key] = one
        except PlastError as error:
            notes.append(f"A marker is left out: {error}")
    depths = _choose_depths({key: one.wanted for key, one in channels.items()}, read)
    x, y, z = field.spacing
    return FieldImages(
        {
            key: one.enlarge(one.combine(depths[key], read.z == "max" and key != Role.CELL), shape)
            for key, one in channels.items()
        },
        read_mask(mask.path, shape, mask.frame) if mask else None,
        Spacing(x and x / binning, y and y / binning, z),
        gaps={key: one.join_gaps(shape) for key, one in channels.items() if one.gaps},
        volumes={k: one.enlarge_all(shape) for k, one in channels.items() if len(one.volume) > 1},
        notes=tuple(dict.fromkeys(notes)),
        depths={key: depths[key] for key, one in channels.items() if len(one.volume) > 1},
    )


def read_plane(
    source: Source,
    read: ReadSettings,
    notes: list[str],
    is_one_channel: bool = False,
    gaps: list[Mask] | None = None,
) -> Image:
    """Read one channel, of any kind, as one plane; see `_open_volume`."""
    channel = _open_channel(source, read, notes, is_one_channel)
    if gaps is not None:
        gaps += channel.gaps
    depths = choose_outlining(channel.wanted) if read.z == "focus" else tuple(channel.wanted)
    return channel.combine(depths, read.z == "max")


def _open_volume(
    source: Source,
    read: ReadSettings,
    notes: list[str],
    is_one_channel: bool,
    gaps: list[Mask],
) -> Volume:
    """Give one channel's planes unread, adding to ``notes`` what the user should know of them.

    ``is_one_channel`` says that the file's unlabelled planes, if any, cannot be channels.
    ``gaps`` gathers where the planes that are read had NaN.
    """
    if source.more_planes or source.planes:
        paths = source.paths
        with open_stacks(source.path, read.axes) as stacks:
            first = _choose_position(source, stacks)
        if excess := limits.explain_large_stack(len(paths), first.count("Y"), first.count("X")):
            raise PlastError(f"The stack of {source.path} {excess}.")
        files = {
            number: replace(source, path=path, more_planes=(), planes=())
            for number, path in zip(source.planes or range(1, len(paths) + 1), paths, strict=True)
        }
        if isinstance(read.z, int) and source.planes and read.z not in files:
            raise PlastError(
                f"Plane {read.z} of {source.path} is missing; choose another {Remedy.Z}."
            )

        def read_file(file: Source) -> Image:
            return read_plane(file, read, notes, is_one_channel, gaps)

        return {number: partial(read_file, file) for number, file in files.items()}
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
        if pixels.dtype.kind != "f":
            return plane
        filled = planes.fill_gaps(plane, path, notes)
        if filled is not plane:
            gaps[:] = [np.logical_or.reduce([~np.isfinite(plane), *gaps])]
        return filled

    return {z + 1: partial(read_depth, z) for z in range(stack.count("Z"))}


@dataclass(frozen=True, eq=False)
class _OpenChannel:
    """A channel's planes: all in ``volume``, and in ``wanted`` those that are to be used."""

    path: Path
    volume: Volume
    wanted: Volume
    gaps: list[Mask]
    shape: tuple[int, ...]

    def combine(self, depths: Sequence[int], is_maximum: bool) -> Image:
        first = self.wanted[depths[0]]()
        if len(depths) == 1:
            return first
        total = first.astype(np.float64)
        for number in depths[1:]:
            (np.maximum if is_maximum else np.add)(total, self.wanted[number](), out=total)
        return (total if is_maximum else total / len(depths)).astype(np.float32)

    def enlarge(self, image: Image, shape: tuple[int, ...]) -> Image:
        return image if self.shape == shape else planes.undo_binning(image, shape, self.path)

    def enlarge_all(self, shape: tuple[int, ...]) -> Volume:
        def read_enlarged(number: int) -> Image:
            return self.enlarge(self.volume[number](), shape)

        if self.shape == shape:
            return self.volume
        return KeptVolume({number: partial(read_enlarged, number) for number in self.volume})

    def join_gaps(self, shape: tuple[int, ...]) -> Mask:
        return self.enlarge(np.logical_or.reduce(self.gaps).astype(np.float32), shape) > 0


def _open_channel(
    source: Source, read: ReadSettings, notes: list[str], is_one_channel: bool
) -> _OpenChannel:
    gaps: list[Mask] = []
    volume = _open_volume(source, read, notes, is_one_channel, gaps)
    wanted = _read_wanted(source.path, volume, read, notes)
    volume = {**volume, **wanted} if isinstance(read.z, int) else wanted
    return _OpenChannel(source.path, volume, wanted, gaps, next(iter(wanted.values()))().shape)


def _choose_depths(volumes: Mapping[str, Volume], read: ReadSettings) -> dict[str, tuple[int, ...]]:
    """Give, for each channel, the planes that are combined into its image."""
    fluorescent = {key: volume for key, volume in volumes.items() if key != Role.CELL}
    depths = {key: tuple(volume) for key, volume in fluorescent.items()}
    if read.z == "focus" and any(len(volume) > 1 for volume in fluorescent.values()):
        depths = {key: (number,) for key, number in choose_focus(fluorescent).items()}
    if Role.CELL in volumes:
        depths[Role.CELL] = choose_outlining(volumes[Role.CELL])
    return depths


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
    """Decide whether an unlabelled axis (Q) is of channels or of planes, or else refuse it."""
    sizes = zip(stack.axes, stack.shape, strict=True)
    if (axes := "".join("-" if a in "QC" and n == 1 else a for a, n in sizes)) != stack.axes:
        stack = replace(stack, axes=axes)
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


def _read_wanted(path: Path, volume: Volume, read: ReadSettings, notes: list[str]) -> Volume:
    """Give the one plane that was asked for, or else all that were taken."""
    if isinstance(read.z, int) and len(volume) > 1:
        if read.z not in volume:
            raise PlastError(f"{path} has {len(volume)} planes, so {Remedy.Z} cannot be {read.z}.")
        if wanted := _read_taken(path, {read.z: volume[read.z]}):
            return wanted
    if not (taken := _read_taken(path, volume)):
        number, first = next(iter(volume.items()))
        try:
            first()
        except MissingPlaneError:
            raise PlastError(
                f"{path} lacks a channel at this position and time; choose another {Remedy.TIME}."
            ) from None
        return {number: first}
    if isinstance(read.z, int) and len(volume) > 1:
        if len(taken) > 1:
            raise PlastError(f"Plane {read.z} of {path} is missing; choose another {Remedy.Z}.")
        notes.append(
            f"A channel that was taken at one plane only is read there, whatever {Remedy.Z}."
        )
    return taken


def _read_taken(path: Path, volume: Volume) -> Volume:
    """Skip the planes that were not taken, which a file leaves out or fills with zeros.

    The others stay in memory as far as there is room, since later steps look at each again.
    """
    taken, shapes, room = KeptVolume(), set(), _PIXELS_KEPT
    for number, read in volume.items():
        with suppress(MissingPlaneError):
            if (image := read())[0].any() or image.any():
                taken[number] = partial(np.asarray, image) if room > 0 else read
                room -= image.size
                shapes.add(image.shape)
    if len(shapes) > 1:
        raise PlastError(f"The planes of {path} differ in size; check its files.")
    return taken
