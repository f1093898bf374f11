"""What measuring fields gave, each under a key of all that it was made from.

Nothing here is part of the project's tables until the list of fields points to it, so a run can
store as it goes and still change the project in one step at its end.
"""

import dataclasses
import json
import math
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_plast.arrays import Matrix
from napari_plast.errors import PlastError
from napari_plast.imaging.acquisition import FieldAcquisition
from napari_plast.model import Pairs, Sample
from napari_plast.project.recipe import FeatureColumns
from napari_plast.project.store.database import AMONG, Database, put_rows
from napari_plast.project.store.fields import FieldRecord
from napari_plast.project.store.stamps import PixelKeys

CellColumns = Mapping[str, NDArray[Any]]
"""The columns of a `CellTable`. There are none unless cells were outlined."""

BODY = np.dtype(
    [("body", "<i4"), ("cell", "<i4"), ("y", "<f8"), ("x", "<f8"), ("area", "<i4"), ("mended", "?")]
)
"""A body in a movie's frame: the cell that it is part of, and its centre in the signal."""

AWAITING = "awaiting a run"
"""The reason given for a cell that was corrected in a project that an earlier release measured."""

_ROWS_PER_READ = 5000
_KINDS = {"INTEGER": np.int64, "REAL": np.float64, "TEXT": np.str_}


class SpotRow(NamedTuple):
    """A spot as it is stored; see `Spots.table`."""

    channel: str
    cell: int
    x: float
    y: float
    z: float | None
    size: float
    intensity: float
    by_hand: bool


@dataclass(frozen=True, eq=False)
class FieldResult:
    """One field's measurements, or the ``error`` that prevented them.

    Attributes
    ----------
    key, outline_key
        What its cells, and its automatic outlines, were made from.
    features
        By the key of each set that was measured: a row for each kept cell, or for the field.
    spots
        By the same keys, the spots that each set counted.
    feature_keys
        As in `FieldRecord`.
    automatic, corrected
        The outlines as they were found and, if they differ, as they were used; encoded.
    correction, checked
        The key of the correction that was applied, and whether the user has checked the field.
    missed
        About how many cells are in view with no outline.
    bodies
        In a frame of a movie, a `BODY` for each.
    """

    field: str
    key: str
    outline_key: str = ""
    error: str = ""
    features: Mapping[str, Matrix] = dataclasses.field(default_factory=dict)
    spots: Mapping[str, Sequence[SpotRow]] = dataclasses.field(default_factory=dict)
    feature_keys: Pairs = ()
    cells: CellColumns = dataclasses.field(default_factory=dict)
    acquisition: FieldAcquisition = dataclasses.field(default_factory=FieldAcquisition)
    notes: tuple[str, ...] = ()
    pixels: PixelKeys = dataclasses.field(default_factory=dict)
    automatic: bytes | None = None
    corrected: bytes | None = None
    correction: str = ""
    checked: bool = False
    missed: int = 0
    bodies: NDArray[np.void] | None = None

    def join(self, features: FeatureColumns) -> Matrix:
        """Give the sets side by side."""
        return np.hstack([self.features[one.key] for one in features.sets], dtype=np.float32)


@dataclass(frozen=True, eq=False)
class MeasuredField:
    """A field with its cells, and a row of all features for each kept one."""

    record: FieldRecord
    cells: CellColumns
    features: Matrix
    acquisition: FieldAcquisition = dataclasses.field(default_factory=FieldAcquisition)


def stack_kept(fields: Iterable[MeasuredField], column: str) -> NDArray[Any]:
    """Give a column's values for the kept cells of some fields, end to end."""
    kept = [one.cells[column][one.cells["reason"] == ""] for one in fields if one.cells]
    return np.concatenate(kept) if kept else np.zeros(0)


