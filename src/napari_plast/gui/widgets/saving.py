"""Asking where to save, and making and writing results without holding up the window."""

import re
from collections.abc import Callable, Iterable
from html import escape
from pathlib import Path

import pandas as pd
from qtpy.QtWidgets import QFileDialog, QMessageBox, QPushButton, QWidget

from napari_plast.gui.widgets.controls import Panel, enable, set_tip
from napari_plast.gui.workbench import Workbench
from napari_plast.io.tables.write import write_table
from napari_plast.phrases import list_some
from napari_plast.project.project import Project

FIGURE_KINDS = "PDF, with editable text (*.pdf);;SVG, with editable text (*.svg);;PNG (*.png)"
TABLE_KINDS = "CSV (*.csv);;Excel (*.xlsx);;Tab-separated (*.tsv);;Parquet (*.parquet)"
_ENDING = re.compile(r"\*(\.\w+)")


def ask_output(parent: QWidget, project: Project, name: str, kinds: str) -> Path | None:
    """Ask for a file to write, beside the project. A name with no ending gets the chosen kind's."""
    endings = _ENDING.findall(kinds)
    # Only some systems' dialogs change an ending with the kind, so none is suggested.
    suggested = project.path.with_name(f"{project.path.name.removesuffix('-plast')}-{name}")
    chosen, kind = QFileDialog.getSaveFileName(parent, "Save as", str(suggested), kinds)
    if not chosen or Path(chosen).suffix.lower() in endings:
        return Path(chosen) if chosen else None
    path = Path(chosen + (_ENDING.findall(kind) or endings)[0])
    # The dialog asked about replacing the name as typed, but not this one with its ending.
    return path if may_replace(parent, [path]) else None


def may_replace(parent: QWidget, paths: Iterable[Path]) -> bool:
    """Tell whether some files may be written: none of them exists, or the user agrees."""
    if not (names := [path.name for path in paths if path.exists()]):
        return True
    question = f"<qt>This would replace {escape(list_some(names))}. Go on?</qt>"
    return QMessageBox.question(parent, "Save", question) == QMessageBox.StandardButton.Yes


def write_output(bench: Workbench, path: Path, write: Callable[[], object]) -> None:
    """Write a file in the background, never over one of the project's inputs, and say so."""
    project = bench.experiment
    assert project is not None

    def work() -> None:
        with project.protecting_inputs():
            write()

    bench.say(f"Writing {path.name}…")
    bench.slow_jobs.start(f"export {path}", work, lambda _: bench.say(f"Saved {path}."))


def ask_and_write_table(panel: Panel, name: str, make: Callable[[], pd.DataFrame]) -> None:
    """Ask for a file, and write a table there."""
    project = panel.bench.experiment
    if project and (path := ask_output(panel, project, name, TABLE_KINDS)):
        write_output(panel.bench, path, lambda: write_table(make(), path))


class TableSaver(QPushButton):
    """A button that saves the table on offer. It is disabled while there is none."""

    def __init__(self, panel: Panel, text: str = "Save table…", tip: str = "") -> None:
        super().__init__(text)
        set_tip(self, tip)
        self._panel = panel
        self.clicked.connect(panel.guard(self._save))
        self.offer()

    def offer(self, name: str = "", make: Callable[[], pd.DataFrame] | None = None) -> None:
        """Offer what ``make`` gives, with ``name`` in the file's; with no arguments, nothing."""
        self._name, self._make = name, make
        enable(self, "" if make else "There is no table to save yet.")

    def _save(self) -> None:
        if self._make is not None:
            ask_and_write_table(self._panel, self._name, self._make)
