"""What the docks of one viewer share: a project, a condition and a selection."""

import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any
from weakref import WeakSet

import pandas as pd
from qtpy.QtCore import QCoreApplication, QEvent, QObject, QTemporaryDir, Signal
from qtpy.QtWidgets import QMessageBox, QWidget

from napari_plast.errors import PlastError
from napari_plast.gui import places
from napari_plast.gui.jobs import Command, Jobs
from napari_plast.gui.viewer.doubts import DoubtfulCells
from napari_plast.gui.viewer.on_view import FieldOnView, Point
from napari_plast.gui.viewer.tools import TOOLS
from napari_plast.gui.wording import FORM, name_controls, name_setting
from napari_plast.model import PROJECT_FILE, Screen
from napari_plast.project.places import is_project, list_sources, read_settings
from napari_plast.project.project import Project
from napari_plast.project.queries import Queries, name_samples
from napari_plast.settings import Settings
from napari_plast.settings.combining import combine_settings

if TYPE_CHECKING:
    from napari_plast.io.screen.preview import Preview

Choices = Mapping[str, Callable[[], object]]
NEXT_KEY, PREVIOUS_KEY, AUTOMATIC_KEY = "PageDown", "PageUp", "Shift-U"
DOUBT_KEY, CHECKED_KEY = "N", "Shift-C"
_OPEN: "WeakSet[Workbench]" = WeakSet()


def find_workbench(viewer: Any) -> "Workbench":
    """Give a viewer's workbench. It outlives the docks, and goes when the viewer does."""
    # Docks get a proxy of the viewer, which is equal to it but not identical.
    return next((bench for bench in _OPEN if bench.viewer == viewer), None) or Workbench(viewer)


