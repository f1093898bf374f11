"""TIFF files that describe each other: linked OME-TIFFs and Micro-Manager's stacks.

Each file of such a set describes every position but holds only some planes, so a position says
which files it lies in. No other file is opened until one of its planes is read.
"""

import itertools
import math
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar
from xml.etree import ElementTree

import numpy as np
import tifffile

from napari_plast.errors import PlastError
from napari_plast.io.images.stack import (
    ELSEWHERE,
    Index,
    MissingPlaneError,
    Pixels,
    Reopener,
    Stack,
    Stamp,
    make_spacing,
    read_micromanager_spacing,
    stamp,
    time_evenly,
    to_microns,
    to_seconds,
)
from napari_plast.model import Spacing

_Place = TypeVar("_Place")
_OWN_ID = re.compile(r'(<(?:\w+:)?OME\s[^>]*?)\sUUID="([^"]*)"')


@dataclass(frozen=True)
class _Run:
    """Consecutive planes of an image that lie in consecutive pages of one file."""

    first_plane: int
    count: int
    first_page: int
    file_name: str
    file_id: str


@dataclass(frozen=True)
class OmeImage:
    """What OME-XML says of one position.

    The axes and shape leave out Y and X, and ``files`` has the names and ids of its files.
    """

    name: str
    channel_names: tuple[str, ...]
    spacing: Spacing
    read_time: Callable[[int], float | None]
    axes: str
    shape: tuple[int, ...]
    size: tuple[int, int]
    runs: tuple[_Run, ...]
    files: frozenset[str]

    def describe(self, stack: Stack) -> Stack:
        """Give a stack this image's names, spacing and times."""
        return replace(
            stack,
            name=self.name,
            channel_names=self.channel_names,
            spacing=self.spacing,
            read_time=self.read_time,
        )


def read_ome(path: Path, file: tifffile.TiffFile) -> tuple[OmeImage, ...]:
    """Give the images that a file describes, itself or through the file that it points to."""
    text = file.ome_metadata or ""
    if pointer := re.search(r'BinaryOnly[^>]*MetadataFile="([^"]+)"', text):
        master = _beside(path, pointer[1])
        text = _read_master(master, stamp(master.stat())) if master.is_file() else ""
    # The files of a set differ only in their own id, so without it they are parsed once.
    return _parse_ome(_OWN_ID.sub(r"\1", text, count=1)) if text else ()


def open_linked(path: Path, file: tifffile.TiffFile, images: Sequence[OmeImage]) -> list[Stack]:
    """Give the positions of a set of OME-TIFFs; none if the file stands alone."""
    # A lone file refers to itself by its name and its id, which makes two entries.
    is_whole = all(image.files == images[0].files and len(image.files) <= 2 for image in images)
    if is_whole and "BinaryOnly" not in (file.ome_metadata or ""):
        return []
    # By its id a file knows itself even after it was renamed.
    marked = _OWN_ID.search(file.ome_metadata or "")
    own = {"", path.name, marked[2] if marked else ""}
    page = file.pages.first
    return [
        ELSEWHERE if own.isdisjoint(image.files) else _link(image, path, own, page)
        for image in images
    ]


