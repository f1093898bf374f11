"""What ties the editor to the workbench: its keys, its messages, and results that follow it."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

from qtpy.QtCore import QCoreApplication, QEvent, QObject
from qtpy.QtWidgets import QMessageBox, QWidget

from napari_plast.gui.doubts import DoubtfulCells
from napari_plast.gui.viewer.tools import PAN, TOOLS
from napari_plast.gui.workbench import Workbench

NEXT_KEY, PREVIOUS_KEY, AUTOMATIC_KEY = "PageDown", "PageUp", "Shift-U"
DOUBT_KEY, CHECKED_KEY = "N", "Shift-C"


class Editing(QObject):
    """Binds the correction keys, and measures a field again after each edit.

    It also watches napari's window, which must not close on an edit that is not saved.
    """

    def __init__(self, bench: Workbench) -> None:
        super().__init__(bench)
        self._bench, self._editor = bench, bench.on_view.editor
        self.doubtful = DoubtfulCells(bench)
        bench.opened.connect(self.doubtful.restart)
        self._editor.saved.connect(self._remeasure)
        self._editor.refused.connect(bench.say)
        self._editor.failed.connect(self._offer_to_save)
        self._editor.overtaken.connect(self._show_afresh)
        bench.on_view.tools.said.connect(bench.say)
        if application := QCoreApplication.instance():
            application.aboutToQuit.connect(self._editor.flush)
        self._bind_controls()

    def toggle_checked(self) -> None:
        """Mark the field on view as checked, or take the mark away."""
        if (view := self._editor.view) is not None:
            self._editor.mark_checked(not view.checked)

    def eventFilter(self, watched: QObject | None, event: Any) -> bool:
        if event.type() != QEvent.Type.Close or self._editor.flush():
            return False
        answer = QMessageBox.question(
            watched if isinstance(watched, QWidget) else None,
            "An edit is not saved",
            "Your last edit of the outlines could not be saved. Close anyway, and lose it?",
            defaultButton=QMessageBox.StandardButton.No,
        )
        if answer == QMessageBox.StandardButton.Yes:
            self._editor.discard()
            return False
        event.ignore()
        return True

    def _bind_controls(self) -> None:
        bench, tools = self._bench, self._bench.on_view.tools
        keys: dict[str, Callable[[], object]] = {
            NEXT_KEY: partial(bench.step_field, 1),
            PREVIOUS_KEY: partial(bench.step_field, -1),
            DOUBT_KEY: self.doubtful.show_next,
            CHECKED_KEY: self.toggle_checked,
            AUTOMATIC_KEY: partial(self._editor.apply, lambda view: None),
        }
        for name, tool in TOOLS.items():
            if tool.mode == PAN:
                keys[tool.key] = partial(tools.choose, name)
        for key, action in keys.items():
            bench.viewer.bind_key(key, lambda viewer, action=action: action(), overwrite=True)
        bench.viewer.mouse_drag_callbacks.append(tools.follow_mouse)

    def _remeasure(self) -> None:
        bench = self._bench
        assert bench.experiment is not None
        field, sample = bench.on_view.id, bench.on_view.sample

        def adopt(_: None) -> None:
            # Samples are compared with the control, so with one an edit may change them all.
            bench.remeasured.emit("" if bench.settings.profiles.control else sample)
            bench.reload(stay=bench.on_view.id == field, edited=field)

        bench.say(f"Saved at {time.strftime('%H:%M:%S')}. {bench.on_view.tools.hint}".strip())
        work = partial(bench.experiment.remeasure, field, self._editor.view)
        bench.project_jobs.start(f"measure {field}", work, adopt)

    def _offer_to_save(self, reason: str) -> None:
        choices = {"Try again": self._editor.retry, "Discard the edit": self._editor.discard}
        self._bench.warn(f"NOT SAVED. {reason} The field stays on view until it is.", choices)

    def _show_afresh(self) -> None:
        bench = self._bench
        bench.warn(
            "This field was corrected in another window meanwhile, so your last edit was not "
            "saved. It now shows that window's outlines; repeat the edit if it is still needed."
        )
        bench.show_field(bench.on_view.id)
        bench.remeasured.emit(bench.on_view.sample)
        bench.reload(stay=True)
