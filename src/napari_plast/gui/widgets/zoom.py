"""Zooming a plot with the wheel, and moving it by dragging."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backend_bases import MouseButton

_STEP = 1.25


class Zoom:
    """It does nothing until ``directions`` is set.

    Attributes
    ----------
    directions
        ``x``, ``y`` or ``xy``: along which axes the wheel zooms.
    buttons
        The mouse buttons that move the plot.
    """

    def __init__(self, axes: Axes) -> None:
        self._axes = axes
        self.directions = ""
        self.buttons = {MouseButton.LEFT, MouseButton.MIDDLE, MouseButton.RIGHT}
        self._home: Any = None
        self._held: tuple[int, int] | None = None
        connect = axes.figure.canvas.mpl_connect
        connect("scroll_event", self._scroll)
        connect("button_press_event", self._press)
        connect("button_release_event", self._release)
        connect("motion_notify_event", self._move)

    def reset(self) -> None:
        """Show the whole plot again."""
        if self._home is not None:
            self._set_limits(self._home)
        self.forget()

    def forget(self) -> None:
        """Take the present view as the whole plot."""
        self._home = None

    def show_points(self, points: Any) -> None:
        """Zoom in as far as leaves these points of the axes in view, with some room around."""
        pixels, size = self._axes.transData.transform(points), np.array(self._axes.bbox.size)
        half = size * max(0.6 * (np.ptp(pixels, axis=0) / size).max(), 0.01)
        middle = (pixels.min(axis=0) + pixels.max(axis=0)) / 2
        self._show_pixels(np.array([middle - half, middle + half]))

    def _scroll(self, event: Any) -> None:
        if self.directions and event.inaxes is self._axes and self._axes.has_data():
            at = np.array([event.x, event.y])
            self._show_pixels(at + (self._axes.bbox.get_points() - at) * _STEP**-event.step)

    def _press(self, event: Any) -> None:
        if event.inaxes is self._axes and event.button in self.buttons and self._home is not None:
            self._held = event.x, event.y

    def _release(self, event: Any) -> None:
        self._held = None

    def _move(self, event: Any) -> None:
        if self._held is not None:
            step, self._held = np.subtract(self._held, (event.x, event.y)), (event.x, event.y)
            self._show_pixels(self._axes.bbox.get_points() + step)

    def _show_pixels(self, corners: Any) -> None:
        """Fill the axes with what now lies between two corners, but never leave the whole plot."""
        if self._home is None:
            self._home = self._axes.viewLim.get_points().copy()
        whole = self._axes.transData.transform(self._home)
        size = np.minimum(corners[1] - corners[0], whole[1] - whole[0])
        start = np.clip(corners[0], whole[0], whole[1] - size)
        self._set_limits(self._axes.transData.inverted().transform([start, start + size]))

    def _set_limits(self, corners: Any) -> None:
        # Axes of equal aspect must stay free to fit their limits to a resized window.
        if "x" in self.directions:
            self._axes.set_xlim(*corners[:, 0], auto=None)
        if "y" in self.directions:
            self._axes.set_ylim(*corners[:, 1], auto=None)
        self._axes.figure.canvas.draw_idle()
