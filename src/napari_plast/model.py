"""A screen as a list of fields, and a field as arrays."""

from dataclasses import dataclass
from pathlib import Path

from napari_plast.arrays import Image, Labels

ROLES = ("signal", "cell", "nucleus", "mask")


@dataclass(frozen=True)
class Source:
    """Where one channel of one field lies: a file and, if it holds several, which of them."""

    path: Path
    channel: int | None = None
    position: int | None = None
    more_planes: tuple[Path, ...] = ()

    @property
    def paths(self) -> tuple[Path, ...]:
        """Its files: several where a Z-stack was saved as a file for each plane."""
        return self.path, *self.more_planes


@dataclass(frozen=True)
class Field:
    """One position of the microscope, showing one protein.

    ``id`` is unique in its screen, readable, and does not depend on the other fields. Plate,
    well and replicate are empty where unknown.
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
