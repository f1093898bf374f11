"""Which proteins moved between two conditions."""

import pandas as pd

from napari_plast.analysis.references import choose_reference
from napari_plast.gui.widgets.controls import Menu, make_label, make_note
from napari_plast.gui.widgets.saving import TableSaver
from napari_plast.gui.widgets.stage import StagedPanel
from napari_plast.gui.widgets.table import Table, put_first
from napari_plast.gui.workbench import Workbench
from napari_plast.project.project import Project
from napari_plast.project.search.queries import Queries
from napari_plast.project.studies import find_changes
from napari_plast.report.figures import plan_changes
from napari_plast.report.tables import drop_empty

_NEEDS_TWO = "This project has one condition. Press “Compare with…” to choose another's project."
_FIRST_COLUMNS = ["protein", "gene", "call", "effect", "from", "to"]


class ChangesPanel(StagedPanel):
    """The proteins that changed most, with their cells in both conditions."""

    def __init__(self, bench: Workbench) -> None:
        super().__init__(bench, "changes", "Click a bar to see its protein in both conditions.")
        self.before, self.after = Menu(), Menu()
        self.other = self.button(
            "Compare with…", self._add_project, "Choose another condition's project."
        )
        self.save_table, self.hint, self.table = TableSaver(self), make_note(), Table()
        self.add_form({"From": self.before, "To": self.after})
        for box in (self.before, self.after):
            box.activated.connect(self.invalidate)
        self.result = make_label()
        self.add(self.result)
        self.add(self.table, stretch=1)
        self.add(self.hint)
        self.add(self.other, self.save_table)
        self._sides: list[tuple[str, Project]] = []
        self._others: list[Project] = []
        self._bars = pd.DataFrame()
        self.whole.hide()
        self.table.chosen.connect(lambda row: self._open(row["protein"]))
        bench.opened.connect(self._forget)

    def clear(self) -> None:
        super().clear()
        self._bars = pd.DataFrame()
        self.table.setValue(self._bars)
        self.hint.clear()
        self.result.clear()
        self.save_table.offer()

    def ask(self, project: Project, queries: Queries) -> None:
        self._offer_sides()
        if len(self._sides) < 2:
            self.tell(_NEEDS_TWO)
            return
        (first, before), (second, after) = self._get_sides()
        self.work_out(
            (queries, first, second, before.path, after.path),
            "Looking for changes…",
            lambda: find_changes(before, after),
            lambda table: self._show(table, first, second),
        )

    def click(self, x: float, y: float) -> None:
        if round(y) in self._bars.index:
            self._open(self._bars["protein"][round(y)])

    def _forget(self) -> None:
        self._others, self._sides = [], []

    def _offer_sides(self) -> None:
        own, before = self.bench.experiment, [title for title, _ in self._sides]
        self._sides = []
        for project in (own, *self._others) if own else ():
            conditions = project.conditions
            first = choose_reference(project.list_samples()) if conditions else ""
            prefix = f"{project.path.name}: " if self._others else ""
            self._sides += [
                (prefix + name, project.in_condition(name))
                for name in sorted(conditions, key=lambda name: name != first)
            ] or [(project.path.name, project)]
        titles = [title for title, _ in self._sides]
        if titles != before:
            for box, at in ((self.before, 0), (self.after, len(titles) - 1 if self._others else 1)):
                box.offer(dict(enumerate(titles)), at)
                box.setEnabled(len(titles) > 1)

    def _get_sides(self) -> list[tuple[str, Project]]:
        return [self._sides[box.currentIndex()] for box in (self.before, self.after)]

    def _add_project(self) -> None:
        if folder := self.ask_folder("The other condition's project"):
            self._others.append(Project(folder))
            self.invalidate()

    def _show(self, table: pd.DataFrame, before: str, after: str) -> None:
        self._bars = self.show_plot(plan_changes(table, before, after))
        self.hint.setText(" ".join(table.attrs["notes"]))
        self.table.setValue(put_first(drop_empty(table.drop(columns="rank")), _FIRST_COLUMNS))
        self.save_table.offer("changes", table.copy)
        self._open(table["protein"].iloc[0])

    def _open(self, protein: str) -> None:
        assert self.bench.queries is not None
        name = self.bench.queries.display_name(protein)
        row = self.table.value().set_index("protein").loc[protein]
        said = "; ".join(filter(None, (row.get(part) for part in ("call", "reason", "note"))))
        self.result.setText(f"{name}: {said or 'not relocalized'}.")
        self.gallery.show_strips(
            [(f"{name} [{title}]", project, protein) for title, project in self._get_sides()]
        )
