"""What the docks of one viewer share: a project, a selection, and the field on view."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any
from weakref import WeakSet

import pandas as pd
from qtpy.QtCore import QCoreApplication, QObject, Signal

from napari_plast.errors import PlastError
from napari_plast.gui.jobs import Command, Jobs
from napari_plast.gui.viewer.canvas import Canvas
from napari_plast.gui.viewer.editor import Editor
from napari_plast.gui.viewer.tools import TOOLS, Tools
from napari_plast.imaging.outlines import Outlines
from napari_plast.model import Field, Screen
from napari_plast.project.places import is_project, list_sources, read_settings
from napari_plast.project.project import Project
from napari_plast.project.queries import Queries
from napari_plast.settings import Settings

if TYPE_CHECKING:
    from napari_plast.project.pipeline.field import FieldView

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
    queries
        The project's profiles, ready for questions; None if it has none.
    order
        The fields in the order that next and previous follow.
    """

    opened = Signal()
    screen_found = Signal()
    settings_changed = Signal()
    results_changed = Signal()
    field_shown = Signal()
    selected = Signal()
    said = Signal(str, bool)
    """A sentence for the user, and whether it reports a fault."""

    def __init__(self, viewer: Any) -> None:
        super().__init__()
        self.viewer = getattr(viewer, "__wrapped__", viewer)
        self.canvas = Canvas(self.viewer)
        self.editor = Editor(self.canvas, self)
        self.tools = Tools(self.canvas, self.editor, self)
        self.command = Command(self)
        # Slow analyses and pictures must not hold up a search or the next field.
        self.jobs, self.slow_jobs, self.picture_jobs, self.saving = (Jobs(self) for _ in range(4))
        self._reset()
        for source in (self.jobs, self.slow_jobs, self.picture_jobs, self.saving, self.editor):
            source.failed.connect(self.warn)
        self.tools.said.connect(self.say)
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
        self.project: Project | None = None
        self.queries: Queries | None = None
        self.fields = pd.DataFrame()
        self.order: list[str] = []
        self.selection: tuple[str, ...] = ()
        self.view: FieldView | None = None
        self.field = self.protein = self._wanted = ""
        self._edits = 0
        self.canvas.scale[:], self.canvas.offset[:] = 1, 0

    @property
    def is_busy(self) -> bool:
        """Whether anything is still being worked out."""
        lanes = (self.jobs, self.slow_jobs, self.picture_jobs, self.saving)
        return self.command.is_running or any(lane.is_busy for lane in lanes)

    @property
    def caption(self) -> str:
        """The name of the field on view, with its protein's if that is no part of it."""
        return self.field if self.protein in self.field else f"{self.protein}\n{self.field}"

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
        if not self.editor.flush():
            return
        self.editor.open(None)
        self.canvas.clear()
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
        if self.source is None or self.folder is None or not self.editor.flush():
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
        folder, known = self.folder, self.project
        if folder is None or not is_project(folder):
            return

        def read() -> tuple[Project, pd.DataFrame, Queries | None]:
            project = known or Project(folder)
            queries = project.queries() if project.has_profiles else None
            if queries is not None:
                queries.prepare()
            return project, project.fields(), queries

        def adopt(found: tuple[Project, pd.DataFrame, Queries | None]) -> None:
            self.project, self.fields, self.queries = found
            if known is None and self.project.notes:
                self.warn(" ".join(self.project.notes))
            self.order = self.order or list(self.fields["field"])
            self.results_changed.emit()
            if then:
                then()
            if not self.field and not self.jobs.awaits("field") and self.fields["done"].any():
                self.show_field(self.fields.loc[self.fields["cells"].gt(0).idxmax(), "field"])

        self.saving.start("reload", read, adopt)

    def select(self, proteins: Sequence[str]) -> None:
        """Make some proteins the selection, and show the first."""
        self.selection = tuple(proteins)
        self.selected.emit()
        if proteins:
            # Showing a field is slow, so it queues behind the searches that this has started.
            self.jobs.start("protein", lambda: proteins[0], self.show_protein)

    def show_protein(self, protein: str) -> None:
        """Show a protein's fullest field, unless one of its fields is on view."""
        own = self.fields[self.fields["protein"] == protein] if len(self.fields) else self.fields
        if len(own) and self.field not in set(own["field"]):
            self.show_field(own.loc[own["cells"].idxmax(), "field"])

    def show_field(self, field_id: str, point: tuple[float, float] | None = None) -> None:
        """Show a field of the project, centred on a point if one is given."""
        project = self.project
        if project is None or self.source is None or not self.editor.flush():
            return
        self._wanted, edits = field_id, self._edits

        def adopt(view: "FieldView") -> None:
            field = view.field
            assert field is not None
            if not self.editor.flush():
                return
            # An edit made while the field was being read must not be replaced by what was read.
            if edits != self._edits:
                self.show_field(field_id, point)
                return
            self.editor.open(None)
            self.field = self.protein = ""
            self.tools.forget_clicks()
            self.canvas.clear(
                "preview" if self.view and view.recipe.features == self.view.recipe.features else ""
            )
            self.canvas.show_channels(view)
            self.editor.open(view, partial(self._save, project, field))
            self.field, self.protein = field.id, field.protein
            self._show_view(view)
            if point is not None:
                self.canvas.look_at(point, 6 * view.prepared.diameter)

        if field_id == self.field and point is not None and self.view is not None:
            self.canvas.look_at(point, 6 * self.view.prepared.diameter)
        else:
            self.jobs.start(
                "field",
                partial(project.view_field, field_id),
                adopt,
            )

    def step_field(self, direction: int) -> None:
        """Show the next (1) or previous (-1) field."""
        if self.order:
            place = self.order.index(self._wanted) if self._wanted in self.order else -direction
            self.show_field(self.order[(place + direction) % len(self.order)])

    def _bind_controls(self) -> None:
        keys: dict[str, Callable[[], object]] = {
            NEXT_KEY: partial(self.step_field, 1),
            PREVIOUS_KEY: partial(self.step_field, -1),
            AUTOMATIC_KEY: partial(self.editor.apply, None),
            **{tool.key: partial(self.tools.choose, name) for name, tool in TOOLS.items()},
        }
        for key, action in keys.items():
            self.viewer.bind_key(key, lambda viewer, action=action: action(), overwrite=True)
        self.viewer.mouse_drag_callbacks.append(self.tools.follow_mouse)

    def _save(self, project: Project, field: Field, outlines: Outlines | None) -> None:
        """The correction is on disk before this returns; measuring it again follows."""
        assert self.view is not None
        self._show_view(project.save_outlines(self.view, outlines))
        self._edits += 1
        self.say(f"Saved at {time.strftime('%H:%M:%S')}.")
        self.saving.start(
            f"measure {field.id}", partial(project.remeasure, field.id), lambda _: self.reload()
        )

    def _show_view(self, view: "FieldView") -> None:
        self.view = view
        if view.outlines is not None and view.cells is not None:
            self.canvas.show_judgements(view.outlines, view.cells, view.prepared.shifts.cell)
        self.canvas.show_text(self.caption)
        self.field_shown.emit()

    def _finish_command(self, succeeded: bool, said: str) -> None:
        self.said.emit(said, not succeeded)
        self.order = []
        self.reload(self._show_again)

    def _show_again(self) -> None:
        if self.field in set(self.fields["field"]):
            self.show_field(self.field)

    def _shut_down(self) -> None:
        self.editor.flush()
        self.command.cancel()