class Workbench(QObject):
    """Docks listen to this, never to each other.

    Attributes
    ----------
    source, settings, folder
        What the next run would take, and where its project would go.
    source_condition
        The condition for the images of a source that is being added to the project.
    preview, screen, obstacle
        How the source is understood; what would be run, or else why nothing can be.
    message, choices
        What `said` last gave, and the ways out that go with it, by the words on their buttons.
    experiment, project
        The whole project, and the part of it that is in the chosen ``condition``.
    selection
        Names of samples, as ``queries`` knows them.
    queries
        The project's profiles, ready for questions; None if it has none.
    order
        The fields in the order that next and previous follow.
    """

    opened = Signal()
    screen_found = Signal()
    settings_changed = Signal()
    results_changed = Signal()
    first_results = Signal()
    """A run or an import has given a project that had none its results."""
    remeasured = Signal(str)
    """The `Sample.name` of a sample whose cells have changed; empty if any may have."""
    selected = Signal()
    said = Signal(str, bool)
    """A sentence for the user, and whether it reports a fault."""

    def __init__(self, viewer: Any) -> None:
        super().__init__()
        self.viewer = getattr(viewer, "__wrapped__", viewer)
        self.command = Command(self)
        # Slow analyses and pictures must not hold up a search or the next field.
        self.jobs, self.slow_jobs, self.picture_jobs, self.saving = (Jobs(self) for _ in range(4))
        self.on_view = FieldOnView(self.viewer, self.jobs, self)
        self.canvas = self.on_view.canvas
        self.doubtful = DoubtfulCells(self)
        self.docks: list[Any] = []
        self.choices: Choices = {}
        self.message = "", False
        self._scratch = QTemporaryDir()
        self._reset()
        for lane in self._lanes:
            lane.failed.connect(self.warn)
        editor = self.on_view.editor
        editor.saved.connect(self._remeasure)
        editor.refused.connect(self.say)
        editor.failed.connect(self._offer_to_save)
        editor.overtaken.connect(self._show_afresh)
        self.on_view.tools.said.connect(self.say)
        self.command.ended.connect(self._finish_command)
        if application := QCoreApplication.instance():
            application.aboutToQuit.connect(self._shut_down)
        self._bind_controls()
        _OPEN.add(self)

    def _reset(self) -> None:
        for lane in self._lanes:
            # What is being written is wanted, whatever is opened next.
            lane.drop_all(but=("export ", "measure "))
        self.source: Path | None = None
        self.source_condition = self.obstacle = ""
        self.folder: Path | None = None
        self.preview: Preview | None = None
        self.settings = Settings()
        self.experiment: Project | None = None
        self.project: Project | None = None
        self.condition: str | None = None
        self.conditions: list[str] = []
        self.queries: Queries | None = None
        self.fields = pd.DataFrame()
        self.order: list[str] = []
        self.selection: tuple[str, ...] = ()
        self._is_adding = False
        self.doubtful.restart()
        self.canvas.scale[:], self.canvas.offset[:] = 1, 0

    @property
    def _lanes(self) -> tuple[Jobs, ...]:
        return self.jobs, self.slow_jobs, self.picture_jobs, self.saving

    @property
    def is_busy(self) -> bool:
        """Whether anything is still being worked out."""
        is_saving = self.on_view.editor.is_busy
        return self.command.is_running or is_saving or any(lane.is_busy for lane in self._lanes)

    @property
    def screen(self) -> Screen | None:
        """What a run would take."""
        return self.preview.screen if self.preview else None

    @property
    def is_looking(self) -> bool:
        """Whether `preview` is about to be replaced."""
        return self.slow_jobs.awaits("screen")

    @property
    def shows_yeast(self) -> bool:
        """Whether the results are from images that the built-in reference can read."""
        if self.queries is None or self.source is None:
            return False
        return self.queries.fit.recipe.calibration.organism == "budding-yeast"

    # Messages

    def say(self, text: str, choices: Choices | None = None) -> None:
        """Tell the user something."""
        self._tell(text, False, choices)

    def warn(self, text: str, choices: Choices | None = None) -> None:
        """Tell the user of a fault."""
        self._tell(text, True, choices)

    def clear_warning(self) -> None:
        """Take a fault off the screen, as the user tries something else."""
        if self.message[1]:
            self.say("")

    def _tell(self, text: str, is_fault: bool, choices: Choices | None) -> None:
        self.message, self.choices = (name_controls(text), is_fault), choices or {}
        self.said.emit(*self.message)

    # What is run

    def open(self, path: Path, use_manifest: bool = True) -> None:
        """Open a project, a folder of images, an image or a manifest."""
        self._require_idle()
        path = given = path.resolve()
        path = path.parent if path.name == PROJECT_FILE else path
        manifest = None
        if not is_project(path):
            if use_manifest and not places.has_project(path):
                manifest = places.find_manifest(path)
            path = manifest or path
            path = places.choose_project_folder(path) if places.has_project(path) else path
        if is_project(path):
            source, folder = next(iter(list_sources(path)), None), path
        else:
            source, folder = path, places.choose_project_folder(path)
        settings = read_settings(path)
        if not self.on_view.clear():
            return
        self._reset()
        self.source, self.folder, self.settings = source, folder, settings
        self.say("")
        if manifest and source is path:
            ignore = {"Go by the file names instead": partial(self.open, given, False)}
            self.say(f"Proteins, conditions and channels are taken from {manifest.name}.", ignore)
        self.opened.emit()
        self.results_changed.emit()
        self.reload()
        self.find_screen()

    def choose_source(self, source: Path, condition: str = "") -> None:
        """Turn to another of the project's folders of images, or to one that is to be added."""
        self._require_idle()
        assert self.folder is not None
        self.source, self.source_condition, self._is_adding = source.resolve(), condition, True
        inputs = read_settings(self.folder, self.source, add=True).input
        self.settings, self.preview = self.settings.model_copy(update={"input": inputs}), None
        self.settings_changed.emit()
        self.find_screen()

    def set_settings(self, settings: Settings) -> None:
        """Take settings for previews and the next run. Those of the map apply at once."""
        before, self.settings = self.settings, settings
        self.settings_changed.emit()
        if (before.input, before.read) != (settings.input, settings.read):
            self.find_screen()
        if before.map != settings.map and self.project:
            self.project.save_settings(
                self.project.settings.model_copy(update={"map": settings.map})
            )
            self.reload()

    def change_settings(self, changes: Mapping[str, Mapping[str, object]]) -> None:
        """Change some settings, given by section."""
        try:
            settings = combine_settings(self.settings, changes, FORM)
        except PlastError as error:
            raise PlastError(name_setting(str(error))) from None
        self.set_settings(settings)

    def keep_settings(self) -> None:
        """Save the settings now, so that names that were typed in outlast the window."""
        if self.source is not None and self.folder is not None:
            project = Project.create(self.source, self.folder, self.settings)
            if project.sources[:1] == [self.source]:
                project.save_settings(self.settings)

    def find_screen(self) -> None:
        """Look again at what the source holds."""
        from napari_plast.io.screen.preview import preview_screen

        def adopt(preview: "Preview | None", obstacle: str = "") -> None:
            stop = preview.stop if preview else None
            self.preview = preview
            self.obstacle = name_controls(
                obstacle or getattr(stop, "cause", None) or str(stop or "")
            )
            self.screen_found.emit()

        if self.source is not None:
            work = partial(preview_screen, self.source, self.settings.input, self.settings.read)
            self.slow_jobs.start("screen", work, adopt, partial(adopt, None))
        self.obstacle = ""
        self.screen_found.emit()

    def run(self, *options: str) -> None:
        """Run the source with the current settings, and perhaps options such as ``--add``."""
        if self.source is None or self.folder is None or not self.on_view.editor.flush():
            return
        self._require_idle()
        settings = Path(self._scratch.filePath("settings.json"))
        settings.write_text(self.settings.model_dump_json(), encoding="utf-8")
        options = options or (("--add",) if self._is_adding else ())
        named = [f"--condition={self.source_condition}"] if self.source_condition else []
        self.say("")
        self.command.start(
            ["run", self.source, self.folder, "--settings", settings, *named, *options]
        )

    def import_table(self, table: Path, refused: Callable[[str], object], **options: Any) -> None:
        """Make a project of a table of features; the options are `Project.import_table`'s."""
        self._require_idle()
        folder = places.choose_project_folder(table.resolve())

        def adopt(summary: list[str]) -> None:
            self.open(folder)
            self.say("\n".join(summary))
            self.reload(self.first_results.emit)

        self.say(f"Importing {table.name}…")
        self.slow_jobs.start(
            "import",
            lambda: Project.import_table(table, folder, **options).summary(),
            adopt,
            refused,
        )

    def _require_idle(self) -> None:
        if self.command.is_running:
            raise PlastError("A run is under way; let it finish, or cancel it.")

    # Results

    def reload(self, then: Callable[[], object] | None = None) -> None:
        """Read the project's results again, and tell the docks."""
        folder, known, condition = self.folder, self.experiment, self.condition
        if folder is None or not is_project(folder):
            return

        def read() -> tuple[Project, list[str], Project, pd.DataFrame, Queries | None]:
            whole = known or Project(folder)
            conditions = whole.conditions
            project = whole.in_condition(condition) if condition in conditions else whole
            fields = project.fields()
            has_cells = project.has_profiles and fields["cells"].any()
            queries = project.queries() if has_cells else None
            if queries is not None:
                queries.prepare()
            return whole, conditions, project, fields, queries

        def adopt(found: tuple[Project, list[str], Project, pd.DataFrame, Queries | None]) -> None:
            self.experiment, self.conditions, self.project, self.fields, self.queries = found
            self.condition, ids = self.project.condition, list(self.fields["field"])
            if known is None:
                places.remember(folder)
                if notes := self.project.notes:
                    self.warn(" ".join(notes))
            self.order = self.order or ids
            self.results_changed.emit()
            if then:
                then()
            if self.on_view.wanted not in ids and self.fields["done"].any():
                self.show_field(self.fields.loc[self.fields["cells"].gt(0).idxmax(), "field"])

        self.saving.start("reload", read, adopt)

    def set_condition(self, condition: str | None) -> None:
        """Work within one condition, or with None across all."""
        self.condition, self.selection, self.order = condition, (), []
        self.selected.emit()
        self.reload()

    def select(self, samples: Sequence[str]) -> None:
        """Make some samples the selection, and show the first."""
        self.selection = tuple(samples)
        self.selected.emit()
        if samples:
            # Showing a field is slow, so it queues behind the searches that this has started.
            self.jobs.start("sample", lambda: samples[0], self.show_sample)

    # The field on view

    def show_sample(self, name: str) -> None:
        """Show the fullest field of a sample or a protein, unless one of its fields is on view."""
        if len(fields := self.fields):
            own = fields[fields["protein"].isin([name, name.rpartition(" [")[0]])]
            own = own[own["protein"].eq(name) | pd.Index(name_samples(own)).isin([name])]
            if len(own) and self.on_view.id not in set(own["field"]):
                self.show_field(own.loc[own["cells"].idxmax(), "field"])

    def show_field(self, field_id: str, point: Point | None = None) -> None:
        """Show a field of the project, centred on a point if one is given."""
        self._show(field_id, None if point is None else partial(self.on_view.look_at, point))

    def show_cell(self, field_id: str, cell: int) -> None:
        """Show a field of the project, centred on one of its cells."""
        self._show(field_id, partial(self.on_view.look_at_cell, cell))

    def step_field(self, direction: int) -> None:
        """Show the next (1) or previous (-1) field."""
        if self.order:
            wanted = self.on_view.wanted
            place = self.order.index(wanted) if wanted in self.order else -direction
            self.show_field(self.order[(place + direction) % len(self.order)])

    def _show(self, field_id: str, then: Callable[[], object] | None) -> None:
        if then and field_id == self.on_view.id == self.on_view.wanted:
            then()
        elif self.experiment is not None and self.source is not None:
            self.on_view.show(self.experiment, field_id, then)

    def toggle_checked(self) -> None:
        """Mark the field on view as checked, or take the mark away."""
        if (view := self.on_view.view) is not None:
            self.on_view.editor.mark_checked(not view.checked)

    def _bind_controls(self) -> None:
        editor, tools = self.on_view.editor, self.on_view.tools
        keys: dict[str, Callable[[], object]] = {
            NEXT_KEY: partial(self.step_field, 1),
            PREVIOUS_KEY: partial(self.step_field, -1),
            DOUBT_KEY: self.doubtful.show_next,
            CHECKED_KEY: self.toggle_checked,
            AUTOMATIC_KEY: partial(editor.apply, lambda view: None),
        }
        for name, tool in TOOLS.items():
            if tool.mode == "pan_zoom":
                keys[tool.key] = partial(tools.choose, name)
        for key, action in keys.items():
            self.viewer.bind_key(key, lambda viewer, action=action: action(), overwrite=True)
        self.viewer.mouse_drag_callbacks.append(tools.follow_mouse)

    def _remeasure(self) -> None:
        assert self.experiment is not None
        field, sample = self.on_view.id, self.on_view.sample

        def adopt(_: None) -> None:
            # Every sample is judged against the control.
            self.remeasured.emit("" if self.settings.profiles.control else sample)
            self.reload()

        self.say(f"Saved at {time.strftime('%H:%M:%S')}.")
        self.saving.start(f"measure {field}", partial(self.experiment.remeasure, field), adopt)

    def _offer_to_save(self, reason: str) -> None:
        editor = self.on_view.editor
        choices = {"Try again": editor.retry, "Discard the edit": editor.discard}
        self.warn(f"NOT SAVED. {reason} The field stays on view until it is.", choices)

    def _show_afresh(self) -> None:
        self.warn(
            "This field was corrected in another window meanwhile, so your last edit was not "
            "saved. It now shows that window's outlines; repeat the edit if it is still needed."
        )
        self.show_field(self.on_view.id)
        self.remeasured.emit(self.on_view.sample)
        self.reload()

    def _finish_command(self, succeeded: bool, said: str) -> None:
        # A refusal names the options that would let the run pass.
        ways = {"--add": "Add", "--replace": "Replace"}
        choices = {
            text: partial(self.run, option)
            for option, text in ways.items()
            if not succeeded and option in said
        }
        self._tell(said, not succeeded, choices)
        had_results, self.order = self.queries is not None, []

        def show_again() -> None:
            if self.on_view.id in set(self.fields["field"]):
                self.show_field(self.on_view.id)
            if self.queries is not None and not had_results:
                self.first_results.emit()

        if succeeded:
            self.source_condition = ""
            self.remeasured.emit("")
            self.reload(show_again)

    def eventFilter(self, watched: QObject | None, event: Any) -> bool:
        """Watches napari's window, which must not close on an edit that is not saved."""
        if event.type() != QEvent.Type.Close or self.on_view.editor.flush():
            return False
        answer = QMessageBox.question(
            watched if isinstance(watched, QWidget) else None,
            "An edit is not saved",
            "Your last edit of the outlines could not be saved. Close anyway, and lose it?",
            defaultButton=QMessageBox.StandardButton.No,
        )
        if answer == QMessageBox.StandardButton.Yes:
            self.on_view.editor.discard()
            return False
        event.ignore()
        return True

    def _shut_down(self) -> None:
        self.on_view.editor.flush()
        self.command.cancel()