def open_micromanager(path: Path, file: tifffile.TiffFile) -> list[Stack]:
    """Give the positions of a Micro-Manager stack, by the index of the planes that it holds."""
    about = (file.micromanager_metadata or {}) if file.is_micromanager else {}
    if "IndexMap" not in about or "Frames" not in about.get("Summary", ()):
        return []
    summary, page = about["Summary"], file.pages.first
    positions: dict[int, dict[Index, tuple[Path, int]]] = defaultdict(dict)
    for part in _list_continuations(path):
        with part.open("rb") as stream:
            index = tifffile.read_micromanager_metadata(stream, {"IndexMap"})["IndexMap"]
        for channel, z, time, position, offset in index.tolist():
            if offset:
                positions[position][time, z, channel] = part, offset
    times, depth, channels = np.max([at for p in positions.values() for at in p], axis=0) + 1
    shape = (int(times), int(depth), max(int(channels), summary.get("Channels", 1)), *page.shape)
    listed = summary.get("StagePositions") or summary.get("InitialPositionList") or ()
    labels = dict(enumerate(p.get("Label") or p.get("label", "") for p in listed))
    plane = page.tags.valueof("MicroManagerMetadata") or {}
    spacing = read_micromanager_spacing(plane, summary)

    def read_plane(place: tuple[Path, int]) -> Pixels:
        with _open_page(*place) as own:
            return own.asarray(maxworkers=1)

    def read_record(place: tuple[Path, int]) -> Mapping[str, Any]:
        with _open_page(*place) as own:
            return own.tags.valueof("MicroManagerMetadata") or {}

    def describe(position: int) -> Stack:
        return replace(
            stack_indexed(page.axes, shape, positions[position], read_plane, read_record),
            channel_names=tuple(summary.get("ChNames", ())),
            name=labels.get(position, ""),
            spacing=spacing,
            files=tuple(dict.fromkeys(part for part, _ in positions[position].values())),
        )

    count = max(summary.get("Positions", 1), max(positions) + 1)
    return [describe(n) if n in positions else ELSEWHERE for n in range(count)]


def stack_indexed(
    plane_axes: str,
    shape: tuple[int, ...],
    planes: Mapping[Index, _Place],
    read_plane: Callable[[_Place], Pixels],
    read_record: Callable[[_Place], Mapping[str, Any]],
) -> Stack:
    """Make a stack from Micro-Manager's index, which has each plane's place by (T, Z, C)."""
    starts = {at[0]: planes[at] for at in reversed(list(planes))}

    def read(index: Index) -> Pixels:
        if index[:3] not in planes:
            raise MissingPlaneError
        return np.asarray(read_plane(planes[index[:3]])[index[3:]])

    def read_time(frame: int) -> float | None:
        return read_elapsed(read_record(starts[frame])) if frame in starts else None

    taken = frozenset((time, channel) for time, _, channel in planes)
    return Stack(f"TZC{plane_axes}", shape, read, read_time=read_time, taken=taken)


def read_elapsed(plane: Mapping[str, Any]) -> float | None:
    """Give the seconds since Micro-Manager began, from its record of a plane."""
    return to_seconds(plane.get("ElapsedTime-ms"), "ms")


def _list_continuations(path: Path) -> list[Path]:
    """Past 4 GB, Micro-Manager goes on in a file whose name ends in _1, then _2."""
    parts = re.fullmatch(r"(.*_MMStack.*?)(_\d+)?(\.ome\.tif)", path.name)
    if parts is None:
        return [path]
    is_later = path.with_name(parts[1] + parts[3]).is_file()
    stem = parts[1] if is_later else path.name.removesuffix(parts[3])
    later = (path.with_name(f"{stem}_{n}{parts[3]}") for n in itertools.count(1))
    found = [path.with_name(stem + parts[3]), *itertools.takewhile(Path.is_file, later)]
    return found if path in found else [path]


def _beside(path: Path, name: str) -> Path:
    return path.parent / name.replace("\\", "/")


def _link(image: OmeImage, path: Path, own: Collection[str], first: tifffile.TiffPage) -> Stack:
    paths = {
        run.file_name: path if run.file_id in own else _beside(path, run.file_name)
        for run in image.runs
    }

    def read(index: Index) -> Pixels:
        plane = int(np.ravel_multi_index(index[:3], image.shape))
        run = next((r for r in image.runs if 0 <= plane - r.first_plane < r.count), None)
        if run is None:
            raise MissingPlaneError
        if not (part := paths[run.file_name]).is_file():
            raise PlastError(f"{part}, one of a set of OME-TIFF files, is missing; put it back.")
        other, reopener = _open_member(part, stamp(part.stat()))
        with reopener.opened():
            page = other.pages[run.first_page + plane - run.first_plane]
            return np.asarray(page.asarray(maxworkers=1)[index[3:]])

    sizes = {"Y": image.size[0], "X": image.size[1], "S": first.samplesperpixel}
    shape = (*image.shape, *(sizes[axis] for axis in first.axes))
    files = tuple(dict.fromkeys(paths.values()))
    return image.describe(Stack(image.axes + first.axes, shape, read, files=files))


