"""Measuring a field's cells against one marker, with bleed-through taken out."""

import numpy as np

from napari_plast.arrays import Matrix
from napari_plast.features.cell_spots import Leak, find_channel_spots
from napari_plast.features.colocalization import Overlaps, measure_overlaps
from napari_plast.features.noise_floor import remove_noise_floor
from napari_plast.imaging.cells import Cells
from napari_plast.imaging.prepared import PreparedField
from napari_plast.settings.features import SpotSettings


def measure_marker(
    prepared: PreparedField, cells: Cells, key: str, settings: SpotSettings, leak: Leak
) -> Matrix:
    """Give each kept cell its `Overlaps` and the marker's spots; NaN if the field lacks it."""
    kept, objects = cells.table.kept, cells.objects
    if key not in prepared.corrected.planes or not len(kept):
        return np.full((len(kept), len(Overlaps._fields) + 1), np.nan, np.float32)
    marker, noise = prepared.align(key), prepared.backgrounds[key].noise
    reverse = leak.reverse(key)
    own = find_channel_spots(prepared, cells, settings, key, leak)
    overlaps = measure_overlaps(
        reverse.remove(cells.signal, marker),
        leak.remove(marker, cells.signal),
        cells.labels,
        cells.diameter,
        (prepared.noise, noise),
        find_channel_spots(prepared, cells, settings, leak=reverse).spots.paint(marker.shape),
        objects,
        own.spots.paint(marker.shape),
    )
    # The marker's brightness keeps its bleed-through, since that is estimated from this column.
    brightness = remove_noise_floor(objects.mean(objects.pick(marker)), np.array(noise))
    values = np.array(overlaps._replace(marker_brightness=brightness))
    values[~np.isfinite(values)] = np.nan
    rows = objects.ids.searchsorted(kept)
    table = np.vstack([values[:, rows], own.number], dtype=np.float32).T
    # A gap in the marker alone does not drop a cell, but leaves its marker measures unknown.
    table[objects.total(objects.pick(prepared.find_gaps(key)))[rows] > 0] = np.nan
    return table
