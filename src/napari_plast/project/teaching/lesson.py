"""What a project has been taught, learnt again whenever its examples or its results change."""

import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from pathlib import Path

import numpy as np
import pandas as pd

from napari_plast.analysis.teaching.checks import FOLLOWS_BACKGROUND, Assessment, assess
from napari_plast.analysis.teaching.learner import Learner
from napari_plast.analysis.teaching.saved import SavedClassifier
from napari_plast.analysis.teaching.space import Block, Space
from napari_plast.arrays import Indices, Mask, Matrix
from napari_plast.errors import PlastError
from napari_plast.features import columns as published
from napari_plast.features.patterns import ANSWERED, PROBABILITIES
from napari_plast.phrases import count
from napari_plast.project.cell_table import FIELD_COLUMNS, tabulate_cells
from napari_plast.project.digests import digest
from napari_plast.project.recipe import FeatureColumns
from napari_plast.project.store.fields import FieldRecord
from napari_plast.project.store.results import MeasuredField
from napari_plast.project.store.store import Store
from napari_plast.project.teaching.added_noise import AddNoise, goes_by_noise, measure_with_noise
from napari_plast.project.teaching.examples import CellId, ClassList, Example, StoredExamples

BORROWED_FILE = "borrowed.npz"
FEWEST_OWN = 3
"""With this many examples of each class from here, a borrowed classifier may class any cell."""

_USUAL_CELLS = 5000
_POOL_CELLS = 50_000
_MOST_OF_A_FIELD = 250
_FIELDS_PER_READ, _CELLS_PER_READ = 200, 5000
_MOST_JUDGED = 200
_SAMPLE = ["protein", "condition"]
_COLUMNS_IF_EMPTY = [*FIELD_COLUMNS, "background", "background_noise"]


@dataclass(frozen=True, eq=False)
class CellRows:
    """Some cells that passed quality control, including those of classes that are left out.

    Attributes
    ----------
    table
        As `tabulate_cells` gives it, with no features, and with the field's ``diameter``,
        ``background`` and ``background_noise``.
    """

    table: pd.DataFrame
    features: Matrix

    @cached_property
    def ids(self) -> list[CellId]:
        """Each cell's field and number."""
        return _list_ids(self.table)

    @cached_property
    def rows(self) -> dict[CellId, int]:
        """Each cell's row."""
        return {cell: row for row, cell in enumerate(self.ids)}


def _list_ids(table: pd.DataFrame) -> list[CellId]:
    """Give the field and number of each row of a table of cells."""
    numbers = table["cell"].tolist() if "cell" in table else [0] * len(table)
    return list(zip(table["field"].tolist(), numbers, strict=True))


