"""The field on view: reading it, showing it, and saving what is done to it."""

import time
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from qtpy.QtCore import QObject, Signal

from napari_plast.gui.jobs import Jobs
from napari_plast.gui.viewer.canvas import Canvas
from napari_plast.gui.viewer.editor import Editor
from napari_plast.gui.viewer.tools import Tools
from napari_plast.imaging.outlines import Outlines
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
    saved = Signal(str)
    """The id of a field whose correction is on disk, and not yet measured."""
    said = Signal(str)

    def __init__(self, viewer: Any, jobs: Jobs, parent: QObject) -> None:
        super().__init__(parent)
        self.canvas = Canvas(viewer)
        self.editor = Editor(self.canvas, self)
        self.tools = Tools(self.canvas, self.editor, self)
        self.tools.said.connect(self.said)
        self.view: FieldView | None = None
        self.wanted = ""
        self._jobs, self._edits = jobs, 0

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

    def clear(self) -> None:
        """Show nothing. Call ``editor.flush`` first."""
        self.editor.open(None)
        self.canvas.clear()
        self.canvas.scale[:], self.canvas.offset[:] = 1, 0
        self.view, self.wanted = None, ""

    def show(
        self, project: Project, field_id: str, then: Callable[[], object] | None = None
    ) -> None:
        """Read a field and show it."""
        if not self.editor.flush():
            return
        self.wanted, edits = field_id, self._edits

        def adopt(view: "FieldView") -> None:
            if not self.editor.flush():
                return
            # An edit made while the field was being read must not be replaced by what was read.
            if edits != self._edits:
                self.show(project, field_id, then)
                return
            self.editor.open(None)
            before, self.view = self.view, None
            self.tools.forget_clicks()
            is_alike = before is not None and view.recipe.features == before.recipe.features
            self.canvas.clear("preview" if is_alike else "")
            self.canvas.show_channels(view)
            self.editor.open(view, partial(self._save, project))
            self._show_cells(view)
            if then:
                then()

        self._jobs.start("field", partial(project.view_field, field_id), adopt)

    def look_at(self, point: Point) -> None:
        """Come close to a point of the signal."""
        if self.view is not None:
            self.canvas.look_at(point, _CELLS_IN_A_CLOSE_UP * self.view.prepared.diameter)

    def look_at_cell(self, cell: int) -> None:
        """Come close to a cell, if the field still has it."""
        if self.view is not None and self.view.cells is not None:
            table = self.view.cells.table
            for row in (table.cell == cell).nonzero()[0]:
                self.look_at((table.y[row], table.x[row]))

    def _save(self, project: Project, outlines: Outlines | None) -> None:
        assert self.view is not None
        self._show_cells(project.save_outlines(self.view, outlines))
        self._edits += 1
        self.said.emit(f"Saved at {time.strftime('%H:%M:%S')}.")
        self.saved.emit(self.id)

    def _show_cells(self, view: "FieldView") -> None:
        self.view = view
        if view.outlines is not None and view.cells is not None:
            self.canvas.show_judgements(view.outlines, view.cells, view.prepared.shifts.cell)
        self.canvas.show_text(self.caption)
        self.changed.emit()
