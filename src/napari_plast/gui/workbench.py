"""What the docks of one viewer share: a project, a condition and a selection."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any
from weakref import WeakSet

import pandas as pd
from qtpy.QtCore import QCoreApplication, QObject, Signal

from napari_plast.errors import PlastError
from napari_plast.gui.jobs import Command, Jobs
from napari_plast.gui.viewer.on_view import FieldOnView, Point
from napari_plast.gui.viewer.tools import TOOLS
from napari_plast.model import Screen
from napari_plast.project.places import is_project, list_sources, read_settings
from napari_plast.project.project import Project
from napari_plast.project.queries import Queries, name_samples
from napari_plast.settings import Settings

NEXT_KEY, PREVIOUS_KEY, AUTOMATIC_KEY = "PageDown", "PageUp", "Shift-U"
_OPEN: "WeakSet[Workbench]" = WeakSet()


def find_workbench(viewer: Any) -> "Workbench":
    """Give a viewer's workbench. It outlives the docks, and goes when the viewer does."""
    # Docks get a proxy of the viewer, which is equal to it but not identical.
    return next((bench for bench in _OPEN if bench.viewer == viewer), None) or Workbench(viewer)


class Workbench(QObject):
    """Docks listen to this, never to each other.

    Attributes
    ----------
    source, screen, settings, folder
        What the next run would take, and where its project would go.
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
        self._reset()
        for lane in (self.jobs, self.slow_jobs, self.picture_jobs, self.saving):
            lane.failed.connect(self.warn)
        self.on_view.editor.failed.connect(self.warn)
        self.on_view.said.connect(self.say)
        self.on_view.saved.connect(self._remeasure)
        self.command.ended.connect(self._finish_command)
        if application := QCoreApplication.instance():
            application.aboutToQuit.connect(self._shut_down)
        self._bind_controls()
        _OPEN.add(self)

    def _reset(self) -> None:
        for lane in (self.jobs, self.slow_jobs, self.picture_jobs, self.saving):
            lane.drop_all()
        self.source: Path | None = None
        self.folder: Path | None = None
        self.screen: Screen | None = None
        self.settings = Settings()
        self.experiment: Project | None = None
        self.project: Project | None = None
        self.condition: str | None = None
        self.conditions: list[str] = []
        self.queries: Queries | None = None
        self.fields = pd.DataFrame()
        self.order: list[str] = []
        self.selection: tuple[str, ...] = ()

    @property
    def is_busy(self) -> bool:
        """Whether anything is still being worked out."""
        lanes = (self.jobs, self.slow_jobs, self.picture_jobs, self.saving)
        return self.command.is_running or any(lane.is_busy for lane in lanes)

    def say(self, text: str) -> None:
        """Tell the user something."""
        self.said.emit(text, False)

    def warn(self, text: str) -> None:
        """Tell the user of a fault."""
        self.said.emit(text, True)

    def open(self, path: Path) -> None:
        """Open a project, a folder of images or a manifest."""
        if self.command.is_running:
            raise PlastError("A run is under way; let it finish, or cancel it.")
        path = path.resolve()
        path = path.parent if path.name == "project.json" else path
        beside = path.with_name(f"{path.stem if path.is_file() else path.name}-plast")
        if not is_project(path) and is_project(beside) and path in list_sources(beside):
            path = beside
        sources = list_sources(path) if is_project(path) else None
        settings = read_settings(path)
        if not self.on_view.editor.flush():
            return
        self.on_view.clear()
        self._reset()
        self.source, self.folder = (
            (path, beside) if sources is None else (next(iter(sources), None), path)
        )
        self.settings = settings
        self.say("")
        self.opened.emit()
        self.results_changed.emit()
        self.reload()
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

    def find_screen(self) -> None:
        """Look again at what the source holds."""
        from napari_plast.io.screen.discover import find_screen

        def adopt(screen: Screen | None) -> None:
            self.screen = screen
            self.screen_found.emit()

        adopt(None)
        if self.source is not None:
            work = partial(find_screen, self.source, self.settings.input, self.settings.read)
            self.slow_jobs.start("screen", work, adopt)

    def run(self) -> None:
        """Run the screen with the current settings."""
        if self.source is None or self.folder is None or not self.on_view.editor.flush():
            return
        project = Project.create(self.source, self.folder, self.settings)
        if self.source not in project.sources:
            raise PlastError(
                f"{self.folder} is the project of another screen; choose another folder."
            )
        project.save_settings(self.settings)
        self.command.start(["run", self.source, self.folder])

    def reload(self, then: Callable[[], object] | None = None) -> None:
        """Read the project's results again, and tell the docks."""
        folder, known, condition = self.folder, self.experiment, self.condition
        if folder is None or not is_project(folder):
            return

        def read() -> tuple[Project, list[str], Project, pd.DataFrame, Queries | None]:
            whole = known or Project(folder)
            conditions = whole.conditions
            project = whole.in_condition(condition) if condition in conditions else whole
            queries = project.queries() if project.has_profiles else None
            if queries is not None:
                queries.prepare()
            return whole, conditions, project, project.fields(), queries

        def adopt(found: tuple[Project, list[str], Project, pd.DataFrame, Queries | None]) -> None:
            self.experiment, self.conditions, self.project, self.fields, self.queries = found
            self.condition = self.project.condition
            if known is None and self.project.notes:
                self.warn(" ".join(self.project.notes))
            self.order = self.order or list(self.fields["field"])
            self.results_changed.emit()
            if then:
                then()
            if not self.on_view.wanted and self.fields["done"].any():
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

    def _bind_controls(self) -> None:
        keys: dict[str, Callable[[], object]] = {
            NEXT_KEY: partial(self.step_field, 1),
            PREVIOUS_KEY: partial(self.step_field, -1),
            AUTOMATIC_KEY: partial(self.on_view.editor.apply, None),
            **{tool.key: partial(self.on_view.tools.choose, name) for name, tool in TOOLS.items()},
        }
        for key, action in keys.items():
            self.viewer.bind_key(key, lambda viewer, action=action: action(), overwrite=True)
        self.viewer.mouse_drag_callbacks.append(self.on_view.tools.follow_mouse)

    def _remeasure(self, field_id: str) -> None:
        assert self.experiment is not None
        work = partial(self.experiment.remeasure, field_id)
        self.saving.start(f"measure {field_id}", work, lambda _: self.reload())

    def _finish_command(self, succeeded: bool, said: str) -> None:
        self.said.emit(said, not succeeded)
        self.order = []
        self.reload(self._show_again)

    def _show_again(self) -> None:
        if self.on_view.id in set(self.fields["field"]):
            self.show_field(self.on_view.id)

    def _shut_down(self) -> None:
        self.on_view.editor.flush()
        self.command.cancel()
