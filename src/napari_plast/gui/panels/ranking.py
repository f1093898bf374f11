"""The ranking of similar proteins, with their cells."""

from collections.abc import Callable
from functools import lru_cache, partial

import pandas as pd

from napari_plast.gui.widgets.controls import Menu, Panel, enable, make_note
from napari_plast.gui.widgets.gallery import Gallery
from napari_plast.gui.widgets.layer_input import ask_layers
from napari_plast.gui.widgets.names import NameBox
from napari_plast.gui.widgets.saving import TableSaver
from napari_plast.gui.widgets.table import Table, put_first
from napari_plast.gui.wording import NEEDS_PROFILES
from napari_plast.gui.workbench import Workbench
from napari_plast.model import FieldImages
from napari_plast.patterns.compartments import BUILT_IN, CATALOG
from napari_plast.project.search.queries import Queries, name_samples

_SHOWN = 100
_INVITATION = "Type a protein's name, and those that look most like it are listed."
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
_SOURCES = {BUILT_IN: "pattern", CATALOG: "likeness"}
Question = Callable[[Queries, int | None], pd.DataFrame]


class RankingPanel(Panel):
    """Search by proteins, by a compartment, or by the image in the viewer."""

    def __init__(self, bench: Workbench) -> None:
        super().__init__(bench)
        self.query, self.compartment = NameBox("One or more proteins, then Enter"), Menu()
        self.by_image = self.button(
            "By image…", self._search_image, "Search by the layers in the viewer."
        )
        self.export = TableSaver(self, "Save ranking…", "All samples, not only those listed.")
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
        self.export.offer()
        self.hint.setText(_INVITATION)
        self.query.clear()
        self.table.setValue(pd.DataFrame())
        self.gallery.show_proteins([])

    def _refresh(self) -> None:
        queries = self.bench.queries
        for control in (self.query, self.compartment, self.by_image):
            enable(control, "" if queries else NEEDS_PROFILES)
        compartments = queries.scorer.compartments if queries and queries.can_score else []
        names = {"": "Compartment"} | {name: name for name in compartments}
        self.compartment.offer(names, self.compartment.value())
        self.compartment.setVisible(bool(compartments))
        self.query.offer(queries)
        if self._question is None:
            self.hint.setText(_INVITATION if queries else NEEDS_PROFILES)
        else:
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

    def _search_compartment(self) -> None:
        if name := self.compartment.value():
            self.query.clear()
            self._ask(lambda queries, top: queries.search_compartment(name, top))

    def _search_image(self) -> None:
        from napari_plast.project.search.new_images import profile_images

        queries = self.bench.queries
        if queries and (chosen := ask_layers(self, self.bench.viewer)):
            self.query.clear()
            self.hint.setText("Measuring the image…")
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

        def rank(top: int | None) -> pd.DataFrame:
            return project.add_predictions(question(queries, top))

        def show(table: pd.DataFrame) -> None:
            notes = table.attrs.get("notes", ())
            if queries.fit.recipe.features.rows == "field":
                table = table.rename(columns={"cells": "fields"})
            flags = table.select_dtypes(bool)
            table = table.drop(columns=["rank", *flags.columns[~flags.any()]], errors="ignore")
            table = table.replace({"compartment_source": _SOURCES}).round({"dissimilarity": 3})
            self.table.setValue(put_first(table, _FIRST_COLUMNS))
            self.gallery.show_proteins([*proteins, *name_samples(table)])
            self.export.offer("ranking", partial(rank, None))
            self.hint.setText(" ".join(["The most alike come first.", *notes]))

        self.bench.jobs.start("search", partial(rank, _SHOWN), show)

    def _open_hit(self, row: pd.Series) -> None:
        hit = name_samples(row.to_frame().T)[0]
        others = [name for name in name_samples(self.table.value()) if name != hit]
        self.gallery.show_proteins([*self._asked, hit, *others])
        self.bench.show_sample(hit)
