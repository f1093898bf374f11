"""Single clicks on the canvas, for a panel that wants them while no correction tool is in hand."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from qtpy.QtWidgets import QWidget

from napari_plast.gui.viewer.tools import CLICK_SLIP
from napari_plast.gui.widgets.controls import is_seen
from napari_plast.gui.workbench import Workbench


def follow_clicks(
    bench: Workbench,
    panel: QWidget,
    answer: Callable[[float, float], None],
    released: Callable[[], object] = lambda: None,
) -> None:
    """Call ``answer`` with the signal's row and column of each click while the panel is seen.

    ``released`` is called after a drag too.
    """
    on_view, callbacks = bench.on_view, bench.viewer.mouse_drag_callbacks

    def follow(viewer: Any, event: Any) -> Iterator[None]:
        if event.button != 1 or on_view.tools.name or on_view.view is None or not is_seen(panel):
            return
        if on_view.channels.is_elsewhere:
            return
        start, opened = np.array(event.pos), on_view.editor.opened
        y, x = event.position[-2:]
        yield
        while event.type == "mouse_move":
            yield
        released()
        # A drag moves the image, and another field may have come meanwhile.
        if np.abs(event.pos - start).max() <= CLICK_SLIP and opened == on_view.editor.opened:
            answer(float(y), float(x))

    callbacks.append(follow)
    panel.destroyed.connect(partial(_forget, callbacks, follow))


def _forget(callbacks: list[Any], callback: Any) -> None:
    with suppress(ValueError):
        callbacks.remove(callback)
