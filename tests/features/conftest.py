import pytest

from napari_plast.imaging.outlines import Outlines, Shifts
from napari_plast.imaging.steps import find_cells, prepare_field
from napari_plast.settings import Settings
from napari_plast.simulation.field import FieldDesign, simulate_field


@pytest.fixture(scope="session")
def make_cells():
    """Give the cells of a simulated field, from its true outlines."""

    def make(pattern, seed=0):
        field = simulate_field(pattern, seed, FieldDesign(shape=(200, 200), cells=8))
        prepared = prepare_field(field.images, Settings(), 30, Shifts())
        return find_cells(prepared, Outlines(field.bodies, field.nuclei, field.links), Settings())

    return make
