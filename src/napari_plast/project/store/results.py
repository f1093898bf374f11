"""Storing and reading a project's fields and their results."""

import json
import os
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from napari_plast.arrays import Matrix
from napari_plast.errors import PlastError
from napari_plast.imaging.outlines import Shifts
from napari_plast.model import Field, Role, Source
from napari_plast.project.recipe import FeatureColumns, Recipe
from napari_plast.project.results import FieldResult
from napari_plast.project.store.database import Database
from napari_plast.project.store.stamps import make_relative

FieldRow = tuple[str, str, str, str, str, str]
"""Id, protein, plate, well, replicate, and the sources as JSON."""

_ROWS_PER_READ = 5000


@dataclass(frozen=True, eq=False)
class StoredField:
    """A measured field: where it came from, its cells, and a row of features per kept cell."""

    protein: str
    field: str
    plate: str
    well: str
    replicate: str
    revision: int
    cells: dict[str, list[Any]]
    features: Matrix

    def list_kept(self, column: str) -> list[Any]:
        """Give a column's values for the kept cells; nothing where rows are not outlined cells."""
        pairs = zip(self.cells.get(column, ()), self.cells.get("reason", ()), strict=True)
        return [value for value, reason in pairs if not reason]


def describe_field(field: Field, root: Path) -> FieldRow:
    """Give a field as it is stored, with paths counted from ``root``."""
    sources = {
        role: [source.channel, source.position, *(make_relative(p, root) for p in source.paths)]
        for role in Role
        if (source := getattr(field, role))
    }
    return field.id, field.protein, field.plate, field.well, field.replicate, json.dumps(sources)


