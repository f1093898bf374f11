"""Rings around the spots of the field on view, found anew as their settings change."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from qtpy.QtCore import QObject, Signal

from napari_plast.arrays import Image
from napari_plast.errors import PlastError
from napari_plast.gui.jobs import attempt
from napari_plast.gui.workbench import Workbench
from napari_plast.project.markers.pixels import click_spot, preview_spots, read_spot_channel

if TYPE_CHECKING:
    from napari_plast.features.cell_spots import CellSpots, SpotChannel
    from napari_plast.project.pipeline.field import FieldView

ROLE = "spots"
FOUND, ADDED = "#F0E442", "#FFFFFF"
_RING_PER_WIDTH, _LEAST_RING = 2, 6


@dataclass(frozen=True, eq=False)
class _Pixels:
    """A channel's pixels, kept so that moving a slider need not read the files again.

    ``asked`` is what they were read for: `Editor.opened`, the channel's key and ``in_depth``.
    """

    asked: tuple[int, str, bool]
    channel: "SpotChannel"
    projection: Image | None


class SpotRings(QObject):
    """Draws the rings. A stack is shown as its maximum meanwhile, so that every spot is seen."""

    shown = Signal(object)
    """The field's `CellSpots`, or the `PlastError` that says why there are none."""

    def __init__(self, bench: Workbench, parent: QObject) -> None:
        super().__init__(parent)
        self._bench = bench
        self._pixels: _Pixels | None = None

    def show(self, key: str) -> None:
        """Find and draw the spots of one channel, with the settings of the next run."""
        bench, known = self._bench, self._pixels
        view, settings = bench.on_view.view, bench.settings.spots
        asked = bench.on_view.editor.opened, key, settings.in_depth
        if view is None or (known and known.asked != asked):
            self.hide()
        if view is None:
            return

        def find() -> "tuple[_Pixels, CellSpots]":
            pixels = known if known and known.asked == asked else _read(view, asked)
            return pixels, preview_spots(view, pixels.channel, settings)

        bench.jobs.start(ROLE, partial(attempt, find), partial(self._draw, view))

    def hide(self) -> None:
        """Take the rings away, and show the measured plane again."""
        bench, (pixels, self._pixels) = self._bench, (self._pixels, None)
        bench.jobs.drop(ROLE)
        if (layer := bench.canvas.find(ROLE)) is not None and len(layer.data):
            layer.data = np.zeros((0, 2))
        if pixels and pixels.projection is not None:
            bench.on_view.channels.show_maxima({})

    def toggle(self, y: float, x: float) -> None:
        """Remove the spot at a place, or add one, as a step that can be undone."""
        if self._pixels is not None:
            channel, settings = self._pixels.channel, self._bench.settings.spots
            self._bench.on_view.editor.apply(lambda view: click_spot(view, channel, settings, y, x))

    def _draw(self, view: "FieldView", outcome: "tuple[_Pixels, CellSpots] | PlastError") -> None:
        canvas = self._bench.canvas
        if view is not self._bench.on_view.view:
            return
        if isinstance(outcome, PlastError):
            self.shown.emit(outcome)
            return
        pixels, found = outcome
        if pixels is not self._pixels and pixels.projection is not None:
            self._bench.on_view.channels.show_maxima({pixels.channel.key: pixels.projection})
        self._pixels, spots = pixels, found.spots
        canvas.show_rings(
            ROLE,
            np.column_stack([spots.y, spots.x]),
            np.maximum(_RING_PER_WIDTH * spots.size, _LEAST_RING),
            np.where(found.by_hand, ADDED, FOUND).tolist(),
        )
        self.shown.emit(found)


def _read(view: "FieldView", asked: tuple[int, str, bool]) -> _Pixels:
    channel = read_spot_channel(view, *asked[1:])
    return _Pixels(asked, channel, channel.stack.max(axis=0) if len(channel.stack) > 1 else None)
