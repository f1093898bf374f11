from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import ndimage

from napari_plast.features.columns import NATURAL
from napari_plast.features.natural import measure_natural
from napari_plast.features.noise_floor import remove_noise_floor
from napari_plast.imaging.outlines import Outlines, Shifts
from napari_plast.imaging.steps import find_cells, prepare_field
from napari_plast.model import FieldImages
from napari_plast.settings import Settings

Y, X = np.mgrid[:160, :160]


def disc(y, x, radius):
    return np.hypot(Y - y, X - x) <= radius


MOTHER, BUD, NUCLEUS = disc(80, 70, 15), disc(80, 93, 8), disc(80, 70, 5)
CELL = MOTHER | BUD


def measure(light, noise=1.0, blur=0.0, nuclei=NUCLEUS):
    signal = ndimage.gaussian_filter(light.astype(float), blur)
    signal += np.random.default_rng(0).normal(500, noise, light.shape)
    dna = None if nuclei is None else (100 * nuclei + 50).astype(np.float32)
    bodies = np.where(MOTHER, 7, 9 * BUD).astype(np.int32)
    images = FieldImages.of(signal.astype(np.float32), nucleus=dna, mask=bodies)
    outlines = Outlines(bodies, None if nuclei is None else nuclei.astype(np.int32), {9: 7})
    prepared = prepare_field(images, Settings(), 30, Shifts())
    cells = find_cells(prepared, replace(outlines, verdicts={7: True}), Settings())
    return pd.Series(measure_natural(prepared, cells)[0], NATURAL)


@pytest.mark.parametrize("ratio", [0.25, 1, 6])
def test_ratios_are_those_painted(ratio):
    assert measure(200 * CELL * np.where(NUCLEUS, ratio, 1))["nuclear_ratio"] == pytest.approx(
        ratio, rel=0.02
    )
    assert measure(200 * np.where(MOTHER, 1, ratio * BUD))["bud_ratio"] == pytest.approx(
        ratio, rel=0.02
    )
    inner = sum(ndimage.distance_transform_edt(body) > 3 for body in (MOTHER, BUD & ~MOTHER))
    assert measure(200 * CELL * np.where(inner, 1, ratio))["periphery_ratio"] == pytest.approx(
        ratio, rel=0.02
    )


def test_a_cell_with_no_nucleus_has_no_nuclear_ratio():
    values = measure(200 * CELL, nuclei=None)
    assert list(values.index[values.isna()]) == ["nuclear_ratio"]


def test_noise_cut_off_at_zero_does_not_lift_a_faint_mean():
    levels = np.array([2.0, 5, 10, 100])
    noisy = levels + np.random.default_rng(0).normal(0, 10, (50_000, 4))
    found = remove_noise_floor(np.maximum(noisy, 0).mean(axis=0), np.full(4, 10.0))
    assert found == pytest.approx(levels, abs=0.15)
    assert list(remove_noise_floor(levels, np.zeros(4))) == list(levels)


@pytest.mark.parametrize("count", [0, 1, 4])
@pytest.mark.parametrize("noise", [1, 40])
def test_spots_are_counted_and_weighed(count, noise):
    light = 100.0 * CELL
    for y, x in [(72, 64), (88, 64), (72, 77), (80, 93)][:count]:
        light[y, x] += 5000
    values = measure(light, noise, blur=1.1)
    assert values["spots"] == count
    assert values["spot_share"] == pytest.approx(5000 * count / light.sum(), abs=0.025)


@pytest.mark.parametrize("width", [500, 2000])
def test_a_large_cell_has_its_own_spots_however_much_lies_around_it(width):
    y, x = np.ogrid[:900, :width]
    bodies = (np.hypot(y - 450, x - 250) <= 200).astype(np.int32)
    light = 50 * bodies + np.random.default_rng(0).normal(500, 3, bodies.shape)
    for down, across in [(342, 250), (558, 252), (451, 143), (453, 359)]:
        light += 150 * np.exp(-((y - down) ** 2 + (x - across) ** 2) / 350)
    images = FieldImages.of(light.astype(np.float32), mask=bodies)
    prepared = prepare_field(images, Settings(), 400, Shifts())
    cells = find_cells(prepared, Outlines(bodies), Settings())
    assert measure_natural(prepared, cells)[0, NATURAL.index("spots")] == 4


def test_a_nucleus_a_membrane_and_a_tubule_are_no_spots():
    for shape in (NUCLEUS, MOTHER & ~disc(80, 70, 13), MOTHER & (Y == 80)):
        assert measure(50 * CELL + 1000 * shape, 5, blur=1.1)["spots"] == 0


def test_the_cytoplasm_is_neither_the_nucleuss_blur_nor_the_thin_periphery():
    rim = MOTHER & (ndimage.distance_transform_edt(MOTHER) <= 3) | BUD & (
        ndimage.distance_transform_edt(BUD & ~MOTHER) <= 3
    )
    light = np.select([NUCLEUS, ndimage.binary_dilation(NUCLEUS), rim, CELL], [800, 500, 50, 200])
    assert measure(light)["nuclear_ratio"] == pytest.approx(4, rel=0.02)


def test_a_faint_cytoplasm_is_not_lifted_by_its_noise():
    assert measure(CELL * np.where(NUCLEUS, 200, 10), noise=20)["nuclear_ratio"] == pytest.approx(
        20, rel=0.15
    )
