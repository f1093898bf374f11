from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import ndimage

from napari_plast.features.cell_spots import SpotChannel, find_cell_spots, toggle_spot
from napari_plast.features.spots import choose_scales, find_spots, measure_spots
from napari_plast.imaging.objects import Objects
from napari_plast.model import Spacing
from napari_plast.settings.features import SpotSettings

Y, X = np.mgrid[:64, :64]
CELL = (np.hypot(Y - 32, X - 32) <= 16).astype(np.int32)
GLOW = 100 * ndimage.gaussian_filter(CELL * 1.0, 1)


def bell(y, x, sd=1.2, height=300):
    return height * np.exp(-((Y - y) ** 2 + (X - x) ** 2) / (2 * sd**2))


def find(light, noise=3.0, labels=CELL, diameter=32, seed=0, **settings):
    noisy = light + np.random.default_rng(seed).normal(0, noise, light.shape)
    stack = noisy.reshape(-1, *labels.shape).astype(np.float32)
    return find_spots(stack, labels, diameter, noise, settings=SpotSettings(**settings))


@pytest.mark.parametrize("sd", [0.9, 1.3, 1.8])
def test_a_spot_has_its_true_place_size_and_intensity(sd):
    spots = find(GLOW + bell(30.3, 35.6, sd))
    assert (list(spots.cell), list(spots.z)) == ([1], [0])
    assert [*spots.y, *spots.x] == pytest.approx([30.3, 35.6], abs=0.15)
    assert spots.size == pytest.approx([2.355 * sd], rel=0.2)
    assert spots.intensity == pytest.approx([bell(30, 30, sd).sum()], rel=0.15)


def test_the_intensity_scale_changes_nothing():
    light = GLOW + bell(25, 30) + bell(38, 36, height=90)
    plain = find(light, 10)
    assert len(plain.x) == 2
    for factor in (1e-5, 100):
        scaled = find(light * factor, 10 * factor)
        assert scaled.x == pytest.approx(plain.x, abs=1e-3)
        assert scaled.intensity == pytest.approx(plain.intensity * factor, rel=1e-3)


@pytest.mark.parametrize("glow", [0, 0.3, 1])
def test_noise_seldom_makes_a_spot(glow):
    assert sum(len(find(glow * GLOW, 15, seed=seed).x) for seed in range(100)) <= 5


def test_a_hot_pixel_is_no_spot_and_hides_none():
    light = GLOW + bell(25, 30)
    light[38, 36] = 20_000
    assert find(light).y == pytest.approx([25], abs=0.2)


def test_the_ends_and_knots_of_a_tubule_are_no_spots():
    path = ndimage.gaussian_filter(1.0 * ((Y == 32) & (abs(X - 32) < 12)), 1.2)
    assert not len(find(GLOW + 1500 * path * (1 + 0.15 * np.cos(X / 1.5))).x)


def test_a_faint_peak_counts_in_an_even_cell_and_not_in_a_mottled_one():
    mottle = ndimage.gaussian_filter(np.random.default_rng(1).normal(size=CELL.shape), 1.3)
    light = GLOW + bell(32, 32, height=80)
    assert len(find(light).x) == 1
    assert not len(find(light * (1 + 0.12 * mottle / mottle.std())).x)


def test_a_large_cell_has_both_its_small_spots_and_its_large_ones():
    labels = np.ones((64, 64), np.int32)
    spots = find(100 + bell(12, 12, 1.3) + bell(40, 40, 6), labels=labels, diameter=120)
    assert sorted(spots.size) == pytest.approx([3.1, 14.1], rel=0.2)


def test_the_settings_choose_among_spots():
    light = GLOW + bell(25, 30) + bell(38, 36, height=70)
    assert [len(find(light, threshold=value).x) for value in (1, 3, 20)] == [2, 1, 0]
    broad = GLOW + bell(32, 32, 4)
    assert [len(find(broad, size=size).x) for size in (0, 9)] == [0, 1]


def test_spots_above_one_another_are_counted_apart():
    planes = np.arange(13)[:, None, None]
    light = GLOW + sum(bell(30, 30) * np.exp(-((planes - z) ** 2) / 2) for z in (3, 9))
    labels = np.where(X > 40, 5, 2) * CELL
    spots = find(light + bell(32, 44) * (planes == 6), labels=labels.astype(np.int32))
    assert sorted(zip(spots.cell, spots.z, spots.x.round(), strict=True)) == [
        (2, 3, 30),
        (2, 9, 30),
        (5, 6, 44),
    ]


def test_a_spot_that_is_pointed_at_is_measured_as_one_that_is_found():
    stack = (GLOW + bell(30, 35))[None].astype(np.float32)
    (sigma,) = choose_scales(32, Spacing(), SpotSettings())
    pointed = measure_spots(stack, CELL, np.array([[0, 30, 35]]), sigma)
    assert np.array(pointed) == pytest.approx(np.array(find_spots(stack, CELL, 32)))


def test_a_click_is_about_one_spot_in_one_plane_of_one_channel():
    planes = np.arange(13)[:, None, None]
    light = GLOW + sum(
        bell(30, 36, height=h) * np.exp(-((planes - z) ** 2) / 2) for z, h in ((3, 300), (9, 500))
    )
    channel = SpotChannel("signal", light.astype(np.float32), np.arange(13.0) + 2, 3)
    cells = SimpleNamespace(
        labels=CELL,
        objects=Objects(CELL),
        diameter=32,
        table=SimpleNamespace(kept=np.array([1])),
        spot_edits=(),
    )

    def click(y, x):
        cells.spot_edits = toggle_spot(channel, cells, SpotSettings(), y, x)
        found = find_cell_spots(channel, cells, SpotSettings())
        return list(zip(found.depth, found.spots.x.round(), found.by_hand, strict=True))

    # The brighter goes first. A click on neither adds a spot, and a second takes it back.
    assert click(30, 37) == [(5, 36, False)]
    assert [one[1:] for one in click(36, 26)] == [(36, False), (26, True)]
    assert click(36, 26) == [(5, 36, False)]
    assert click(30, 36) == []
    assert find_cell_spots(replace(channel, key="marker"), cells, SpotSettings()).number == [2]
    assert click(30, 36) == [(11, 36, True)]


def test_small_pixels_widen_the_finest_filter_to_a_point_of_light():
    scales = choose_scales(160, Spacing(0.025, 0.025), SpotSettings())
    assert scales == pytest.approx([0.115 / 0.025, 0.06 * 160])
