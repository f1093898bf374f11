"""One measure of the cells, compared between conditions or proteins."""

from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd
from qtpy.QtWidgets import QCheckBox, QFormLayout, QLineEdit

from napari_plast.analysis.comparison import Comparison, Measure
from napari_plast.errors import PlastError
from napari_plast.gui.widgets.controls import Menu, Table, enable, make_label, make_note
from napari_plast.gui.widgets.saving import ask_and_write_table
from napari_plast.gui.widgets.search_menu import MeasureMenu, name_measure
from napari_plast.gui.widgets.stage import StagedPanel
from napari_plast.gui.wording import NEEDS_PROFILES
from napari_plast.gui.workbench import Workbench
from napari_plast.model import Sample
from napari_plast.project.search.queries import Queries, name_samples
from napari_plast.report.figures import plan_comparison
from napari_plast.report.superplot import SuperPlot
from napari_plast.report.tables import name_p, word_comparison

_SHOWN = ["cells", "average", "reference_average", "effect", "p_adjusted", "note"]
_CELLS: dict[str, dict[str, Any]] = {
    "All cells": {},
    "With a bud": {"budded": True},
    "With no bud": {"budded": False},
    "Brighter than the background": {"expressing": True},
}
_PAIRINGS = {"Automatic": None, "Paired by name": True, "Unpaired": False}


