"""What the three docks share: tabs, the progress of a run, and messages."""

import time
from pathlib import Path
from typing import Any

from qtpy.QtCore import QSize
from qtpy.QtWidgets import QProgressBar, QSizePolicy, QTabWidget, QWidget

from napari_plast.gui.widgets.controls import Messages, Panel, scrolling
from napari_plast.gui.workbench import find_workbench


class Dock(Panel):
    """A dock of the viewer's workbench. A screen or a project may be dropped on it."""

    def __init__(self, viewer: Any) -> None:
        super().__init__(find_workbench(viewer))
        self.setAcceptDrops(True)
        self.setMinimumWidth(370)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)
        self.tabs, self.progress, self.messages = QTabWidget(), QProgressBar(), Messages(self.bench)
        self.cancel = self.button(
            "Cancel", self.bench.command.cancel, "Stop; what is finished is kept."
        )
        self.add(self.tabs, stretch=1)
        self.add(self.messages)
        self.add(self.progress, self.cancel)
        self._stage, self._began = "", (0.0, 0)
        self.bench.command.progressed.connect(self._show_progress)
        self.bench.command.started.connect(self._show_running)
        self.bench.command.ended.connect(self._show_running)
        self._show_running()

    def add_tab(self, title: str, panel: QWidget) -> None:
        """Add a page."""
        self.tabs.addTab(scrolling(panel), title)

    def sizeHint(self) -> QSize:
        return QSize(430, 640)

    def dragEnterEvent(self, event: Any) -> None:
        event.setAccepted(any(url.isLocalFile() for url in event.mimeData().urls()))

    def dropEvent(self, event: Any) -> None:
        self.guard(lambda: self.bench.open(Path(event.mimeData().urls()[0].toLocalFile())))()

    def _show_running(self) -> None:
        for part in (self.progress, self.cancel):
            part.setVisible(self.bench.command.is_running)
        self._stage = ""
        self.progress.setRange(0, 0)

    def _show_progress(self, stage: str, done: int, total: int) -> None:
        if stage != self._stage:
            self._stage, self._began = stage, (time.monotonic(), done)
            self.messages.tell(f"{stage}…", False)
        began, done_before = self._began
        text = "%v of %m"
        if done > done_before:
            left = (time.monotonic() - began) * (total - done) / (done - done_before)
            text += f", {left:.0f} s left" if left < 100 else f", {left / 60:.0f} min left"
        self.progress.setRange(0, total)
        self.progress.setValue(done)
        self.progress.setFormat(text)
