"""Starting runs and imports, and what the window does when they end."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from qtpy.QtCore import QCoreApplication, QObject, QTemporaryDir
from qtpy.QtWidgets import QApplication, QFileDialog, QInputDialog

from napari_plast.errors import PlastError, Remedy, find_remedies
from napari_plast.features.dinov2.weights import fetch_dinov2
from napari_plast.gui.folders import choose_project_folder
from napari_plast.gui.jobs import attempt
from napari_plast.gui.wording import GUESSED, REMEDY_WORDS
from napari_plast.gui.workbench import WaysOut, Workbench
from napari_plast.phrases import count
from napari_plast.project.project import Project
from napari_plast.project.sources import Reading, list_readings


class Runs(QObject):
    """Starts runs. If one is refused with a remedy such as ``--add``, a button offers that."""

    def __init__(self, bench: Workbench) -> None:
        super().__init__(bench)
        self._bench, self._scratch = bench, QTemporaryDir()
        self._leaving: Reading | None = None
        bench.command.ended.connect(self._finish)
        if application := QCoreApplication.instance():
            application.aboutToQuit.connect(bench.command.cancel)

    def start(self, *options: str) -> None:
        """Run the source with the current settings, and perhaps options such as ``--add``."""
        bench = self._bench
        if bench.source is None or bench.folder is None or not bench.on_view.editor.flush():
            return
        self._bench.command.require_idle()
        settings = Path(self._scratch.filePath("settings.json"))
        settings.write_text(bench.settings.model_dump_json(), encoding="utf-8")
        options = options or (("--add",) if bench.is_adding else ())
        condition, held = bench.source_condition, list_readings(bench.folder)
        if condition is None and bench.turn and bench.reading in held:
            # A run tells the readings of one folder apart by their conditions.
            condition = held[bench.reading].condition
        # An empty condition is passed too: it says that the folders show the same, to be pooled.
        named = [] if condition is None else [f"--condition={condition}"]
        bench.say("")
        bench.command.start(
            ["run", bench.source, bench.folder, "--settings", settings, *named, *options]
        )

    def take_out(self, reading: Reading, condition: str) -> None:
        """Run the source, and drop another of the project's folders, or one frame of it."""
        self.start(f"--drop={reading.path} [{condition}]")
        self._leaving = reading if self._bench.command.is_running else None

    def import_table(self, table: Path, **options: Any) -> None:
        """Make a project of a table of features; the options are `Project.import_table`'s."""
        self._bench.command.require_idle()
        bench, folder = self._bench, choose_project_folder(table.resolve(), is_table=True)
        again = partial(self.import_table, table, **options)

        def name_column() -> None:
            window = QApplication.activeWindow()
            name, _ = QInputDialog.getText(window, "Import", "The column that names the proteins:")
            if name:
                again(protein=name)

        def adopt(outcome: list[str] | PlastError) -> None:
            if isinstance(outcome, PlastError):
                ways: dict[Remedy, Callable[[], object]] = {
                    Remedy.PROTEIN: name_column,
                    Remedy.ADD: partial(again, add=True),
                    Remedy.REPLACE: partial(again, replace=True),
                }
                bench.warn(str(outcome), _offer(str(outcome), ways))
                return
            bench.open(folder)
            bench.say("\n".join(outcome))
            bench.reload(bench.first_results.emit)

        def work() -> list[str]:
            return Project.import_table(table, folder, **options).summary()

        bench.say(f"Importing {table.name}…")
        bench.slow_jobs.start("import", partial(attempt, work), adopt)

    def _fetch_dinov2(self, folder: str | None = None) -> None:
        self._bench.say("Getting DINOv2…")
        self._bench.slow_jobs.start("dinov2", partial(fetch_dinov2, folder), lambda _: self.start())

    def _find_dinov2(self) -> None:
        window, title = QApplication.activeWindow(), "The folder of DINOv2's model.safetensors"
        if folder := QFileDialog.getExistingDirectory(window, title):
            self._fetch_dinov2(folder)

    def _finish(self, succeeded: bool, said: str) -> None:
        bench = self._bench
        had_results = bench.queries is not None
        gone, self._leaving = self._leaving, None
        if succeeded and gone is not None:
            bench.forget_reading(gone)
        if not succeeded:
            ways = {one: partial(self.start, one.value) for one in (Remedy.ADD, Remedy.REPLACE)}
            choices = dict(_offer(said, {**ways, Remedy.FETCH_DINOV2: self._fetch_dinov2}))
            if Remedy.FETCH_DINOV2 in find_remedies(said):
                choices["It is in a folder…"] = self._find_dinov2
            bench.warn(said, choices)
            return

        def show_again() -> None:
            if bench.on_view.id in set(bench.fields["field"]):
                bench.show_field(bench.on_view.id)
            if was_run:
                bench.say(_sum_up(bench), {"Run notes": bench.notes_wanted.emit})
            if bench.queries is not None and not had_results:
                bench.first_results.emit()

        was_run = bench.command.name == "run"
        bench.say("" if was_run or bench.command.name == "demo" else said)
        if was_run:
            bench.source_condition, bench.is_adding = None, False
        bench.remeasured.emit("")
        bench.reload(show_again)


def _sum_up(bench: Workbench) -> str:
    """Say in a line how the run went. The details are under Run notes."""
    assert bench.experiment is not None
    fields = bench.fields
    failed = int(fields["error"].ne("").sum())
    # Cells are not counted in movies, where each would count once for every frame.
    has_cells = bench.has_outlines and "position" not in fields
    cells = f"{count(int(fields['cells'].sum()), 'cell')} in " if has_cells else ""
    said = [f"Done: {cells}{count(len(fields) - failed, 'field')}."]
    if failed:
        said.append(f"{count(failed, 'field')} could not be measured.")
    if bench.queries and bench.has_outlines and not bench.queries.fit.recipe.has_true_outlines:
        said.append(GUESSED)
    return " ".join([*said, *bench.experiment.notes])


def _offer(refusal: str, ways: Mapping[Remedy, Callable[[], object]]) -> WaysOut:
    """Give a button for each of the ``ways`` that a refusal names, labelled as in its message."""
    return {REMEDY_WORDS[one]: ways[one] for one in find_remedies(refusal) if one in ways}
