"""Sorted cells, each pinned to a place in the pixels so that it outlasts its cell's number."""

from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel, ValidationError

from napari_plast.arrays import Indices, Labels
from napari_plast.errors import PlastError, Remedy
from napari_plast.imaging.outlines import Outlines
from napari_plast.io.atomic import write_bytes
from napari_plast.project.store.corrections import Correction, Edit, Part, Version
from napari_plast.project.store.edits import choose_guide, find_inner_point
from napari_plast.project.store.outline_files import decode_outlines
from napari_plast.project.store.store import Store

CellId = tuple[str, int]
"""A field, and a cell's number in it. A field that is measured whole is its own cell 0."""

_CLASSES_FILE = "classes.json"


class Example(NamedTuple):
    """A class that was given to a cell, and whether a table gave it."""

    name: str
    from_table: bool = False


class _PinnedExample(NamedTuple):
    """An example as it is stored, and the cell that lies there now, if any."""

    y: int
    x: int
    example: Example
    cell: int | None


class ClassList(BaseModel):
    """The classes in the order of their keys and colours, and those that are left out."""

    names: list[str] = []
    left_out: list[str] = []

    @classmethod
    def read(cls, store: Store) -> "ClassList":
        """Give a project's list, which is empty until a class is named."""
        path = store.examples.folder / _CLASSES_FILE
        try:
            return cls.model_validate_json(path.read_bytes()) if path.is_file() else cls()
        except ValidationError:
            raise PlastError(
                f"{path} is damaged; delete it, and say again which classes are left out: the "
                "examples are stored apart from it."
            ) from None

    def write(self, store: Store) -> None:
        """Make it the project's list."""
        store.require_writable()
        write_bytes(store.examples.folder / _CLASSES_FILE, self.model_dump_json(indent=2).encode())