class Results:
    """The outlines, cells and features in a project's database."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def write(self, results: Iterable[FieldResult]) -> None:
        """Store some results, all or none. Sets that were stored under a key before stay."""
        with self._database.writing() as db:
            for result in results:
                write_result(db, result)

    def list_measured(self) -> dict[str, set[str]]:
        """Give the keys of the feature sets that are stored under each result's key."""
        measured = defaultdict(set)
        with self._database.reading() as db:
            for result, feature_set in db.execute("SELECT result, feature_set FROM features"):
                measured[result].add(feature_set)
        return dict(measured)

    def count_kept(self, records: Iterable[FieldRecord]) -> dict[str, int]:
        """Give the number of rows of features under each of these fields' keys."""
        keys = json.dumps([record.result for record in records])
        with self._database.reading() as db:
            return dict(db.execute(f"SELECT key, kept FROM results WHERE key {AMONG}", [keys]))

    def read_acquisitions(self, records: Collection[FieldRecord]) -> dict[str, FieldAcquisition]:
        """Give how each of these fields was taken, by its id, for those that have a result."""
        with self._database.reading() as db:
            return _read_acquisitions(db, records)

    def read_left_out(self) -> list[tuple[str, int, str]]:
        """Give the result's key, number and class of each cell that is left out for its class."""
        with self._database.reading() as db:
            return list(map(tuple, db.execute("SELECT result, cell, class FROM classes")))

    def write_left_out(self, cells: Iterable[tuple[str, int, str]]) -> None:
        """Replace the cells that `read_left_out` gives."""
        with self._database.writing() as db:
            db.execute("DELETE FROM classes")
            db.executemany("REPLACE INTO classes (result, cell, class) VALUES (?, ?, ?)", cells)

    def read_spots(
        self, records: Iterable[FieldRecord], features: FeatureColumns
    ) -> Iterator[tuple[FieldRecord, list[SpotRow]]]:
        """Give each field with its spots in all channels, less those of cells that are left out."""
        query = (
            f"SELECT {', '.join(SpotRow._fields)} FROM spots WHERE result = ?1 AND feature_set "
            f"{AMONG} AND cell NOT IN (SELECT cell FROM classes WHERE result = ?1) ORDER BY rowid"
        )
        with self._database.reading() as db:
            for record in records:
                keys = json.dumps([record.locate_features(key)[1] for key in features.keys])
                rows = db.execute(query, [record.result, keys])
                yield record, [SpotRow(*row) for row in rows]

    def read_pixels(self, outline_keys: Collection[str]) -> dict[str, PixelKeys]:
        """Give the pixels that were read under each of these keys, for those that are stored."""
        with self._database.reading() as db:
            rows = db.execute(
                f"SELECT key, pixels FROM outlines WHERE key {AMONG}",
                [json.dumps(list(outline_keys))],
            )
            return {key: json.loads(pixels) for key, pixels in rows}

    def read_automatic(self, outline_key: str) -> bytes | None:
        """Give encoded automatic outlines, if they are stored."""
        with self._database.reading() as db:
            row = db.execute("SELECT data FROM outlines WHERE key = ?", [outline_key]).fetchone()
        return row["data"] if row else None

    def read_outlines(self, record: FieldRecord) -> bytes:
        """Give the encoded outlines that a field's cells were measured in."""
        with self._database.reading() as db:
            row = db.execute(
                "SELECT ifnull(corrected, data) AS data FROM results "
                "JOIN outlines ON outlines.key = outline_key WHERE results.key = ?",
                [record.result],
            ).fetchone()
        if row is None:
            raise _overtaken()
        return bytes(row["data"])

    def read_samples(
        self, records: Iterable[FieldRecord], features: FeatureColumns, with_left_out: bool = False
    ) -> Iterator[list[MeasuredField]]:
        """Give each sample's measured fields in turn, holding a few thousand cells at a time.

        The cells of a taught class that is left out count as dropped, unless ``with_left_out``.
        Of a movie there is only the first frame that kept any, so that each cell counts once.
        """
        samples: dict[Sample, list[FieldRecord]] = defaultdict(list)
        for record in sorted(records, key=lambda record: (record.sample, record.id)):
            if record.result:
                samples[record.sample].append(record)
        kept = self.count_kept(record for listed in samples.values() for record in listed)
        waiting: list[list[FieldRecord]] = []
        rows = 0
        for listed in (_take_first_frames(own, kept) for own in samples.values()):
            waiting.append(listed)
            if (rows := rows + sum(kept.get(r.result, 0) + 1 for r in listed)) >= _ROWS_PER_READ:
                yield from self._read_fields(waiting, features, with_left_out)
                waiting, rows = [], 0
        yield from self._read_fields(waiting, features, with_left_out)

    def take_first_frames(self, records: Sequence[FieldRecord]) -> list[FieldRecord]:
        """Give the still fields, and of each movie the frame that `read_samples` would."""
        return _take_first_frames(records, self.count_kept(r for r in records if r.position))

    def read_frames(
        self, records: Iterable[FieldRecord], features: FeatureColumns, with_left_out: bool = False
    ) -> Iterator[list[MeasuredField]]:
        """Give all measured fields by sample, a movie's every frame too, a few at a time."""
        measured = sorted((r for r in records if r.result), key=lambda r: (r.sample, r.id))
        kept = self.count_kept(measured)
        rows = np.cumsum([kept.get(record.result, 0) + 1 for record in measured])
        for _, some in groupby(zip(rows // _ROWS_PER_READ, measured, strict=True), itemgetter(0)):
            yield from self._read_fields([[record for _, record in some]], features, with_left_out)

    def _read_fields(
        self,
        samples: Sequence[Sequence[FieldRecord]],
        features: FeatureColumns,
        with_left_out: bool,
    ) -> list[list[MeasuredField]]:
        records = [record for listed in samples for record in listed]
        keys = json.dumps([record.result for record in records])
        with self._database.reading() as db:
            acquisitions, cells = _read_acquisitions(db, records), _read_cells(db, keys)
            rows = db.execute(f"SELECT * FROM features WHERE result {AMONG}", [keys])
            data = {(row["result"], row["feature_set"]): row["data"] for row in rows}
            left_out = {} if with_left_out else read_class_reasons(db, keys)
        is_outlined = features.rows == "cell" and not features.is_imported

        def restore(record: FieldRecord) -> MeasuredField:
            parts = [
                np.frombuffer(data[record.locate_features(one.key)], "<f4").reshape(
                    -1, len(one.columns)
                )
                for one in features.sets
            ]
            values = parts[0] if len(parts) == 1 else np.hstack(parts)
            own = cells.get(record.result, cells[""]) if is_outlined else {}
            field = MeasuredField(record, own, values, acquisitions[record.id])
            return (
                drop_cells(field, left_out[record.result]) if record.result in left_out else field
            )

        try:
            return [[restore(record) for record in listed] for listed in samples]
        except KeyError:
            raise _overtaken() from None


def read_class_reasons(db: sqlite3.Connection, keys: str) -> dict[str, dict[int, str]]:
    """Give, by result and cell, why the cells of classes that are left out count as dropped."""
    reasons: dict[str, dict[int, str]] = defaultdict(dict)
    rows = db.execute(f"SELECT result, cell, class FROM classes WHERE result {AMONG}", [keys])
    for result, cell, name in rows:
        reasons[result][cell] = f"classed as {name}"
    return dict(reasons)


def drop_cells(field: MeasuredField, reasons: Mapping[int, str]) -> MeasuredField:
    """Give a field without some of its kept cells. One that is measured whole is its own cell."""
    if not field.cells:
        return dataclasses.replace(field, features=field.features[:0])
    before = field.cells["reason"]
    after = np.array(list(map(reasons.get, field.cells["cell"].tolist(), before.tolist())), np.str_)
    features = field.features[after[before == ""] == ""]
    return dataclasses.replace(field, cells={**field.cells, "reason": after}, features=features)


def _take_first_frames(
    records: Sequence[FieldRecord], kept: Mapping[str, int]
) -> list[FieldRecord]:
    frames = sorted(
        (r for r in records if r.position), key=lambda r: (not kept.get(r.result), r.frame)
    )
    first = {record.position: record for record in reversed(frames)}
    return [record for record in records if first.get(record.position, record) is record]


def _read_acquisitions(
    db: sqlite3.Connection, records: Collection[FieldRecord]
) -> dict[str, FieldAcquisition]:
    keys = json.dumps([record.result for record in records])
    texts = dict(db.execute(f"SELECT key, acquisition FROM results WHERE key {AMONG}", [keys]))
    return {r.id: _restore_acquisition(texts[r.result], r) for r in records if r.result in texts}


def _restore_acquisition(text: str, record: FieldRecord) -> FieldAcquisition:
    """A result is reused when a marker is removed, so what it says of that marker is left out."""
    taken = FieldAcquisition.model_validate_json(text)
    gone = taken.marker_noise and taken.marker_noise.keys() - json.loads(record.files).keys()
    if not gone:
        return taken
    kept = {
        name: {key: value for key, value in getattr(taken, name).items() if key not in gone}
        for name in ("shifts", "planes", "marker_noise")
    }
    return taken.model_copy(update=kept)


def _read_cells(db: sqlite3.Connection, keys: str) -> dict[str, CellColumns]:
    """Give the cells of each result that has any, and under an empty key a table with no rows."""
    kinds = {row["name"]: _KINDS[row["type"]] for row in db.execute("PRAGMA table_info(cells)")}
    rows = db.execute(f"SELECT * FROM cells WHERE result {AMONG} ORDER BY result, cell", [keys])
    values = list(zip(*rows, strict=True)) or [()] * len(kinds)
    columns: dict[str, NDArray[Any]] = {
        name: np.array(own, kinds[name]) for name, own in zip(kinds, values, strict=True)
    }
    results, starts, counts = np.unique(columns.pop("result"), True, return_counts=True)
    spans = dict(zip(results.tolist(), map(slice, starts, starts + counts), strict=True))
    return {
        key: {name: column[span] for name, column in columns.items()}
        for key, span in (spans | {"": slice(0)}).items()
    }


def write_cells(db: sqlite3.Connection, key: str, cells: CellColumns) -> None:
    """Store a result's cells. SQLite stores NaN as NULL, which is read back as NaN."""
    rows = zip(*(column.tolist() for column in cells.values()), strict=True)
    db.executemany(
        f"REPLACE INTO cells ({', '.join(['result', *cells])}) VALUES (?{', ?' * len(cells)})",
        ((key, *row) for row in rows),
    )


def write_result(db: sqlite3.Connection, result: FieldResult) -> None:
    """Store one result. One with no features has only been outlined."""
    if result.pixels or result.automatic is not None:
        found = {"key": result.outline_key, "pixels": json.dumps(result.pixels)}
        put_rows(db, "outlines", [found | {"data": result.automatic}])
    if not result.features:
        return
    reasons = Counter(map(str, filter(None, result.cells.get("reason", ()))))
    confidences = [value for value in result.cells.get("confidence", ()) if not math.isnan(value)]
    row = {
        "key": result.key,
        "field": result.field,
        "outline_key": result.outline_key,
        "correction": result.correction,
        "checked": result.checked,
        "notes": json.dumps(result.notes),
        "kept": len(next(iter(result.features.values()))),
        "dropped": json.dumps(reasons),
        "confidence": float(np.mean(confidences)) if confidences else None,
        "missed": result.missed,
        "acquisition": result.acquisition.model_dump_json(),
        "corrected": result.corrected,
    }
    put_rows(db, "results", [row])
    write_cells(db, result.key, result.cells)
    if result.bodies is not None:
        put_rows(db, "bodies", [{"result": result.key, "data": result.bodies.tobytes()}])
    stored_as = dict(result.feature_keys)
    for key, values in result.features.items():
        owner = {"result": result.key, "feature_set": stored_as.get(key, key)}
        put_rows(db, "features", [owner | {"data": values.astype("<f4").tobytes()}])
        db.execute("DELETE FROM spots WHERE result = :result AND feature_set = :feature_set", owner)
        put_rows(db, "spots", (owner | spot._asdict() for spot in result.spots.get(key, ())))


def forget_unused(db: sqlite3.Connection, keep_absent: bool) -> None:
    """Delete the results that no field points to.

    With ``keep_absent``, those of fields that failed or left stay, since their images may be away.
    """
    replaced = "AND field IN (SELECT id FROM fields WHERE result != '')" if keep_absent else ""
    db.execute(f"DELETE FROM results WHERE key NOT IN (SELECT result FROM fields) {replaced}")
    for table in ("features", "cells", "spots", "classes", "bodies"):
        db.execute(f"DELETE FROM {table} WHERE result NOT IN (SELECT key FROM results)")
    db.execute("DELETE FROM mended WHERE key NOT IN (SELECT outline_key FROM results)")
    used = "SELECT outline_key FROM results UNION SELECT found FROM mended"
    db.execute(f"DELETE FROM outlines WHERE key NOT IN ({used})")
    db.execute("DELETE FROM tracks WHERE position NOT IN (SELECT position FROM fields)")


def _overtaken() -> PlastError:
    return PlastError("A run has just replaced the project's results; ask again.")
