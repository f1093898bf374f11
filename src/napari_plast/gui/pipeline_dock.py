"""From a folder of images to a finished project."""

import time
from typing import TYPE_CHECKING

from napari_plast.gui.dock import Dock
from napari_plast.gui.panels.fields import FieldsPanel
from napari_plast.gui.panels.screen import ScreenPanel
from napari_plast.gui.panels.steps import StepsPanel
from napari_plast.gui.widgets.controls import enable

if TYPE_CHECKING:
    import napari

_SECONDS_BETWEEN_LISTS = 10


class PipelineDock(Dock):
    """Open a screen, try the steps, run it, and correct its outlines."""

    def __init__(self, napari_viewer: "napari.Viewer") -> None:
        super().__init__(napari_viewer)
        bench = self.bench
        self.opening, self.steps, self.fields = (
            ScreenPanel(bench),
            StepsPanel(bench),
            FieldsPanel(bench),
        )
        for title, panel in (
            ("Screen", self.opening),
            ("Steps", self.steps),
            ("Fields", self.fields),
        ):
            self.add_tab(title, panel)
        self.run = self.button("Run the screen", bench.run, "Only what has changed is done again.")
        self.add(self.run)
        self._listed = 0.0
        for signal in (bench.screen_found, bench.command.started, bench.command.ended):
            signal.connect(self._offer_run)
        bench.command.progressed.connect(self._list_finished_fields)
        self._offer_run()

    def _offer_run(self) -> None:
        self.run.setVisible(not self.bench.command.is_running)
        enable(self.run, "" if self.bench.screen else "Open a screen of images first.")

    def _list_finished_fields(self, stage: str, done: int) -> None:
        if done and time.monotonic() - self._listed > _SECONDS_BETWEEN_LISTS:
            self._listed = time.monotonic()
            self.bench.reload()
