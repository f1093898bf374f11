"""A scale bar in the corner of the canvas.

napari's own would need our layers scaled to µm. An image that the user opens is in pixels, and
would then no longer lie on them.
"""

from math import floor, log10
from typing import Any

from qtpy.QtCore import Qt
from qtpy.QtGui import QColor, QPainter
from qtpy.QtWidgets import QWidget

_LONGEST, _MARGIN = 110, 8


class ScaleBar(QWidget):
    """In µm where the size of a pixel is known, and else in pixels."""

    def __init__(self, surface: QWidget, viewer: Any) -> None:
        super().__init__(surface)
        self._viewer = viewer
        self.pixel_size: float | None = None
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.resize(_LONGEST + 2 * _MARGIN, 36)
        self.move(_MARGIN, _MARGIN)
        self.hide()
        viewer.scene.camera.events.zoom.connect(self._follow_zoom)

    def set_pixel_size(self, microns: float | None) -> None:
        """Show it, for pixels of this size."""
        self.pixel_size = microns
        self.show()
        self.update()

    def choose_length(self) -> tuple[str, int]:
        """Give a round length that fits, in words and in pixels of the screen."""
        per_unit = self._viewer.scene.camera.zoom / (self.pixel_size or 1)
        power = 10.0 ** floor(log10(_LONGEST / per_unit))
        length = next(n * power for n in (5, 2, 1) if n * power * per_unit <= _LONGEST or n == 1)
        return f"{length:g} {'µm' if self.pixel_size else 'px'}", round(length * per_unit)

    def paintEvent(self, event: Any) -> None:
        words, width = self.choose_length()
        painter = QPainter(self)
        box = max(width, self.fontMetrics().horizontalAdvance(words)) + 2 * _MARGIN
        painter.fillRect(0, 0, box, self.height(), QColor(0, 0, 0, 150))
        painter.fillRect(_MARGIN, _MARGIN, width, 4, QColor("white"))
        painter.setPen(QColor("white"))
        painter.drawText(_MARGIN, self.height() - _MARGIN, words)

    def _follow_zoom(self) -> None:
        self.update()
