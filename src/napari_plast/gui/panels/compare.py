"""One measure of the cells, compared between conditions or proteins."""

from collections.abc import Callable
from functools import partial
from typing import Any, cast

import pandas as pd
from qtpy.QtWidgets import QCheckBox, QLineEdit, QWidget

from napari_plast.analysis.comparison import Comparison, Measure
from napari_plast.errors import PlastError
from napari_plast.gui.widgets.controls import Menu, make_label, make_note
from napari_plast.gui.widgets.saving import TableSaver
from napari_plast.gui.widgets.search_menu import MeasureMenu, name_measure
from napari_plast.gui.widgets.stage import StagedPanel
from napari_plast.gui.widgets.table import Table
from napari_plast.gui.wording import ITALICS
from napari_plast.gui.workbench import Workbench
from napari_plast.model import Sample
from napari_plast.project.project import Project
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
_PAIRINGS = {None: "Automatic", True: "Paired by name", False: "Unpaired"}


class ReportTick(QCheckBox):
    """Whether the comparison on view is among the workbench's ``reported``."""

    def __init__(self, bench: Workbench) -> None:
        super().__init__("Put this in the report and the Methods")
        self.setToolTip("They test and describe only the comparisons that you tick.")
        self._bench = bench
        self.clicked.connect(self._report)
        self.offer()

    def offer(self, key: object = None, compare: Callable[[], Comparison] | None = None) -> None:
        """Stand for the comparison that ``compare`` makes; with no arguments, for none."""
        self._key, self._compare = key, compare
        self.setChecked(key in self._bench.reported)
        self.setEnabled(compare is not None)

    def _report(self, is_wanted: bool) -> None:
        if is_wanted and self._compare is not None:
            self._bench.reported[self._key] = self._compare
        else:
            self._bench.reported.pop(self._key, None)


