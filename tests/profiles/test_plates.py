import numpy as np

from napari_plast.profiles.plates import PlateMeans, measure_plate_effects


def measure(rows, plates, conditions=None):
    means = PlateMeans()
    for at, row in enumerate(rows.astype(np.float32)):
        means.add(str(plates[at]), row, "" if conditions is None else str(conditions[at]))
    return measure_plate_effects(means, rows.mean(axis=0), np.eye(rows.shape[1], dtype=np.float32))


def test_similar_compartments_on_different_plates_are_no_plate_effect():
    rng = np.random.default_rng(0)
    # Each plate has its own variant of four families, as a nucleolus is a variant of a nucleus.
    centres = np.tile(rng.normal(size=(4, 60)), (4, 1)) + rng.normal(0, 0.5, (16, 60))
    rows = np.repeat(centres, 6, axis=0) + rng.normal(0, 0.2, (96, 60))
    _, offsets, leftover = measure(rows, np.arange(96) // 24)
    assert not offsets.any()
    assert not leftover.any()


def test_an_effect_far_larger_than_the_noise_is_found_where_plates_share_compartments():
    rng = np.random.default_rng(0)
    effects, plates = rng.normal(0, 0.4, (4, 60)), np.arange(96) // 24
    rows = rng.normal(size=(8, 60))[np.arange(96) % 8] + rng.normal(0, 0.1, (96, 60))
    left = effects - measure(rows + effects[plates], plates)[1]
    assert left.std(axis=0).mean() < 0.2 * effects.std(axis=0).mean()
    # The same shifts are biology where each plate has a condition of its own.
    assert not measure(rows + effects[plates], plates, plates)[1].any()


def test_a_shift_that_only_one_compartment_shows_is_not_put_down_to_the_plate():
    rng, plates = np.random.default_rng(0), np.arange(24) // 12
    rows = np.repeat(rng.normal(size=(4, 60))[[0, 1, 0, 2]], 6, axis=0) + rng.normal(
        0, 0.2, (24, 60)
    )
    assert not measure(rows + rng.normal(0, 0.05, (2, 60))[plates], plates)[1].any()
