"""Measuring a field's cells against one marker, with bleed-through taken out."""

from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np

from napari_plast.arrays import Image, Matrix
from napari_plast.features.cell_spots import (
    CellSpots,
    SpotChannel,
    find_cell_spots,
    find_signal_spots,
    read_channel,
)
from napari_plast.features.colocalization import Overlaps, measure_overlaps
from napari_plast.features.noise_floor import remove_noise_floor
from napari_plast.imaging.cells import Cells
from napari_plast.imaging.prepared import PreparedField
from napari_plast.model import Role
from napari_plast.settings.features import SpotSettings

Leaks = tuple[float, float]
"""The share of the signal that shows in a marker's channel, and the other way round."""

# The spots that were counted are also listed, and a stack is slow to search.
_FOUND: WeakKeyDictionary[Cells, dict[object, CellSpots]] = WeakKeyDictionary()


def measure_marker(
    prepared: PreparedField, cells: Cells, key: str, settings: SpotSettings, leaks: Leaks
) -> Matrix:
    """Give each kept cell its `Overlaps` and the marker's spots; NaN if the field lacks it."""
    kept, objects = cells.table.kept, cells.objects
    if key not in prepared.corrected.planes or not len(kept):
        return np.full((len(kept), len(Overlaps._fields) + 1), np.nan, np.float32)
    marker, noise = prepared.align(key), prepared.backgrounds[key].noise
    own = find_marker_spots(prepared, cells, key, settings, leaks)
    overlaps = measure_overlaps(
        *unmix(cells.signal, marker, leaks),
        cells.labels,
        cells.diameter,
        (prepared.noise, noise),
        find_signal_spots(prepared, cells, settings).spots.paint(marker.shape),
        objects,
        own.spots.paint(marker.shape),
    )
    # Bleed-through is estimated from this, so it is as it was recorded.
    brightness = remove_noise_floor(objects.mean(objects.pick(marker)), np.array(noise))
    values = np.array(overlaps._replace(marker_brightness=brightness))
    values[~np.isfinite(values)] = np.nan
    rows = objects.ids.searchsorted(kept)
    table = np.vstack([values[:, rows], own.number], dtype=np.float32).T
    # A cell is kept where only its marker has no data, but nothing is known of that marker.
    table[objects.total(objects.pick(prepared.find_gaps(key)))[rows] > 0] = np.nan
    return table


def unmix(signal: Image, marker: Image, leaks: Leaks) -> tuple[Image, Image]:
    """Take out of each of two channels what leaks into it from the other."""
    if not any(leaks):
        return signal, marker
    into_marker, into_signal = leaks
    scale = 1 / (1 - into_marker * into_signal)
    pure = scale * (signal - into_signal * marker), scale * (marker - into_marker * signal)
    return np.maximum(pure[0], 0), np.maximum(pure[1], 0)


def read_marker(
    prepared: PreparedField, cells: Cells, key: str, in_depth: bool, leaks: Leaks
) -> SpotChannel:
    """As `read_channel`, less the signal's leak."""
    channel = read_channel(prepared, cells, key, in_depth)
    if not leaks[0]:
        return channel
    signal = read_channel(prepared, cells, Role.SIGNAL, in_depth)
    if signal.stack.shape != channel.stack.shape:
        channel, signal = (read_channel(prepared, cells, k, False) for k in (key, Role.SIGNAL))
    return replace(channel, stack=unmix(signal.stack, channel.stack, leaks)[1])


def find_marker_spots(
    prepared: PreparedField, cells: Cells, key: str, settings: SpotSettings, leaks: Leaks
) -> CellSpots:
    """Give a marker's spots, which are sought once for the same cells."""
    known, asked = _FOUND.setdefault(cells, {}), (key, settings, leaks)
    if asked not in known:
        channel = read_marker(prepared, cells, key, settings.in_depth, leaks)
        known[asked] = find_cell_spots(channel, cells, settings)
    return known[asked]