class ComparePanel(StagedPanel):
    """The SuperPlot, its table, and the cells of one protein's conditions."""

    def __init__(self, bench: Workbench) -> None:
        super().__init__(bench, "comparison", "Each dot is a cell: click one to go to it.")
        self.measure, self.protein, self.reference = MeasureMenu(), Menu(), Menu()
        self.cells = Menu({name: name for name in _CELLS})
        self.pairing = Menu(_PAIRINGS)
        self.pairing.setToolTip(
            "Pair replicates of one name only if they share a day or a culture."
        )
        for box in (self.measure, self.protein, self.reference, self.cells, self.pairing):
            box.activated.connect(self.invalidate)
        self.colours, self.italic = QLineEdit(), QLineEdit()
        self.colours.setPlaceholderText("Of the replicates, as teal, orange")
        self.italic.setPlaceholderText(ITALICS)
        for line in (self.colours, self.italic):
            line.editingFinished.connect(self._draw)
        self.result, self.notes, self.table = make_label(), make_note(), Table()
        self.reported, self.save_table = ReportTick(bench), TableSaver(self)
        self.save_cells = TableSaver(self, "Save each cell's value…")
        self.table.setMinimumHeight(130)
        self._form = self.add_form(
            {"Measure": self.measure, "Protein": self.protein, "Reference": self.reference}
        )
        self.add_fold("Cells, pairing and colours").add_form(
            {
                "Cells": self.cells,
                "Replicates": self.pairing,
                "Colours": self.colours,
                "In italics": self.italic,
            }
        )
        self.add(self.result)
        self.add(self.table, stretch=1)
        self.add(self.reported)
        self.add(self.save_table, self.save_cells)
        self.add(self.notes)
        self.comparison: Comparison | None = None
        self.drawn: SuperPlot | None = None
        self.zoom.directions = "y"
        self.table.chosen.connect(self._open)
        bench.opened.connect(self._forget)
        bench.pixel_size_changed.connect(self.work_out_again)
        bench.taught.connect(self.work_out_again)
        bench.selected.connect(self._follow_selection)

    def clear(self) -> None:
        super().clear()
        self.comparison = self.drawn = None
        self.table.setValue(pd.DataFrame())
        self.result.clear()
        self.notes.clear()
        for control in (self.reported, self.save_table, self.save_cells):
            control.offer()

    def ask(self, project: Project, queries: Queries) -> None:
        compare = partial(self._compare, project, queries)
        self.work_out(queries, "Listing the measures…", project.list_measures, compare)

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
        """Fill the menu. Many in several conditions would crowd a plot, so one is set."""
        names = sorted(queries.index.proteins, key=queries.display_name)
        if chosen is None and self.bench.has_many_proteins and queries.fit.conditions[1:]:
            selected = (queries.fit.samples.get(name) for name in self.bench.selection)
            chosen = next((one.protein for one in selected if one), names[0])
        proteins = {name: queries.display_name(name) for name in names}
        self.protein.offer({"": "All proteins", **proteins}, chosen)
        for part in (self.protein, self._form.labelForField(self.protein)):
            cast(QWidget, part).setVisible(len(names) > 1)
        return proteins

    def _compare(self, project: Project, queries: Queries, measures: list[Measure]) -> None:
        proteins = self._offer_proteins(queries, self.protein.value())
        conditions = {name: name for name in queries.fit.conditions if name}
        references = conditions if len(conditions) > 1 else proteins
        self.measure.offer_measures(measures)
        self.reference.offer({"": "Automatic", **references}, self.reference.value())
        measure, protein, reference = (
            box.value() for box in (self.measure, self.protein, self.reference)
        )
        cells, paired = self.cells.value(), self.pairing.value()
        compare = partial(
            project.comparison,
            measure,
            reference or None,
            proteins=[protein] if protein else (),
            paired=paired,
            **_CELLS[cells],
        )
        key = project.condition, measure, protein, reference, cells, paired
        self.work_out((queries, key), "Comparing…", compare, partial(self._show, key, compare))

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

    def _show(self, key: object, compare: Callable[[], Comparison], comparison: Comparison) -> None:
        self.comparison, table, name = comparison, comparison.table, comparison.measure.name
        self.reported.offer(key, compare)
        self.save_table.offer(name, table.copy)
        self.save_cells.offer(f"{name}-by-cell", comparison.cells.copy)
        self._draw()
        names = [name for name in ("protein", "condition") if table[name].nunique() > 1]
        # The reference's value is in its own row. It gets a column too only if it differs from
        # row to row, as when its images were matched to each sample's.
        is_repeated = table["reference_average"].dropna().isin(table["average"]).all()
        shown = [name for name in _SHOWN if name != "reference_average" or not is_repeated]
        self.table.setValue(word_comparison(comparison, [*(names or ["protein"]), *shown]))
        notes = [*_describe_left_out(table), *self._describe_choice(table), *table.attrs["notes"]]
        self.notes.setText("\n".join(notes))
        self.shared.setChecked(table["condition"].nunique() > 1)
        self._show_cells(find_surest(table))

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
        self.result.setText(describe_result(self.comparison, row))
        names = pd.Series(name_samples(table), table.index)
        is_shown = table["protein"].eq(chosen["protein"]) | (table["condition"].nunique() == 1)
        first = [name for name in (chosen["reference"], names[row]) if name in set(names)]
        listed = dict.fromkeys([*first, *names[is_shown & (table["cells"] > 0)]])
        self.gallery.show_strips([(name, project, name) for name in listed])

    def _find_cell(self, x: float, y: float) -> pd.Series | None:
        return self.drawn.find_cell(*self.axes.transData.transform((x, y))) if self.drawn else None


def _describe_left_out(table: pd.DataFrame) -> list[str]:
    """Repeat the notes on cells that were left out, since a narrow dock hides their column."""
    return [
        f"{name}: {remark} of this plot and table."
        for name, note in zip(name_samples(table), table["note"], strict=True)
        for remark in note.split("; ")
        if remark.endswith("left out")
    ]


def find_surest(table: pd.DataFrame) -> int:
    """Give the row of a comparison with the least P; where none has one, the first."""
    return int(table["p"].fillna(2).idxmin())


def describe_result(comparison: Comparison, number: int) -> str:
    """Say what one row of a comparison's table says, in a sentence."""
    row = comparison.table.loc[number]
    name, measure = Sample(row["protein"], row["condition"]).name, comparison.measure
    if pd.isna(effect := row["effect"]):
        return f"{name}: {row['note']}." if row["note"] else ""
    size = f"is {effect:.3g} times"
    if row["effect_type"] != "fold":
        size = f"differs by {effect:+.3g} from"
    interval = f" (95% CI {row['low']:.3g} to {row['high']:.3g})" if pd.notna(row["low"]) else ""
    tested = f"{name_p(comparison.table)} = {row['p_adjusted']:.2g}, {row['test']}"
    remarks = "; ".join(filter(None, [tested if pd.notna(row["p"]) else "", row["note"]]))
    basis = f"{name_measure(measure)}, by the {measure.average} of each replicate"
    n = f"n = {row['replicates']}"
    return f"{basis}: {name} ({n}) {size} {row['reference']}{interval}; {remarks}."