class ComparePanel(StagedPanel):
    """The SuperPlot, its table, and the cells of one protein's conditions."""

    def __init__(self, bench: Workbench) -> None:
        super().__init__(bench, "comparison", "Each dot is a cell: click one to go to it.")
        self.measure, self.protein, self.reference = MeasureMenu(), Menu(), Menu()
        self.cells = Menu({name: name for name in _CELLS})
        self.pairing = Menu({name: name for name in _PAIRINGS})
        self.pairing.setToolTip(
            "Pair replicates of one name only if they share a day or a culture."
        )
        boxes = self.measure, self.protein, self.reference, self.cells, self.pairing
        titles = "Measure", "Protein", "Reference", "Cells", "Replicates"
        form, rarer = QFormLayout(), QFormLayout()
        for title, box in zip(titles, boxes, strict=True):
            box.setMaxVisibleItems(24)
            box.activated.connect(self.invalidate)
            (form if box in boxes[:3] else rarer).addRow(title, box)
        self.colours, self.italic = QLineEdit(), QLineEdit()
        self.colours.setPlaceholderText("Of the replicates, as teal, orange")
        self.italic.setPlaceholderText("Words, besides ste5Δ and such")
        for title, line in (("Colours", self.colours), ("In italics", self.italic)):
            line.editingFinished.connect(self._draw)
            rarer.addRow(title, line)
        self.reported = QCheckBox("Put this in the report and the Methods")
        self.reported.setToolTip("They test and describe only the comparisons that you tick.")
        self.reported.clicked.connect(self._report)
        self._asked: tuple[object, Callable[[], Comparison]] | None = None
        for one in (form, rarer):
            one.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        self.result, self.notes, self.table = make_label(), make_note(), Table()
        self.saves = {
            part: self.button(text, partial(self._save_table, part))
            for part, text in (("table", "Save table…"), ("cells", "Save each cell's value…"))
        }
        self.table.setMinimumHeight(130)
        self.column.addLayout(form)
        self.add_fold("Cells, pairing and colours").column.addLayout(rarer)
        self.add(self.result)
        self.add(self.table, stretch=1)
        self.add(self.reported)
        self.add(*self.saves.values())
        self.add(self.notes)
        self.comparison: Comparison | None = None
        self.drawn: SuperPlot | None = None
        self.zoom.directions = "y"
        self.table.chosen.connect(self._open)
        bench.opened.connect(self._forget)
        bench.pixel_size_changed.connect(self.work_out_again)
        bench.taught.connect(self.work_out_again)
        bench.selected.connect(self._follow_selection)

    def refresh(self) -> None:
        project, queries = self.bench.project, self.bench.queries
        self._set_comparison(None)
        self.notes.setText("" if queries else NEEDS_PROFILES)
        if project is None or queries is None:
            self.tell(NEEDS_PROFILES)
        else:
            self.work_out(queries, "Listing the measures…", project.list_measures, self._compare)

    def describe(self, x: float, y: float) -> str:
        cell = self._find_cell(x, y)
        return "" if cell is None else f"{cell['field']}, cell {cell['cell']}: {cell['value']:.3g}"

    def click(self, x: float, y: float) -> None:
        cell = self._find_cell(x, y)
        if cell is not None and self.bench.source is not None:
            self.bench.say(self.describe(x, y))
            if cell["cell"]:
                self.bench.show_cell(cell["field"], int(cell["cell"]))
            else:
                self.bench.show_field(cell["field"])
            self.left.emit()

    def _forget(self) -> None:
        for box in (self.measure, self.protein, self.reference):
            box.offer({})
        self.cells.setCurrentIndex(0)
        self.pairing.setCurrentIndex(0)

    def _follow_selection(self) -> None:
        queries, names = self.bench.queries, self.bench.selection
        if queries and names and self.protein.value():
            protein = queries.fit.samples[queries.require_sample(names[0])].protein
            self._offer_proteins(queries, protein)
            self.invalidate()

    def _offer_proteins(self, queries: Queries, chosen: str | None) -> dict[str, str]:
        """A proteome's conditions start on one protein: the selected, or else the first."""
        names = sorted(queries.index.proteins, key=queries.display_name)
        if chosen is None and self.bench.has_many_proteins and queries.fit.conditions[1:]:
            selected = (queries.fit.samples.get(name) for name in self.bench.selection)
            chosen = next((one.protein for one in selected if one), names[0])
        proteins = {name: queries.display_name(name) for name in names}
        self.protein.offer({"": "All proteins", **proteins}, chosen)
        return proteins

    def _compare(self, measures: list[Measure]) -> None:
        project, queries = self.bench.project, self.bench.queries
        assert project is not None
        assert queries is not None
        proteins = self._offer_proteins(queries, self.protein.value())
        conditions = {name: name for name in queries.fit.conditions if name}
        references = conditions if len(conditions) > 1 else proteins
        self.measure.offer_measures(measures)
        self.reference.offer({"": "Automatic", **references}, self.reference.value())
        measure, protein, reference = (
            box.value() for box in (self.measure, self.protein, self.reference)
        )
        cells, paired = self.cells.currentText(), _PAIRINGS[self.pairing.currentText()]
        compare = partial(
            project.comparison,
            measure,
            reference or None,
            proteins=[protein] if protein else (),
            paired=paired,
            **_CELLS[cells],
        )
        key = project.condition, measure, protein, reference, cells, paired
        self._asked = key, compare
        self.reported.setChecked(key in self.bench.reported)
        self.work_out((queries, key), "Comparing…", compare, self._set_comparison)

    def _report(self, is_wanted: bool) -> None:
        if self._asked is not None:
            key, compare = self._asked
            self.bench.reported.pop(key, None)
            self.bench.reported |= {key: compare} if is_wanted else {}

    def _draw(self) -> None:
        if self.comparison is None:
            return
        colours, italic = (
            one.text().replace(",", " ").split() for one in (self.colours, self.italic)
        )
        try:
            plot = plan_comparison(self.comparison, colours, italic)
        except PlastError as error:
            self.bench.warn(str(error))
            plot = plan_comparison(self.comparison, (), italic)
        self.drawn = self.show_plot(plot)

    def _set_comparison(self, comparison: Comparison | None) -> None:
        self.comparison, self.drawn = comparison, None
        for button in self.saves.values():
            enable(button, "" if comparison else "There is no comparison to save yet.")
        self.reported.setEnabled(comparison is not None)
        if comparison is None:
            self.table.setValue(pd.DataFrame())
            self.result.clear()
            self.gallery.show_strips([])
            return
        table = comparison.table
        self._draw()
        names = [name for name in ("protein", "condition") if table[name].nunique() > 1]
        self.table.setValue(word_comparison(comparison, [*(names or ["protein"]), *_SHOWN]))
        notes = [*_describe_left_out(table), *self._describe_choice(table), *table.attrs["notes"]]
        self.notes.setText("\n".join(notes))
        self.shared.setChecked(table["condition"].nunique() > 1)
        self._show_cells(table["p"].fillna(2).idxmin())

    def _describe_choice(self, table: pd.DataFrame) -> list[str]:
        if self.cells.currentIndex() == 0:
            return []
        fields = self.bench.fields
        kept = fields["cells"][pd.Index(name_samples(fields)).isin(name_samples(table))].sum()
        return [f"{table['cells'].sum():,} of {kept:,} cells are of this kind and have a value."]

    def _open(self, row: pd.Series) -> None:
        assert self.comparison is not None
        names = [name for name in ("protein", "condition") if name in row]
        self._show_cells(self.comparison.table[names].eq(row[names]).all(axis=1).idxmax())

    def _show_cells(self, row: int) -> None:
        """Show a sample beside its protein's other conditions, or else beside the other samples."""
        project = self.bench.experiment
        if project is None or self.comparison is None:
            return
        table = self.comparison.table
        chosen = table.loc[row]
        self.result.setText(_describe_result(chosen, self.comparison))
        names = pd.Series(name_samples(table), table.index)
        is_shown = table["protein"].eq(chosen["protein"]) | (table["condition"].nunique() == 1)
        first = [name for name in (chosen["reference"], names[row]) if name in set(names)]
        listed = dict.fromkeys([*first, *names[is_shown & (table["cells"] > 0)]])
        self.gallery.show_strips([(name, project, name) for name in listed])

    def _find_cell(self, x: float, y: float) -> pd.Series | None:
        return self.drawn.find_cell(*self.axes.transData.transform((x, y))) if self.drawn else None

    def _save_table(self, part: str) -> None:
        if self.comparison is not None:
            name = self.comparison.measure.name + ("-by-cell" if part == "cells" else "")
            ask_and_write_table(self, name, getattr(self.comparison, part).copy)


def _describe_left_out(table: pd.DataFrame) -> list[str]:
    """The table's last column says this too, but is out of sight in a narrow dock."""
    return [
        f"{name}: {remark} of this plot and table."
        for name, note in zip(name_samples(table), table["note"], strict=True)
        for remark in note.split("; ")
        if remark.endswith("left out")
    ]


def _describe_result(row: pd.Series, comparison: Comparison) -> str:
    name, measure = Sample(row["protein"], row["condition"]).name, comparison.measure
    if pd.isna(row["effect"]):
        return f"{name}: {row['note']}." if row["note"] else ""
    size = (
        f"{row['effect']:.3g} times"
        if row["effect_type"] == "fold"
        else f"{row['effect']:+.3g} from"
    )
    interval = f" (95% CI {row['low']:.3g} to {row['high']:.3g})" if pd.notna(row["low"]) else ""
    tested = f"{name_p(comparison.table)} = {row['p_adjusted']:.2g}, {row['test']}"
    remarks = "; ".join(filter(None, [tested if pd.notna(row["p"]) else "", row["note"]]))
    basis = f"{name_measure(measure)}, by the {measure.average} of each replicate"
    n = f"n = {row['replicates']}"
    return f"{basis}: {name} ({n}) is {size} {row['reference']}{interval}; {remarks}."
