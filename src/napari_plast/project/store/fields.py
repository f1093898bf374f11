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
from napari_plast.model import Channel, Field, Role, Sample, Source, Spacing
from napari_plast.project.store.database import AMONG, put_rows
from napari_plast.project.store.stamps import make_relative

_ABOUT = ("id", "protein", "condition", "plate", "well", "replicate", "metadata")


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
    batch, files
        The number of its batch or imported table, and its channels as JSON, with paths counted
        from that batch.
    stamp, image
        The state of all its files, and a fingerprint of its signal, when it was last seen.
    result, error
        The key of its result, or else why it has none.
    """

    id: str
    protein: str
    condition: str = ""
    plate: str = ""
    well: str = ""
    replicate: str = ""
    metadata: tuple[tuple[str, str], ...] = ()
    pixel_size: float | None = None
    batch: int = 0
    files: str = "{}"
    stamp: str = ""
    image: str = ""
    result: str = ""
    error: str = ""

    @classmethod
    def describe(cls, field: Field, batch: int, root: Path) -> "FieldRecord":
        """Give the record of a field that has no result yet."""
        files = {
            one.key: describe_source(one.source)
            | {"paths": [make_relative(p, root) for p in one.source.paths]}
            | {"role": one.role, "name": one.name}
            for one in field.channels
        }
        about = {name: getattr(field, name) for name in _ABOUT}
        return cls(
            **about, pixel_size=field.spacing.pixel_size, batch=batch, files=json.dumps(files)
        )

    @property
    def sample(self) -> Sample:
        """The protein and condition that it shows."""
        return Sample(self.protein, self.condition)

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
        return Field(**about, channels=tuple(channels), spacing=Spacing(*[self.pixel_size] * 2))


def describe_source(source: Source) -> dict[str, Any]:
    """Give which part of its files a channel is."""
    return {key: value for key, value in vars(source).items() if key not in ("path", "more_planes")}


def read_records(
    db: sqlite3.Connection, column: str = "", among: Collection[str] = ()
) -> list[FieldRecord]:
    """Give all fields by id, or those that have one of some values in a column."""
    chosen, values = (f"WHERE {column} {AMONG}", [json.dumps(list(among))]) if column else ("", [])
    rows = db.execute(f"SELECT * FROM fields {chosen} ORDER BY id", values)
    return [FieldRecord(**dict(row, metadata=_freeze(json.loads(row["metadata"])))) for row in rows]


def write_records(db: sqlite3.Connection, records: Iterable[FieldRecord]) -> None:
    """Add or replace some fields."""
    put_rows(db, "fields", (vars(one) | {"metadata": json.dumps(one.metadata)} for one in records))


def _freeze(value: Any) -> Any:
    return tuple(map(_freeze, value)) if isinstance(value, list) else value
