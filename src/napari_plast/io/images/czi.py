"""Zeiss's CZI files, whose planes lie in blocks that each say where they belong."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import starmap, zip_longest
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import imagecodecs
import numpy as np
import tifffile
from czifile import czifile

from napari_plast.io.images.stack import (
    LOSSY,
    Index,
    MissingPlaneError,
    Pixels,
    Stack,
    make_spacing,
    order_tiles,
)

_JPEG, _ZSTD, _ZSTD_WITH_HEADER = 1, 5, 6


def open_czi(path: Path) -> list[Stack]:
    """Give each scene, and each tile of a mosaic, without the smaller copies made for display."""
    with czifile.CziFile(str(path)) as file:
        about = ElementTree.fromstring(file.metadata() or "<none/>")
        blocks = [b for b in file.subblock_directory if b.stored_shape == b.shape]
        has_attachments = bool(file.header.attachment_directory_position)
    tiles = defaultdict(list)
    for block in blocks:
        tiles[_find_start(block, "S"), block.mosaic_index or 0].append(block)
    dimensions = "Metadata/Information/Image/Dimensions"
    channels = about.iterfind(f"{dimensions}/Channels/Channel")
    shown = about.iterfind("Metadata/DisplaySetting/Channels/Channel")
    names = tuple(starmap(_name_channel, zip_longest(channels, shown)))
    scenes = {
        int(scene.get("Index", 0)): _name_scene(scene)
        for scene in about.iterfind(f"{dimensions}/S/Scenes/Scene")
    }
    x, y, z = (about.findtext(f"Metadata/Scaling/Items/Distance[@Id='{a}']/Value") for a in "XYZ")
    wells = {int(s.get("Index", 0)) for s in about.iterfind(f"{dimensions}/S/Scenes/Scene[Shape]")}
    times = cache(lambda: _read_times(path) if has_attachments else {})
    origin = np.min([[_find_start(block, axis) for axis in "TCZ"] for block in blocks], axis=0)
    stacks = defaultdict(list)
    for (scene, _), own in sorted(tiles.items(), key=lambda item: item[0]):
        stack = _wrap_tile(path, own, origin)
        stacks[scene].append(
            replace(
                stack,
                channel_names=names,
                name=scenes.get(scene, ""),
                is_well=scene in wells,
                spacing=make_spacing(x, y, z, unit="m"),
                read_time=lambda frame: times().get(frame),
            )
        )
    return order_tiles(list(stacks.values()))


def _read_times(path: Path) -> dict[int, float]:
    with czifile.CziFile(str(path)) as file:
        found = [one for one in file.attachment_directory if one.name == "TimeStamps"]
        return dict(enumerate(map(float, found[0].data_segment().data() if found else ())))


def _find_start(block: Any, axis: str) -> int:
    return int(block.start[block.axes.index(axis)]) if axis in block.axes else 0


def _name_channel(taken: ElementTree.Element | None, shown: ElementTree.Element | None) -> str:
    """A confocal names a channel after its detector, as in Ch1-T2, so its dye is added."""
    records = [record for record in (taken, shown) if record is not None]
    dyes = (record.findtext(tag) for record in records for tag in ("Fluor", "DyeName"))
    dye = next(filter(None, dyes), "")
    name = (
        (taken is not None and (taken.get("Name") or taken.findtext("Fluor")))
        or records[-1].get("Name")
        or dye
    )
    return f"{name} {dye}".strip() if re.fullmatch(r"Ch[AS]?\d?(?:-T\d)?", name) else name


def _name_scene(scene: ElementTree.Element) -> str:
    """On a plate a scene has its well as a shape; elsewhere ZEN numbers it P1 or TR1."""
    well = scene.find("Shape")
    name = (well is not None and well.get("Name")) or scene.get("Name", "")
    return "" if well is None and name.rstrip("0123456789") in ("P", "TR") else name


def _wrap_tile(path: Path, blocks: Sequence[Any], origin: Pixels) -> Stack:
    offsets = {
        tuple((np.array([_find_start(b, a) for a in "TCZ"]) - origin).tolist()): b.file_position
        for b in blocks
    }
    first = blocks[0]
    size = (*(first.shape[first.axes.index(axis)] for axis in "YX"), first.shape[-1])

    def read(index: Index) -> Pixels:
        if index[:3] not in offsets:
            raise MissingPlaneError
        with tifffile.FileHandle(path) as handle:
            block = czifile.Segment(handle, offsets[index[:3]]).data()
            return _decode(block).reshape(*size[:2], -1)[index[3:]]

    shape = (*(np.max(list(offsets), axis=0) + 1).tolist(), *size)
    notes = (LOSSY,) if first.compression == _JPEG else ()
    stack = Stack("TCZYXS", shape, read, notes=notes, taken=frozenset(at[:2] for at in offsets))
    if len(offsets) < len(blocks) or np.prod(first.shape) != np.prod(size):
        return replace(stack, refusal="has views, phases or raw detector data; process it in ZEN")
    if any(block.file_part for block in blocks):
        return replace(stack, refusal="lies in several files; save it as one in ZEN")
    return stack


def _decode(block: Any) -> Pixels:
    if block.compression not in (_ZSTD, _ZSTD_WITH_HEADER):
        return np.asarray(block.data(resize=False))
    data = block.data(raw=True)
    header = data[: data[0]] if block.compression == _ZSTD_WITH_HEADER else b""
    plain = np.frombuffer(imagecodecs.zstd_decode(data[len(header) :]), np.uint8)
    kind = np.dtype(block.dtype).base
    if len(header) == 3 and header[2] & 1 and kind.itemsize == 2:
        # All the low bytes come first, then all the high ones.
        plain = plain.reshape(2, -1).T.ravel()
    # Colours are stored as blue, green, red.
    return np.asarray(plain.view(kind).reshape(block.stored_shape)[..., 2::-1])
