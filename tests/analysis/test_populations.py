import numpy as np
import pytest

from napari_plast.analysis.populations import find_dark_cells, find_dim_cells, find_lower_population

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
