"""The parts of one project on disk, held together."""

import json
import sqlite3
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from napari_plast.errors import PlastError
from napari_plast.model import Field, FieldImages, Sample
from napari_plast.profiles.model import ProfileModel
from napari_plast.project.recipe import Recipe
from napari_plast.project.store import migrations
from napari_plast.project.store.annotations import Annotations
from napari_plast.project.store.corrections import Correction, Corrections
from napari_plast.project.store.database import (
    AMONG,
    DATABASE_FILE,
    Database,
    read_fact,
    write_facts,
)
from napari_plast.project.store.fields import FieldRecord, InputReport, read_records, write_records
from napari_plast.project.store.folder import ProjectFolder
from napari_plast.project.store.movies import MovieStore
from napari_plast.project.store.profiles import Fit, ProfileStore, SampleProfile, write_profiles
from napari_plast.project.store.results import (
    MeasuredField,
    Results,
    forget_unused,
    read_class_reasons,
)
from napari_plast.project.store.stamps import PixelKeys, list_pixel_keys


@dataclass(frozen=True)
class Outlined:
    """The outlines, pixels and correction of a field's result. Format 1 stored no pixels."""

    outline_key: str
    pixels: PixelKeys
    correction: str


@dataclass(frozen=True, eq=False)
class NewFit:
    """A new model, or None if no cell was kept, with its profiles and the key of their inputs."""

    key: str
    model: ProfileModel | None
    profiles: Sequence[SampleProfile]


