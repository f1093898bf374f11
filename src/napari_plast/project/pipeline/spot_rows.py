"""The spots that a feature set has counted, as rows to be stored."""

from napari_plast.features.cell_spots import Leak, find_channel_spots
from napari_plast.features.interface import FeatureSet
from napari_plast.features.marker_set import MarkerMeasures
from napari_plast.features.natural_set import NaturalMeasures
from napari_plast.imaging.cells import Cells
from napari_plast.imaging.prepared import PreparedField
from napari_plast.model import Role
from napari_plast.project.store.results import SpotRow


def list_spot_rows(
    features: FeatureSet, prepared: PreparedField, cells: Cells | None
) -> list[SpotRow]:
    """Give none for a set that counts no spots."""
    if cells is None or not len(cells.table.kept):
        return []
    if isinstance(features, NaturalMeasures):
        key, found = Role.SIGNAL.value, find_channel_spots(prepared, cells, features.spots)
    elif isinstance(features, MarkerMeasures) and (key := features.name) in prepared.raw.planes:
        leak = Leak(Role.SIGNAL, *features.leaks)
        found = find_channel_spots(prepared, cells, features.spots, key, leak)
    else:
        return []
    spots = found.spots
    columns = spots.cell, spots.x, spots.y, found.depth, spots.size, spots.intensity, found.by_hand
    return [SpotRow(key, *row) for row in zip(*(one.tolist() for one in columns), strict=True)]
