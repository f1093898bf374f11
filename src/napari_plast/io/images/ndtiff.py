"""NDTiff, as Micro-Manager and Pycro-Manager write it: an index says where each plane lies."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tifffile

from napari_plast.io.images.stack import Index, Pixels, Stack, read_micromanager_spacing
from napari_plast.io.images.tiff_sets import stack_indexed

_AXES = ("time", "z", "channel")
_PLACES = ("position", "row", "column")
# Every other pixel type is grey in 16 bits.
_GREY_8_BIT, _COLOUR = 0, 2


class _Entry(NamedTuple):
    """One plane, as `tifffile.read_ndtiff_index` gives it."""

    axes: dict[str, Any]
    file: str
    offset: int
    width: int
    height: int
    pixel_type: int
    compression: int
    about_offset: int
    about_size: int
    about_compression: int

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.height, self.width, 3 if self.pixel_type == _COLOUR else 1


def open_ndtiff(path: Path, file: tifffile.TiffFile) -> list[Stack]:
    """Give the positions in the order of the index. Any unknown axis is of positions."""
    entries = [_Entry(*entry) for entry in tifffile.read_ndtiff_index(path.parent / "NDTiff.index")]
    numbers = {axis: _number_steps([e.axes.get(axis, 0) for e in entries]) for axis in _AXES}
    positions: dict[str, dict[Index, _Entry]] = defaultdict(dict)
    for entry in entries:
        name = " ".join(
            _name_step(axis, step) for axis, step in sorted(entry.axes.items()) if axis not in _AXES
        )
        positions[name][tuple(numbers[axis][entry.axes.get(axis, 0)] for axis in _AXES)] = entry
    sizes = tuple(max(steps.values()) + 1 for steps in numbers.values())
    channels = tuple(name if isinstance(name, str) else "" for name in numbers["channel"])
    summary = (file.micromanager_metadata or {}).get("Summary", {})

    readers = partial(_read_pixels, path.parent), partial(_read_about, path.parent)

    def describe(name: str, planes: Mapping[Index, _Entry]) -> Stack:
        first = next(iter(planes.values()))
        return replace(
            stack_indexed("YXS", (*sizes, *first.shape), planes, *readers),
            channel_names=channels,
            name=name,
            spacing=read_micromanager_spacing(_read_about(path.parent, first), summary),
            files=tuple(dict.fromkeys(path.parent / entry.file for entry in planes.values())),
        )

    return [describe(name, planes) for name, planes in positions.items()]


def _number_steps(steps: Sequence[Any]) -> dict[Any, int]:
    """Numbers, which may be negative, keep their gaps. Names are counted as they come."""
    if all(isinstance(step, int) for step in steps):
        first = min(steps)
        return {step: step - first for step in steps}
    return {step: number for number, step in enumerate(dict.fromkeys(steps))}


def _name_step(axis: str, step: Any) -> str:
    if isinstance(step, str):
        return step
    return f"Pos{step}".replace("-", "0") if axis in _PLACES else f"{axis}{step}"


def _read_pixels(folder: Path, entry: _Entry) -> Pixels:
    kind = "u1" if entry.pixel_type in (_GREY_8_BIT, _COLOUR) else "<u2"
    pixels = np.fromfile(folder / entry.file, kind, np.prod(entry.shape), offset=entry.offset)
    return pixels.reshape(entry.shape)


def _read_about(folder: Path, entry: _Entry) -> dict[str, Any]:
    with (folder / entry.file).open("rb") as stream:
        stream.seek(entry.about_offset)
        return dict(json.loads(stream.read(entry.about_size) or "{}"))
