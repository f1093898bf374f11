"""The field on view: reading it, showing it, and looking at its cells."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from qtpy.QtCore import QObject, Signal

from napari_plast.arrays import Image, Labels
from napari_plast.gui.jobs import Jobs
from napari_plast.gui.viewer.canvas import Canvas
from napari_plast.gui.viewer.editor import Editor
from napari_plast.gui.viewer.judgements import Judgements, judge, trace
from napari_plast.gui.viewer.tools import Tools
from napari_plast.project.project import Project

if TYPE_CHECKING:
    from napari_plast.project.pipeline.field import FieldView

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
        self.editor = Editor(self.canvas, self)
        self.tools = Tools(self.canvas, self.editor, self)
        self.wanted = ""
        self._jobs, self._saves, self._is_close = jobs, 0, False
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
        """The field's name, with its sample's if that is no part of it."""
        return self.id if self.sample in self.id else f"{self.sample}\n{self.id}"

    def clear(self) -> bool:
        """Show nothing, and tell whether that could be done with no edit lost."""
        if not self.editor.flush():
            return False
        self._jobs.drop("field")
        self.editor.close()
        # Putting a tool down clears the last message, which may be about what comes next.
        if self.tools.name:
            self.tools.choose("")
        self.canvas.clear()
        self.wanted = ""
        self.changed.emit()
        return True

    def show_unmeasured(self, channels: Mapping[str, Image | Labels], caption: str) -> None:
        """Show the files of a field that has not been run, by role or under any other name."""
        if self.view is None or self.clear():
            self.canvas.show_raw(channels)
            self.canvas.show_text(caption)

    def show(
        self, project: Project, field_id: str, then: Callable[[], object] | None = None
    ) -> None:
        """Read a field and show it."""
        self.wanted, saves, opening = field_id, self._saves, f"Opening {field_id}…"
        if self.view is None:
            self.canvas.show_text(opening)

        def read() -> "tuple[FieldView, Judgements | None]":
            view = project.view_field(field_id)
            return view, judge(view)

        def adopt(view: "FieldView", judgements: Judgements | None) -> None:
            # An edit made while the field was being read must not be replaced by what was read.
            if field_id == self.id and saves != self._saves:
                self.show(project, field_id, then)
                return
            before, shape = self.view, view.prepared.raw.signal.shape
            is_new_size = before is None or before.prepared.raw.signal.shape != shape
            # The place of the last field's cell means nothing in this one.
            is_shown_whole = is_new_size or (self._is_close and field_id != self.id)
            self.editor.close()
            self.tools.forget_clicks()
            is_alike = before is None or view.recipe.features == before.recipe.features
            self.canvas.clear("preview" if is_alike else "")
            self.canvas.show_channels(view)
            self.editor.open(project, view, judgements)
            if before is not None or then:
                self.editor.annotate()
            else:
                self._jobs.start("annotate", lambda: None, lambda _: self.editor.annotate())
            if is_shown_whole:
                self._is_close = False
                self.canvas.viewer.reset_view()
            if then:
                then()

        def finish(found: "tuple[FieldView, Judgements | None]") -> None:
            self.editor.after_saving(partial(adopt, *found))

        def begin(found: "tuple[FieldView, Judgements | None]") -> None:
            if self.view is not None:
                finish(found)
                return
            # napari is slow to make a layer, so the window gets a turn after every few.
            self.canvas.clear()
            self.canvas.show_channels(found[0])
            # On software OpenGL, napari crashes after it has drawn a lone new image with no text.
            self.canvas.show_text(opening)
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

    def _count_save(self) -> None:
        self._saves += 1

    def _announce(self) -> None:
        self.canvas.show_text(self.caption)
        self.changed.emit()
