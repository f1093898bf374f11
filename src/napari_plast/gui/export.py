"""The one menu that writes a project's figures, report, tables and masks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from qtpy.QtWidgets import QApplication, QFileDialog, QMenu, QPushButton, QWidget

from napari_plast.errors import PlastError
from napari_plast.gui.widgets.controls import add_action, enable, set_tip
from napari_plast.gui.widgets.saving import TABLE_KINDS, ask_output, may_replace, write_output
from napari_plast.gui.widgets.table import put_first
from napari_plast.gui.workbench import Workbench
from napari_plast.io.tables.write import write_table
from napari_plast.project.project import Project


def _tabulate_locations(project: Project) -> pd.DataFrame:
    """The call comes first, so that nobody takes the likeliest compartment for a result."""
    table = project.locate().rename(columns={"compartment": "likeliest"}).round(3)
    table["call"] = table["call"].replace("", "no call")
    return put_first(table, ["protein", "condition", "call", "reason"])


def _tabulate_comparisons(project: Project) -> pd.DataFrame:
    plain = [one.name for one in project.list_measures() if one.label != one.name]
    adjusted = "P is adjusted within each measure, not across them."
    return _stack({name: project.compare(name) for name in plain}, "measure", adjusted)


def _tabulate_changes(project: Project) -> pd.DataFrame:
    queries = project.queries()
    others = [name for name in queries.fit.conditions if name != queries.reference]
    table = _stack({name: project.changes(queries.reference, name) for name in others}, "condition")
    return table.assign(reference=queries.reference)


def _stack(tables: dict[str, pd.DataFrame], heading: str, *notes: str) -> pd.DataFrame:
    """Join tables into one. Their notes go in a column, as a CSV has no other place for them."""
    noted = {
        name: table.assign(table_notes=" ".join([*table.attrs["notes"], *notes]))
        for name, table in tables.items()
    }
    return pd.concat(noted, names=[heading]).reset_index(heading).reset_index(drop=True)


def _tabulate_clusters(project: Project) -> pd.DataFrame:
    from napari_plast.report.project_figures import limit_clusters

    fit = project.queries().fit
    return fit.split_names(project.clusters(limit_clusters(len(fit.profiles))).proteins)


@dataclass(frozen=True)
class _Table:
    """An entry of the menu. With no ``make``, `Project.export` writes the part ``name``."""

    name: str
    text: str
    tip: str
    make: Callable[[Project], pd.DataFrame] | None = None
    can: Callable[[Workbench], object] = lambda _: True

    def write(self, project: Project, path: Path) -> None:
        if self.make is None:
            project.export(self.name, path)
        else:
            write_table(self.make(project), path)


_TABLES = (
    _Table(
        "locations",
        "Table of locations…",
        "Each sample's compartment, as recognised from its pattern.",
        _tabulate_locations,
        lambda bench: bench.shows_yeast,
    ),
    _Table(
        "proteins",
        "Table of samples…",
        "Each sample's cells, their brightness, and how alike they are.",
    ),
    _Table("cells", "Table of cells…", "Every cell's place and measurements."),
    _Table("fields", "Table of fields…", "Each field's cell count, and why any failed."),
    _Table(
        "cell-locations",
        "Each cell's location…",
        "Every cell's place, and its probability of each compartment.",
        lambda project: project.locations().tabulate_cells(),
        lambda bench: bench.shows_yeast,
    ),
    _Table(
        "comparisons",
        "Comparisons…",
        "Every ratio, count and share, by sample and against the control.",
        _tabulate_comparisons,
        lambda bench: bench.has_outlines,
    ),
    _Table(
        "changes",
        "Changes…",
        "How much each protein changed from the reference condition to each other.",
        _tabulate_changes,
        lambda bench: bench.queries and bench.queries.fit.conditions[1:],
    ),
    _Table("means", "Mean measurements…", "Each sample's mean of every feature."),
    _Table(
        "profiles", "Profiles…", "The numbers that sum up each sample, by which likeness is judged."
    ),
    _Table("clusters", "Clusters…", "Each sample's cluster, of about 20.", _tabulate_clusters),
    _Table(
        "scores",
        "Likeness to known proteins…",
        "Every sample's z-score for every compartment.",
        Project.map,
        lambda bench: bench.queries and bench.queries.can_score,
    ),
    _Table(
        "predictions",
        "Predictions…",
        "The classifier's class for each protein.",
        Project.predictions,
        lambda bench: bench.project and len(bench.project.predictions()),
    ),
)


def open_cell_panel(bench: Workbench, parent: QWidget, spots_in: str = "") -> None:
    """Open the dialog for a panel of cells, which is imported only then; see `PanelDialog`."""
    from napari_plast.gui.panel_dialog import PanelDialog

    PanelDialog(bench, parent, spots_in).open()


class ExportButton(QPushButton):
    """It lists what the project has, and writes that of the chosen condition, or of all."""

    def __init__(self, bench: Workbench) -> None:
        super().__init__("Export")
        self._bench = bench
        set_tip(self, "Save a panel of cells, the report, tables or masks.")
        self.choices = QMenu(self)
        self.choices.setToolTipsVisible(True)
        self.choices.aboutToShow.connect(self._fill)
        self.setMenu(self.choices)
        bench.results_changed.connect(self._offer)
        self._offer()

    def _offer(self) -> None:
        enable(self, "" if self._bench.queries else "Run some images, or open a project, first.")

    def _fill(self) -> None:
        self.choices.clear()
        bench, project, add = self._bench, self._bench.project, partial(add_action, self.choices)
        if project is None:
            return
        if bench.has_images:
            tip = "Chosen samples' cells, by channel and merged, with a scale bar."
            add("Panel of cells…", partial(open_cell_panel, bench, self), tip)
        tip = "One HTML file with the results, the cells and a paragraph for Methods."
        add("Report…", partial(self._write_report, project), tip)
        tip = "What was done to the images, and in the comparisons that you ticked for the report."
        add("Copy text for Methods", partial(self._copy_methods, project), tip)
        self.choices.addSeparator()
        tables = [table for table in _TABLES if table.can(bench)]
        for table in tables:
            add(table.text, partial(self._write_table, project, table), table.tip)
        names = [f"{table.name}.csv" for table in tables]
        write = partial(self._write_folder, partial(_write_tables, project, tables), names)
        add("All these tables…", write, "As CSV files, in a folder.")
        if bench.has_outlines:
            self.choices.addSeparator()
            tip = "Each field's outlines, with your corrections, in a folder."
            for part, text in (("masks", "Masks…"), ("rois", "ImageJ ROIs…")):
                add(text, partial(self._write_folder, partial(project.export, part)), tip)

    def _write_report(self, project: Project) -> None:
        if path := ask_output(self, project, "report", "Web page (*.html)"):
            compare = self._recall_comparisons()
            write_output(self._bench, path, lambda: project.report(path, measures=compare()))

    def _copy_methods(self, project: Project) -> None:
        def copy(text: str) -> None:
            if clipboard := QApplication.clipboard():
                clipboard.setText(text)
            self._bench.say(f"Copied: {text}")

        compare = self._recall_comparisons()
        self._bench.slow_jobs.start("methods", lambda: project.methods(measures=compare()), copy)

    def _recall_comparisons(self) -> Callable[[], list[Any]]:
        """Give a call that makes the ticked comparisons anew, since cells may have been edited."""
        calls = list(self._bench.reported.values())
        return lambda: [call() for call in calls]

    def _write_table(self, project: Project, table: _Table) -> None:
        if path := ask_output(self, project, table.name, TABLE_KINDS):
            write_output(self._bench, path, partial(table.write, project, path))

    def _write_folder(self, write: Callable[[Path], object], names: Sequence[str] = ()) -> None:
        """Ask for a folder and write there. Files with these ``names`` are not replaced unasked."""
        assert self._bench.folder is not None
        chosen = QFileDialog.getExistingDirectory(self, "Save in", str(self._bench.folder.parent))
        if chosen and may_replace(self, (Path(chosen) / name for name in names)):
            write_output(self._bench, Path(chosen), partial(write, Path(chosen)))


def _write_tables(project: Project, tables: list[_Table], folder: Path) -> None:
    refused = []
    for table in tables:
        try:
            table.write(project, folder / f"{table.name}.csv")
        except PlastError as error:
            refused.append(f"{table.name}.csv was not written. {error}")
    if refused:
        raise PlastError(f"{' '.join(refused)} The other tables are in {folder}.")
