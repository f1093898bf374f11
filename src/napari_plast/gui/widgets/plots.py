"""A matplotlib plot in napari's colours, and panels that draw one when they are looked at."""

from collections.abc import Callable
from functools import partial
from html import escape
from typing import Any

import numpy as np
from matplotlib.backend_bases import MouseButton
from matplotlib.backends.backend_qtagg import FigureCanvasQTAgg
from napari.utils.theme import get_theme
from qtpy.QtGui import QCursor
from qtpy.QtWidgets import QToolTip

from napari_plast.errors import PlastError
from napari_plast.gui.jobs import attempt
from napari_plast.gui.widgets.controls import LazyPanel, enable
from napari_plast.gui.widgets.saving import FIGURE_KINDS, ask_output, write_output
from napari_plast.gui.widgets.zoom import Zoom
from napari_plast.gui.wording import NEEDS_PROFILES, name_controls
from napari_plast.gui.workbench import Workbench
from napari_plast.project.project import Project
from napari_plast.project.search.queries import Queries
from napari_plast.report.style import Drawn, Plot, Theme, draw_message, make_figure, set_title

_NO_PLOT = "There is no plot to save yet."
REACH = 7
"""How far, in pixels of the screen, a click may stray."""


class PlotPanel(LazyPanel):
    """A plot that can be zoomed, clicked and saved. A subclass gives `clear` and `ask`."""

    def __init__(self, bench: Workbench, name: str) -> None:
        super().__init__(bench)
        self.figure = make_figure(3.5, 2.5)
        self.axes = self.figure.add_subplot()
        self.plot: Any = FigureCanvasQTAgg(self.figure)  # type: ignore[no-untyped-call]
        self.plot.setMinimumHeight(230)
        self.zoom = Zoom(self.axes)
        self.save = self.button(
            "Save plot…", self._save, "On white, at a journal's size: PDF, SVG or PNG."
        )
        self.shown: Plot[Any] | None = None
        self._name, self._pressed = name, (0, 0)
        self._found: dict[str, tuple[object, Any]] = {}
        self._awaited: object = None
        self.plot.mpl_connect("button_press_event", self._press)
        self.plot.mpl_connect("button_release_event", self._release)
        self.plot.mpl_connect("motion_notify_event", self._hover)
        bench.viewer.events.theme.connect(self.invalidate)
        # Clearing axes is slow, and most panels are never looked at.
        self.axes.set_axis_off()
        self.figure.set_facecolor(self.theme.paper)
        enable(self.save, _NO_PLOT)

    @property
    def theme(self) -> Theme:
        """The viewer's colours."""
        theme = get_theme(self.bench.viewer.theme)
        return Theme(theme.text.as_hex(), theme.background.as_hex())

    def refresh(self) -> None:
        project, queries = self.bench.project, self.bench.queries
        self.clear()
        if project is None or queries is None:
            self.tell(NEEDS_PROFILES)
        else:
            self.ask(project, queries)

    def clear(self) -> None:
        """Take away the tables and notes of the last answer, which may no longer be true."""

    def ask(self, project: Project, queries: Queries) -> None:
        """Put the panel's question to the results, and show the answer when it comes."""
        raise NotImplementedError

    def click(self, x: float, y: float) -> None:
        """Answer a click at these coordinates of the axes."""

    def describe(self, x: float, y: float) -> str:
        """Say what lies under the mouse, at these coordinates of the axes."""
        return ""

    def invalidate(self) -> None:
        self._awaited = None
        super().invalidate()

    def work_out_again(self) -> None:
        """Refresh with nothing that `work_out` remembers."""
        self._found.clear()
        self.invalidate()

    def show_plot(self, plot: Plot[Drawn], whole: Plot[Drawn] | None = None) -> Drawn:
        """Draw a plot in the viewer's colours. Save plot writes it, or the ``whole`` if given."""
        set_title(self.figure, plot.title, self.theme)
        drawn = plot.draw(self.axes, self.theme)
        self._set_shown(whole or plot)
        return drawn

    def tell(self, message: str) -> None:
        """Show a sentence in place of the plot."""
        set_title(self.figure, "", self.theme)
        draw_message(self.axes, name_controls(message), self.theme)
        self._set_shown(None)

    def work_out(
        self, key: object, waiting: str, work: Callable[[], Drawn], then: Callable[[Drawn], object]
    ) -> None:
        """Call ``then`` with what ``work`` gives: at once if its ``key`` is as last time.

        Meanwhile the plot says ``waiting``, and if the work is refused it says why.
        """

        def adopt(found: Drawn | PlastError) -> None:
            if self._awaited is not adopt:
                return
            if isinstance(found, PlastError):
                self.tell(str(found))
            else:
                self._found[waiting] = key, found
                then(found)

        known, found = self._found.get(waiting, (None, None))
        self._awaited = adopt
        if known == key:
            then(found)
        else:
            self.tell(waiting)
            self.bench.slow_jobs.start(self._name, partial(attempt, work), adopt)

    def _set_shown(self, plot: Plot[Any] | None) -> None:
        self.shown = plot
        self.zoom.forget()
        enable(self.save, "" if plot else _NO_PLOT)
        self.plot.draw_idle()

    def _press(self, event: Any) -> None:
        self._pressed = event.x, event.y

    def _release(self, event: Any) -> None:
        is_still = np.abs(np.subtract(self._pressed, (event.x, event.y))).max() <= REACH
        if is_still and event.button == MouseButton.LEFT and self._is_on_plot(event):
            self.click(event.xdata, event.ydata)

    def _hover(self, event: Any) -> None:
        is_idle = self._is_on_plot(event) and not event.button
        text = self.describe(event.xdata, event.ydata) if is_idle else ""
        tip = f"<qt><nobr>{escape(text)}</nobr></qt>" if text else ""
        QToolTip.showText(QCursor.pos(), tip, self.plot)

    def _is_on_plot(self, event: Any) -> bool:
        return event.inaxes is self.axes and self.axes.has_data()

    def _save(self) -> None:
        plot, project = self.shown, self.bench.experiment
        if plot and project and (path := ask_output(self, project, self._name, FIGURE_KINDS)):
            write_output(self.bench, path, partial(plot.save, path))