class StoredExamples:
    """A project's saved examples, found again in the outlines of its present results."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.records = {record.id: record for record in store.read_records() if record.result}
        self._pins: dict[tuple[str, str], list[_PinnedExample]] = {}
        self._read_outlines = lru_cache(32)(self._decode_outlines)

    def read(self) -> tuple[dict[CellId, Example], int]:
        """Give the examples by cell, and how many more lie on no cell, or on pixels that are gone.

        A cell in which examples of two classes have come to lie is an example of neither.
        """
        versions = self._store.examples.read_latest()[0]
        histories, given = self._assign(versions), defaultdict(list)
        for field, history in histories.items():
            for pin in self._read_pins(field, history):
                given[field, pin.cell].append(pin.example)
        found = {
            (field, cell): examples[-1]
            for (field, cell), examples in given.items()
            if cell is not None and len({one.name for one in examples}) == 1
        }
        used = {one.versions[Part.CLASSES].key for one in histories.values()}
        lost = sum(len(one.read().points) for one in versions if one.key not in used)
        return found, lost + sum(len(own) for cell, own in given.items() if cell not in found)

    def save(self, changes: Mapping[CellId, Example | None], new_table: bool = False) -> None:
        """Give some cells a class, or with None take theirs away. A wrong cell refuses them all.

        With ``new_table``, the examples that earlier tables gave are withdrawn.
        """
        self._store.require_writable()
        by_field: dict[str, dict[int, Example | None]] = defaultdict(dict)
        for (field, cell), example in changes.items():
            by_field[field][cell] = example
        added = {field: self._pin(field, own) for field, own in by_field.items()}
        with self._store.examples.lock():
            histories = self._assign(self._store.examples.read_latest()[0])
            for field in [*added, *(histories.keys() - added if new_table else ())]:
                history, new = histories.get(field, Correction()), added.get(field, {})
                pins = [
                    pin
                    for pin in self._read_pins(field, history)
                    if pin.cell not in new and not (new_table and pin.example.from_table)
                ]
                self._write(field, history, [*pins, *filter(None, new.values())])

    def rename(self, name: str, new_name: str) -> None:
        """Give all examples of a class another, or with an empty name withdraw them."""
        self._store.require_writable()
        with self._store.examples.lock():
            for field, history in self._assign(self._store.examples.read_latest()[0]).items():
                pins = [
                    pin._replace(example=Example(new_name)) if pin.example.name == name else pin
                    for pin in self._read_pins(field, history)
                ]
                self._write(field, history, [pin for pin in pins if pin.example.name])

    def find_pixels(self, cell: CellId, shape: tuple[int, ...]) -> Indices:
        """Give the (y, x) of a cell's pixels in its field's signal, which has this shape."""
        field, number = cell
        if (outlines := self._read_outlines(field)) is None:
            return np.argwhere(np.ones(shape, bool))
        buds = [bud for bud, mother in outlines.links.items() if mother == number]
        places = np.argwhere(np.isin(outlines.bodies, [number, *buds], kind="sort"))
        if not len(places):
            raise PlastError(f"The field {field} has no cell {number} any more.")
        shift = self._read_shifts(field).get(choose_guide(self._pixels[field]), (0, 0))
        return np.asarray(np.clip(places + shift, 0, np.subtract(shape, 1)))

    def _read_shifts(self, field: str) -> Mapping[str, tuple[int, int]]:
        return self._store.results.read_acquisitions([self.records[field]])[field].shifts

    def _write(self, field: str, history: Correction, pins: list[_PinnedExample]) -> None:
        if set(pins) != set(self._read_pins(field, history)):
            pixels = self._pixels[field]
            points = tuple((pin.y, pin.x, *pin.example) for pin in pins)
            edit = Edit(pixels[choose_guide(pixels)], points=points)
            self._store.examples.save(field, pixels, history, {Part.CLASSES: edit})

    @cached_property
    def _pixels(self) -> dict[str, Mapping[str, str]]:
        return self._store.read_all_pixels()

    def _assign(self, versions: list[Version]) -> dict[str, Correction]:
        """Give each field the saved examples that were pinned to its pixels."""
        wanted = {version.pixels for version in versions}
        holders = {n: own for n, own in self._pixels.items() if not wanted.isdisjoint(own.values())}
        found = self._store.examples.assign(holders, versions)
        return {field: history for field, history in found.items() if field in self.records}

    def _read_pins(self, field: str, history: Correction) -> list[_PinnedExample]:
        if (version := history.versions.get(Part.CLASSES)) is None:
            return []
        if (field, version.key) not in self._pins:
            outlines, pins = self._read_outlines(field), []
            down, right = self._find_shift(field, version.pixels)
            for y, x, name, from_table in version.read().points:
                cell = _find_cell(outlines, y + down, x + right)
                pins.append(_PinnedExample(y + down, x + right, Example(name, from_table), cell))
            self._pins[field, version.key] = pins
        return self._pins[field, version.key]

    def _find_shift(self, field: str, drawn_on: str) -> tuple[int, int]:
        """Give how far (down, right) examples must move to lie on a field's present outlines.

        They move only if the outlines are now drawn on another channel, as when DIC was added
        later.
        """
        pixels = self._pixels[field]
        roles = [name.partition(" ")[0] for name, key in pixels.items() if key == drawn_on]
        if (guide := choose_guide(pixels)) in roles:
            return 0, 0
        then, now = (self._read_shifts(field).get(role, (0, 0)) for role in (roles[0], guide))
        return then[0] - now[0], then[1] - now[1]

    def _pin(
        self, field: str, given: Mapping[int, Example | None]
    ) -> dict[int, _PinnedExample | None]:
        """Pin each example to a point inside its cell. A bud's number stands for its mother's."""
        if field not in self.records:
            raise PlastError(
                f"The project has no measured field {field}; {Remedy.EXPORT_CELLS} lists the cells."
            )
        if not self._pixels[field]:
            raise PlastError(
                f"An early release measured {field}, so examples cannot be pinned to it; run the "
                f"project again with {Remedy.RUN}, which keeps your corrections."
            )
        outlines, pins = self._read_outlines(field), dict[int, _PinnedExample | None]()
        for number, example in given.items():
            y, x, cell = (0, 0, 0) if outlines is None else _find_place(outlines, field, number)
            pins[cell] = example and _PinnedExample(y, x, example, cell)
        return pins

    def _decode_outlines(self, field: str) -> Outlines | None:
        if not self._store.require_recipe().has_cells:
            return None
        return decode_outlines(self._store.results.read_outlines(self.records[field]))


def _find_place(outlines: Outlines, field: str, body: int) -> tuple[int, int, int]:
    """Give a point in the middle of a body, and the cell that the body is part of."""
    if body <= 0 or not (outlines.bodies == body).any():
        raise PlastError(
            f"The field {field} has no cell {body}; {Remedy.EXPORT_CELLS} lists the cells."
        )
    return *find_inner_point(outlines.bodies, body), _find_mother(outlines, body)


def _find_cell(outlines: Outlines | None, y: int, x: int) -> int | None:
    if outlines is None:
        return 0 if (y, x) == (0, 0) else None
    height, width = outlines.bodies.shape
    body = int(outlines.bodies[y, x]) if 0 <= y < height and 0 <= x < width else 0
    return _find_mother(outlines, body) if body else None


def _find_mother(outlines: Outlines, body: int) -> int:
    from napari_plast.imaging.buds import resolve_links

    if body not in outlines.links:
        return body
    ids: Labels = np.unique(outlines.bodies[outlines.bodies > 0])
    return int(resolve_links(ids, outlines.links)[np.searchsorted(ids, body)])
