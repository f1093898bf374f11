"""The words that every package shares: channels' roles, samples, fields and screens."""

from dataclasses import dataclass
from enum import StrEnum, auto
from pathlib import Path
from typing import NamedTuple

from napari_plast.arrays import Image, Labels

PROJECT_FILE = "project.json"
"""Marks a folder as a project, whose files are no screen's images."""


class Role(StrEnum):
    """What a channel is for."""

    SIGNAL = auto()
    CELL = auto()
    NUCLEUS = auto()
    MASK = auto()


class Sample(NamedTuple):
    """A protein in a condition, which is what gets a profile. The condition may be empty."""

    protein: str
    condition: str = ""

    @property
    def name(self) -> str:
        """``NUP49``, or with a condition ``NUP49 [rapamycin]``."""
        return f"{self.protein} [{self.condition}]" if self.condition else self.protein


@dataclass(frozen=True)
class Source:
    """Where one channel of one field lies: a file and, if it holds several, which of them.

    Attributes
    ----------
    more_planes
        The other files of a Z-stack that was saved as a file for each plane.
    planes
        The number of each of those planes, from 1, if some are missing.
    linked
        The other files of an OME-TIFF set that hold its planes, as seen from its folder.
    """

    path: Path
    channel: int | None = None
    position: int | None = None
    more_planes: tuple[Path, ...] = ()
    planes: tuple[int, ...] = ()
    linked: tuple[str, ...] = ()

    @property
    def paths(self) -> tuple[Path, ...]:
        """Its files: several where a Z-stack was saved as a file for each plane."""
        return self.path, *self.more_planes

    @property
    def all_paths(self) -> tuple[Path, ...]:
        """Every file that its pixels are read from, the linked ones too."""
        return *self.paths, *(self.path.parent / name for name in self.linked)


@dataclass(frozen=True)
class Field:
    """One position of the microscope, showing one protein.

    Attributes
    ----------
    id
        Unique in its screen, readable, and independent of the other fields.
    plate, well, replicate, condition
        Empty where unknown.
    metadata
        The other columns of a manifest or plate map, as (heading, text), carried to the exports.
    pixel_size
        The side of a pixel of the signal in µm, where its file or the instrument's index says.
    """

    id: str
    protein: str
    signal: Source
    cell: Source | None = None
    nucleus: Source | None = None
    mask: Source | None = None
    plate: str = ""
    well: str = ""
    replicate: str = ""
    condition: str = ""
    metadata: tuple[tuple[str, str], ...] = ()
    pixel_size: float | None = None

    @property
    def sample(self) -> Sample:
        """The protein and condition that it shows."""
        return Sample(self.protein, self.condition)

    @property
    def sources(self) -> dict[Role, Source]:
        """The channels that it has."""
        return {role: source for role in Role if (source := getattr(self, role))}


@dataclass(frozen=True)
class Skipped:
    """A file or set of files that is not run, and why."""

    name: str
    reason: str


@dataclass(frozen=True)
class Screen:
    """What was understood of a folder or manifest.

    Fields are sorted by id and all have the same channels; any of them may have a mask.
    """

    fields: tuple[Field, ...]
    incomplete: tuple[Skipped, ...] = ()
    ignored: tuple[Skipped, ...] = ()
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class FieldImages:
    """A field's channels: finite, of one shape, not yet corrected or aligned."""

    signal: Image
    cell: Image | None = None
    nucleus: Image | None = None
    mask: Labels | None = None
    notes: tuple[str, ...] = ()