class Store:
    """What the functions of `napari_plast.project` read and write."""

    def __init__(self, path: Path) -> None:
        self.folder = ProjectFolder(path)
        # A read-only project of an earlier format is converted into a copy, which is read instead.
        self._copy = migrations.migrate(self.folder)
        home = self._copy or self.folder.path
        self.database = Database(home / DATABASE_FILE)
        self.results = Results(self.database)
        self.profiles = ProfileStore(self.database)
        self.movies = MovieStore(self.database)
        self.corrections = Corrections(home / "corrections")
        # Edits of tracks and taught examples change no measurement. They have histories of their
        # own, so that undoing a correction of a field's outlines does not undo them.
        self.track_edits = Corrections(home / "corrections" / "tracks")
        self.examples = Corrections(home / "corrections" / "classes")
        self.annotations = Annotations(self.folder.path)

    def require_writable(self) -> None:
        """Refuse a change that would be made to a temporary copy."""
        if self._copy:
            raise PlastError(
                f"{self.folder.path} is read-only or in use by an earlier napari-plast; copy it "
                "to a folder of your own to change it."
            )

    def read_recipe(self) -> Recipe | None:
        """Give how the results were made; None before the first run has ended."""
        text = self.database.read_fact("recipe")
        return _parse_recipe(text) if text else None

    def require_recipe(self) -> Recipe:
        """Give how the results were made."""
        recipe = self.read_recipe()
        if recipe is None:
            raise PlastError(f"No run of {self.folder.path} has finished; run it to its end first.")
        return recipe

    def require_fit(self) -> Fit:
        """Give the model and profiles."""
        fit = self.profiles.read()
        if fit is None:
            cause = (
                "its run kept no cells" if self.is_finished else "run the screen to its end first"
            )
            raise PlastError(f"{self.folder.path} has no profiles: {cause}.")
        return fit

    @property
    def is_finished(self) -> bool:
        """False before the first run has ended, and if format 1 stored an interrupted one."""
        return bool(self.database.read_fact("finished"))

    def read_records(self, samples: Collection[Sample] | None = None) -> list[FieldRecord]:
        """Give the fields of some samples, or of all."""
        with self.database.reading() as db:
            if samples is None:
                return read_records(db)
            records = read_records(db, "protein", {sample.protein for sample in samples})
        wanted = set(samples)
        return [record for record in records if record.sample in wanted]

    def read_record(self, field_id: str) -> FieldRecord:
        """Give one field."""
        with self.database.reading() as db:
            found = read_records(db, "id", [field_id])
        if not found:
            raise PlastError(f"The project has no field {field_id}.")
        return found[0]

    def read_field(self, field_id: str) -> Field:
        """Give a field, whose images must be where the project expects them."""
        record = self.read_record(field_id)
        own = next((f for f in self.folder.image_folders if f.number == record.folder), None)
        if own is not None and not own.path.exists():
            raise PlastError(
                f"The images are no longer at {own.path}; run the project on their new place, "
                "which keeps its results."
            )
        return record.restore(own.root if own else self.folder.path)

    def read_images(self, field_id: str) -> FieldImages:
        """Read a field's images at the plane and time point of its folder."""
        from napari_plast.io.images.read import read_field

        field = self.read_field(field_id)
        return read_field(field, self.require_recipe().get_read(self.read_record(field_id).folder))

    def read_samples(
        self, samples: Collection[Sample] | None = None
    ) -> Iterator[list[MeasuredField]]:
        """Give each sample's fields in turn, with the columns of `require_recipe`."""
        features = self.require_recipe().features
        self.require_finished()
        return self.results.read_samples(self.read_records(samples), features)

    def require_finished(self) -> None:
        """Refuse to give out the fields of an interrupted run."""
        if not self.is_finished:
            raise PlastError(f"The last run of {self.folder.path} did not finish; run it again.")

    def read_outlined(self, among: Collection[str] | None = None) -> dict[str, Outlined]:
        """Give what the result of each field with outlines rests on, or of some."""
        chosen = "" if among is None else f"AND id {AMONG}"
        with self.database.reading() as db:
            rows = db.execute(
                "SELECT id, outline_key, pixels, correction FROM fields "
                "JOIN results ON results.key = result JOIN outlines ON outlines.key = outline_key "
                f"WHERE data NOT NULL {chosen}",
                [] if among is None else [json.dumps(list(among))],
            )
            return {name: Outlined(key, json.loads(pixels), c) for name, key, pixels, c in rows}

    def read_signal_keys(self, records: Collection[FieldRecord]) -> dict[str, set[str]]:
        """Give, by id, the keys of the signal's pixels as each field was last measured."""
        with self.database.reading() as db:
            rows = db.execute(
                "SELECT results.key, pixels FROM results "
                f"JOIN outlines ON outlines.key = outline_key WHERE results.key {AMONG}",
                [json.dumps([record.result for record in records])],
            )
            found = {key: list_pixel_keys(json.loads(pixels), "signal") for key, pixels in rows}
        return {record.id: found.get(record.result, set()) for record in records}

    def find_corrections(self, only: tuple[str, PixelKeys] | None = None) -> dict[str, Correction]:
        """Give each corrected field's correction; with ``only``, that of one field and its pixels.

        The pixels of all fields are read only if a correction no longer fits the field it was made
        on.
        """
        known, versions = dict([only] if only else []), self.corrections.read_latest()[0]
        versions = [v for v in versions if not only or v.pixels in only[1].values()]
        owners = {version.field for version in versions} - known.keys()
        fields = {n: state.pixels for n, state in self.read_outlined(owners).items()} | known
        if any(v.pixels not in fields.get(v.field, {}).values() for v in versions):
            fields = self._read_pixels() | known
        return self.corrections.assign(fields, versions)

    def _read_pixels(self) -> dict[str, PixelKeys]:
        """Give every field's pixels as they were last measured; none where that is not known."""
        with self.database.reading() as db:
            unknown: dict[str, PixelKeys] = {
                id_: {} for (id_,) in db.execute("SELECT id FROM fields")
            }
        return unknown | {name: state.pixels for name, state in self.read_outlined().items()}

    def read_all_pixels(self) -> dict[str, PixelKeys]:
        """Give the pixels of every measured field, outlined or not; none where they are unknown."""
        with self.database.reading() as db:
            rows = db.execute(
                "SELECT id, ifnull(pixels, '{}') FROM fields JOIN results ON results.key = result "
                "LEFT JOIN outlines ON outlines.key = outline_key"
            )
            return {name: json.loads(pixels) for name, pixels in rows}

    def list_corrected_results(self) -> list[str]:
        """List the fields that were measured with a correction."""
        with self.database.reading() as db:
            rows = db.execute(
                "SELECT id FROM fields JOIN results ON key = result WHERE correction != ''"
            )
            return [name for (name,) in rows]

    def read_described(self) -> list[FieldRecord]:
        """Give only the fields that carry columns of a manifest or plate map."""
        with self.database.reading() as db:
            rows = db.execute("SELECT id FROM fields WHERE metadata != '[]'")
            return read_records(db, "id", [name for (name,) in rows])

    def list_samples(self) -> list[Sample]:
        """List the samples that have any field."""
        with self.database.reading() as db:
            rows = db.execute("SELECT DISTINCT protein, condition FROM fields ORDER BY 1, 2")
            return [Sample(*row) for row in rows]

    def list_conditions(self) -> list[str]:
        """List the conditions; none if no field has one."""
        with self.database.reading() as db:
            names = [c for (c,) in db.execute("SELECT DISTINCT condition FROM fields ORDER BY 1")]
        return names if any(names) else []

    def read_status(self, among: Collection[str] | None = None) -> pd.DataFrame:
        """Give a row for each field, or for some, with what is known of its result."""
        chosen = "" if among is None else f"WHERE id {AMONG}"
        with self.database.reading() as db:
            cursor = db.execute(
                "SELECT id AS field, protein, condition, plate, well, replicate, "
                "result != '' OR error != '' AS done, ifnull(kept, 0) AS cells, "
                "ifnull(dropped, '{}') AS dropped, confidence, ifnull(missed, 0) AS missed, "
                "ifnull(correction != '', 0) AS corrected, ifnull(checked, 0) AS checked, error, "
                "ifnull(notes, '[]') AS notes, result "
                f"FROM fields LEFT JOIN results ON key = result {chosen} ORDER BY id",
                [] if among is None else [json.dumps(list(among))],
            )
            table = pd.DataFrame(map(tuple, cursor), columns=[c[0] for c in cursor.description])
            results = table.pop("result").tolist()
            left_out = read_class_reasons(db, json.dumps(results))
        for name in ("dropped", "notes"):
            table[name] = table[name].map(json.loads)
        for dropped, result in zip(table["dropped"], results, strict=True):
            dropped.update(Counter(left_out.get(result, {}).values()))
        table["cells"] -= np.array([len(left_out.get(result, ())) for result in results], int)
        flags = dict.fromkeys(("done", "corrected", "checked"), bool)
        return table.astype(flags | {"cells": int, "missed": int, "confidence": float})

    def publish(
        self,
        records: Sequence[FieldRecord],
        recipe: Recipe,
        report: InputReport,
        new_fit: NewFit | None,
        keep_absent: bool,
    ) -> None:
        """Make a run's fields, recipe and profiles the project's, in one step.

        ``new_fit`` is None if the stored profiles still hold.
        """
        with self.database.writing() as db:
            db.execute("DELETE FROM fields")
            write_records(db, records)
            forget_unused(db, keep_absent)
            text = recipe.model_dump_json()
            write_facts(db, recipe=text, fit_recipe=text, input=json.dumps(vars(report)))
            write_facts(db, finished="yes", running=None)
            _write_fit(db, new_fit)

    def publish_fit(self, edition: str, new_fit: NewFit | None) -> str | None:
        """Replace the profiles and give their new edition; None if they are no longer that one."""
        with self.database.writing() as db:
            if read_fact(db, "edition") != edition:
                return None
            _write_fit(db, new_fit)
            return str(read_fact(db, "edition"))

    def publish_samples(
        self,
        edition: str,
        samples: Collection[Sample],
        profiles: Sequence[SampleProfile],
        records: Sequence[FieldRecord] = (),
    ) -> str | None:
        """Replace some samples' profiles and some fields in one step, as `publish_fit` does all.

        A sample that has none of the ``profiles`` loses its own.
        """
        with self.database.writing() as db:
            if read_fact(db, "edition") != edition:
                return None
            write_records(db, records)
            db.executemany("DELETE FROM profiles WHERE protein = ? AND condition = ?", samples)
            write_profiles(db, profiles)
            write_facts(db, fit_key=None)
            published = str(read_fact(db, "edition"))
        if {one.sample for one in profiles} == set(samples):
            self.profiles.follow(edition, published, profiles)
        return published


_parse_recipe = lru_cache(1)(Recipe.model_validate_json)


def _write_fit(db: sqlite3.Connection, new_fit: NewFit | None) -> None:
    if new_fit is not None:
        model = new_fit.model.to_bytes() if new_fit.model else None
        write_facts(db, model=model, model_key=new_fit.key, fit_key=new_fit.key)
        db.execute("DELETE FROM profiles")
    write_profiles(db, new_fit.profiles if new_fit else ())
