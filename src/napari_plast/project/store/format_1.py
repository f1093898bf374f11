"""Converting the database of format 1, whose results were stored by their fields' names."""

import json
import os
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from napari_plast.features.columns import CHEN
from napari_plast.model import Sample
from napari_plast.project.digests import digest, digest_bytes
from napari_plast.project.recipe import Recipe
from napari_plast.project.store.database import (
    Database,
    put_rows,
    read_fact,
    write_facts,
)
from napari_plast.project.store.fields import FieldRecord, write_records
from napari_plast.project.store.folder import ProjectFolder
from napari_plast.project.store.format_2 import convert_cells, convert_recipe, infer_acquisition
from napari_plast.project.store.predictions import describe_predictions
from napari_plast.project.store.results import FieldResult, write_result
from napari_plast.project.store.stamps import find_image_root, fingerprint_file, stamp_file


def add_landmarks(folder: ProjectFolder, old: Database) -> dict[str, Any]:
    """Give the content of project.json, with the fingerprints that tell its images from others."""
    stored = folder.read()
    for source in stored["folders"]:
        with old.reading() as db:
            recipe = json.loads(read_fact(db, "recipe") or "{}")
            rows = db.execute(
                "SELECT sources, plate, outline_key FROM fields JOIN results ON id = field LIMIT 5"
            ).fetchall()
        # The project may have moved since. Its images are at whichever path still gives the stored
        # keys.
        places = folder.path / source["relative"], Path(source["absolute"])
        for root in (find_image_root(Path(os.path.normpath(place))) for place in places):
            if same := [r for r in rows if _make_outline_key(r, root, recipe) == r["outline_key"]]:
                names = [json.loads(row["sources"])["signal"][2] for row in same]
                source["landmarks"] = {n: fingerprint_file(root / n) for n in names}
                break
    return stored


def _make_outline_key(row: sqlite3.Row, root: Path, recipe: Mapping[str, Any]) -> str:
    """The key that release 0.1.0 gave a field's outlines, from its files' sizes and times."""
    sections = ("read", "background", "alignment", "segmentation")
    stamps = dict.fromkeys(("signal", "cell", "nucleus", "mask")) | {
        role: ([(path, stamp_file(root / path)) for path in paths], channel, position)
        for role, (channel, position, *paths) in json.loads(row["sources"]).items()
    }
    shifts = recipe["calibration"]["shifts"].get(row["plate"], {"cell": (0, 0), "nucleus": (0, 0)})
    return digest(
        digest("0.1.0", {name: recipe["settings"][name] for name in sections}),
        digest(list(stamps.values())),
        recipe["calibration"]["diameter"],
        (shifts["cell"], shifts["nucleus"]),
    )


def convert(folder: ProjectFolder, source: sqlite3.Connection, db: sqlite3.Connection) -> None:
    """Fill a new database from the old one."""
    if not (text := read_fact(source, "recipe")):
        return
    first = source.execute("SELECT sources FROM fields").fetchall()
    roles = sorted({role for row in first for role in json.loads(row["sources"])})
    recipe = _convert_recipe(text, roles)
    write_records(db, list(_convert_fields(folder, source, db, json.loads(text), recipe)))
    facts = {name: read_fact(source, name) for name in ("input", "finished", "model", "edition")}
    write_facts(db, **facts, recipe=recipe.model_dump_json(), model_key="format 1")
    write_facts(db, format_1_read=recipe.settings.read.model_dump_json())
    if facts["edition"]:
        fitted = _convert_recipe(read_fact(source, "fit_recipe"), roles)
        write_facts(db, fit_recipe=fitted.model_dump_json())
        put_rows(db, "profiles", _convert_profiles(source))
    with suppress(OSError, ValueError):
        calls = json.loads((folder.path / "predictions.json").read_bytes())
        rows = [{"protein": protein} | call for protein, call in calls.items()]
        write_facts(db, predictions=describe_predictions(folder, "format 1", rows))


def _convert_recipe(text: str, roles: list[str]) -> Recipe:
    stored = json.loads(text)
    old = stored["features"]
    parts = {old["name"]: old["columns"]}
    if old["name"].startswith("both"):
        split = old["columns"].index(CHEN[0])
        parts = {
            old["name"].replace("both", "plast"): old["columns"][:split],
            old["name"].replace("both", "chen"): old["columns"][split:],
        }
    sets = [{"name": n, "version": old["version"], "columns": c} for n, c in parts.items()]
    features = {"rows": old["rows"], "sets": sets, "in_profile": old["in_profile"]}
    return convert_recipe(stored | {"features": features, "roles": roles}, [0])


def _convert_fields(
    folder: ProjectFolder,
    source: sqlite3.Connection,
    db: sqlite3.Connection,
    old_recipe: Mapping[str, Any],
    recipe: Recipe,
) -> Iterator[FieldRecord]:
    """Give each field, and store its result."""
    feature_set = digest(*map(old_recipe["features"].get, ("name", "version", "rows", "columns")))
    files = {
        digest_bytes(data): data for data in map(Path.read_bytes, list_corrections(folder.path))
    }
    for row in source.execute(
        "SELECT fields.*, results.*, measurements.*, profiles.revision AS profiled FROM fields "
        "LEFT JOIN results ON results.field = id LEFT JOIN measurements ON measurements.field = id "
        "LEFT JOIN profiles USING (protein)"
    ):
        channels = {
            role: {"channel": channel, "position": position, "paths": paths}
            for role, (channel, position, *paths) in json.loads(row["sources"]).items()
        }
        is_measured = row["error"] == "" and row["feature_set"] == feature_set
        key = name_result(row["id"]) if is_measured else ""
        about = {name: row[name] for name in ("id", "protein", "plate", "well", "replicate")}
        record = FieldRecord(
            **about, files=json.dumps(channels), result=key, error=row["error"] or ""
        )
        yield record
        if not is_measured:
            continue
        values = np.frombuffer(row["features"], "<f4").reshape(-1, len(recipe.features.columns))
        ends = np.cumsum([len(one.columns) for one in recipe.features.sets])
        parts = zip(recipe.features.sets, np.hsplit(values, ends[:-1]), strict=True)
        is_profiled = row["revision"] <= (row["profiled"] or 0)
        result = FieldResult(
            row["id"],
            key,
            outline_key=key,
            features={one.key: part for one, part in parts},
            cells=convert_cells(row["cells"]),
            acquisition=infer_acquisition(recipe, record),
            notes=tuple(json.loads(row["notes"])),
            automatic=row["outlines"],
            corrected=files.get(row["correction"]),
            # A correction that had not reached the profile yet is applied once more.
            correction=row["correction"] and (row["correction"] if is_profiled else "pending"),
        )
        write_result(db, result)


def _convert_profiles(source: sqlite3.Connection) -> Iterator[dict[str, Any]]:
    for row in source.execute("SELECT * FROM profiles WHERE vector NOT NULL"):
        # SQLite stored NaN as NULL.
        numbers = {n: np.nan if row[n] is None else row[n] for n in ("brightness", "agreement")}
        trust = json.dumps({"cells": row["cells"], **numbers, "dim": bool(row["dim"])})
        yield Sample(row["protein"])._asdict() | {"trust": trust, "vector": row["vector"]}


def name_result(field_id: str) -> str:
    """Give the key under which a field's result and outlines of format 1 are stored."""
    return f"format 1: {field_id}"


def list_corrections(project: Path) -> list[Path]:
    """List the corrections that are still in the form of format 1: one file for a field."""
    return sorted(project.glob("corrections/[!.]*.tif"))
