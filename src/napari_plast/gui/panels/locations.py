"""The results at a glance: every sample with its compartment and its typical cells."""

from functools import partial
from math import nan
from typing import Any, cast

import pandas as pd
from qtpy.QtCore import QSize, Qt
from qtpy.QtGui import QPainter, QPixmap
from qtpy.QtWidgets import QLineEdit, QTableView

from napari_plast.gui.jobs import make_delay
from napari_plast.gui.widgets.controls import Panel, is_seen, make_note
from napari_plast.gui.widgets.gallery import to_pixmap
from napari_plast.gui.widgets.table import Table
from napari_plast.gui.wording import NEEDS_CATALOG
from napari_plast.gui.workbench import Workbench
from napari_plast.model import Sample
from napari_plast.patterns.calling import Location, NoCall
from napari_plast.patterns.compartments import CATALOG
from napari_plast.project.outputs.pictures import CellPicture
from napari_plast.project.project import Project
from napari_plast.project.search.queries import Queries

_SIDE, _CELLS = 44, 3
_STRIP = _CELLS * (_SIDE + 1)
# The box for filtering is hidden unless there are more samples than this.
_FEW = 4
_WIDTHS = {"sample": 104, "compartment": 112, "confidence": 42, "typical cells": _STRIP}
_WAITING = "reading its cells…"
# Of more samples than this, only the rows in view are worked out.
_ALL_AT_ONCE = 200
_NOT_YEAST = f"Only yeast's patterns are recognised by themselves. {NEEDS_CATALOG}"
_HINT = "Click a row for its chart."


