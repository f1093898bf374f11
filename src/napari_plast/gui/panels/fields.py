"""Stepping through the fields, and correcting their outlines."""

from functools import partial

import pandas as pd
from qtpy.QtWidgets import QCheckBox, QGridLayout

from napari_plast.gui.viewer.tools import TOOLS
from napari_plast.gui.widgets.controls import Panel, Table, enable, make_label
from napari_plast.gui.workbench import AUTOMATIC_KEY, NEXT_KEY, PREVIOUS_KEY, Workbench

_COLUMNS = ["protein", "cells", "dropped", "doubt", "corrected", "field", "error"]


class FieldsPanel(Panel):
    """The list of fields, and the tools."""

    def __init__(self, bench: Workbench) -> None:
        super().__init__(bench)
        self.hint = make_label("Run the screen, and its fields are listed here for you to check.")
        self.table, self.doubtful_first = Table(), QCheckBox("Doubtful first")
        self.add(self.hint)
        self.add(self.table, stretch=1)
        self.add(
            self.button("Previous", partial(bench.step_field, -1), PREVIOUS_KEY),
            self.button("Next", partial(bench.step_field, 1), NEXT_KEY),
            self.doubtful_first,
        )
        self.tools = {
            name: self.button(
                name, partial(bench.on_view.tools.choose, name), f"{tool.hint} ({tool.key})"
            )
            for name, tool in TOOLS.items()
        }
        self.edits = [
            *self.tools.values(),
            self.button("Brush", partial(bench.on_view.tools.paint, "paint"), "napari's brush (2)"),
            self.button(
                "Eraser", partial(bench.on_view.tools.paint, "erase"), "napari's eraser (1)"
            ),
            self.button("Undo", partial(bench.on_view.editor.step, -1), "Ctrl-Z"),
            self.button("Redo", partial(bench.on_view.editor.step, 1), "Ctrl-Shift-Z"),
            self.button(
                "Automatic",
                partial(bench.on_view.editor.apply, None),
                f"Go back to the automatic outlines ({AUTOMATIC_KEY})",
            ),
        ]
        grid = QGridLayout()
        for number, button in enumerate(self.edits):
            button.setCheckable(button in self.tools.values())
            grid.addWidget(button, *divmod(number, 3))
        self.column.addLayout(grid)
        self.table.chosen.connect(self._open)
        self.table.reordered.connect(self._follow_order)
        self.doubtful_first.toggled.connect(self._sort)
        bench.on_view.tools.chosen.connect(self._mark_tool)
        bench.results_changed.connect(self._refresh)
        bench.on_view.changed.connect(self._mark_field)
        self._refresh()

    def _refresh(self) -> None:
        fields = self.bench.fields
        has_fields = len(fields) > 0 and self.bench.source is not None
        self.hint.setVisible(not has_fields)
        if has_fields:
            doubt = (1 - fields["confidence"]).fillna(0)
            doubt = doubt.mask(fields["done"] & (fields["cells"] == 0), 1).mask(
                fields["corrected"], 0
            )
            self.table.setValue(fields.assign(doubt=doubt.round(3))[_COLUMNS])
            # A field that was just corrected sinks in the list; Next must not follow it there.
            if set(self.bench.order) != set(fields["field"]):
                self._follow_order()
        else:
            self.table.setValue(pd.DataFrame())
        self._mark_field()

    def _sort(self, doubtful_first: bool) -> None:
        self.table.sort_by("doubt" if doubtful_first else "field", not doubtful_first)

    def _follow_order(self) -> None:
        self.bench.order = list(self.table.value().get("field", ()))
        self._mark_field()

    def _open(self, row: pd.Series) -> None:
        self.bench.show_field(row["field"])

    def _mark_field(self) -> None:
        shown = list(self.table.value().get("field", ()))
        if self.bench.on_view.id in shown:
            self.table.selectRow(shown.index(self.bench.on_view.id))
        for button in self.edits:
            enable(
                button,
                ""
                if self.bench.on_view.editor.outlines
                else "Open a field that has outlines first.",
            )
        self._mark_tool(self.bench.on_view.tools.name)

    def _mark_tool(self, chosen: str) -> None:
        for name, button in self.tools.items():
            button.setChecked(name == chosen)