@contextmanager
def _open_page(path: Path, offset: int) -> Iterator[tifffile.TiffPage]:
    file, reopener = _open_member(path, stamp(path.stat()))
    with reopener.opened():
        file.filehandle.seek(offset)
        yield tifffile.TiffPage(file, 0)


@lru_cache(maxsize=8)
def _open_member(path: Path, _: Stamp) -> tuple[tifffile.TiffFile, Reopener]:
    with tifffile.TiffFile(path) as file:
        return file, Reopener(file.filehandle)


@lru_cache(maxsize=2)
def _read_master(path: Path, _: Stamp) -> str:
    if path.suffix.lower() in (".ome", ".xml"):
        return path.read_text("utf-8-sig", "replace")
    with tifffile.TiffFile(path) as file:
        return file.ome_metadata or ""


@lru_cache(maxsize=2)
def _parse_ome(text: str) -> tuple[OmeImage, ...]:
    root = ElementTree.fromstring(text)
    wells = {
        reference.get("ID"): _name_well(well)
        for well in root.iterfind("{*}Plate/{*}Well")
        for reference in well.iterfind(".//{*}ImageRef")
    }
    plates = root.findall("{*}Plate")
    for number, plate in enumerate(plates if len(plates) > 1 else (), 1):
        for key in (reference.get("ID") for reference in plate.iterfind(".//{*}ImageRef")):
            wells[key] = f"{plate.get('Name') or f'plate{number}'}/{wells[key]}"
    return tuple(
        _parse_image(wells.get(image.get("ID")) or image.get("Name", ""), pixels)
        for image in root.iterfind("{*}Image")
        for pixels in image.iterfind("{*}Pixels")
    )


def _name_well(well: ElementTree.Element) -> str:
    return f"r{int(well.attrib['Row']) + 1:02}c{int(well.attrib['Column']) + 1:02}"


def _parse_image(name: str, pixels: ElementTree.Element) -> OmeImage:
    channels = pixels.findall("{*}Channel")
    samples = int(channels[0].get("SamplesPerPixel", 1)) if channels else 1
    axes = pixels.get("DimensionOrder", "XYCZT")[:1:-1]
    sizes = {axis: int(pixels.get(f"Size{axis}", 1)) for axis in "TZCYX"}
    shape = tuple(max(1, sizes[axis] // samples) if axis == "C" else sizes[axis] for axis in axes)
    runs = []
    for data in pixels.iterfind("{*}TiffData"):
        first = 0
        for axis, length in zip(axes, shape, strict=True):
            first = first * length + int(data.get(f"First{axis}", 0))
        count = int(data.get("PlaneCount", 1 if "IFD" in data.attrib else math.prod(shape)))
        link = data.find("{*}UUID")
        file = ("", "") if link is None else (link.get("FileName", ""), (link.text or "").strip())
        runs.append(_Run(first, count, int(data.get("IFD", 0)), *file))
    lengths = (
        to_microns(pixels.get(f"PhysicalSize{axis}"), pixels.get(f"PhysicalSize{axis}Unit", "µm"))
        for axis in "XYZ"
    )
    times = {
        int(plane.get("TheT", 0)): to_seconds(plane.get("DeltaT"), plane.get("DeltaTUnit", "s"))
        for plane in reversed(pixels.findall("{*}Plane"))
    }
    interval = to_seconds(pixels.get("TimeIncrement"), pixels.get("TimeIncrementUnit", "s"))
    return OmeImage(
        name,
        tuple(channel.get("Name") or channel.get("Fluor", "") for channel in channels),
        make_spacing(*lengths),
        times.get if len(set(times.values())) > 1 else time_evenly(interval),
        axes,
        shape,
        (sizes["Y"], sizes["X"]),
        tuple(runs),
        frozenset(text for run in runs for text in (run.file_name, run.file_id)),
    )
