"""A matplotlib plot in napari's colours, and panels that draw one when they are looked at."""

from typing import Any

from matplotlib.backends.backend_qtagg import FigureCanvasQTAgg
from napari.utils.theme import get_theme
from qtpy.QtCore import QTimer

from napari_plast.gui.widgets.controls import Panel
from napari_plast.gui.workbench import Workbench
from napari_plast.report.style import Theme, draw_message, make_figure, save_figure


class PlotPanel(Panel):
    """Its `refresh` is called when results change, or as soon after as it is visible."""

    def __init__(self, bench: Workbench, name: str) -> None:
        super().__init__(bench)
        self.figure = make_figure(3.5, 2.5)
        self.axes = self.figure.add_subplot()
        self.plot: Any = FigureCanvasQTAgg(self.figure)  # type: ignore[no-untyped-call]
        self.plot.setMinimumHeight(230)
        self.plot.mpl_connect("button_press_event", self._press)
        self.save = self.button("Save…", self._save, "Save the plot as PNG or SVG.")
        self._name, self._is_stale = name, True
        self._soon = QTimer(self)
        self._soon.setSingleShot(True)
        self._soon.timeout.connect(self.invalidate)
        bench.results_changed.connect(self.invalidate)
        bench.viewer.events.theme.connect(self.invalidate)

    @property
    def theme(self) -> Theme:
        """The viewer's colours."""
        theme = get_theme(self.bench.viewer.theme)
        return Theme(theme.text.as_hex(), theme.background.as_hex())

    def refresh(self) -> None:
        """Draw anew."""
        raise NotImplementedError

    def click(self, x: float, y: float) -> None:
        """Answer a click at these coordinates of the axes."""

    def is_watched(self) -> bool:
        """Tell whether it can be seen. A dock behind another's tab is visible to Qt."""
        return not self.visibleRegion().isEmpty()

    def invalidate(self) -> None:
        """Draw anew when it can be seen."""
        self._is_stale = not self.is_watched()
        if not self._is_stale:
            self.refresh()

    def tell(self, message: str) -> None:
        """Show a sentence in place of the plot."""
        draw_message(self.axes, message, self.theme)
        self.plot.draw_idle()

    def paintEvent(self, event: Any) -> None:
        if self._is_stale:
            self._soon.start(0)

    def _press(self, event: Any) -> None:
        if event.inaxes is self.axes:
            self.click(event.xdata, event.ydata)

    def _save(self) -> None:
        if path := self.ask_target(f"{self._name}.png", "Plots (*.png *.svg *.pdf)"):
            save_figure(self.figure, path)
            self.bench.say(f"Saved {path}.")
