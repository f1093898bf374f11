"""Whether a widget can be seen, for panels that draw on the canvas only while they can."""

from collections.abc import Callable
from typing import Any

from qtpy.QtCore import QEvent, QObject
from qtpy.QtWidgets import QWidget

from napari_plast.gui.jobs import make_delay
from napari_plast.gui.widgets.controls import find_frame, is_seen


class Sight(QObject):
    """Calls ``changed`` when a widget comes into sight, and when it leaves.

    Qt's own events are not enough: a dock that goes behind another's tab gets none.
    """

    def __init__(self, widget: QWidget, changed: Callable[[], object]) -> None:
        super().__init__(widget)
        self._widget, self._changed, self._was_seen = widget, changed, False
        self._frame: object = None
        self._soon = make_delay(self, self._look)
        widget.installEventFilter(self)

    def eventFilter(self, watched: QObject | None, event: Any) -> bool:
        if event.type() == QEvent.Type.Show:
            frame = find_frame(self._widget)
            if frame is not None and frame is not self._frame:
                self._frame = frame
                frame.visibilityChanged.connect(self._look_soon)
        if event.type() in (QEvent.Type.Show, QEvent.Type.Hide):
            self._look_soon()
        return False

    def _look_soon(self) -> None:
        # Qt announces that a dock goes behind another before it does, so look a moment later.
        self._soon.start(0)

    def _look(self) -> None:
        if is_seen(self._widget) != self._was_seen:
            self._was_seen = not self._was_seen
            self._changed()
