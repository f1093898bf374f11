"""What the docks of one viewer share: a project, a condition and a selection."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import pandas as pd
from qtpy.QtCore import QObject, Signal

from napari_plast.errors import PlastError, SettingError
from napari_plast.gui import folders
from napari_plast.gui.jobs import Command, Jobs
from napari_plast.gui.viewer.on_view import FieldOnView, Point
from napari_plast.gui.wording import name_controls, name_setting
from napari_plast.model import PROJECT_FILE, Field, Screen, Source, is_marker
from napari_plast.project.outputs.export import update_fields
from napari_plast.project.project import Project
from napari_plast.project.recording import read_recording
from napari_plast.project.search.queries import Queries, name_samples
from napari_plast.project.sources import (
    Reading,
    is_project,
    list_readings,
    list_sources,
    read_settings,
    replace_gone_tables,
)
from napari_plast.settings import Settings
from napari_plast.settings.combining import combine_settings, rename_markers

if TYPE_CHECKING:
    from napari_plast.io.screen.preview import Preview

FEW_PROTEINS = 20
_EVERY_FIELD = ""
WaysOut = Mapping[str, Callable[[], object]]
Part = TypeVar("Part", bound=QObject)


class Workbench(QObject):
    """The state of one viewer's docks. They listen to its signals, never to each other.

    Attributes
    ----------
    source, settings, folder
        What the next run would take, and where its project would go.
    turn
        0, unless the project has the source twice, as at two time points: the second has turn 1.
    is_adding, source_condition
        Whether the source is one more for the project, and the condition that was typed for it.
    waiting
        The settings and condition that were typed for each of the project's other sources.
    preview, screen, obstacle
        How the source is understood; what would be run, or else why nothing can be.
    message, choices
        What `said` last gave, and the action of each button that is offered with it, by its label.
    experiment, project
        The whole project, and the part of it that is in the chosen ``condition``.
    selection
        Names of samples, as ``queries`` knows them.
    queries
        The project's profiles, ready for questions; None if it has none.
    reported
        The comparisons that the user wants in the report and the Methods: a call that makes each.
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
    pixel_size_changed = Signal()
    notes_wanted = Signal()
    taught = Signal()
    """The examples of classes have changed."""
    selected = Signal()
    said = Signal(str, bool)
    """A sentence for the user, and whether it reports a fault."""

    def __init__(self, viewer: Any) -> None:
        super().__init__()
        self.viewer = getattr(viewer, "__wrapped__", viewer)
        self.command = Command(self)
        # Slow analyses and pictures must not hold up a search or the next field.
        self.jobs, self.slow_jobs, self.picture_jobs, self.project_jobs = (Jobs() for _ in range(4))
        self.on_view = FieldOnView(self.viewer, self.jobs, self)
        self.canvas = self.on_view.canvas
        self.docks: list[Any] = []
        self.choices: WaysOut = {}
        self.message = "", False
        self._reset()
        for lane in self._lanes:
            lane.failed.connect(self.warn)
        self.command.ended.connect(self._keep_owed_settings)

    def _reset(self) -> None:
        for lane in self._lanes:
            # Jobs that write files or save the user's work must finish, whatever is opened next.
            lane.drop_all(but=("export ", "measure ", "catalog ", "sort ", "reattach"))
        self.source: Path | None = None
        self.source_condition: str | None = None
        self.waiting: dict[Reading, tuple[Settings, str | None]] = {}
        self.turn = 0
        self.obstacle = ""
        self._markers: dict[Source, str] = {}
        self.reported: dict[object, Callable[[], Any]] = {}
        self._after_reload: list[Callable[[], object]] = []
        self._changed: frozenset[str] = frozenset()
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
        self.is_adding = self._owes_settings = False

    def get_part(self, kind: type[Part]) -> Part:
        """Give its `Runs` or its `Editing`. They import this module, so it cannot name them."""
        return next(child for child in self.children() if isinstance(child, kind))

    @property
    def _lanes(self) -> tuple[Jobs, ...]:
        return self.jobs, self.slow_jobs, self.picture_jobs, self.project_jobs

    @property
    def is_busy(self) -> bool:
        """Whether anything is still being worked out."""
        is_turning = self.on_view.editor.is_busy or not self.on_view.channels.is_resting
        return self.command.is_running or is_turning or any(lane.is_busy for lane in self._lanes)

    @property
    def reading(self) -> Reading | None:
        """The source, with its turn."""
        return Reading(self.source, self.turn) if self.source else None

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
        return self.queries is not None and self.queries.fit.recipe.shows_yeast

    @property
    def has_images(self) -> bool:
        """Whether the results are from images, and not from an imported table."""
        return self.queries is not None and not self.queries.fit.recipe.features.is_imported

    @property
    def has_outlines(self) -> bool:
        """Whether the results are from images whose cells were outlined."""
        return self.queries is not None and self.has_images and self.queries.fit.recipe.has_cells

    @property
    def protein_count(self) -> int:
        """How many proteins have results."""
        return len(self.queries.index.proteins) if self.queries else 0

    @property
    def has_many_proteins(self) -> bool:
        """Whether it is a screen to be searched and mapped, more than an experiment to be read."""
        return self.protein_count > FEW_PROTEINS

    # Messages

    def say(self, text: str, choices: WaysOut | None = None) -> None:
        """Tell the user something."""
        self._tell(text, False, choices)

    def warn(self, text: str, choices: WaysOut | None = None) -> None:
        """Tell the user of a fault."""
        self._tell(text, True, choices)

    def clear_message(self) -> None:
        """Take the last message off the screen, as the user turns to something else."""
        if self.message[0]:
            self.say("")

    def _tell(self, text: str, is_fault: bool, choices: WaysOut | None) -> None:
        self.message, self.choices = (name_controls(text), is_fault), choices or {}
        self.said.emit(*self.message)

    # What is run

    def open(self, path: Path, use_manifest: bool = True) -> None:
        """Open a project, a folder of images, an image or a manifest."""
        self.command.require_idle()
        path = given = path.resolve()
        path = path.parent if path.name == PROJECT_FILE else path
        manifest = None
        if not is_project(path):
            if use_manifest and not folders.has_project(path):
                manifest = folders.find_manifest(path)
            path = manifest or path
            path = folders.choose_project_folder(path) if folders.has_project(path) else path
        if is_project(path):
            source, folder = next(iter(list_sources(path)), None), path
        else:
            source, folder = path, folders.choose_project_folder(path)
        # ``folder`` may hold a project of other images already; these would then be added to it.
        settings = read_settings(folder, source, add=source is path)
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

    def choose_folder(self, folder: Path) -> None:
        """Put the results elsewhere. A project that is there keeps its settings."""
        self.command.require_idle()
        folder = folder.resolve()
        if is_project(folder):
            self.set_settings(
                read_settings(folder).model_copy(update={"input": self.settings.input})
            )
        self.folder = folder
        self.settings_changed.emit()
        self.reload()

    def choose_source(self, reading: Reading, condition: str | None = None) -> None:
        """Turn to another of the project's folders of images, or to one that is to be added."""
        self.command.require_idle()
        assert self.folder is not None
        held = list_readings(self.folder).get(reading)
        stored = held.settings if held else read_settings(self.folder, reading.path, add=True)
        if self.reading is not None:
            self.waiting[self.reading] = self.settings, self.source_condition
        own, typed = self.waiting.pop(reading, (stored, None))
        self.source, self.turn = reading
        self.source_condition, self.is_adding = typed if condition is None else condition, not held
        self.settings, self.preview = self.settings.with_folder_options(own), None
        self.settings_changed.emit()
        self.find_screen()

    def forget_reading(self, gone: Reading) -> None:
        """Follow the project after a reading has left it: the later turns of its path move up."""

        def move_up(one: Reading) -> Reading:
            return Reading(one.path, one.turn - (one.path == gone.path and one.turn > gone.turn))

        self.waiting = {move_up(one): options for one, options in self.waiting.items()}
        if self.reading is not None:
            self.turn = move_up(self.reading).turn
        self.settings_changed.emit()
        self.screen_found.emit()

    def set_settings(self, settings: Settings) -> None:
        """Take settings for previews and the next run. Those of the map apply at once."""
        before, self.settings = self.settings, settings
        self.settings_changed.emit()
        if (before.input, before.read) != (settings.input, settings.read):
            self.find_screen()
        if before.map != settings.map and self.project:
            self._owes_settings |= self.command.is_running
            self.project.save_settings(
                self.project.settings.model_copy(update={"map": settings.map})
            )
            self.reload()

    def change_settings(self, changes: Mapping[str, Mapping[str, object]]) -> None:
        """Change some settings, given by section."""
        try:
            settings = combine_settings(self.settings, changes)
        except SettingError as error:
            raise PlastError(name_setting(error)) from None
        self.set_settings(settings)

    def keep_settings(self) -> None:
        """Save the settings now, so that typed names are kept if napari is closed before a run."""
        # A run ends by saving the settings that it began with, so this must come after.
        self._owes_settings = self.command.is_running
        if not self._owes_settings and self.source is not None and self.folder is not None:
            project = Project.create(self.source, self.folder, self.settings)
            if project.sources[:1] == [self.source] and not self.turn:
                project.save_settings(self.settings)

    def _keep_owed_settings(self) -> None:
        if self._owes_settings:
            try:
                self.keep_settings()
            except (PlastError, OSError) as error:
                self.warn(str(error))
            self.reload()

    def find_screen(self) -> None:
        """Look again at what the source holds."""
        from napari_plast.io.screen.preview import preview_screen

        def adopt(preview: "Preview | None", obstacle: str = "") -> None:
            stop = preview.stop if preview else None
            self.preview = preview
            self._follow_markers()
            self.obstacle = name_controls(
                obstacle or getattr(stop, "cause", None) or str(stop or "")
            )
            self.screen_found.emit()

        if self.source is not None:
            inputs = replace_gone_tables(self.folder, self.source, self.settings.input)
            work = partial(preview_screen, self.source, inputs, self.settings.read)
            self.slow_jobs.start("screen", work, adopt, partial(adopt, None))
        self.obstacle = ""
        self.screen_found.emit()

    def _follow_markers(self) -> None:
        """Let a renamed marker keep its settings. It is recognised by its images."""
        fields = self.screen.fields if self.screen else ()
        now = {at: key for one in fields for key, at in one.sources.items() if is_marker(key)}
        names = {old: now[at] for at, old in self._markers.items() if now.get(at, old) != old}
        self._markers |= now
        if names:
            self.set_settings(rename_markers(self.settings, names))

    # Results

    def reload(
        self,
        then: Callable[[], object] | None = None,
        stay: bool = False,
        edited: str = _EVERY_FIELD,
    ) -> None:
        """Read the project's results again, and tell the docks.

        A field on view that is not among them gives way to one that is, unless it is to ``stay``.
        If nothing has changed but an ``edited`` field, the other fields' rows are not read again.
        """
        folder, known, condition = self.folder, self.experiment, self.condition
        if folder is None or not is_project(folder):
            return
        # This replaces a reload that is under way, so it must also do what that was to do.
        self._after_reload += [then] if then else []
        changed = self._changed = self._changed | {edited}
        before, rows, conditions = self.project, self.fields, self.conditions

        def read() -> tuple[Project, list[str], Project, pd.DataFrame, Queries | None]:
            whole = known or Project(folder)
            # An edit can move cells of other fields into or out of a class that is left out.
            if before is None or _EVERY_FIELD in changed or whole.lesson.is_begun:
                now = whole.conditions
                project = whole.in_condition(condition) if condition in now else whole
                fields = project.fields()
            else:
                now, project = conditions, before
                fields = update_fields(project, rows, changed)
            has_cells = project.has_profiles and fields["cells"].any()
            queries = project.queries() if has_cells else None
            if queries is not None:
                queries.prepare()
            return whole, now, project, fields, queries

        def adopt(found: tuple[Project, list[str], Project, pd.DataFrame, Queries | None]) -> None:
            self.experiment, self.conditions, self.project, self.fields, self.queries = found
            self.condition, ids = self.project.condition, self.fields["field"].tolist()
            self._changed = frozenset()
            if known is None:
                folders.remember(folder)
                if notes := self.project.notes:
                    self.warn(" ".join(notes))
            samples = self.queries.fit.samples if self.queries else {}
            if (
                left := tuple(name for name in self.selection if name in samples)
            ) != self.selection:
                self.selection = left
                self.selected.emit()
            # Keep the order in which the user sorted the fields. If they are other fields now, the
            # Outlines tab sets a new order on `results_changed`.
            self.order = self.order if set(self.order) == set(ids) else []
            self.results_changed.emit()
            self.order = self.order or ids
            while self._after_reload:
                self._after_reload.pop(0)()
            if not stay and self.on_view.wanted not in ids and self.fields["done"].any():
                self.show_field(self.fields.loc[self.fields["cells"].gt(0).idxmax(), "field"])

        self.project_jobs.start("reload", read, adopt)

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

    def find_own_field(self) -> Field:
        """Give the field on view as the source would be read now, or else the source's first."""
        assert self.screen is not None
        recording, fields = self.on_view.channels.recording, self.screen.fields
        if recording is None:
            return fields[0]
        # Fields are matched by their files, since two folders may have fields of the same name.
        shown = recording.field
        images = set(shown.sources.values())
        own = max(fields, key=lambda one: len(images.intersection(one.sources.values())))
        if self.on_view.view is None:
            return own
        if images.isdisjoint(own.sources.values()):
            return shown
        return replace(own, id=shown.id, protein=shown.protein, condition=shown.condition)

    def show_unmeasured(self, field: Field) -> None:
        """Show one of the source's fields as the next run would read it."""
        assert self.screen is not None
        caption = f"{field.position or field.id} (not run yet)"
        show = partial(self.on_view.show_unmeasured, caption=caption)
        self.jobs.start(
            "field", partial(read_recording, self.screen, field, self.settings.read), show
        )

    def show_sample(self, name: str) -> None:
        """Show the fullest field of a sample or a protein, unless one of its fields is on view."""
        if len(fields := self.fields):
            own = fields[fields["protein"].map(name.startswith)]
            own = own[own["protein"].eq(name) | pd.Index(name_samples(own)).isin([name])]
            if self.on_view.id not in set(own["field"]):
                self.show_fullest(own)

    def show_fullest(self, fields: pd.DataFrame) -> None:
        """Show the one with the most cells of some rows of ``fields``, if there are any."""
        if len(fields):
            self.show_field(fields.loc[fields["cells"].idxmax(), "field"])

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
