"""The field on view: reading it, showing it, and looking at its cells."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from qtpy.QtCore import QObject, Signal

from napari_plast.arrays import Image, Labels
from napari_plast.gui.jobs import Jobs
from napari_plast.gui.viewer.canvas import KEPT, Canvas
from napari_plast.gui.viewer.channels import Channels
from napari_plast.gui.viewer.editor import Editor
from napari_plast.gui.viewer.judgements import Judgements, judge, trace
from napari_plast.gui.viewer.tools import Tools
from napari_plast.project.project import Project
from napari_plast.project.recording import Recording, recall_recording

if TYPE_CHECKING:
    from napari_plast.project.pipeline.field import FieldView

    _Found = tuple[FieldView, Judgements | None, Recording]

Point = tuple[float, float]
_CELLS_IN_A_CLOSE_UP = 6


class FieldOnView(QObject):
    """One field of a project at a time. It gives way to another only once its edits are saved.

    Attributes
    ----------
    wanted
        The id of the field that was last asked for, which may not be on view yet.
    """

    changed = Signal()

    def __init__(self, viewer: Any, jobs: Jobs, parent: QObject) -> None:
        super().__init__(parent)
        self.canvas = Canvas(viewer)
        self.channels = Channels(self.canvas, self)
        self.editor = Editor(self.canvas, self)
        self.tools = Tools(self.canvas, self.editor, self)
        self.wanted = ""
        self._jobs, self._saves, self._is_close = jobs, 0, False
        self._project: Project | None = None
        self.channels.frame_chosen.connect(self._turn_to_frame)
        self.editor.saved.connect(self._count_save)
        self.editor.changed.connect(self._announce)

    @property
    def view(self) -> "FieldView | None":
        """The field with its outlines and cells, as last saved."""
        return self.editor.view

    @property
    def id(self) -> str:
        """The field's id; empty if none is on view."""
        return self.view.field.id if self.view and self.view.field else ""

    @property
    def sample(self) -> str:
        """The name of its sample."""
        return self.view.field.sample.name if self.view and self.view.field else ""

    @property
    def caption(self) -> str:
        """The name of the field or its movie, with its sample's if that is no part of it."""
        name = (self.view.field.position if self.view and self.view.field else "") or self.id
        return name if self.sample in name else f"{self.sample}\n{name}"

    def clear(self) -> bool:
        """Show nothing, and tell whether that could be done with no edit lost."""
        if not self.editor.flush():
            return False
        self._jobs.drop("field")
        self.editor.close()
        # Putting a tool down clears the last message, which may be about what comes next.
        if self.tools.name:
            self.tools.choose("")
        self.channels.clear()
        self.wanted = ""
        self.changed.emit()
        return True

    def show_unmeasured(self, recording: Recording, caption: str) -> None:
        """Show a field as the next run would read it."""
        if self.view is None or self.clear():
            self.channels.show(recording)
            self.canvas.clear("preview")
            if (mask := recording.images.mask) is not None:
                layer = self.canvas.show_labels("preview: mask", mask, (0, 0), KEPT)
                layer.name, layer.editable = "mask", False
            self.canvas.show_text(caption)
            self.canvas.fit()

    def show_files(self, images: Mapping[str, Image | Labels], caption: str) -> None:
        """Show images whose roles are not known yet, by their names."""
        if self.view is None or self.clear():
            self.channels.show_files(images)
            self.canvas.show_text(caption)

    def show(
        self,
        project: Project,
        field_id: str,
        then: Callable[[], object] | None = None,
        move_slider: bool = True,
    ) -> None:
        """Read a field and show it."""
        self._project, self.wanted, saves = project, field_id, self._saves
        if self.view is None:
            self.canvas.show_text(f"Opening {field_id}…")

        def read() -> "_Found":
            view = project.view_field(field_id)
            return view, judge(view), recall_recording(project, view)

        def adopt(view: "FieldView", judgements: Judgements | None, recording: Recording) -> None:
            # An edit made while the field was being read must not be replaced by what was read.
            if field_id == self.id and saves != self._saves:
                self.show(project, field_id, then, move_slider)
                return
            before, shown = self.view, self.channels.recording
            is_new_size = (
                before is None or before.prepared.raw.signal.shape != view.prepared.raw.signal.shape
            )
            # A close-up of a cell is kept within a movie, but means nothing in another field.
            is_elsewhere = shown is None or field_id not in shown.frames
            self.editor.close()
            self.tools.forget_clicks()
            if before is not None and view.recipe.features != before.recipe.features:
                self.channels.clear()
            self.canvas.clear("preview")
            if self.channels.recording is not recording:
                self.channels.show(recording, move_slider)
            self.editor.open(project, view, judgements)
            if before is not None or then:
                self.editor.annotate()
            else:
                self._jobs.start("annotate", lambda: None, lambda _: self.editor.annotate())
            if is_new_size or (self._is_close and is_elsewhere):
                self._is_close = False
                self.canvas.fit()
            if then:
                then()

        def finish(found: "_Found") -> None:
            self.editor.after_saving(partial(adopt, *found))

        def begin(found: "_Found") -> None:
            if self.view is not None:
                finish(found)
                return
            # napari is slow to make a layer, so the window gets a turn after every few.
            self.channels.show(found[2], move_slider)
            self._jobs.start("field", lambda: found, finish)

        def refuse(reason: str) -> None:
            self.canvas.show_text(self.caption)
            self._jobs.failed.emit(reason)

        self._jobs.start("field", read, begin, refuse)

    def look_at(self, point: Point) -> None:
        """Come close to a point of the signal."""
        if self.view is not None:
            diameter, self._is_close = self.view.prepared.diameter, True
            self.canvas.look_at(point, _CELLS_IN_A_CLOSE_UP * diameter)

    def look_at_cell(self, cell: int) -> None:
        """Come close to a cell and mark it, if the field still has it."""
        if self.view is not None and (cells := self.view.cells) is not None:
            for row in (cells.table.cell == cell).nonzero()[0]:
                self.look_at((cells.table.y[row], cells.table.x[row]))
                self.canvas.show_stroke(trace(cells.labels, cell))

    def _turn_to_frame(self, field_id: str) -> None:
        if self.view is not None and self._project is not None:
            self.show(self._project, field_id, move_slider=False)

    def _count_save(self) -> None:
        self._saves += 1

    def _announce(self) -> None:
        self.canvas.show_text(self.caption)
        self.changed.emit()
