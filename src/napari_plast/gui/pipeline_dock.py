"""From a folder of images to a finished project."""

from typing import TYPE_CHECKING

from napari_plast.gui.dock import Dock
from napari_plast.gui.launch import DOCKS, open_dock, open_docks, warm_up
from napari_plast.gui.panels.fields import FieldsPanel
from napari_plast.gui.panels.screen import ScreenPanel
from napari_plast.gui.panels.steps import StepsPanel
from napari_plast.gui.panels.summary import SummaryPanel
from napari_plast.gui.runs import Runs
from napari_plast.gui.widgets.controls import enable, stress

if TYPE_CHECKING:
    import napari


class PipelineDock(Dock):
    """Open images, try the steps, run it, and correct its outlines."""

    def __init__(self, napari_viewer: "napari.Viewer") -> None:
        super().__init__(napari_viewer)
        bench = self.bench
        self.opening, self.steps = ScreenPanel(bench), StepsPanel(bench)
        self.fields, self.summary = FieldsPanel(bench), SummaryPanel(bench)
        self.add_tab("Images", self.opening, "Open images, and say what they show.")
        self.add_tab(
            "Steps",
            self.steps,
            "See and change what is done to the images.",
            can=lambda: bench.source,
        )
        self.add_tab(
            "Outlines",
            self.fields,
            "Go through the fields, and correct their cells.",
            can=lambda: bench.source and len(bench.fields),
        )
        self.add_tab(
            "Run notes",
            self.summary,
            "What the run found, left out and decided.",
            can=lambda: len(bench.fields),
            leads=lambda: bench.queries is None,
        )
        self.run = self.button(
            "Run",
            bench.get_part(Runs).start,
            "Outline and measure the cells. Only what has changed is done again.",
        )
        self.footer.insertWidget(0, stress(self.run), 2)
        self._has_results = False
        for signal in (bench.screen_found, bench.command.started, bench.command.ended):
            signal.connect(self._offer_run)
        self.tabs.currentChanged.connect(self.steps.previews.end)
        bench.results_changed.connect(self._open_others)
        bench.first_results.connect(self._show_results)
        bench.notes_wanted.connect(self._show_notes)
        self._offer_run()
        warm_up(bench)

    def _settle_in(self) -> None:
        super()._settle_in()
        if not self.is_in_front:
            self.steps.previews.end()

    def _show_notes(self) -> None:
        self.bring_forward(self.summary)

    def _offer_run(self) -> None:
        bench = self.bench
        obstacle = "" if bench.screen else bench.obstacle or "Open a folder of images first."
        enable(self.run, "A run is under way." if bench.command.is_running else obstacle)

    def _open_others(self) -> None:
        """The docks that show results appear when there are some."""
        had_results, self._has_results = self._has_results, self.bench.queries is not None
        if self._has_results and not had_results and len(self.bench.docks) < len(DOCKS):
            open_docks(self.bench.viewer)

    def _show_results(self) -> None:
        open_dock(self.bench.viewer, "Explore").bring_forward()
