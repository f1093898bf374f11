"""Storing and reading the fitted model, and each sample's profile."""

import json
import sqlite3
import uuid
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from napari_plast.arrays import Vector
from napari_plast.model import Sample
from napari_plast.profiles.model import ProfileModel
from napari_plast.profiles.search import Profiles
from napari_plast.profiles.trust import Trust
from napari_plast.project.recipe import Recipe
from napari_plast.project.store.database import Database, put_rows, read_fact, write_facts


@dataclass(frozen=True, eq=False)
class SampleProfile:
    """A sample's unit vector, and how far to trust it."""

    sample: Sample
    trust: Trust
    vector: Vector


@dataclass(frozen=True, eq=False)
class Fit:
    """A model with its profiles, as they were at one moment.

    Attributes
    ----------
    profiles
        Named by `Sample.name`; after `select`, by protein.
    samples
        The sample of each of those names.
    trust
        A row for each profile, in the same order: its name as ``protein``, then its `Trust`.
    """

    recipe: Recipe
    model: ProfileModel
    profiles: Profiles
    samples: dict[str, Sample]
    trust: pd.DataFrame

    @cached_property
    def dim(self) -> list[str]:
        """The samples whose signal is too weak to be given a compartment."""
        return list(self.trust.loc[self.trust["dim"], "protein"])

    @cached_property
    def bright(self) -> Profiles:
        """The profiles that are not dim. Dim ones resemble each other, whatever their proteins."""
        if not self.dim:
            return self.profiles
        kept = ~self.trust["dim"].to_numpy(bool)
        return Profiles(tuple(self.trust["protein"][kept]), self.profiles.vectors[kept])

    @cached_property
    def conditions(self) -> list[str]:
        """The conditions that have a profile; none in a project without conditions."""
        found = {sample.condition for sample in self.samples.values()}
        return sorted(found) if any(found) else []

    def select(self, condition: str) -> "Fit":
        """Give the profiles of one condition."""
        is_chosen = np.array([sample.condition == condition for sample in self.samples.values()])
        samples = {s.protein: s for s in self.samples.values() if s.condition == condition}
        vectors = self.profiles.vectors if is_chosen.all() else self.profiles.vectors[is_chosen]
        trust = self.trust[is_chosen].assign(protein=list(samples)).reset_index(drop=True)
        return Fit(self.recipe, self.model, Profiles(tuple(samples), vectors), samples, trust)

    def split_names(self, table: pd.DataFrame) -> pd.DataFrame:
        """Turn the profiles' names in the column ``protein`` into ``protein`` and ``condition``."""
        if not self.conditions:
            return table
        samples = [self.samples[name] for name in table["protein"]]
        table = table.assign(protein=[sample.protein for sample in samples])
        place = table.columns.get_loc("protein") + 1
        table.insert(place, "condition", [sample.condition for sample in samples])
        return table


class ProfileStore:
    """The model and profiles in a project's database.

    Each write gives them a new *edition*, a random id. They are read again only if that changed.
    """

    def __init__(self, database: Database) -> None:
        self._database = database
        self._held: tuple[str, Fit, list[dict[str, object]]] | None = None

    def read_model(self) -> ProfileModel | None:
        """Give the model alone; None if the last run kept no cells."""
        if (held := self._held) and held[0] == self._database.read_fact("edition"):
            return held[1].model
        data = self._database.read_fact("model")
        return ProfileModel.from_bytes(data) if data else None

    def read(self) -> Fit | None:
        """Give the latest fit; None if there is none."""
        held = self._held
        with self._database.reading() as db:
            edition = read_fact(db, "edition")
            if held and held[0] == edition:
                return held[1]
            rows = db.execute("SELECT * FROM profiles ORDER BY protein, condition").fetchall()
            if not rows:
                return None
            recipe = Recipe.model_validate_json(read_fact(db, "fit_recipe"))
            model = ProfileModel.from_bytes(read_fact(db, "model"))
        samples = [Sample(row["protein"], row["condition"]) for row in rows]
        named = {sample.name: sample for sample in samples}
        vectors = np.frombuffer(b"".join(row["vector"] for row in rows), "<f4")
        trusts = json.loads(f"[{','.join(row['trust'] for row in rows)}]")
        profiles = Profiles(tuple(named), vectors.reshape(len(rows), -1))
        trust = pd.DataFrame(trusts)
        trust.insert(0, "protein", list(named))
        fit = Fit(recipe, model, profiles, named, trust)
        self._held = edition, fit, trusts
        return fit

    def follow(self, before: str, after: str, changed: Sequence[SampleProfile]) -> None:
        """Update the cached fit from one edition to the next, so that it need not be read again."""
        if (held := self._held) is None or held[0] != before:
            return
        fit, trusts = held[1], list(held[2])
        profiles = Profiles(fit.profiles.proteins, fit.profiles.vectors.copy())
        if all(one.sample.name in profiles for one in changed):
            differing: dict[str, object] = {}
            for one in changed:
                row, trust = profiles.index(one.sample.name), json.loads(_encode(one.trust))
                differing |= {k: v for k, v in trust.items() if (k, v) not in trusts[row].items()}
                profiles.vectors[row], trusts[row] = one.vector, trust
            columns = {name: [trust.get(name) for trust in trusts] for name in differing}
            fit = replace(fit, profiles=profiles, trust=fit.trust.assign(**columns))
            self._held = after, fit, trusts


def _encode(trust: Trust) -> str:
    return json.dumps(asdict(trust), default=lambda number: number.item())


def write_profiles(db: sqlite3.Connection, profiles: Iterable[SampleProfile]) -> None:
    """Add or replace some profiles, and have every reader read them again."""
    rows = (
        {
            **profile.sample._asdict(),
            "trust": _encode(profile.trust),
            "vector": profile.vector.astype("<f4").tobytes(),
        }
        for profile in profiles
    )
    put_rows(db, "profiles", rows)
    write_facts(db, edition=uuid.uuid4().hex)
