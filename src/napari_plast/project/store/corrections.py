"""The user's corrected outlines, which no run replaces and nothing deletes."""

import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from napari_plast.errors import PlastError
from napari_plast.imaging.outlines import Outlines
from napari_plast.io.atomic import replacing
from napari_plast.model import Field
from napari_plast.project.store.outline_files import (
    decode_description,
    decode_outlines,
    encode_outlines,
)
from napari_plast.project.store.stamps import digest, digest_bytes, fingerprint_file, make_file_name
from napari_plast.settings.inputs import ReadSettings


@dataclass(frozen=True)
class Correction:
    """One file of corrected outlines."""

    path: Path
    data: bytes

    @property
    def key(self) -> str:
        """Changes with every edit."""
        return digest_bytes(self.data)

    def read_outlines(self) -> Outlines:
        """Give the outlines."""
        try:
            return decode_outlines(self.data)
        except Exception as error:
            raise self._damaged() from error

    def read_owner(self) -> tuple[str, str]:
        """Give the id of the field that was corrected, and the fingerprint of its image."""
        try:
            about = decode_description(self.data)
            return about["field"], about["image"]
        except Exception as error:
            raise self._damaged() from error

    def _damaged(self) -> PlastError:
        return PlastError(
            f"The correction {self.path} is damaged; restore it from the folder previous beside it."
        )


class Corrections:
    """The folder of corrections.

    A correction belongs to the image it was drawn on, known by content. So it follows a field
    that is moved or renamed, and is never laid over another image of the same name.
    """

    def __init__(self, project: Path, read: ReadSettings) -> None:
        self._folder = project / "corrections"
        self._time = read.time

    def list_all(self) -> list[Correction]:
        """Give every correction, whether or not its field is still in the screen."""
        found = map(_read, sorted(self._folder.glob("[!.]*.tif")))
        return [correction for correction in found if correction]

    def find(self, field: Field) -> Correction | None:
        """Give a field's correction; None if it has none, or its image cannot be read."""
        if not self._folder.is_dir():
            return None
        return _read(self._name(field, self._try_fingerprint(field)))

    def save(self, field: Field, outlines: Outlines) -> None:
        """Keep a field's outlines, and the version before them."""
        image = self._fingerprint(field)
        path = self._name(field, image)
        data = encode_outlines(outlines, {"field": field.id, "image": image})
        if before := _read(path):
            if before.data == data:
                return
            _write(self._folder / "previous" / path.name, before.data)
        _write(path, data)

    def put(self, field: Field, outlines: Outlines | None) -> None:
        """Save a field's outlines, or with None set its correction aside."""
        if outlines is not None:
            self.save(field, outlines)
        elif correction := _read(self._name(field, self._fingerprint(field))):
            self.set_aside(correction)

    def set_aside(self, correction: Correction) -> None:
        """Stop using a correction. It stays in the folder ``previous``."""
        name = f"{correction.path.stem}-{time.strftime('%Y%m%d-%H%M%S')}-{correction.key[:6]}.tif"
        _write(self._folder / "previous" / name, correction.data)
        correction.path.unlink(missing_ok=True)

    def follow_renames(self, fields: Iterable[Field], new_fields: Iterable[Field]) -> None:
        """Give the corrections of fields that left the screen to new fields of the same image."""
        by_id = {field.id: field for field in fields}
        loose: dict[str, Correction] = {}
        for correction in self.list_all():
            owner, image = correction.read_owner()
            if owner not in by_id or self._try_fingerprint(by_id[owner]) != image:
                loose[image] = correction
        for field in new_fields if loose else ():
            image = self._try_fingerprint(field)
            if image in loose and not self.find(field):
                correction = loose.pop(image)
                self.save(field, correction.read_outlines())
                self.set_aside(correction)

    def _name(self, field: Field, image: str) -> Path:
        return self._folder / f"{make_file_name(field.id)}-{digest(field.id, image)[:12]}.tif"

    def _fingerprint(self, field: Field) -> str:
        source = field.cell or field.nucleus or field.signal
        try:
            return digest(fingerprint_file(source.path), source.position, self._time)
        except OSError as error:
            raise PlastError(f"Cannot read {source.path}: {error.strerror}.") from error

    def _try_fingerprint(self, field: Field) -> str:
        try:
            return self._fingerprint(field)
        except PlastError:
            return ""


def _read(path: Path) -> Correction | None:
    try:
        return Correction(path, path.read_bytes())
    except FileNotFoundError:
        return None


def _write(path: Path, data: bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(data)
