"""Loading a catalog, or building one from a few markers."""

from collections.abc import Callable

import pandas as pd
from qtpy.QtWidgets import QLineEdit

from napari_plast.errors import PlastError
from napari_plast.gui.widgets.controls import Panel, Table, enable, make_label
from napari_plast.gui.widgets.names import split_names
from napari_plast.gui.wording import NEEDS_PROFILES
from napari_plast.gui.workbench import Workbench
from napari_plast.phrases import list_some
from napari_plast.project.project import Project


class CatalogPanel(Panel):
    """The project's compartments and their known proteins."""

    def __init__(self, bench: Workbench) -> None:
        super().__init__(bench)
        self.notes, self.table, self.name, self.markers = (
            make_label(),
            Table(),
            QLineEdit(),
            QLineEdit(),
        )
        self.name.setPlaceholderText("Compartment")
        self.markers.setPlaceholderText("A few of its proteins")
        self.markers.setMaxLength(10**6)
        self.buttons = [
            self.button(
                "Load…", self._load, "A published list, or your table of protein and compartment."
            ),
            self.button("Gene names…", self._load_names, "SGD_features.tab"),
            self.button(
                "Download yeast", self._download, "Fetch the yeast gene names and locations."
            ),
            self.button("Set", self._set_markers, "With no proteins, the compartment is removed."),
        ]
        self.add(*self.buttons[:3])
        self.add(self.notes)
        self.add(self.table, stretch=1)
        self.add_heading("Add or change a compartment")
        self.add(self.name)
        self.add(self.markers, self.buttons[3])
        self.markers.returnPressed.connect(self.guard(self._set_markers))
        self.table.chosen.connect(self._edit)
        bench.results_changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        queries = self.bench.queries
        for button in self.buttons:
            enable(button, "" if queries else NEEDS_PROFILES)
        members = queries.matched.members if queries else {}
        rows = [(name, len(listed), list_some(sorted(listed))) for name, listed in members.items()]
        self.table.setValue(pd.DataFrame(rows, columns=["compartment", "count", "proteins"]))
        if queries and queries.catalog.members:
            self.notes.setText("\n".join(queries.matched.notes))
        else:
            self.notes.setText(
                "Proteins whose places you know let the others be named by likeness. "
                "Load a list of them, or type a few for each compartment below."
                if queries
                else NEEDS_PROFILES
            )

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
        if queries := self.bench.queries:
            self.name.setText(row["compartment"])
            self.markers.setText(" ".join(sorted(queries.matched.members[row["compartment"]])))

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