class LocationsPanel(Panel):
    """A row per sample. The selected rows are the workbench's selection."""

    def __init__(self, bench: Workbench) -> None:
        super().__init__(bench)
        self.filter, self.table, self.hint = QLineEdit(), Table(), make_note()
        self.filter.setPlaceholderText("Filter by protein, condition or compartment")
        self.filter.setClearButtonEnabled(True)
        self.table.setSelectionMode(QTableView.SelectionMode.ExtendedSelection)
        self.table.setWordWrap(True)
        self.table.setIconSize(QSize(_STRIP, _SIDE))
        cast(Any, self.table.verticalScrollBar()).valueChanged.connect(self._fill_soon)
        self.add(self.filter)
        self.add(self.table, stretch=100)
        self.add(self.hint)
        self.pictures: dict[Sample, list[CellPicture]] = {}
        self._rows = pd.DataFrame()
        self._samples: dict[str, tuple[Sample, str]] = {}
        self._calls: dict[Sample, dict[str, object]] = {}
        self._is_stale = True
        self._soon = make_delay(self, self._fill)
        self.filter.textChanged.connect(self._show_rows)
        self.table.reordered.connect(self._show_rows)
        self.table.clicked.connect(self._choose)
        self.table.activated.connect(self._choose)
        bench.opened.connect(self._empty)
        bench.remeasured.connect(self._forget)
        bench.results_changed.connect(self._invalidate)
        self._invalidate()

    def paintEvent(self, event: Any) -> None:
        if self._is_stale or not self.bench.picture_jobs.awaits("location"):
            self._fill_soon()

    def _fill_soon(self) -> None:
        self._soon.start(0)

    def _empty(self) -> None:
        self._forget()
        self._rows, self._samples = pd.DataFrame(), {}
        self.table.setValue(self._rows)

    def _forget(self, name: str = "") -> None:
        self.bench.picture_jobs.drop("location")
        for known in (self._calls, self.pictures):
            for sample in [sample for sample in known if name in ("", sample.name)]:
                del known[sample]

    def _invalidate(self) -> None:
        self.setHidden(self.bench.queries is None)
        self._is_stale = True
        self._fill_soon()

    def _fill(self) -> None:
        """List the samples, or work out the next row that lacks something."""
        bench = self.bench
        if bench.project is None or bench.queries is None or not is_seen(self):
            return
        if self._is_stale:
            self._is_stale = False
            work = partial(_list_samples, bench.fields, bench.queries, bench.condition)
            bench.picture_jobs.start("samples", work, self._adopt)
        elif bench.source and not any(map(bench.picture_jobs.awaits, ("samples", "location"))):
            names = list(self.table.value().get("sample", ()))
            top = max(self.table.rowAt(0), 0)
            in_view = names[top : top + self.table.height() // _SIDE + 1]
            wanted = [*in_view, *(self._samples if len(self._samples) <= _ALL_AT_ONCE else ())]
            if name := next((n for n in wanted if self._samples[n][0] not in self._calls), ""):
                sample, profile = self._samples[name]
                work = partial(_locate, bench.project, sample, profile, bench.shows_yeast)
                refuse = partial(self._learn, name, sample, None, [])
                bench.picture_jobs.start(
                    "location", work, lambda found: self._learn(name, sample, *found), refuse
                )

    def _adopt(self, rows: pd.DataFrame) -> None:
        self._rows = rows.set_index("sample", drop=False)
        self._samples = dict(
            zip(rows["sample"], zip(rows["key"], rows["profile"], strict=True), strict=True)
        )
        bench = self.bench
        can_name = bench.shows_yeast or (bench.queries and bench.queries.can_score)
        self.hint.setText(_HINT if can_name else _NOT_YEAST)
        self.filter.setVisible(len(rows) > _FEW or bool(self.filter.text()))
        # A project that was imported from a table has no pictures to make room for.
        height = _SIDE if bench.source else self.fontMetrics().height()
        cast(Any, self.table.verticalHeader()).setDefaultSectionSize(height + 6)
        self._show_rows()

    def _describe(self, row: Any) -> dict[str, object]:
        """Give a row's compartment and confidence: by known proteins if they name one."""
        call = self._calls.get(row.key)
        if row.source == CATALOG:
            agrees = call is not None and call["compartment"] == row.compartment
            confidence = call["confidence"] if call and agrees else nan
            return {"compartment": f"{row.compartment} (like known ones)", "confidence": confidence}
        waiting = _WAITING if self.bench.shows_yeast else "none"
        return call or {"compartment": row.compartment or waiting, "confidence": nan}

    def _show_rows(self) -> None:
        if self._rows.empty:
            return
        described = pd.DataFrame(map(self._describe, self._rows.itertuples()), self._rows.index)
        table = self._rows[["sample"]].join(described)
        if self.bench.source is None:
            table = table.drop(columns="confidence")
        else:
            table["typical cells"] = pd.Series("", table.index, object)
        text = self.filter.text().strip()
        words = table["sample"] + " " + table["compartment"]
        self.table.setValue(
            table[words.str.contains(text, case=False, regex=False)].reset_index(drop=True)
        )
        for number, column in enumerate(table.columns):
            self.table.setColumnWidth(number, _WIDTHS[column])
        for row, name in enumerate(self.table.value()["sample"]):
            if pictures := self.pictures.get(self._samples[name][0]):
                self.table.put(row, "typical cells", _line_up(pictures))
        self._fill_soon()

    def _learn(
        self,
        name: str,
        sample: Sample,
        location: Location | None,
        pictures: list[CellPicture],
        reason: str = "",
    ) -> None:
        self._calls[sample] = (
            _word_call(location) if location else {"compartment": reason, "confidence": nan}
        )
        self.pictures[sample] = pictures
        if name in (names := list(self.table.value()["sample"])):
            values = self._describe(next(self._rows.loc[[name]].itertuples()))
            for column, value in (values | {"typical cells": _line_up(pictures)}).items():
                self.table.put(names.index(name), column, value)
        self._fill()

    def _choose(self) -> None:
        bench, names = self.bench, self.table.value()["sample"]
        chosen = [self._samples[names[row]] for row in self.table.list_selected()]
        bench.clear_message()
        bench.select([profile for _, profile in chosen if profile])
        if len(chosen) == 1 and not chosen[0][1]:
            bench.show_sample(chosen[0][0].name)


def _list_samples(fields: pd.DataFrame, queries: Queries, condition: str | None) -> pd.DataFrame:
    """Give each sample's shown name, ``key``, ``profile`` if it has one, and known compartment."""
    conditions = fields.get("condition", [""] * len(fields))
    samples = sorted({Sample(*pair) for pair in zip(fields["protein"], conditions, strict=True)})
    names = [sample.name if condition is None else sample.protein for sample in samples]
    known = queries.add_compartments(queries.fit.trust[["protein"]]).set_index("protein")
    known = known.reindex(names, columns=["compartment", "compartment_source"], fill_value="")
    shown = pd.Series(
        [queries.display_name(name) if name in queries.fit.samples else name for name in names]
    )
    return pd.DataFrame(
        {
            "sample": shown.mask(shown.duplicated(keep=False), pd.Series(names)),
            "key": samples,
            "profile": [name if name in queries.fit.samples else "" for name in names],
            "compartment": known["compartment"].to_numpy(),
            "source": known["compartment_source"].to_numpy(),
        }
    )


def _word_call(location: Location) -> dict[str, object]:
    if location.reason == NoCall.UNSURE:
        words = f"unsure; perhaps {location.compartment}"
    elif location.call != location.compartment or not location.call:
        return {"compartment": location.call or f"none: {location.reason}", "confidence": nan}
    else:
        words = location.call
    return {"compartment": words, "confidence": round(location.confidence, 2)}


def _locate(
    project: Project, sample: Sample, profile: str, is_yeast: bool
) -> tuple[Location | None, list[CellPicture]]:
    location = project.locations(sample.name).samples[sample] if is_yeast else None
    return location, project.typical_cells(profile, _CELLS) if profile else []


def _line_up(pictures: list[CellPicture]) -> QPixmap:
    strip = QPixmap(_STRIP, _SIDE)
    strip.fill(Qt.GlobalColor.transparent)
    painter = QPainter(strip)
    for number, picture in enumerate(pictures):
        painter.drawPixmap(number * (_SIDE + 1), 0, to_pixmap(picture, _SIDE))
    painter.end()
    return strip
