from dataclasses import replace

import numpy as np
import pytest

from napari_plast.imaging.acquisition import Footing
from napari_plast.imaging.degradation import Degradation
from napari_plast.imaging.degrading import degrade_field
from napari_plast.imaging.footing import measure_footing
from napari_plast.imaging.outlines import Shifts
from napari_plast.imaging.steps import find_cells, outline_field, prepare_field, refine_field
from napari_plast.settings import Settings
from napari_plast.simulation.design import Acquisition, FieldDesign
from napari_plast.simulation.field import simulate_field

SETTINGS = Settings()


def take_field(cells=8, **optics):
    design = FieldDesign(
        shape=(260, 260), cells=cells, acquisition=Acquisition(shading=0, **optics)
    )
    field = simulate_field("cytoplasm", 0, design, expression=400)
    images = replace(field.images, mask=field.bodies)
    prepared = prepare_field(images, SETTINGS, 30, Shifts())
    outlines = outline_field(prepared, SETTINGS)
    prepared = refine_field(prepared, outlines, SETTINGS)
    return prepared, outlines, find_cells(prepared, outlines, SETTINGS)


def measure(**design):
    prepared, _, cells = take_field(**design)
    return measure_footing(prepared, cells)


@pytest.fixture(scope="module")
def field():
    return take_field()


def degrade(field, **how):
    return measure_footing(*degrade_field(*field, Degradation(**how), SETTINGS))


def test_noise_is_that_of_the_photons_in_any_units():
    for gain in (1, 4):
        found = measure(gain=gain, background=200, read_noise=5)
        assert found.medium_noise == pytest.approx(gain * 15, rel=0.08)
        assert found.cell_noise**2 == pytest.approx(gain**2 * 225 + gain * found.level, rel=0.15)
        assert found.smoothing == pytest.approx(1, abs=0.12)


def test_blur_follows_the_optics_and_not_the_noise():
    sharp, noisy, soft = measure(), measure(background=500), measure(blur=1.6)
    assert noisy.blur == pytest.approx(sharp.blur, rel=0.05)
    assert soft.blur > 1.1 * sharp.blur
    assert soft.nucleus_blur > 1.1 * sharp.nucleus_blur
    assert soft.spill > sharp.spill + 0.03


def test_crowding_is_that_of_the_rims():
    assert measure(cells=45).crowding > measure(cells=3).crowding + 0.1


def test_a_field_with_no_kept_cell_tells_nothing(field):
    prepared, outlines, cells = field
    dropped = replace(outlines, verdicts=dict.fromkeys(cells.table.cell.tolist(), False))
    assert measure_footing(prepared, find_cells(prepared, dropped, SETTINGS)) == Footing()


def test_a_blurred_field_is_like_one_from_worse_optics(field):
    sharp, soft = degrade(field), measure(blur=1.5)
    noise = sharp.medium_noise**2, 1.0
    blurred = degrade(field, blur=1.2, nucleus_blur=1.2, restored=noise)
    for name in ("blur", "nucleus_blur", "spill", "cell_noise", "medium_noise"):
        assert getattr(blurred, name) == pytest.approx(getattr(soft, name), rel=0.08), name
    assert degrade(field, blur=1.2).smoothing > 2


def test_added_noise_has_the_variance_asked_for_and_is_always_the_same(field):
    clear, noisy = degrade(field), degrade(field, added=(900, 3))
    assert noisy.medium_noise**2 - clear.medium_noise**2 == pytest.approx(900, rel=0.2)
    assert noisy.cell_noise**2 - clear.cell_noise**2 == pytest.approx(
        900 + 3 * clear.level, rel=0.2
    )
    assert degrade(field, added=(900, 3)) == noisy


def test_binning_and_stretching_keep_the_cells(field):
    before = field[2].table
    prepared, cells = degrade_field(*field, Degradation(zoom=0.5), SETTINGS)
    assert prepared.diameter == 15
    assert list(cells.table.kept) == list(before.kept)
    assert cells.table.area.sum() == pytest.approx(before.area.sum() / 4, rel=0.03)
    assert np.median(cells.table.brightness / before.brightness) == pytest.approx(1, abs=0.05)
    misaligned = degrade_field(*field, Degradation(misaligned="cell"), SETTINGS)[1]
    assert misaligned.table.x == pytest.approx(before.x + 1)
    assert degrade(field, stretch=2).elongation == pytest.approx(2, rel=0.15)
