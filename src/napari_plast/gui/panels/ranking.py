"""The ranking of similar proteins, with their cells."""

from collections.abc import Callable
from functools import lru_cache, partial

import pandas as pd
from qtpy.QtWidgets import QComboBox

from napari_plast.gui.widgets.controls import Panel, Table, enable, make_note
from napari_plast.gui.widgets.gallery import Gallery
from napari_plast.gui.widgets.layer_input import ask_layers
from napari_plast.gui.widgets.names import NameBox
from napari_plast.gui.widgets.saving import ask_and_write_table
from napari_plast.gui.wording import NEEDS_PROFILES
from napari_plast.gui.workbench import Workbench
from napari_plast.model import FieldImages
from napari_plast.project.search.queries import Queries, name_samples

_SHOWN = 100
_FIRST_COLUMNS = [
    "protein",
    "gene",
    "condition",
    "dissimilarity",
    "z",
    "compartment",
    "compartment_source",
    "predicted",
    "confidence",
]
Question = Callable[[Queries, int | None], pd.DataFrame]


class RankingPanel(Panel):
    """Search by proteins, by a compartment, or by the image in the viewer."""

    def __init__(self, bench: Workbench) -> None:
        super().__init__(bench)
        self.query, self.compartment = NameBox("One or more proteins, then Enter"), QComboBox()
        self.compartment.setSizeAdjustPolicy(
            QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )
        self.by_image = self.button(
            "By image…", self._search_image, "Search by the layers in the viewer."
        )
        self.export = self.button("Save ranking…", self._export, "Save the whole ranking.")
        self.hint, self.table, self.gallery = make_note(), Table(), Gallery(bench)
        self.add(self.query)
        self.add(self.compartment, self.by_image, self.export)
        self.compartment.setMinimumWidth(150)
        self.add(self.hint)
        self.add(self.table, stretch=3)
        self.add(self.gallery, stretch=3)
        self._question: Question | None = None
        self._asked: tuple[str, ...] = ()
        self.query.returnPressed.connect(self.guard(self._search_typed))
        self.compartment.activated.connect(self._search_compartment)
        self.table.chosen.connect(self._open_hit)
        bench.selected.connect(self._search_selection)
        bench.opened.connect(self._forget)
        bench.results_changed.connect(self._refresh)
        self._refresh()
        self._search_selection()

    def _forget(self) -> None:
        self._question = None
        self.query.clear()
        self.table.setValue(pd.DataFrame())
        self.gallery.show_proteins([])

    def _refresh(self) -> None:
        queries = self.bench.queries
        for control in (self.query, self.compartment, self.by_image):
            enable(control, "" if queries else NEEDS_PROFILES)
        enable(self.export, "" if self._question else "Search first.")
        self.hint.setText(
            "Type a protein's name, or pick a compartment." if queries else NEEDS_PROFILES
        )
        self.hint.setVisible(self._question is None)
        chosen = self.compartment.currentText()
        self.compartment.clear()
        compartments = queries.scorer.compartments if queries and queries.can_score else []
        self.compartment.addItems(["Compartment", *compartments])
        self.compartment.setCurrentText(chosen)
        self.query.offer(queries)
        if self._question is not None:
            self._ask(self._question, self._asked)

    def _search_typed(self) -> None:
        if queries := self.bench.queries:
            names = self.query.list_names(queries)
            self.bench.select([queries.require_sample(name) for name in names])

    def _search_selection(self) -> None:
        proteins, queries = self.bench.selection, self.bench.queries
        if not proteins:
            self._forget()
        elif queries:
            self.query.show_names(queries, proteins)
            self.compartment.setCurrentIndex(0)
            self._ask(lambda queries, top: queries.search(proteins, top), proteins)

    def _search_compartment(self, position: int) -> None:
        name = self.compartment.currentText()
        if position > 0:
            self.query.clear()
            self._ask(lambda queries, top: queries.search_compartment(name, top))

    def _search_image(self) -> None:
        from napari_plast.project.search.new_images import profile_images

        queries = self.bench.queries
        if queries and (chosen := ask_layers(self, self.bench.viewer)):
            self.query.clear()
            self.hint.setText("Measuring the image…")
            self.hint.show()
            images = FieldImages.of(**chosen)  # type: ignore[arg-type]
            profile = lru_cache(1)(partial(profile_images, images=images))
            self.bench.slow_jobs.start(
                "image",
                lambda: profile(queries.fit),
                lambda _: self._ask(lambda now, top: now.search_vector(profile(now.fit), top)),
            )

    def _ask(self, question: Question, proteins: tuple[str, ...] = ()) -> None:
        queries, project = self.bench.queries, self.bench.project
        if queries is None or project is None:
            return
        self._question, self._asked = question, proteins

        def show(table: pd.DataFrame) -> None:
            if queries.fit.recipe.features.rows == "field":
                table = table.rename(columns={"cells": "fields"})
            flags = table.select_dtypes(bool)
            table = table.drop(columns=flags.columns[~flags.any()])
            first = [name for name in _FIRST_COLUMNS if name in table]
            self.table.setValue(table[[*first, *table.columns.drop(first)]])
            self.gallery.show_proteins([*proteins, *name_samples(table)])
            enable(self.export, "")
            self.hint.setText(" ".join(table.attrs.get("notes", ())))
            self.hint.setVisible(bool(table.attrs.get("notes")))

        self.bench.jobs.start(
            "search", lambda: project.add_predictions(question(queries, _SHOWN)), show
        )

    def _open_hit(self, row: pd.Series) -> None:
        hit = name_samples(row.to_frame().T)[0]
        others = [name for name in name_samples(self.table.value()) if name != hit]
        self.gallery.show_proteins([*self._asked, hit, *others])
        self.bench.show_sample(hit)

    def _export(self) -> None:
        question, project = self._question, self.bench.project
        if question and project:
            ask_and_write_table(
                self, "ranking", lambda: project.add_predictions(question(project.queries(), None))
            )
