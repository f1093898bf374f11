"""What the file names mean, and the samples that they give."""

from collections import defaultdict
from functools import partial
from typing import Any

import pandas as pd
from qtpy.QtWidgets import QCheckBox, QTableView

from napari_plast.gui.widgets.controls import Menu, Panel, enable, make_label, make_note, remove
from napari_plast.gui.widgets.table import Table
from napari_plast.gui.workbench import Workbench
from napari_plast.io.screen.names.naming import Meaning
from napari_plast.model import Field, Sample
from napari_plast.project.pipeline.screen_summary import list_columns
from napari_plast.project.sources import list_readings

_MEANINGS = {meaning: meaning.value for meaning in Meaning} | {Meaning.Z: "Z plane"}
_IN_A_ROW = 4


class NamePanel(Panel):
    """One file's name in its parts, each with a menu for what it means."""

    def __init__(self, bench: Workbench) -> None:
        super().__init__(bench, margin=0)
        self.reset = self.button("Reset", partial(self._use, None), "Read the names automatically.")
        self.add_heading("What the file names say", self.reset)
        self.menus: dict[int, Menu] = {}
        self._parts: list[Any] = []
        self._example: object = ()
        self._grid = self.add_grid(_IN_A_ROW)
        self.add(make_note("Change these only if the samples below are wrong."))
        bench.screen_found.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        bench = self.bench
        example = bench.preview.example if bench.preview else ()
        has_pattern = bool(bench.settings.input.pattern)
        self.setVisible(bool(example) or has_pattern)
        enable(self.reset, "" if has_pattern else "The names are read automatically.")
        if bench.is_looking and bench.preview:
            return
        if example == self._example:
            # If a choice was refused, the menus go back to how the name is really read.
            for at, menu in self.menus.items():
                menu.offer(_MEANINGS, example[at].meaning)
            return
        self._example = example
        remove(self._parts)
        self.menus = {}
        for number, at in enumerate(at for at, part in enumerate(example) if part.meaning):
            text = example[at].text
            is_folder = any(
                "/" in part.text and not part.meaning for part in example[at + 1 : at + 2]
            )
            label = make_label(f"{text}/" if is_folder else text)
            menu = Menu(_MEANINGS, example[at].meaning)
            menu.activated.connect(self.guard(partial(self._mark, at, menu)))
            row, column = divmod(number, _IN_A_ROW)
            self._grid.addWidget(label, 2 * row, column)
            self._grid.addWidget(menu, 2 * row + 1, column)
            self._parts += [label, menu]
            self.menus[at] = menu

    def _mark(self, at: int, menu: Menu) -> None:
        from napari_plast.io.screen.names.file_patterns import make_pattern

        assert self.bench.preview is not None
        parts, meaning = list(self.bench.preview.example), menu.value()
        # The names are read in the background, so the menus may be ahead of the example.
        for other, box in self.menus.items():
            # A name has one protein, so the part that was the protein until now is ignored.
            if other != at and box.value() is meaning is Meaning.PROTEIN:
                box.offer(_MEANINGS, Meaning.IGNORE)
            parts[other] = parts[other]._replace(meaning=box.value())
        self._use(make_pattern(parts))

    def _use(self, pattern: str | None) -> None:
        self.bench.change_settings({"input": {"pattern": pattern}})


class SamplesPanel(Panel):
    """The samples, or their fields. Proteins and conditions can be typed over."""

    def __init__(self, bench: Workbench) -> None:
        super().__init__(bench, margin=0)
        self.table, self.by_field = Table(("protein", "condition")), QCheckBox("Each field")
        self.table.setSelectionMode(QTableView.SelectionMode.ExtendedSelection)
        self.table.setMinimumHeight(110)
        self.add_heading("Samples (double-click to rename)", self.by_field)
        self.add(self.table, stretch=1)
        self._groups: dict[str, list[Field]] = {}
        self.by_field.toggled.connect(self._refresh)
        self.table.chosen.connect(self._show)
        self.table.edited.connect(lambda *edit: self.guard(partial(self._rename, *edit))())
        bench.screen_found.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        screen, source = self.bench.screen, self.bench.source
        self.setVisible(screen is not None)
        if screen is None or source is None:
            self.table.setValue(pd.DataFrame())
            return
        if self.by_field.isChecked():
            self._groups = {field.id: [field] for field in screen.fields}
            table = pd.DataFrame(list_columns(screen, source))
            if "condition" not in table:
                table.insert(1, "condition", "")
        else:
            samples = defaultdict(list)
            for field in screen.fields:
                samples[field.sample].append(field)
            self._groups = {fields[0].id: fields for fields in samples.values()}
            rows = [(*sample, len(fields), fields[0].id) for sample, fields in samples.items()]
            table = pd.DataFrame(rows, columns=["protein", "condition", "fields", "first field"])
        self.table.setValue(table)

    def _list_fields(self, row: pd.Series) -> list[Field]:
        return self._groups[row["field" if self.by_field.isChecked() else "first field"]]

    def _rename(self, row: int, column: str, text: str) -> None:
        """Give the typed protein or condition to the fields of all selected rows."""
        renamed, selected = dict(self.bench.settings.input.renamed), self.table.list_selected()
        for number in selected if row in selected else [row]:
            for field in self._list_fields(self.table.value().iloc[number]):
                # The screen may not show the last name that was typed yet.
                sample = Sample(*renamed.get(field.id, field.sample))
                renamed[field.id] = sample._replace(**{column: text})
        self.bench.change_settings(
            {"input": {"renamed": {k: tuple(v) for k, v in renamed.items()}}}
        )
        self.bench.keep_settings()

    def _show(self, row: pd.Series) -> None:
        bench, field = self.bench, self._list_fields(row)[0]
        held = list_readings(bench.folder).get(bench.reading) if bench.reading else None
        if held and held.prefix + field.id in set(bench.fields.get("field", ())):
            bench.show_field(held.prefix + field.id)
        else:
            bench.show_unmeasured(field)