class Store:
    """The fields, results and small facts in a project's database."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def read_fact(self, name: str) -> Any:
        """Give a named text or blob; None if it was never stored."""
        with self._database.reading() as db:
            row = db.execute("SELECT value FROM facts WHERE name = ?", [name]).fetchone()
        return row[0] if row else None

    def write_facts(self, **facts: str | bytes | None) -> None:
        """Store named texts or blobs."""
        with self._database.writing() as db:
            db.executemany("REPLACE INTO facts VALUES (?, ?)", facts.items())

    def read_recipe(self) -> Recipe | None:
        """Give the recipe of the latest run, finished or not."""
        text = self.read_fact("recipe")
        return Recipe.model_validate_json(text) if text else None

    def read_field_rows(self) -> list[FieldRow]:
        """Give every field as `describe_field` gave it."""
        with self._database.reading() as db:
            return db.execute("SELECT * FROM fields ORDER BY id").fetchall()

    def write_field_rows(self, rows: Iterable[FieldRow]) -> None:
        """Replace the list of fields, and forget the results of those that left it."""
        with self._database.writing() as db:
            db.execute("DELETE FROM fields")
            db.executemany("INSERT INTO fields VALUES (?, ?, ?, ?, ?, ?)", rows)
            db.execute("DELETE FROM results WHERE field NOT IN (SELECT id FROM fields)")
            db.execute("DELETE FROM measurements WHERE field NOT IN (SELECT id FROM fields)")

    def read_field(self, field_id: str, root: Path) -> Field:
        """Give one field, with its paths counted from ``root``."""
        with self._database.reading() as db:
            row = db.execute("SELECT * FROM fields WHERE id = ?", [field_id]).fetchone()
        if row is None:
            raise PlastError(f"The project has no field {field_id}.")
        return restore_field(row, root)

    def write_results(self, results: Iterable[FieldResult], features: FeatureColumns) -> None:
        """Store or replace the results of some fields, all or none."""
        feature_set = features.key
        with self._database.writing() as db:
            for result in results:
                reasons = Counter(filter(None, result.cells.get("reason", ())))
                confidences = [c for c in result.cells.get("confidence", ()) if c is not None]
                db.execute(
                    "REPLACE INTO results VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                    [
                        *(result.field, result.outline_key, result.key, result.correction),
                        *(feature_set, result.error, json.dumps(result.notes)),
                        json.dumps(astuple(result.shifts), default=int),
                        *(len(result.features), json.dumps(reasons)),
                        float(np.mean(confidences)) if confidences else None,
                    ],
                )
                values = result.features.astype("<f4").tobytes()
                db.execute(
                    "REPLACE INTO measurements VALUES (?, ?, ?, ?)",
                    [result.field, json.dumps(result.cells), result.outlines, values],
                )

    def read_keys(self) -> dict[str, tuple[str, str]]:
        """Give the outline key and the key of each field that has a good result."""
        with self._database.reading() as db:
            rows = db.execute("SELECT field, outline_key, key FROM results WHERE error = ''")
            return {field: (outline_key, key) for field, outline_key, key in rows}

    def read_applied_corrections(self) -> dict[str, str]:
        """Give the key of the correction in each corrected field's result."""
        with self._database.reading() as db:
            return dict(db.execute("SELECT field, correction FROM results WHERE correction != ''"))

    def read_outlines(self, field_id: str) -> tuple[bytes | None, str, Shifts]:
        """Give a field's encoded automatic outlines, if any, with their key and its shifts."""
        with self._database.reading() as db:
            row = db.execute(
                "SELECT outlines, outline_key, shifts FROM results JOIN measurements USING (field) "
                "WHERE field = ?",
                [field_id],
            ).fetchone()
        if row is None:
            return None, "", Shifts()
        return row[0], row[1], Shifts(*map(tuple, json.loads(row[2])))

    def read_status(self) -> pd.DataFrame:
        """Give a row per field, with what is known of its result."""
        with self._database.reading() as db:
            cursor = db.execute(
                "SELECT id AS field, protein, plate, well, replicate, revision NOT NULL AS done, "
                "ifnull(kept, 0) AS cells, ifnull(dropped, '{}') AS dropped, confidence, "
                "ifnull(correction != '', 0) AS corrected, ifnull(error, '') AS error, "
                "ifnull(notes, '[]') AS notes "
                "FROM fields LEFT JOIN results ON id = field ORDER BY id"
            )
            table = pd.DataFrame(cursor.fetchall(), columns=[c[0] for c in cursor.description])
        for name in ("dropped", "notes"):
            table[name] = table[name].map(json.loads)
        return table.astype({"done": bool, "corrected": bool, "cells": int, "confidence": float})

    def read_measured(
        self, features: FeatureColumns, proteins: Collection[str] | None = None
    ) -> Iterator[Sequence[StoredField]]:
        """Give each protein's fields in turn, holding only a few thousand cells at a time."""
        chosen = "" if proteins is None else "WHERE protein IN (SELECT value FROM json_each(?))"
        with self._database.reading() as db:
            counts = db.execute(
                f"SELECT protein, sum(kept + 1) FROM fields JOIN results ON id = field {chosen} "
                "GROUP BY protein ORDER BY protein",
                [] if proteins is None else [json.dumps(list(proteins))],
            ).fetchall()
        batch: list[str] = []
        held = 0
        for protein, rows in counts:
            batch.append(protein)
            held += rows
            if held >= _ROWS_PER_READ:
                yield from self._read_proteins(features, batch).values()
                batch, held = [], 0
        yield from self._read_proteins(features, batch).values()

    def _read_proteins(
        self, features: FeatureColumns, proteins: Sequence[str]
    ) -> Mapping[str, Sequence[StoredField]]:
        with self._database.reading() as db:
            rows = db.execute(
                "SELECT protein, id, plate, well, replicate, revision, cells, features "
                "FROM fields CROSS JOIN results ON id = results.field "
                "CROSS JOIN measurements ON id = measurements.field "
                "WHERE protein IN (SELECT value FROM json_each(?)) AND feature_set = ?",
                [json.dumps(proteins), features.key],
            ).fetchall()
        found: dict[str, list[StoredField]] = {}
        for protein, field, plate, well, replicate, revision, cells, values in sorted(rows):
            matrix = np.frombuffer(values, "<f4").reshape(-1, len(features.columns))
            found.setdefault(protein, []).append(
                StoredField(
                    protein, field, plate, well, replicate, revision, json.loads(cells), matrix
                )
            )
        return found


def restore_field(row: FieldRow, root: Path) -> Field:
    """Undo `describe_field`."""
    field_id, protein, plate, well, replicate, described = row
    sources = {}
    for role, (channel, position, *paths) in json.loads(described).items():
        first, *others = (Path(os.path.normpath(root / path)) for path in paths)
        sources[role] = Source(first, channel, position, tuple(others))
    if not sources:
        raise PlastError("This project was imported from a table, so it has no images.")
    return Field(field_id, protein, plate=plate, well=well, replicate=replicate, **sources)
