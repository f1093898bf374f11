"""Storing and reading the fitted model, and each protein's profile."""

import sqlite3
import uuid
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from napari_plast.arrays import Vector
from napari_plast.profiles.model import ProfileModel
from napari_plast.profiles.search import Profiles
from napari_plast.profiles.trust import Trust
from napari_plast.project.recipe import Recipe
from napari_plast.project.store.database import Database


@dataclass(frozen=True, eq=False)
class ProfiledProtein:
    """A protein's profile, None if it has no kept cell, and the latest result it rests on."""

    protein: str
    revision: int
    trust: Trust
    vector: Vector | None


@dataclass(frozen=True, eq=False)
class Fit:
    """A model with its profiles, as they were at one moment.

    ``trust`` has a row for each profile, in the same order: protein, cells, brightness,
    agreement and dim.
    """

    recipe: Recipe
    model: ProfileModel
    profiles: Profiles
    trust: pd.DataFrame

    @property
    def dim(self) -> list[str]:
        """The proteins whose signal is too weak to be given a compartment."""
        return list(self.trust.loc[self.trust["dim"], "protein"])


class ProfileStore:
    """The model and profiles in a project's database. They are read again only if changed."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._held: tuple[str, Fit] | None = None

    def read(self) -> Fit | None:
        """Give the latest fit; None if there is none."""
        held = self._held
        with self._database.reading() as db:
            edition = _read_fact(db, "edition")
            if edition is None:
                return None
            if held and held[0] == edition:
                return held[1]
            recipe = Recipe.model_validate_json(_read_fact(db, "fit_recipe") or "")
            model = db.execute("SELECT value FROM facts WHERE name = 'model'").fetchone()[0]
            rows = db.execute(
                "SELECT protein, cells, brightness, agreement, dim, vector FROM profiles "
                "WHERE vector NOT NULL ORDER BY protein"
            ).fetchall()
        if not rows:
            return None
        vectors = np.frombuffer(b"".join(row[-1] for row in rows), "<f4").reshape(len(rows), -1)
        types = {"cells": int, "brightness": float, "agreement": float, "dim": bool}
        trust = pd.DataFrame([row[:-1] for row in rows], columns=["protein", *types]).astype(types)
        profiles = Profiles(tuple(row[0] for row in rows), vectors)
        fit = Fit(recipe, ProfileModel.from_bytes(model), profiles, trust)
        self._held = edition, fit
        return fit

    def replace(
        self, key: str, recipe: Recipe, model: ProfileModel, proteins: Iterable[ProfiledProtein]
    ) -> None:
        """Store a new model together with all its profiles."""
        facts = {"fit_key": key, "fit_recipe": recipe.model_dump_json(), "model": model.to_bytes()}
        with self._database.writing() as db:
            db.execute("DELETE FROM profiles")
            db.executemany("REPLACE INTO facts VALUES (?, ?)", facts.items())
            _write_profiles(db, proteins)

    def clear(self) -> None:
        """Forget the fit, for a screen that no longer has any cells."""
        with self._database.writing() as db:
            db.execute("DELETE FROM profiles")
            db.execute("DELETE FROM facts WHERE name IN ('edition', 'fit_key')")

    def update(self, key: str, proteins: Iterable[ProfiledProtein]) -> None:
        """Replace some profiles, unless a run has replaced the fit ``key`` meanwhile."""
        with self._database.writing() as db:
            if _read_fact(db, "fit_key") == key:
                _write_profiles(db, proteins)

    def find_stale(self) -> list[str]:
        """List the proteins that have a result newer than their profile."""
        with self._database.reading() as db:
            rows = db.execute(
                "SELECT DISTINCT protein FROM results JOIN fields ON id = field "
                "LEFT JOIN profiles USING (protein) "
                "WHERE results.revision > ifnull(profiles.revision, 0)"
            )
            return [protein for (protein,) in rows]


def _read_fact(db: sqlite3.Connection, name: str) -> str | None:
    row = db.execute("SELECT value FROM facts WHERE name = ?", [name]).fetchone()
    return str(row[0]) if row else None


def _write_profiles(db: sqlite3.Connection, proteins: Iterable[ProfiledProtein]) -> None:
    rows = (
        (
            *(p.protein, p.revision, int(p.trust.cells), float(p.trust.brightness)),
            *(float(p.trust.agreement), bool(p.trust.dim)),
            None if p.vector is None else p.vector.astype("<f4").tobytes(),
        )
        for p in proteins
    )
    db.executemany("REPLACE INTO profiles VALUES (?, ?, ?, ?, ?, ?, ?)", rows)
    db.execute("REPLACE INTO facts VALUES ('edition', ?)", [uuid.uuid4().hex])
