import numpy as np
import pytest
from statsmodels.stats.proportion import proportions_ztest

from napari_plast.analysis.populations import (
    find_dark_cells,
    find_dim_cells,
    find_lower_population,
    is_blank,
    is_share_unlike,
)

REPLICATES, NOISE = np.arange(60) % 3, np.full(60, 5.0)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize(
    ("level", "peak", "is_dark"), [(8, 20, True), (30, 45, False), (8, 400, False)]
)
def test_dim_cells_are_dark_unless_they_show_the_protein(rng, level, peak, is_dark):
    is_lower = np.arange(60) < 28
    brightness = np.where(is_lower, level, 600) * rng.lognormal(0, 0.3, 60)
    is_dim = find_dim_cells(brightness, NOISE, REPLICATES)
    assert list(is_dim) == list(is_lower)
    dark = find_dark_cells(is_dim, brightness, np.where(is_lower, peak, 900), NOISE)
    assert list(dark) == list(is_lower & is_dark)


def test_one_broad_population_is_seldom_split(rng):
    samples = rng.lognormal(5, 0.6, (300, 60))
    assert sum(find_dim_cells(one, NOISE, REPLICATES).any() for one in samples) <= 1
    assert not any(find_lower_population(np.log(one), REPLICATES).any() for one in samples)


def test_a_dim_replicate_a_few_glaring_cells_and_noise_are_no_populations(rng):
    usual = rng.lognormal(5, 0.3, 60)
    for brightness in (
        usual / np.where(REPLICATES == 0, 20, 1),
        usual * np.where(np.arange(60) < 4, 20, 1),
        np.where(np.arange(60) < 30, 0.2, 3),
    ):
        assert not find_dim_cells(brightness, NOISE, REPLICATES).any()


def test_two_shares_differ_from_a_tenth_and_two_standard_errors():
    for marked in range(31):
        is_beyond_chance = abs(proportions_ztest([marked, 20], [30, 50])[0]) >= 2
        assert is_share_unlike(np.arange(30) < marked, np.arange(50) < 20) == is_beyond_chance
    assert not is_share_unlike(np.arange(5000) < 400, np.arange(5000) < 0)


def test_cells_are_blank_if_most_have_neither_a_glow_nor_a_spot():
    def judge(*cells):
        return is_blank(*np.transpose(cells), np.full(len(cells), 5))

    nothing, glow, spot = (14, 49), (16, 20), (2, 51)
    assert judge(nothing, nothing, glow)
    assert not judge(nothing, glow)
    assert not judge(nothing, spot, spot)


def test_a_population_is_dim_from_a_fifth_of_the_others_signal():
    levels = np.tile(np.linspace(0.85, 1.15, 30), 2)
    found = (
        find_dim_cells(levels * np.repeat([100, 100 * fold], 30), NOISE, REPLICATES)
        for fold in (4.8, 5.2)
    )
    assert [one.sum() for one in found] == [0, 30]


def test_a_dark_cell_stays_dark_beside_a_bright_one_that_lights_its_rim():
    is_dim = np.arange(10) < 5
    brightness, peak = np.where(is_dim, 8.0, 600), np.where(is_dim, 200.0, 900)
    brightness[0], peak[0] = 20, 300
    assert find_dark_cells(is_dim, brightness, peak, NOISE[:10]).nonzero()[0].tolist() == [
        1,
        2,
        3,
        4,
    ]
