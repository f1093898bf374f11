"""Classifying the proteins, and deciding on the labels that the classifier doubts."""

from functools import partial

import pandas as pd

from napari_plast.errors import PlastError
from napari_plast.gui.widgets.controls import LazyPanel, enable, make_label, make_note
from napari_plast.gui.widgets.gallery import Gallery
from napari_plast.gui.widgets.table import Table
from napari_plast.gui.workbench import Workbench

_ABOUT = (
    "The pattern of each compartment is learnt from its known proteins. Those that clearly look "
    "like another compartment are listed here, for you to decide on."
)


class ReviewPanel(LazyPanel):
    """The confident disagreements between the catalog and the classifier."""

    def __init__(self, bench: Workbench) -> None:
        super().__init__(bench)
        self.hint, self.table, self.gallery = make_label(), Table(), Gallery(bench)
        self.classify = self.button("Find them", self._classify, "This may take a minute.")
        self.decisions = [
            self.button(
                "Move it there",
                partial(self._decide, True),
                "List it under the compartment that it looks like, in this project.",
            ),
            self.button("Keep as listed", partial(self._decide, False)),
        ]
        self.add(make_note(_ABOUT))
        self.add_bar(self.hint, self.classify)
        self.add(self.table, stretch=1)
        self.add(self.gallery)
        self.add(*self.decisions)
        self.table.chosen.connect(self._open)

    def refresh(self) -> None:
        project, queries = self.bench.project, self.bench.queries
        doubts = project.unreviewed() if project else pd.DataFrame()
        row = min(self.table.currentIndex().row(), len(doubts) - 1)
        if queries and len(doubts):
            doubts.insert(0, "name", doubts["protein"].map(queries.display_name))
        self.table.setValue(doubts.round(2), hidden=["protein"])
        # After a decision, the next protein takes its place.
        self.gallery.show_proteins([self.table.value()["protein"][row]] if row >= 0 else [])
        if row >= 0:
            self.table.selectRow(row)
        for button in self.decisions:
            enable(button, "" if len(doubts) else "No protein is waiting for a decision.")
        if project and len(project.predictions()):
            self.hint.setText(f"To decide on: {len(doubts):,}.")
        else:
            self.hint.setText("They have not been looked for yet.")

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
