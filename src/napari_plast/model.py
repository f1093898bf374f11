"""The words that every package shares: channels, samples, fields and screens."""

import dataclasses
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from enum import StrEnum, auto
from pathlib import Path
from typing import NamedTuple

from napari_plast.arrays import Image, Labels, Mask

PROJECT_FILE = "project.json"
"""This file marks a folder as a project, so the images in that folder are not taken as input."""


class Role(StrEnum):
    """What a channel is for. A field may have several markers, but only one of any other role."""

    SIGNAL = auto()
    CELL = auto()
    NUCLEUS = auto()
    MARKER = auto()
    MASK = auto()


def is_marker(key: str) -> bool:
    """Tell whether a `Channel.key` is that of a marker."""
    return key.startswith(Role.MARKER)


def name_marker(key: str) -> str:
    """Give the name of the marker with this key; ``marker`` if it has no other."""
    return key.removeprefix(f"{Role.MARKER}_")


class Sample(NamedTuple):
    """A protein in a condition, which is what gets a profile. The condition may be empty."""

    protein: str
    condition: str = ""

    @property
    def name(self) -> str:
        """``NUP49``, or with a condition ``NUP49 [rapamycin]``."""
        return f"{self.protein} [{self.condition}]" if self.condition else self.protein


Pairs = tuple[tuple[str, str], ...]

SAME_CULTURE = " = "
"""Joins the names of replicates that turned out to share an image, and so count as one."""

Depth = tuple[int, int, float]
"""How many planes of a stack to keep before and after the one in focus, and how many apart."""


class Spacing(NamedTuple):
    """The distance in µm from one pixel to the next, and from one plane to the next, if known."""

    x: float | None = None
    y: float | None = None
    z: float | None = None

    @property
    def pixel_size(self) -> float | None:
        """The side of a square with the area of a pixel."""
        if not self.x or not self.y or self.x == self.y:
            return self.x
        return float((self.x * self.y) ** 0.5)


@dataclass(frozen=True)
class Source:
    """Where one channel of one field lies: a file and, if it holds several, which of them.

    Attributes
    ----------
    more_planes
        The other files of a Z-stack that was saved as a file for each plane.
    planes
        The number of each file's plane, from 1. It is given only where the stack has gaps.
    linked
        The other files of an OME-TIFF set that hold its planes, as seen from its folder.
    frame
        Which time point of the file it is, from 0. With None, the settings say.
    """

    path: Path
    channel: int | None = None
    position: int | None = None
    more_planes: tuple[Path, ...] = ()
    planes: tuple[int, ...] = ()
    linked: tuple[str, ...] = ()
    frame: int | None = None

    @property
    def paths(self) -> tuple[Path, ...]:
        """Its files: several where a Z-stack was saved as a file for each plane."""
        return self.path, *self.more_planes

    @property
    def all_paths(self) -> tuple[Path, ...]:
        """Every file that its pixels are read from, the linked ones too."""
        return *self.paths, *(self.path.parent / name for name in self.linked)


@dataclass(frozen=True)
class Channel:
    """One colour of a field, or its mask. ``name`` is the file's or the user's, such as mCherry."""

    role: Role
    source: Source
    name: str = ""

    @property
    def key(self) -> str:
        """Its unique name in the field: its role or, for a named marker, as ``marker_mCherry``."""
        is_named_marker = self.role is Role.MARKER and self.name
        return f"{self.role}_{self.name}" if is_named_marker else self.role.value


