"""Nikon's ND2, Leica's LIF and DeltaVision files, each through its own library."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from napari_plast.io.images.stack import Index, Pixels, Reopener, Stack, make_spacing, order_tiles


def open_nd2(path: Path) -> list[Stack]:
    """Give each stage position."""
    import nd2

    file: Any = nd2.ND2File(path)
    with file:
        sizes = dict(file.sizes)
        channels = getattr(file.metadata, "channels", None) or ()
        loops = [loop for loop in file.experiment if loop.type == "XYPosLoop"]
        spacing = make_spacing(*file.voxel_size())
    reopener = Reopener(file)
    shape = tuple(sizes.values())
    outer = sum(axis not in "CYXS" for axis in sizes)

    def read(index: Index) -> Pixels:
        frame = np.ravel_multi_index(index[:outer], shape[:outer]) if outer else 0
        with reopener.opened():
            return np.array(file.read_frame(frame)[index[outer:]])

    def read_time(position: int, frame: int) -> float | None:
        at = [{"P": position, "T": frame}.get(axis, 0) for axis in list(sizes)[:outer]]
        with reopener.opened():
            about = file.frame_metadata(int(np.ravel_multi_index(at, shape[:outer])))
        # Files of the oldest kind give a plain dictionary.
        return about.channels[0].time.relativeTimeMs / 1e3 if hasattr(about, "channels") else None

    axes = "".join(axis if axis in "PTZCYXS" else "Q" for axis in sizes)
    names = tuple(channel.channel.name for channel in channels)
    stacks = Stack(axes, shape, read, names, spacing=spacing).split_positions()
    labels = dict(enumerate(point.name or "" for loop in loops for point in loop.parameters.points))
    return [
        replace(stack, name=labels.get(n, ""), read_time=partial(read_time, n))
        for n, stack in enumerate(stacks)
    ]


def open_lif(path: Path) -> list[Stack]:
    """Give each series, and each tile of a tile scan."""
    import liffile
    import tifffile

    handle: Any = tifffile.FileHandle(path)
    reopener = Reopener(handle)
    with reopener.opened():
        images = liffile.LifFile(handle).images
        return order_tiles([_wrap_lif(image, reopener).split_positions() for image in images])


def _wrap_lif(image: Any, reopener: Reopener) -> Stack:
    sizes: dict[str, int] = image.sizes

    def read(index: Index) -> Pixels:
        at = {axis: n for axis, n in zip(sizes, index, strict=True) if axis not in "YXS"}
        with reopener.opened():
            return np.asarray(image.frame(**at))

    # The bands of a spectral scan, of emission or excitation, are its channels.
    letters = {"M": "P", "λ": "C", "Λ": "C"} | {axis: axis for axis in "TZCYXS"}
    axes = "".join(letters.get(axis, "?") for axis in sizes)
    stack = Stack(axes, tuple(sizes.values()), read, name=image.path)
    is_plane = not image.is_flim and image.frames.frame_dims[:2] == ("Y", "X")
    if not is_plane or "?" in axes or axes.count("C") > 1:
        return replace(stack, refusal=f"has the axes {', '.join(sizes)}, which cannot be measured")
    bands = image.coords.get("λ", image.coords.get("Λ", ()))
    x, y, z = (next(iter(np.diff(image.coords.get(axis, ())[:2])), None) for axis in "XYZ")
    return replace(
        stack,
        channel_names=tuple(f"{band * 1e9:.0f} nm" for band in bands) or _name_lif_channels(image),
        spacing=make_spacing(x, y, z, unit="m"),
        read_time=dict(enumerate(map(float, image.coords.get("T", ())))).get,
    )


def _name_lif_channels(image: Any) -> tuple[str, ...]:
    """Name channels by dye or filter cube, and not by display colour, which is anyone's choice."""
    channels = image.xml_element.findall("Data/Image/ImageDescription/Channels/ChannelDescription")
    cubes = image.xml_element.findall(".//WideFieldChannelInfo")
    dyes = [
        channel.findtext("ChannelProperty[Key='DyeName']/Value", "").removeprefix("Leica/")
        for channel in channels
    ]
    if any(dyes) or len(cubes) != len(channels):
        return tuple(dyes)
    methods = [cube.get("ContrastingMethodName", "") for cube in cubes]
    return tuple(
        method if method.startswith("TL") else cube.get("FluoCubeName", "")
        for method, cube in zip(methods, cubes, strict=True)
    )


def open_deltavision(path: Path) -> list[Stack]:
    """Give the one position, with channels named by their emission's wavelength."""
    import mrc

    with mrc.DVFile(path) as file:
        header, axes, shape = file.hdr, file.axes, file.shape

    def read(index: Index) -> Pixels:
        with mrc.DVFile(path) as file:
            return np.array(file.data[index])

    waves = (header.wave1, header.wave2, header.wave3, header.wave4, header.wave5)
    names = tuple(f"{wave} nm" if wave > 0 else "" for wave in waves)
    return [Stack(axes, shape, read, names, spacing=make_spacing(header.dx, header.dy, header.dz))]
