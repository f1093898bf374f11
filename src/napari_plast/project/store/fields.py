"""The list of a project's fields: what each shows, its files, and which result is its own."""

import dataclasses
import json
import os
import sqlite3
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from napari_plast.errors import PlastError
from napari_plast.model import Channel, Field, Pairs, Role, Sample, Source, Spacing, is_marker
from napari_plast.project.store.database import AMONG, put_rows
from napari_plast.project.store.stamps import make_relative

_ABOUT = [one.name for one in dataclasses.fields(Field) if one.name != "channels"]
_AS_JSON = ("metadata", "spacing", "stamps", "feature_keys")

"""A small mapping, in a form that cannot be changed."""


@dataclass(frozen=True)
class InputReport:
    """What the last run said of its input: notes, and the name and reason of all it skipped."""

    notes: list[str] = dataclasses.field(default_factory=list)
    incomplete: list[tuple[str, str]] = dataclasses.field(default_factory=list)
    ignored: list[tuple[str, str]] = dataclasses.field(default_factory=list)


@dataclass(frozen=True)
class FieldRecord:
    """A `Field` as it is stored. Imported rows are stored as fields with no files.

    Attributes
    ----------
    folder, files
        The number of its folder or imported table, and its channels as JSON, with paths counted
        from that folder.
    stamps, image
        The state of each channel's files, and a fingerprint of its signal, when it was last seen.
    feature_keys
        For each feature set that reads markers, the key under which its values are stored.
    result, error
        The key of its result, or else why it has none.
    """

    id: str
    protein: str
    condition: str = ""
    plate: str = ""
    well: str = ""
    replicate: str = ""
    metadata: Pairs = ()
    spacing: Spacing = Spacing()  # noqa: RUF009 - a tuple cannot be changed
    position: str = ""
    frame: int = 0
    seconds: float | None = None
    folder: int = 0
    files: str = "{}"
    stamps: Pairs = ()
    image: str = ""
    result: str = ""
    feature_keys: Pairs = ()
    error: str = ""

    @classmethod
    def describe(cls, field: Field, folder: int, root: Path) -> "FieldRecord":
        """Give the record of a field that has no result yet."""
        files = {
            one.key: describe_source(one.source)
            | {"paths": [make_relative(p, root) for p in one.source.paths]}
            | {"role": one.role, "name": one.name}
            for one in field.channels
        }
        about = {name: getattr(field, name) for name in _ABOUT}
        return cls(**about, folder=folder, files=json.dumps(files))

    @property
    def sample(self) -> Sample:
        """The protein and condition that it shows."""
        return Sample(self.protein, self.condition)

    def list_paths(self) -> list[str]:
        """Give the files of its signal, as they are counted from its folder."""
        return list(json.loads(self.files)[Role.SIGNAL]["paths"])

    def locate_markers(self) -> dict[str, str]:
        """Give its markers' keys, by a text that says where their pixels are, whatever the name."""
        return {
            json.dumps([self.folder, about | {"name": ""}]): key
            for key, about in json.loads(self.files).items()
            if is_marker(key)
        }

    def locate_features(self, set_key: str) -> tuple[str, str]:
        """Give the row of the table ``features`` that holds a set's values."""
        return self.result, dict(self.feature_keys).get(set_key, set_key)

    def restore(self, root: Path) -> Field:
        """Undo `describe`."""
        channels = []
        for key, stored in json.loads(self.files).items():
            role, name = Role(stored.pop("role", key)), stored.pop("name", "")
            first, *others = (Path(os.path.normpath(root / path)) for path in stored.pop("paths"))
            parts: dict[str, Any] = {name: _freeze(value) for name, value in stored.items()}
            channels.append(Channel(role, Source(first, more_planes=tuple(others), **parts), name))
        if not channels:
            raise PlastError("This project was imported from a table, so it has no images.")
        about = {name: getattr(self, name) for name in _ABOUT}
        return Field(**about, channels=tuple(channels))


def describe_source(source: Source) -> dict[str, Any]:
    """Give which part of its files a channel is."""
    return {key: value for key, value in vars(source).items() if key not in ("path", "more_planes")}


def read_records(
    db: sqlite3.Connection, column: str = "", among: Collection[str] = ()
) -> list[FieldRecord]:
    """Give all fields by id, or those that have one of some values in a column."""
    chosen, values = (f"WHERE {column} {AMONG}", [json.dumps(list(among))]) if column else ("", [])
    rows = db.execute(f"SELECT * FROM fields {chosen} ORDER BY id", values)
    return [FieldRecord(**{**row, **_decode(*(row[name] for name in _AS_JSON))}) for row in rows]


def write_records(db: sqlite3.Connection, records: Iterable[FieldRecord]) -> None:
    """Add or replace some fields."""
    put_rows(
        db, "fields", (vars(r) | {n: json.dumps(getattr(r, n)) for n in _AS_JSON} for r in records)
    )


def _decode(*texts: str) -> dict[str, Any]:
    values = dict(zip(_AS_JSON, _freeze(json.loads(f"[{','.join(texts)}]")), strict=True))
    return values | {"spacing": Spacing(*values["spacing"])}


def _freeze(value: Any) -> Any:
    return tuple(map(_freeze, value)) if isinstance(value, list) else value