@dataclass(frozen=True)
class Field:
    """One frame of one position of the microscope, showing one protein.

    Attributes
    ----------
    id
        Unique in its screen, readable, and independent of the other fields.
    plate, well, replicate, condition
        Empty where unknown.
    metadata
        The other columns of a manifest or plate map, as (heading, text), carried to the exports.
    spacing
        The signal's pixel size and plane step, if its file or the instrument's index gives them.
    position, frame, seconds
        In a movie: the name that all its frames share, this one's number from 0, and its time
        since the first, if known. A still image has no position.
    """

    id: str
    protein: str
    channels: tuple[Channel, ...] = ()
    plate: str = ""
    well: str = ""
    replicate: str = ""
    condition: str = ""
    metadata: Pairs = ()
    spacing: Spacing = Spacing()  # noqa: RUF009 - a tuple cannot be changed
    position: str = ""
    frame: int = 0
    seconds: float | None = None

    @property
    def sample(self) -> Sample:
        """The protein and condition that it shows."""
        return Sample(self.protein, self.condition)

    @property
    def sources(self) -> dict[str, Source]:
        """Where each channel lies, by its key."""
        return {channel.key: channel.source for channel in self.channels}

    @property
    def signal(self) -> Source:
        """Where the channel of the tagged protein lies, which every field has."""
        return next(channel.source for channel in self.channels if channel.role is Role.SIGNAL)

    @property
    def cell(self) -> Source | None:
        """Where the transmitted light or whole-cell stain lies."""
        return self.sources.get(Role.CELL)

    @property
    def nucleus(self) -> Source | None:
        """Where the nuclear stain lies."""
        return self.sources.get(Role.NUCLEUS)

    @property
    def mask(self) -> Source | None:
        """Where another tool's outlines lie."""
        return self.sources.get(Role.MASK)

    def has(self, *roles: Role) -> bool:
        """Tell whether it has a channel in any of these roles."""
        return any(channel.role in roles for channel in self.channels)

    def without(self, keys: Collection[str]) -> "Field":
        """Give the field less the channels that have these keys or roles."""
        kept = (one for one in self.channels if one.key not in keys and one.role not in keys)
        return replace(self, channels=tuple(kept))


def list_channels(fields: Iterable[Field]) -> list[str]:
    """List the keys of the channels that any of some fields has, in the order of their roles."""
    roles = {one.key: one.role for field in fields for one in field.channels}
    return sorted(roles, key=lambda key: (list(Role).index(roles[key]), key))


@dataclass(frozen=True)
class Skipped:
    """A file or set of files that is not run, and why."""

    name: str
    reason: str


@dataclass(frozen=True)
class Screen:
    """What was understood of a folder or manifest.

    Fields are sorted by id and all have the same channels; any of them may have a mask or markers.
    """

    fields: tuple[Field, ...]
    incomplete: tuple[Skipped, ...] = ()
    ignored: tuple[Skipped, ...] = ()
    notes: tuple[str, ...] = ()


Volume = Mapping[int, Callable[[], Image]]
"""A channel's Z-stack. It maps each plane's number, from 1, to a function that reads the plane."""


@dataclass(frozen=True, eq=False)
class FieldImages:
    """A field's channels by their keys: finite, of one shape, not yet corrected or aligned.

    Attributes
    ----------
    planes
        One plane or projection of each channel but the mask.
    spacing
        The spacing of ``planes``. If the signal was binned and has been enlarged, this is finer
        than its file says.
    gaps
        Which pixels are no data, for the channels that have any such.
    volumes
        The Z-stack of each channel that has one. It is read only when it is asked for.
    depths
        For each stacked channel, which planes went into its entry of ``planes``: one number for a
        single plane, and all of them for a projection.
    """

    planes: Mapping[str, Image]
    mask: Labels | None = None
    spacing: Spacing = Spacing()  # noqa: RUF009 - a tuple cannot be changed
    gaps: Mapping[str, Mask] = dataclasses.field(default_factory=dict)
    volumes: Mapping[str, Volume] = dataclasses.field(default_factory=dict)
    notes: tuple[str, ...] = ()
    depths: Mapping[str, tuple[int, ...]] = dataclasses.field(default_factory=dict)

    @classmethod
    def of(
        cls,
        signal: Image,
        cell: Image | None = None,
        nucleus: Image | None = None,
        mask: Labels | None = None,
    ) -> "FieldImages":
        """Make a field from arrays that are already in memory."""
        return cls({}, mask).with_planes(signal=signal, cell=cell, nucleus=nucleus)

    def with_planes(self, **planes: Image | None) -> "FieldImages":
        """Give the same field with some planes added, replaced or, with None, taken away."""
        changed = {**self.planes, **planes}
        return replace(self, planes={key: one for key, one in changed.items() if one is not None})

    @property
    def signal(self) -> Image:
        """The tagged protein."""
        return self.planes[Role.SIGNAL]

    @property
    def cell(self) -> Image | None:
        """Transmitted light or a whole-cell stain."""
        return self.planes.get(Role.CELL)

    @property
    def nucleus(self) -> Image | None:
        """The nuclear stain."""
        return self.planes.get(Role.NUCLEUS)

    @property
    def everything(self) -> dict[str, Image | Labels]:
        """The planes, and the mask if there is one."""
        return {**self.planes, **({} if self.mask is None else {Role.MASK.value: self.mask})}

    @property
    def markers(self) -> dict[str, Image]:
        """The markers' planes, by their keys."""
        return {key: plane for key, plane in self.planes.items() if is_marker(key)}