@dataclass(frozen=True, eq=False)
class Taught:
    """The examples at one moment, and what follows from them.

    Attributes
    ----------
    classes
        Their names, in the order of their keyboard keys. Some may have no example yet.
    own, given
        The project's examples that are in use, and their classes by cell.
    usual
        A few thousand cells from all samples, which stand for the project.
    unused, damaged
        How many examples lie on no kept cell; and the files of examples that cannot be read.
    borrowed
        A classifier that was saved in another project. Its examples join this project's.
    """

    columns: Sequence[str]
    space: Space
    classes: Sequence[str]
    own: CellRows
    usual: CellRows
    given: Mapping[CellId, Example]
    unused: int
    damaged: Sequence[Path]
    borrowed: SavedClassifier | None
    add_noise: AddNoise

    @cached_property
    def features(self) -> Matrix:
        """The features of all examples: the project's own, and then the borrowed."""
        return np.vstack([self.own.features, *([self.borrowed.examples] if self.borrowed else [])])

    @cached_property
    def labels(self) -> Indices:
        """The class of each row of `features`, as its position in ``classes``."""
        names = [self.given[cell].name for cell in self.own.ids]
        names += self.borrowed.classes.tolist() if self.borrowed else []
        return np.array([self.classes.index(name) for name in names], np.intp)

    @cached_property
    def learnt(self) -> list[str]:
        """The classes that cells are given; none until two have examples."""
        names = [self.classes[label] for label in np.unique(self.labels)]
        return names if len(names) > 1 else []

    @cached_property
    def learner(self) -> Learner:
        """The classifier."""
        if not self.learnt:
            has = f"only {self.classes[self.labels[0]]} has" if len(self.labels) else "none has"
            raise PlastError(
                f"Two classes need examples among the kept cells, and {has} any yet; sort some "
                "cells first."
            )
        return Learner.fit(self.space.place(self.features), self.labels)

    @property
    def notes(self) -> tuple[str, ...]:
        """What the user should know of the examples."""
        note = (
            f"Kept, but not in use: {count(self.unused, 'example')} whose cell was dropped, was "
            "joined to one of another class, or is no longer among the project's images."
        )
        faults = (
            f"The examples in {path} are damaged, so the save before it, if there is one, is used."
            for path in self.damaged
        )
        return *([note] if self.unused else ()), *faults

    def classify(self, table: pd.DataFrame, features: Matrix) -> pd.DataFrame:
        """Give cells' ``class`` and ``confidence``, and whether each is an ``example``.

        An example has the class that it was given. A sample that is unlike the cells of a
        borrowed classifier has none, and nor has any cell while the classes follow the background.
        """
        labels, confidence = self.learner.predict(self.space.place(features))
        names = np.array(self.classes, object)[labels]
        is_unlike = self._find_unlike(table, features) | self.assessment.follows_background
        names[is_unlike], confidence[is_unlike] = "", np.nan
        given = [self.given.get(cell) for cell in _list_ids(table)]
        is_example = np.array([one is not None for one in given], bool)
        names[is_example], confidence[is_example] = [one.name for one in given if one], 1
        found = {"class": names.astype(str), "confidence": confidence, "example": is_example}
        return pd.DataFrame(found, table.index)

    @cached_property
    def assessment(self) -> Assessment:
        """A cross-validation on the project's own examples. Borrowed ones are only learnt from."""
        learnt, usual = self.learner.classes, self.usual
        sources, samples = (pd.MultiIndex.from_frame(c.table[_SAMPLE]) for c in (self.own, usual))
        rows = np.flatnonzero(samples.isin(sources))
        rows = rows[:: len(rows) // _MOST_JUDGED + 1]
        given, _ = self.learner.predict(self.space.place(usual.features[rows]))
        labels = np.searchsorted(learnt, self.labels)
        classed = usual.table.iloc[rows].assign(label=np.searchsorted(learnt, given))
        found = assess(
            self.space.place(self.features), labels, self.learnt, self.own.table, classed
        )
        if not found.follows_background:
            return found

        def predict(features: Matrix) -> Indices:
            return np.searchsorted(learnt, self.learner.predict(self.space.place(features))[0])

        # Two strains often differ in their background as well as in their cells.
        examples = self.own.table.assign(label=labels[: len(self.own.ids)])
        is_misled = goes_by_noise(examples, classed, self.add_noise, predict)
        return replace(found, follows_background=is_misled)

    def require_sound(self) -> "Taught":
        """Refuse classes that may have been learnt from how their examples were imaged."""
        if self.assessment.follows_background:
            raise PlastError(FOLLOWS_BACKGROUND)
        return self

    def _find_unlike(self, table: pd.DataFrame, features: Matrix) -> Mask:
        """Mark the samples that are unlike a borrowed classifier's, until enough are sorted."""
        is_unlike = np.zeros(len(table), bool)
        own = np.bincount(self.labels[: len(self.own.ids)], minlength=len(self.classes))
        if self.borrowed is None or own[self.learner.classes].min() >= FEWEST_OWN:
            return is_unlike
        for rows in table.groupby(_SAMPLE).indices.values():
            judged = features[rows[:: -(-len(rows) // _MOST_JUDGED)]]
            is_unlike[rows] = self.borrowed.find_unlike(judged).mean() > 0.5
        return is_unlike


class Edition:
    """What teaching has read of a project's results. A run or a correction makes a new edition."""

    def __init__(self, store: Store) -> None:
        self.store, self.recipe = store, store.require_recipe()
        if self.recipe.features.is_imported:
            raise PlastError(
                "Teaching needs images, and this project was imported from a table; run them, or "
                "classify its proteins by their labels."
            )
        store.require_finished()
        if not any(store.results.count_kept(store.read_records()).values()):
            raise PlastError(f"{store.folder.path} has no kept cells to sort.")
        self.examples = StoredExamples(store)
        self.add_noise: AddNoise = lru_cache(_MOST_JUDGED)(partial(measure_with_noise, store))
        self._pool: tuple[bytes, CellRows] | None = None
        self._picked: dict[CellId, tuple[dict[str, object], Matrix] | None] = {}

    @cached_property
    def shuffled(self) -> list[FieldRecord]:
        """The fields in a fixed random order: one of each sample, then a second, and so on.

        The order comes from a hash of each name, so adding fields hardly changes it.
        """
        seen: dict[object, int] = {}
        turns = {}
        for record in sorted(self.examples.records.values(), key=lambda one: digest(one.id)):
            turns[record] = seen[record.sample] = seen.get(record.sample, 0) + 1
        return sorted(turns, key=turns.__getitem__)

    @cached_property
    def usual(self) -> CellRows:
        """A few thousand cells that stand for the project."""
        return self.draw_cells(_USUAL_CELLS, _MOST_OF_A_FIELD)

    @cached_property
    def space(self) -> Space:
        """The scaling and weighting of features, fitted to the `usual` cells."""
        return Space.fit(self.usual.features, _list_blocks(self.recipe.features))

    def read_pool(self, space: Space) -> CellRows:
        """Give the cells to draw suggestions from, their features already placed in a space."""
        if self._pool is None or self._pool[0] != space.gain.tobytes():
            drawn = self.draw_cells(_POOL_CELLS)
            # They are placed in chunks and in place, since the pool is large.
            for rows in np.array_split(drawn.features, 1 + len(drawn.ids) // _CELLS_PER_READ):
                rows[:] = space.place(rows)
            self._pool = space.gain.tobytes(), drawn
        return self._pool[1]

    def draw_cells(self, most: int, most_of_a_field: int | None = None) -> CellRows:
        """Give about ``most`` cells, from the first of the `shuffled` fields."""
        kept, chosen, total = self.store.results.count_kept(self.shuffled), [], 0
        for record in self.shuffled:
            if total < most:
                chosen.append(record)
                total += min(kept.get(record.result, 0), most_of_a_field or most)
        return self.read_cells(chosen, most_of_a_field)

    def read_cells(
        self, records: Iterable[FieldRecord], most_of_a_field: int | None = None
    ) -> CellRows:
        """Give the cells of some fields, or an even choice of each one's."""
        parts = list(self.stream_cells(records))
        table = pd.concat([part.table for part in parts], ignore_index=True)
        features = np.vstack([part.features for part in parts])
        if most_of_a_field is None:
            return CellRows(table, features)
        fields = table.groupby("field")["field"]
        is_chosen = fields.cumcount() % -(-fields.transform("size") // most_of_a_field) == 0
        return CellRows(table[is_chosen].reset_index(drop=True), features[is_chosen])

    def stream_cells(self, records: Iterable[FieldRecord]) -> Iterator[CellRows]:
        """Give the cells of some fields, a few at a time."""
        features, waiting = self.recipe.features, []
        for fields in self.store.results.read_frames(records, features, with_left_out=True):
            waiting += fields
            if (
                len(waiting) >= _FIELDS_PER_READ
                or sum(len(f.features) for f in waiting) > _CELLS_PER_READ
            ):
                yield _join_fields(waiting, features)
                waiting = []
        yield _join_fields(waiting, features)

    def pick_cells(self, cells: Sequence[CellId]) -> CellRows:
        """Give those of some cells that are kept. They are remembered, since examples are few."""
        if lacking := set(cells) - self._picked.keys():
            records = self.examples.records
            found: dict[CellId, tuple[dict[str, object], Matrix] | None] = dict.fromkeys(lacking)
            for part in self.stream_cells({records[field] for field, _ in lacking}):
                for at in (at for at, cell in enumerate(part.ids) if cell in lacking):
                    found[part.ids[at]] = dict(part.table.iloc[at]), part.features[at].copy()
            self._picked |= found
        kept = list(filter(None, map(self._picked.get, cells)))
        table = pd.DataFrame([row for row, _ in kept], columns=None if kept else _COLUMNS_IF_EMPTY)
        width = len(self.recipe.features.columns)
        return CellRows(table, np.array([row for _, row in kept], np.float32).reshape(-1, width))


class Lesson:
    """Holds a project's `Edition` and `Taught`, and makes them again only when they are stale."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self._lock = threading.RLock()
        self._edition: tuple[object, Edition] | None = None
        self._taught: tuple[object, Taught] | None = None

    @property
    def is_begun(self) -> bool:
        """Whether anything was ever taught here. It costs nothing to ask."""
        return self.store.examples.folder.is_dir()

    def read_edition(self) -> Edition:
        """Give the present results."""
        with self._lock:
            key = self.store.database.read_fact("edition")
            if self._edition is None or self._edition[0] != key:
                self._edition = key, Edition(self.store)
            return self._edition[1]

    def digest_examples(self) -> str:
        """Give a key that changes with the examples, the classes and the borrowed classifier."""
        borrowed = self.store.examples.folder / BORROWED_FILE
        return digest(
            [version.key for version in self.store.examples.read_latest()[0]],
            ClassList.read(self.store).model_dump(),
            borrowed.is_file() and borrowed.stat().st_mtime_ns,
        )

    def read(self) -> Taught:
        """Give what the present examples teach."""
        with self._lock:
            edition = self.read_edition()
            key = edition, self.digest_examples()
            if self._taught is None or self._taught[0] != key:
                self._taught = key, self._gather(edition)
            return self._taught[1]

    def _gather(self, edition: Edition) -> Taught:
        given, unused = edition.examples.read()
        own, features = edition.pick_cells(sorted(given)), edition.recipe.features
        path, borrowed = self.store.examples.folder / BORROWED_FILE, None
        if path.is_file():
            borrowed = adapt_classifier(SavedClassifier.from_bytes(path.read_bytes()), features)
        names = [*ClassList.read(self.store).names, *(borrowed.names.tolist() if borrowed else ())]
        return Taught(
            features.columns,
            borrowed.space if borrowed else edition.space,
            list(dict.fromkeys([*names, *sorted({one.name for one in given.values()})])),
            own,
            edition.usual,
            {cell: given[cell] for cell in own.ids},
            unused + len(given) - len(own.ids),
            self.store.examples.read_latest()[1],
            borrowed,
            edition.add_noise,
        )


def adapt_classifier(saved: SavedClassifier | None, features: FeatureColumns) -> SavedClassifier:
    """Give a saved classifier a project's columns. The project must have all of its features."""
    way_out = "forget it, and sort cells here"
    if saved is None:
        raise PlastError(f"The saved classifier is damaged, or is some other file; {way_out}.")
    if lacking := saved.sets[~np.isin(saved.set_keys, features.keys)].tolist():
        raise PlastError(
            f"The saved classifier needs features that this project lacks or that another release "
            f"measured ({', '.join(lacking)}); run both projects with the same channels and "
            f"features and save it again, or {way_out}."
        )
    return saved.with_columns(features.columns)


def _list_blocks(features: FeatureColumns) -> list[Block]:
    """Group a project's features by kind.

    A network's embedding tells patterns apart best. The few plain measures, such as a cell's size
    or its spots, are a block of their own, or the hundreds of others would drown them.
    """
    names = pd.Series(features.columns)
    is_embedded = names.str.contains("_embedding_")
    is_probability = names.isin(PROBABILITIES)
    is_published = names.isin([*published.PLAST, *published.CHEN, *published.FIELD])
    is_texture = is_published & ~names.isin([*published.SHAPE, published.BRIGHTNESS])
    # `ANSWERED` also has the network's estimate of blur. It is of the imaging, and is in no block.
    is_plain = ~(is_embedded | names.isin(ANSWERED) | is_texture)
    return [
        Block(np.flatnonzero(is_embedded), 1.5, is_embedding=True),
        Block(np.flatnonzero(is_probability), is_embedding=True),
        Block(np.flatnonzero(is_texture)),
        Block(np.flatnonzero(is_plain), 0.4),
    ]


def _join_fields(fields: Sequence[MeasuredField], features: FeatureColumns) -> CellRows:
    table = tabulate_cells(fields, features, ())
    taken = {field.record.id: field.acquisition for field in fields}
    for name in ("diameter", "background", "background_noise"):
        table[name] = table["field"].map({k: getattr(one, name) for k, one in taken.items()})
    nothing = np.empty((0, len(features.columns)), np.float32)
    return CellRows(table, np.vstack([nothing, *(field.features for field in fields)]))
