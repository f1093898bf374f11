"""Stepping through the fields, and correcting their outlines."""

from functools import partial

import pandas as pd
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QCheckBox

from napari_plast.errors import PlastError
from napari_plast.gui.doubts import rate_fields
from napari_plast.gui.editing import CHECKED_KEY, DOUBT_KEY, NEXT_KEY, PREVIOUS_KEY, Editing
from napari_plast.gui.widgets.controls import (
    LazyPanel,
    Menu,
    enable,
    make_label,
    make_note,
    set_tip,
)
from napari_plast.gui.widgets.table import Table
from napari_plast.gui.widgets.toolbar import Toolbar
from napari_plast.gui.wording import GUESSED, NEEDS_OUTLINES, name_controls
from napari_plast.gui.workbench import Workbench

_COLUMNS = ["protein", "condition", "cells", "dropped", "doubt", "state", "field", "error"]
_LEGEND = (
    "Blue cells are kept. Orange ones are dropped; zoom in to read why. "
    "A line joins a bud to its mother."
)
_WHOLE = "These fields are measured whole, so there are no outlines to correct."
_NOT_RUN = "Press Run, and the fields are listed here for you to check."


class FieldsPanel(LazyPanel):
    """The tools, the list of fields, and the corrections that are set aside."""

    def __init__(self, bench: Workbench) -> None:
        super().__init__(bench)
        self.toolbar, self.hint, self.table = Toolbar(bench), make_note(), Table()
        self.doubtful_first, self.checked = (
            QCheckBox("Least sure first"),
            QCheckBox("Field is checked"),
        )
        set_tip(self.checked, f"All its outlines are right. ({CHECKED_KEY})")
        self.steps = [
            self.button("◀ Previous field", partial(bench.step_field, -1), PREVIOUS_KEY),
            self.button("Next field ▶", partial(bench.step_field, 1), NEXT_KEY),
        ]
        self.next_doubt = self.button(
            "Next unsure outline",
            bench.get_part(Editing).doubtful.show_next,
            f"In this field or another. ({DOUBT_KEY})",
        )
        for control in (*self.steps, self.next_doubt, self.checked, self.doubtful_first):
            control.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.aside, self.drawn_on = self.make_part(), Menu()
        self.aside.add(
            make_label(
                "Corrections of these fields are kept but not in use, since their images have "
                "changed. Reattach lays one on its field, or on the one on view if that is gone."
            )
        )
        self.aside.add(self.drawn_on, self.button("Reattach", self._reattach))
        # Fields' names often differ only at their ends, so a long one is cut in the middle.
        self.table.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.add(self.toolbar)
        self.add(*self.steps, self.next_doubt)
        self.add(self.checked, self.doubtful_first)
        self.add(self.table, stretch=1)
        self.add(self.hint)
        self.add(self.aside)
        self.aside.hide()
        self._may_have_aside = True
        bench.opened.connect(self._expect_aside)
        bench.remeasured.connect(self._expect_aside)
        self.table.chosen.connect(self._open)
        self.table.reordered.connect(self._follow_order)
        self.doubtful_first.toggled.connect(self._sort)
        self.checked.clicked.connect(bench.get_part(Editing).toggle_checked)
        bench.on_view.changed.connect(self._mark_field)
        self.refresh()

    def is_watched(self) -> bool:
        """Other fields than before need their order at once, since the keys follow it."""
        return super().is_watched() or not self.bench.order

    def refresh(self) -> None:
        """List the fields."""
        bench = self.bench
        fields, queries = bench.fields, bench.queries
        if fields.empty or bench.source is None or bench.experiment is None:
            self.hint.setText(_NOT_RUN)
            self.table.setValue(pd.DataFrame())
            self.aside.hide()
        else:
            is_whole = queries is not None and queries.fit.recipe.features.rows == "field"
            is_guessed = queries is not None and not queries.fit.recipe.has_true_outlines
            self.hint.setText(_WHOLE if is_whole else f"{_LEGEND} {GUESSED * is_guessed}")
            table = _tabulate(fields)
            self.table.setValue(table.drop(columns=_COLUMNS[2:6]) if is_whole else table)
            # A field that was just checked sinks in the list; Next must not follow it there.
            if set(bench.order) != set(fields["field"].tolist()):
                self._follow_order()
            if self._may_have_aside:
                self._may_have_aside = False
                bench.slow_jobs.start("set aside", bench.experiment.corrections, self._show_aside)
        self._mark_field()

    def _expect_aside(self, sample: str = "") -> None:
        """Look for set-aside corrections after a run, but not after one ``sample``'s edit."""
        self._may_have_aside |= not sample

    def _show_aside(self, corrections: pd.DataFrame) -> None:
        names = sorted(set(corrections.loc[~corrections["in_use"].astype(bool), "field"]))
        self.drawn_on.offer({name: name for name in names}, self.drawn_on.value())
        self.aside.setVisible(bool(names))

    def _reattach(self) -> None:
        bench, drawn_on = self.bench, self.drawn_on.value()
        experiment, on_view = bench.experiment, bench.on_view.id
        assert experiment is not None

        def work() -> str:
            # The whole experiment is searched, since the list may show only one condition.
            field: str = drawn_on if drawn_on in set(experiment.fields()["field"]) else on_view
            if not field:
                raise PlastError(f"{drawn_on} is gone; open the field that has its images now.")
            experiment.reattach(field, drawn_on)
            return field

        def show(field: str) -> None:
            bench.say(
                f"The correction is on {field} again. Look whether it fits; Automatic takes it off."
            )
            bench.remeasured.emit("")
            bench.reload(stay=True)
            bench.show_field(field)

        bench.project_jobs.start("reattach", work, show)

    def _sort(self, doubtful_first: bool) -> None:
        self.table.sort_by("doubt" if doubtful_first else "field", not doubtful_first)

    def _follow_order(self) -> None:
        self.bench.order = list(self.table.value().get("field", ()))
        self._mark_field()

    def _open(self, row: pd.Series) -> None:
        self.bench.clear_message()
        self.bench.show_field(row["field"])

    def _mark_field(self) -> None:
        on_view, shown = self.bench.on_view, self.table.value().get("field", pd.Series()).tolist()
        if on_view.id in shown:
            self.table.selectRow(shown.index(on_view.id))
        for button in self.steps:
            enable(button, "" if shown else _NOT_RUN)
        for control in (self.next_doubt, self.checked):
            enable(control, "" if on_view.editor.outlines else NEEDS_OUTLINES)
        self.checked.setChecked(bool(on_view.view and on_view.view.checked))


def _tabulate(fields: pd.DataFrame) -> pd.DataFrame:
    state = fields["corrected"].map({True: "edited", False: ""})
    state = state.mask(fields["checked"], "✓ checked") if "checked" in fields else state
    table = fields.assign(
        doubt=rate_fields(fields).round(2),
        state=state.mask(fields["error"] != "", "failed"),
        error=[error and name_controls(error) for error in fields["error"].tolist()],
    )
    table = table[[name for name in _COLUMNS if name in table]]
    # A dock has no room for a column that is the same for all fields.
    alike = [
        name for name in ("protein", "condition") if name in table and table[name].nunique() == 1
    ]
    return table.drop(columns=alike if fields["error"].any() else [*alike, "error"])
