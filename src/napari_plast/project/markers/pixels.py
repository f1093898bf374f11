"""One field's spots and one cell's two channels, as the window shows them."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from napari_plast.arrays import Image
from napari_plast.errors import PlastError
from napari_plast.features.marker_set import COLUMNS
from napari_plast.imaging.outlines import Outlines
from napari_plast.model import Role, name_marker
from napari_plast.project.store.stamps import digest_planes
from napari_plast.settings.features import SpotSettings

if TYPE_CHECKING:
    from napari_plast.features.cell_spots import CellSpots, SpotChannel
    from napari_plast.imaging.cells import Cells
    from napari_plast.project.pipeline.field import FieldView


@dataclass(frozen=True, eq=False)
class CellPixels:
    """A cell's pixels in the signal and in the marker called ``name``, and its measures."""

    field: str
    cell: int
    name: str
    signal: Image
    marker: Image
    measures: dict[str, float]


def read_cell_pixels(view: "FieldView", key: str, cell: int | None) -> CellPixels:
    """Give a kept cell's pixels as they are measured: aligned, and less any bleed-through.

    With no ``cell``, it is the field's typical one: that with the median colocalization.
    """
    from napari_plast.features.cell_spots import Leak
    from napari_plast.features.markers import measure_marker

    cells, settings, name = _require_cells(view, key), view.recipe.settings, name_marker(key)
    leak = Leak(Role.SIGNAL, *settings.markers.get_leaks(name))
    values = measure_marker(view.prepared, cells, key, settings.spots, leak)
    if cell is None:
        scores = values[:, COLUMNS.index("colocalization")]
        cell = int(cells.table.kept[scores.argsort()[np.isfinite(scores).sum() // 2]])
    if cell not in cells.table.kept:
        raise PlastError(f"The field has no kept cell {cell}; the table of cells lists them.")
    inside = cells.labels == cell
    signal, marker = cells.signal[inside], view.prepared.align(key)[inside]
    pixels = leak.reverse(key).remove(signal, marker), leak.remove(marker, signal)
    own = values[cells.table.kept.searchsorted(cell)].tolist()
    field = view.field.id if view.field else ""
    return CellPixels(field, cell, name, *pixels, dict(zip(COLUMNS, own, strict=True)))


def read_spot_channel(view: "FieldView", key: str, in_depth: bool) -> "SpotChannel":
    """Give the pixels in which a field's spots are sought. A stack takes a while to read."""
    from napari_plast.features.cell_spots import Leak, read_channel

    leaks = view.recipe.settings.markers.get_leaks(name_marker(key))
    leak = None if key == Role.SIGNAL else Leak(Role.SIGNAL, *leaks)
    return read_channel(view.prepared, _require_cells(view, key), key, in_depth, leak)


def preview_spots(view: "FieldView", channel: "SpotChannel", settings: SpotSettings) -> "CellSpots":
    """Find a field's spots as a run with these settings would."""
    from napari_plast.features.cell_spots import find_cell_spots

    return find_cell_spots(channel, _require_cells(view, channel.key), settings)


def click_spot(
    view: "FieldView", channel: "SpotChannel", settings: SpotSettings, y: float, x: float
) -> Outlines:
    """Give a view's outlines after a click, which removes the spot there or else adds one."""
    from napari_plast.features.cell_spots import toggle_spot

    cells, (row, column) = _require_cells(view, channel.key), (round(y), round(x))
    if not (0 <= row < cells.labels.shape[0] and 0 <= column < cells.labels.shape[1]):
        raise PlastError("That is outside the image.")
    if (edits := toggle_spot(channel, cells, settings, row, column)) is None:
        raise PlastError("That is in no kept cell, so a spot there would not be counted.")
    assert view.outlines is not None
    planes = digest_planes(view.prepared.recorded, channel.key)
    pixels = planes.get(edits[-1].z) or planes[min(planes)]
    down, right = view.prepared.shifts.get(channel.key)
    edit = edits[-1]._replace(pixels=pixels, down=down, right=right)
    return replace(view.outlines, spots=(*edits[:-1], edit))


def _require_cells(view: "FieldView", key: str) -> "Cells":
    if view.cells is None:
        raise PlastError("This project measures whole fields, so it has no cells.")
    if key not in view.prepared.raw.planes:
        raise PlastError(f"This field has no {name_marker(key)} channel.")
    return view.cells
