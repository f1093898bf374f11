import numpy as np
import pytest

from napari_plast.analysis.populations import find_dark_cells, find_lower_population

REPLICATES, NOISE = np.arange(60) % 3, np.full(60, 5.0)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_cells_that_lost_their_plasmid_are_dark(rng):
    has_lost = np.arange(60) < 28
    brightness = np.where(has_lost, 8, 200) * rng.lognormal(0, 0.4, 60)
    assert list(find_dark_cells(brightness, NOISE, REPLICATES)) == list(has_lost)


def test_one_broad_population_is_seldom_split(rng):
    samples = rng.lognormal(5, 0.6, (300, 60))
    assert sum(find_dark_cells(one, NOISE, REPLICATES).any() for one in samples) <= 1
    assert not any(find_lower_population(np.log(one), REPLICATES).any() for one in samples)


def test_a_dim_replicate_a_few_glaring_cells_and_noise_are_no_populations(rng):
    usual = rng.lognormal(5, 0.3, 60)
    for brightness in (
        usual / np.where(REPLICATES == 0, 20, 1),
        usual * np.where(np.arange(60) < 4, 20, 1),
        np.where(np.arange(60) < 30, 0.2, 3),
    ):
        assert not find_dark_cells(brightness, NOISE, REPLICATES).any()
