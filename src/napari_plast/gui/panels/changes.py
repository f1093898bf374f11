"""Comparing the open project with another condition."""

import pandas as pd

from napari_plast.gui.panels.ranking import NEEDS_PROFILES
from napari_plast.gui.widgets.controls import Panel, Table, enable, make_label
from napari_plast.gui.widgets.gallery import Gallery
from napari_plast.gui.workbench import Workbench
from napari_plast.project.project import Project


class ChangesPanel(Panel):
    """The proteins that changed most, with their cells in both conditions."""

    def __init__(self, bench: Workbench) -> None:
        super().__init__(bench)
        self.compare = self.button(
            "Compare with…", self._compare, "Choose the other condition's project."
        )
        self.hint, self.table, self.gallery = make_label(), Table(), Gallery(bench)
        self.add(self.hint, self.compare)
        self.add(self.table, stretch=2)
        self.add(self.gallery, stretch=1)
        self._other: Project | None = None
        self.table.chosen.connect(self._open)
        bench.opened.connect(self._forget)
        bench.results_changed.connect(self._offer)
        self._forget()

    def _forget(self) -> None:
        self._other = None
        self.table.setValue(pd.DataFrame())
        self.gallery.show_strips([])
        self._offer()

    def _offer(self) -> None:
        enable(self.compare, "" if self.bench.queries else NEEDS_PROFILES)
        if self._other is None:
            self.hint.setText(
                "Choose the project of another condition." if self.bench.queries else NEEDS_PROFILES
            )

    def _compare(self) -> None:
        from napari_plast.project.studies import find_changes

        project = self.bench.project
        if project and (folder := self.ask_folder("The other condition's project")):
            self.bench.slow_jobs.start(
                "changes",
                lambda: (other := Project(folder), find_changes(project, other)),
                lambda found: self._show(*found),
            )

    def _show(self, other: Project, table: pd.DataFrame) -> None:
        self._other = other
        self.hint.setText(" ".join([f"Changes in {other.path.name}.", *table.attrs["notes"]]))
        self.table.setValue(table)
        self._open(table.iloc[0])

    def _open(self, row: pd.Series) -> None:
        project, other, protein = self.bench.project, self._other, row["protein"]
        if project and other:
            theirs = other.queries().index.find(protein) or protein
            self.gallery.show_strips(
                [(project.path.name, project, protein), (other.path.name, other, theirs)]
            )
            self.bench.show_sample(protein)
