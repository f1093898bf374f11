"""Converting the database of format 2, which had one calibration and kept cells as JSON."""

import json
import sqlite3
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from napari_plast.imaging.acquisition import FieldAcquisition
from napari_plast.model import Role, Spacing
from napari_plast.project.recipe import FolderRecipe, Recipe
from napari_plast.project.store.database import put_rows, read_fact, write_facts
from napari_plast.project.store.fields import FieldRecord, write_records
from napari_plast.project.store.folder import ProjectFolder
from napari_plast.project.store.results import CellColumns, write_cells

_KEPT = ("id", "protein", "condition", "plate", "well", "replicate", "files", "image", "error")
_KINDS = {"cell": int, "area": int, "reason": str}


def convert(folder: ProjectFolder, old: sqlite3.Connection, db: sqlite3.Connection) -> None:
    """Fill a new database from the old one. Results that no field points to are left behind."""
    for table in ("facts", "profiles"):
        put_rows(db, table, map(dict, old.execute(f"SELECT * FROM {table}")))
    if not read_fact(old, "recipe"):
        return
    records = list(map(_convert_record, old.execute("SELECT * FROM fields")))
    write_records(db, records)
    numbers = sorted({record.folder for record in records})
    for name in ("fit_recipe", "recipe"):
        if text := read_fact(old, name):
            recipe = convert_recipe(json.loads(text), numbers)
            write_facts(db, **{name: recipe.model_dump_json()})
    for record in (one for one in records if one.result):
        row = dict(old.execute("SELECT * FROM results WHERE key = ?", [record.result]).fetchone())
        write_cells(db, record.result, convert_cells(row.pop("cells")))
        row["acquisition"] = infer_acquisition(recipe, record).model_dump_json()
        row["corrected"] = row.pop("corrected_tiff")
        put_rows(db, "results", [row])
        sets = old.execute("SELECT * FROM features WHERE result = ?", [record.result])
        put_rows(db, "features", map(dict, sets))
        outlines = "SELECT key, pixels, tiff AS data FROM outlines WHERE key = ?"
        put_rows(db, "outlines", map(dict, old.execute(outlines, [row["outline_key"]])))


def convert_recipe(stored: Mapping[str, Any], numbers: Iterable[int]) -> Recipe:
    """Give each of the folders the settings and calibration that they all shared."""
    recipe = Recipe.model_validate(stored)
    calibration = stored["calibration"] | {"key": "", "has_cells": recipe.has_cells}
    shared = FolderRecipe(settings=recipe.settings, calibration=calibration)
    folders = {} if recipe.features.is_imported else dict.fromkeys(numbers, shared)
    return recipe.model_copy(update={"folders": folders, "is_converted": True})


def convert_cells(text: str) -> CellColumns:
    """Read a table of cells from JSON, which has null for NaN."""
    return {name: np.array(own, _KINDS.get(name, float)) for name, own in json.loads(text).items()}


def infer_acquisition(recipe: Recipe, record: FieldRecord) -> FieldAcquisition:
    """Give what an earlier format's calibration says of a field."""
    if record.folder not in recipe.folders:
        return FieldAcquisition()
    calibration, size = recipe.folders[record.folder].calibration, record.spacing.pixel_size
    shifts = calibration.shifts.get(record.plate)
    roles = {Role.CELL, Role.NUCLEUS}.intersection(recipe.roles) if shifts else ()
    moved = {
        role.value: shifts.get(role) for role in sorted(roles) if shifts and any(shifts.get(role))
    }
    return FieldAcquisition(diameter=calibration.get_diameter(size), pixel_size=size, shifts=moved)


def _convert_record(row: sqlite3.Row) -> FieldRecord:
    return FieldRecord(
        **{name: row[name] for name in _KEPT},
        metadata=tuple(map(tuple, json.loads(row["metadata"]))),
        spacing=Spacing(row["pixel_size"], row["pixel_size"]),
        folder=row["batch"],
        result=row["result"],
    )
