"""What every format is opened as: for each position, a stack of numbered planes."""

import os
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_plast.errors import PlastError
from napari_plast.model import Spacing

LOSSY = "JPEG is lossy and blurs fine patterns; use the original TIFF or PNG if you have it."
MOST_CHANNELS = 4
"""Unlabelled planes, or numbered files, are not taken for channels if there are more than this."""
UNKNOWN = Spacing()

Pixels = NDArray[Any]
Index = tuple[Any, ...]
Stamp = tuple[int, ...]

# Inches and centimetres are left out: ImageJ takes them from a camera's or a screen's resolution.
_MICRONS = {"m": 1e6, "mm": 1e3, "nm": 1e-3, "nanometer": 1e-3, "millimeter": 1e3}
_MICRONS |= dict.fromkeys(("µm", "μm", "um", r"\u00b5m", "micron", "microns", "micrometer"), 1.0)
_SECONDS = {"ms": 1e-3, "msec": 1e-3, "millisecond": 1e-3, "s": 1.0, "sec": 1.0, "second": 1.0}
_SECONDS |= {"min": 60.0, "minute": 60.0, "h": 3600.0, "hr": 3600.0, "hour": 3600.0}


class MissingPlaneError(PlastError):
    """The microscope did not take this plane."""

    def __init__(self, message: str = "A plane was not taken.") -> None:
        super().__init__(message)


@dataclass(frozen=True)
class Stack:
    """One position of a file. It holds no file open.

    Attributes
    ----------
    axes
        A letter for each axis: P position, T time, Z plane, C channel, S colour, Y, X, or Q where
        the file does not say.
    read
        Gives the pixels at an index, which has a number or a slice for each axis.
    name, is_well
        What the file calls this position, and whether it says that this is a plate's well.
    files
        Where its planes lie, if the file is one of a set that describe each other.
    refusal
        Why it cannot be measured though the file is sound, as the end of a sentence about it.
    read_time
        Gives the seconds at which a frame was taken, from any origin, or None if it is not known.
    taken
        The frames and channels, both from 0, that were taken, where the file has an index of them.
    clock, height
        When it was taken, in seconds, and the focus drive's height in µm. Programs that save a
        file for each frame and plane state them, and only their differences mean anything.
    """

    axes: str
    shape: tuple[int, ...]
    read: Callable[[Index], Pixels]
    channel_names: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    name: str = ""
    is_well: bool = False
    spacing: Spacing = UNKNOWN
    files: tuple[Path, ...] | None = None
    refusal: str = ""
    read_time: Callable[[int], float | None] = lambda _: None
    taken: frozenset[tuple[int, int]] | None = None
    clock: float | None = None
    height: float | None = None

    def count(self, axis: str) -> int:
        """Give an axis's length; 1 if there is no such axis."""
        return self.shape[self.axes.index(axis)] if axis in self.axes else 1

    def lies_in(self, path: Path) -> bool:
        """Tell whether the file that described it holds any of its planes."""
        return self.files is None or path in self.files

    def take(self, at: Mapping[str, int]) -> Pixels:
        """Read one plane, with its colours last if it has any."""
        kept = [axis for axis in self.axes if axis in "YXS"]
        index = tuple(slice(None) if axis in kept else at.get(axis, 0) for axis in self.axes)
        order = [kept.index(axis) for axis in "YXS" if axis in kept]
        return np.asarray(self.read(index)).transpose(order)

    def split_positions(self) -> list["Stack"]:
        """Give a stack for each step along P."""
        if "P" not in self.axes:
            return [self]
        at = self.axes.index("P")
        rest = replace(
            self, axes=self.axes.replace("P", "", 1), shape=self.shape[:at] + self.shape[at + 1 :]
        )

        def fix(position: int) -> Stack:
            return replace(rest, read=lambda i: self.read((*i[:at], position, *i[at:])))

        return [stack for p in range(self.shape[at]) for stack in fix(p).split_positions()]


ELSEWHERE = Stack("", (), np.empty, files=(), refusal="does not hold that position")
"""Stands for a position that lies wholly in the other files of a set."""


class Reopener:
    """Opens a parsed file only while it is read, so that Windows lets its owner move it."""

    def __init__(self, handle: Any) -> None:
        self._handle = handle
        self._lock = threading.Lock()

    @contextmanager
    def opened(self) -> Iterator[None]:
        """Hold the file open, for one thread at a time."""
        with self._lock:
            self._handle.open()
            try:
                yield
            finally:
                self._handle.close()


def order_tiles(scenes: Sequence[Sequence[Stack]]) -> list[Stack]:
    """Give each scene's first tile and then the others, so that a scene keeps its number."""
    return [tiles[0] for tiles in scenes] + [tile for tiles in scenes for tile in tiles[1:]]


def stamp(status: os.stat_result) -> Stamp:
    """Give numbers that change when a file is rewritten or swapped for another."""
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


def to_microns(length: Any, unit: str = "µm") -> float | None:
    """Give a distance between pixels or planes in µm; None if it is absent or cannot be right."""
    try:
        microns = float(f"{abs(float(length)) * _MICRONS[unit.lower()]:.6g}")
    except (KeyError, TypeError, ValueError):
        return None
    return microns if 1e-3 < microns < 100 else None


def make_spacing(x: Any, y: Any = None, z: Any = None, *, unit: str = "µm") -> Spacing:
    """Give what a file states. Pixels of 1 µm are what programs write when they do not know."""
    x, y, z = (to_microns(length, unit) for length in (x, y, z))
    if x in (None, 1):
        return Spacing(z=None if z == 1 else z)
    return Spacing(x, x if y in (None, 1) else y, z)


def read_micromanager_spacing(*records: Mapping[str, Any]) -> Spacing:
    """Give the spacing by the first of Micro-Manager's records that states it."""
    sizes = (record.get(key) for record in records for key in ("PixelSizeUm", "PixelSize_um"))
    steps = (record.get("z-step_um") for record in records)
    return make_spacing(next(filter(None, sizes), None), z=next(filter(None, steps), None))


def fill_spacing(first: Spacing, second: Spacing) -> Spacing:
    """Take from the second what the first does not know."""
    x, y, _ = first if first.x else second
    return Spacing(x, y, first.z or second.z)


def to_seconds(duration: Any, unit: str = "s") -> float | None:
    """Give a duration in seconds; None if it or its unit is not understood."""
    try:
        return float(duration) * _SECONDS[unit.lower()]
    except (KeyError, TypeError, ValueError):
        return None


def time_evenly(interval: float | None) -> Callable[[int], float | None]:
    """Give `Stack.read_time` for frames that are this many seconds apart, if that is known."""
    return lambda frame: frame * interval if interval else None
