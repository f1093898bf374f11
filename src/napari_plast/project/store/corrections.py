"""The user's corrections. Every save is a new file, and none is ever replaced or deleted.

Each part of a field that was corrected has a folder, its history, in which the last version
counts. A version belongs to the pixels that it was drawn on, whatever their file or name.
"""

import re
import uuid
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import StrEnum, auto
from pathlib import Path
from typing import Any

import numpy as np

from napari_plast.imaging.outlines import Outlines
from napari_plast.io.atomic import write_bytes
from napari_plast.project.digests import digest, digest_bytes
from napari_plast.project.store.locks import holding
from napari_plast.project.store.outline_files import (
    decode_description,
    decode_outlines,
    encode_tiff,
)
from napari_plast.project.store.stamps import PixelKeys, list_pixel_keys, make_file_name

_VERSION_NAME = re.compile(r"(\d+)-([0-9a-f]{24})\.tif")
_NO_PLANE = Outlines(np.zeros((1, 1), np.int32))


class Part(StrEnum):
    """The parts of a field that are corrected separately. Bud links go with the bodies."""

    BODIES = auto()
    NUCLEI = auto()
    VERDICTS = auto()
    SPOTS = auto()
    TRACKS = auto()
    CLASSES = auto()


@dataclass(frozen=True, eq=False)
class Edit:
    """A part as the user left it. With nothing but ``pixels``, the part is automatic again.

    Attributes
    ----------
    pixels
        The key of the plane that it was drawn on.
    outlines
        Bodies with their links and confidence; or nuclei, in the place of bodies.
    points
        Places in the plane, each as (y, x) and what the user said of it: for a verdict whether
        the cell there is kept, for a taught example its class.
    checked
        Whether the user has looked at all of the bodies and found them right.
    """

    pixels: str
    outlines: Outlines | None = None
    points: tuple[tuple[Any, ...], ...] = ()
    checked: bool = False


@dataclass(frozen=True)
class Version:
    """One saved `Edit`. The versions of one save have the same ``step``."""

    path: Path
    step: int
    key: str
    part: Part
    field: str
    pixels: str
    signal: str
    time: str
    checked: bool
    is_automatic: bool
    tiff: bytes

    def read(self) -> Edit:
        """Give what was saved."""
        about = decode_description(self.tiff)
        outlines = decode_outlines(self.tiff) if about["drawn"] else None
        return Edit(self.pixels, outlines, tuple(map(tuple, about["points"])), self.checked)


@dataclass(frozen=True)
class Correction:
    """The last version of each part that a field's pixels have."""

    versions: Mapping[Part, Version] = field(default_factory=dict)

    @property
    def in_use(self) -> dict[Part, Version]:
        """The parts that are not automatic."""
        return {part: last for part, last in self.versions.items() if not last.is_automatic}

    @property
    def key(self) -> str:
        """A key that changes with every edit; empty if all is automatic."""
        return digest(sorted(last.key for last in self.in_use.values())) if self.in_use else ""

    @property
    def checked(self) -> bool:
        """Whether the user has marked the field as checked."""
        return any(last.checked for last in self.versions.values())


class Corrections:
    """A folder of histories."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._held: dict[Path, Version] = {}

    def read_latest(self) -> tuple[list[Version], list[Path]]:
        """Give the last whole version in each history, and the damaged files that follow those."""
        latest, damaged = [], []
        for history in sorted(self.folder.glob("*/")):
            for path in reversed(_list_versions(history)):
                if version := self._held.get(path) or _read_version(path):
                    latest.append(version)
                    break
                damaged.append(path)
        self._held = {version.path: version for version in latest}
        return latest, damaged

    def assign(
        self, fields: Mapping[str, PixelKeys], versions: Sequence[Version] | None = None
    ) -> dict[str, Correction]:
        """Give the correction of each field that has one, by default from the latest ``versions``.

        A version stays with the field that it was made on while that has the same pixels, or
        unknown ones. Otherwise, as after a file is renamed, it goes to the first field that has
        those pixels and the same signal. The signal must match too, since two fields may share a
        cell image.
        """
        holders = defaultdict(list)
        for name, pixels in sorted(fields.items()):
            for key in set(pixels.values()):
                holders[key].append(name)
        found: dict[str, dict[Part, Version]] = defaultdict(dict)
        # Of two versions that fit, the field's own one wins, and then the later.
        for version in sorted(
            self.read_latest()[0] if versions is None else versions,
            key=lambda v: (v.field in holders[v.pixels], v.time),
        ):
            if version.field in holders[version.pixels]:
                found[version.field][version.part] = version
            elif fields.get(version.field) != {}:
                heirs = (
                    n
                    for n in holders[version.pixels]
                    if version.signal in list_pixel_keys(fields[n], "signal")
                )
                if heir := next(heirs, None):
                    found[heir][version.part] = version
        return {name: Correction(versions) for name, versions in found.items()}

    def read_history(self, correction: Correction) -> list[Version]:
        """Give every whole version of a field's parts, earliest first."""
        folders = [last.path.parent for last in correction.versions.values()]
        versions = (_read_version(path) for folder in folders for path in _list_versions(folder))
        return sorted(filter(None, versions), key=lambda version: version.step)

    def lock(self) -> AbstractContextManager[None]:
        """Let nobody else save between looking at a field's correction and adding to it."""
        return holding(self.folder / ".lock", "Another window is saving a correction.", 10)

    def save(
        self, field_id: str, pixels: PixelKeys, before: Correction, edits: Mapping[Part, Edit]
    ) -> Correction:
        """Add a step to a field's histories."""
        folders = {part: last.path.parent for part, last in before.versions.items()}
        steps = [_read_step(path) for folder in folders.values() for path in _list_versions(folder)]
        versions, now = dict(before.versions), datetime.now(UTC).isoformat(timespec="microseconds")
        for part, edit in edits.items():
            about = {
                "part": part,
                "field": field_id,
                "pixels": edit.pixels,
                "signal": pixels["signal"],
                "time": now,
                "checked": edit.checked,
                "drawn": edit.outlines is not None,
                "points": edit.points,
            }
            tiff = encode_tiff(edit.outlines or _NO_PLANE, about)
            name = f"{make_file_name(field_id)[:60]}-{part}-{uuid.uuid4().hex[:8]}"
            folder = folders.get(part, self.folder / name)
            path = folder / f"{max(steps, default=0) + 1:04}-{digest_bytes(tiff)}.tif"
            write_bytes(path, tiff)
            versions[part] = _describe_version(path, tiff)
        return Correction(versions)


def _list_versions(history: Path) -> list[Path]:
    paths = (path for path in history.glob("*.tif") if _VERSION_NAME.fullmatch(path.name))
    return sorted(paths, key=lambda path: (_read_step(path), path.name))


def _read_step(path: Path) -> int:
    return int(path.name.partition("-")[0])


def _read_version(path: Path) -> Version | None:
    """Read a version; None if it is damaged, which the digest in its name shows."""
    try:
        tiff = path.read_bytes()
    except OSError:
        return None
    return _describe_version(path, tiff) if path.stem.endswith(digest_bytes(tiff)) else None


def _describe_version(path: Path, tiff: bytes) -> Version:
    about = decode_description(tiff)
    return Version(
        path,
        _read_step(path),
        digest_bytes(tiff),
        Part(about["part"]),
        **{name: about[name] for name in ("field", "pixels", "signal", "time", "checked")},
        is_automatic=not about["drawn"] and not about["points"],
        tiff=tiff,
    )
