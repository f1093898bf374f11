"""Classifying the proteins, and deciding on the labels that the classifier doubts."""

from functools import partial

import pandas as pd

from napari_plast.errors import PlastError
from napari_plast.gui.widgets.controls import LazyPanel, Table, enable, make_label
from napari_plast.gui.widgets.gallery import Gallery
from napari_plast.gui.wording import NEEDS_CATALOG
from napari_plast.gui.workbench import Workbench


class ReviewPanel(LazyPanel):
    """The confident disagreements between the catalog and the classifier."""

    def __init__(self, bench: Workbench) -> None:
        super().__init__(bench)
        self.hint, self.table, self.gallery = make_label(), Table(), Gallery(bench)
        self.classify = self.button("Classify", self._classify, "Learn from the known proteins.")
        self.decisions = [
            self.button(
                "Accept prediction",
                partial(self._decide, True),
                "Change the project's list of known proteins.",
            ),
            self.button("Keep label", partial(self._decide, False)),
        ]
        self.add(self.hint)
        self.add(self.table, stretch=1)
        self.add(self.gallery)
        self.add(self.classify, *self.decisions)
        self.table.chosen.connect(self._open)

    def refresh(self) -> None:
        project, queries = self.bench.project, self.bench.queries
        obstacle = "" if queries and queries.can_score else NEEDS_CATALOG
        doubts = project.unreviewed() if project else pd.DataFrame()
        row = min(self.table.currentIndex().row(), len(doubts) - 1)
        self.table.setValue(doubts)
        # After a decision, the next label takes its place.
        self.gallery.show_proteins([self.table.value()["protein"][row]] if row >= 0 else [])
        if row >= 0:
            self.table.selectRow(row)
        enable(self.classify, obstacle)
        for button in self.decisions:
            enable(button, "" if len(doubts) else "No label is waiting for review.")
        if project and len(project.predictions()):
            aim = "see its cells" if self.bench.source else "decide on it"
            self.hint.setText(f"Labels to review: {len(doubts):,}. Click one to {aim}.")
        else:
            self.hint.setText(obstacle or "Classify, to list the labels that look wrong.")

    def _classify(self) -> None:
        self.bench.command.start(["classify", self.bench.folder])

    def _open(self, row: pd.Series) -> None:
        self.gallery.show_proteins([row["protein"]])
        self.bench.show_sample(row["protein"])

    def _decide(self, accept: bool) -> None:
        row = self.table.currentIndex().row()
        if row < 0 or self.bench.project is None:
            raise PlastError("Click a protein in the list first.")
        self.bench.project.review(self.table.value()["protein"].iloc[row], accept)
        self.refresh()
        if (row := self.table.currentIndex().row()) >= 0:
            self.bench.show_sample(self.table.value()["protein"][row])
        self.bench.reload()
