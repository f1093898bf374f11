"""Loading a catalog, or building one from a few known proteins."""

from collections.abc import Callable

import pandas as pd
from qtpy.QtWidgets import QLineEdit

from napari_plast.errors import PlastError
from napari_plast.gui.widgets.controls import LazyPanel, make_note
from napari_plast.gui.widgets.names import spell_name, split_names
from napari_plast.gui.widgets.table import Table
from napari_plast.gui.workbench import Workbench
from napari_plast.phrases import list_some
from napari_plast.project.project import Project

_ABOUT = "Proteins whose places you know (a catalog) let the others be named by their likeness."
_INVITATION = "Load a list of them, or type a few for each compartment below."


class CatalogPanel(LazyPanel):
    """The project's compartments and their known proteins."""

    def __init__(self, bench: Workbench) -> None:
        super().__init__(bench)
        self.notes, self.table = make_note(), Table()
        self.name, self.markers = QLineEdit(), QLineEdit()
        self.name.setPlaceholderText("Compartment")
        self.markers.setPlaceholderText("A few of its proteins")
        self.markers.setMaxLength(10**6)
        self.add(
            self.button(
                "Load…", self._load, "A published list, or your table of protein and compartment."
            ),
            self.button(
                "Gene names…",
                self._load_names,
                "SGD_features.tab: ACT1 is YFL039C, and so on.",
            ),
            self.button(
                "Download yeast", self._download, "Fetch the yeast gene names and locations."
            ),
        )
        self.add(self.notes)
        self.add(self.table, stretch=1)
        self.add_heading("Add or change a compartment")
        self.add(self.name)
        tip = "With no proteins, the compartment is removed."
        self.add(self.markers, self.button("Set", self._set_markers, tip))
        self.markers.returnPressed.connect(self.guard(self._set_markers))
        self.table.chosen.connect(self._edit)

    def refresh(self) -> None:
        queries = self.bench.queries
        members = queries.matched.members if queries else {}
        rows = [(name, len(own), list_some(self._spell(name))) for name, own in members.items()]
        self.table.setValue(pd.DataFrame(rows, columns=["compartment", "count", "proteins"]))
        notes = queries.matched.notes if queries and queries.catalog.members else [_INVITATION]
        self.notes.setText(" ".join([_ABOUT, *notes]))

    def _spell(self, compartment: str) -> list[str]:
        """Give a compartment's proteins by their gene names, where these are known."""
        queries = self.bench.queries
        assert queries is not None
        return sorted(spell_name(queries, name) for name in queries.matched.members[compartment])

    def _change(self, change: Callable[[Project], list[str] | None]) -> None:
        def adopt(notes: list[str] | None) -> None:
            self.bench.say(" ".join(notes or ()))
            self.bench.reload()

        if project := self.bench.project:
            self.bench.slow_jobs.start(f"catalog {id(change)}", lambda: change(project), adopt)

    def _load(self) -> None:
        if path := self.ask_file("A table of proteins and their compartments"):
            self._change(lambda project: project.set_catalog(path))

    def _load_names(self) -> None:
        if path := self.ask_file("Gene names"):
            self._change(lambda project: project.set_names(path))

    def _download(self) -> None:
        from napari_plast.annotations.download import download_annotations

        def fetch(project: Project) -> list[str]:
            names, catalog, _ = download_annotations()
            return project.offer_annotations(names, catalog)

        self.bench.say("Downloading…")
        self._change(fetch)

    def _edit(self, row: pd.Series) -> None:
        self.name.setText(row["compartment"])
        self.markers.setText(" ".join(self._spell(row["compartment"])))

    def _set_markers(self) -> None:
        queries, name = self.bench.queries, self.name.text().strip()
        if queries is None or not name:
            raise PlastError("Name the compartment first.")
        markers = frozenset(
            map(queries.index.require, split_names(self.markers.text(), queries.index))
        )
        self._change(lambda project: project.set_markers(name, markers))
        self.name.clear()
        self.markers.clear()
