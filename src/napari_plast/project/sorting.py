"""Sorting cells one by one, as the window does: pictures to look at, and steps to take back."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from napari_plast.arrays import Image, Mask
from napari_plast.errors import PlastError
from napari_plast.project.outputs.pictures import cut_square, read_shown_signal
from napari_plast.project.teach import Teaching
from napari_plast.project.teaching.examples import CellId
from napari_plast.project.teaching.suggesting import suggest_cells
from napari_plast.project.view import ProjectView

_MARGIN = 1.25
_FIELDS_HELD = 16

_Sort = Mapping[CellId, str | None]
"""The class that one step gives to each of some cells; None takes a cell's class away."""


@dataclass(frozen=True, eq=False)
class Closeup:
    """A square of the signal around a cell, NaN outside the image, and the cell's pixels in it."""

    signal: Image
    inside: Mask

    @property
    def limits(self) -> tuple[float, float]:
        """The contrast: from the background to this cell's peak, ignoring brighter neighbours."""
        low = np.nanquantile(self.signal, 0.02)
        return float(low), float(np.nanquantile(self.signal[self.inside], 0.999))


class Sorting:
    """A sitting at the Sort tab, with its undo history. Each sort or undo is saved at once."""

    def __init__(self, project: ProjectView) -> None:
        self.teaching, self._project = Teaching(project), project
        self._done: list[_Sort] = []
        self._undone: list[_Sort] = []
        self._results: dict[str, str] = {}
        self._read_signal = lru_cache(_FIELDS_HELD)(self._read_signal_anew)

    def forget_remeasured(self) -> set[str]:
        """Give the fields that were measured again since this was last asked.

        Their cells may have other numbers now, so the steps that name them cannot be taken back.
        """
        records = self._project.lesson.read_edition().examples.records
        before, self._results = self._results, {name: one.result for name, one in records.items()}
        changed = {name for name, result in before.items() if self._results.get(name) != result}
        for steps in (self._done, self._undone):
            steps[:] = [step for step in steps if changed.isdisjoint(name for name, _ in step)]
        return changed

    def describe_progress(self) -> tuple[str, ...]:
        """Say how well the classes are learnt, and then any doubts."""
        taught = self._project.lesson.read()
        return *(taught.assessment.notes if taught.learnt else ()), *taught.notes

    def count_examples(self) -> dict[str, int]:
        """Give each class, in the order of its key, with its number of examples."""
        taught = self._project.lesson.read()
        counts = np.bincount(taught.labels, minlength=len(taught.classes))
        return dict(zip(taught.classes, counts.tolist(), strict=True))

    def list_examples(self, name: str) -> list[CellId]:
        """List the project's own examples of a class."""
        return [cell for cell, one in self._project.lesson.read().given.items() if one.name == name]

    def suggest(
        self, count: int, like: Sequence[CellId], passed_over: Collection[CellId], at_random: bool
    ) -> list[CellId]:
        """Give cells to sort next; see `suggest_cells`."""
        return suggest_cells(self._project.lesson, count, like, passed_over, at_random)

    def sort(self, cells: Sequence[CellId], name: str | None) -> None:
        """Make some cells examples of a class, or with None of none, as one step."""
        self._done.append(self._apply(dict.fromkeys(cells, name)))
        self._undone.clear()

    def step(self, direction: int) -> list[CellId]:
        """Undo (-1) or redo (1) a sort, and give its cells."""
        source, target = (self._done, self._undone) if direction < 0 else (self._undone, self._done)
        if not source:
            raise PlastError(f"There is no sort to {'undo' if direction < 0 else 'redo'}.")
        target.append(self._apply(source[-1]))
        return list(source.pop())

    def rename_class(self, name: str, new_name: str | None) -> None:
        """As `Teaching.rename_class`, as one step."""
        before = dict.fromkeys(self.list_examples(name), name)
        self.teaching.rename_class(name, new_name)
        self._done.append(before)
        self._undone.clear()

    def classify_field(self, field: str) -> dict[int, str]:
        """Give the class of each kept cell of a field; until any is learnt, only of examples."""
        edition, taught = self._project.lesson.read_edition(), self._project.lesson.read()
        if not taught.learnt or field not in edition.examples.records:
            return {cell: one.name for (own, cell), one in taught.given.items() if own == field}
        cells = edition.read_cells([edition.examples.records[field]])
        classes = taught.classify(cells.table, cells.features)["class"]
        return {cell: name for (_, cell), name in zip(cells.ids, classes, strict=True) if name}

    def picture(self, cell: CellId) -> Closeup:
        """Cut out a square centred on a cell. Cells of the usual size or less share one scale."""
        edition = self._project.lesson.read_edition()
        record = edition.examples.records[cell[0]]
        signal, diameter = self._read_signal(record.id, record.result)
        places = edition.examples.find_pixels(cell, signal.shape)
        first, last = places.min(axis=0), places.max(axis=0)
        side = max(last - first) + 1
        side = round(_MARGIN * max(side, _MARGIN * diameter)) if cell[1] else side
        corner = (first + last - side) // 2 + 1
        crop = cut_square(signal, corner, side)
        inside = np.zeros(crop.shape, bool)
        inside[tuple((places - corner).T)] = True
        return Closeup(crop, inside)

    def _read_signal_anew(self, field: str, result: str) -> tuple[Image, float]:
        """Give a field's signal and cell diameter. ``result`` only makes the cache's key."""
        store = self._project.store
        taken = store.results.read_acquisitions([store.read_record(field)])[field]
        return read_shown_signal(store, field), taken.diameter

    def _apply(self, step: _Sort) -> _Sort:
        """Save a sort, and give the one that would undo it."""
        given = self._project.lesson.read().given
        before = {cell: given[cell].name if cell in given else None for cell in step}
        self.teaching.sort(step)
        return before
