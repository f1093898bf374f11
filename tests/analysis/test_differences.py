import numpy as np
import pytest

from napari_plast.analysis import differences

USUAL = {"level": 200, "brightness": 200, "cell_noise": 17, "medium_noise": 10, "noise": 10}
USUAL |= {"relief": 400}
USUAL |= {"smoothing": 1, "black": 0, "blur": 1.5, "nucleus_blur": 2.2, "spill": 0.24}
USUAL |= {"diameter": 30, "pixel_size": np.nan, "crowding": 0.05, "elongation": 1.1}
USUAL |= {"cell_blur": 1.5, "has_mask": 0, "comb": 1, "medium_level": 200}


def fields(**changes):
    """Three fields, which differ by a hundredth."""
    return {name: value * np.array([0.99, 1, 1.01]) for name, value in (USUAL | changes).items()}


@pytest.mark.parametrize(
    ("changes", "shared", "is_found", "is_sure"),
    [
        ({"blur": 2.1}, 0, False, True),  # The spots dissolved.
        ({"blur": 2.1, "spill": 0.18}, 0, False, True),  # A membrane protein was taken in.
        ({"blur": 1.1, "nucleus_blur": 2.6}, 0, False, True),  # Only the nuclei are out of focus.
        ({"blur": 2.1, "spill": 0.33}, 0, True, False),
        ({"blur": 1.6, "nucleus_blur": 2.5}, 0, True, True),
        ({"blur": 1.6, "smoothing": 3}, 0, True, True),
        ({"blur": 1.6}, 0.2, True, True),
    ],
)
def test_a_softer_signal_needs_a_second_witness(changes, shared, is_found, is_sure):
    found = differences.find_defocus(fields(), fields(**changes), shared)
    assert (found.signal > 0, found.is_sure) == (is_found, is_sure)
    assert differences.find_defocus(fields(**changes), fields(), -shared).signal == -found.signal


def test_the_sign_of_a_difference_in_saturation_says_which_sample_has_more():
    less, more = fields(clipped=0.01), fields(clipped=0.05)
    assert differences.compare_clipping(less, more, "clipped") == 0.05
    assert differences.compare_clipping(more, less, "clipped") == -0.05
    assert differences.compare_clipping(more, fields(clipped=0.045), "clipped") == 0


def test_a_blur_is_shared_only_if_most_proteins_have_it():
    same, softer = (fields(), fields()), (fields(), fields(blur=1.6))
    assert differences.find_shared_defocus([softer] * 4 + [same]) == pytest.approx(0.31 / 1.6)
    assert differences.find_shared_defocus([softer] * 3 + [same] * 2) == 0
    assert differences.find_shared_defocus([softer] * 2) == 0
    assert differences.find_shared_defocus([(fields(), fields(blur=1.6, crowding=0.3))] * 3) == 0
    for blur, is_found in ((1.5, False), (1.6, True), (np.nan, True)):
        nuclei = fields(blur=blur if np.isnan(blur) else 1.5), fields(nucleus_blur=2.3, blur=blur)
        assert (differences.find_shared_defocus([nuclei] * 3) > 0) == is_found


def test_a_difference_within_the_scatter_of_the_fields_is_none():
    scattered = fields() | {"crowding": np.array([0.0, 0.2, 0.5])}
    assert differences.compare_crowding(fields(), scattered) == 0
    assert differences.compare_crowding(fields(), fields(crowding=0.25)) == pytest.approx(0.2)
    assert differences.compare_shapes(fields(), fields(elongation=2.2)) == pytest.approx(2)


def test_outlines_move_with_their_channel_unless_they_are_masks():
    assert differences.compare_outlines(fields(), fields(blur=2.5)) == 0
    assert 0.3 < differences.compare_outlines(fields(), fields(cell_blur=2.2)) < 1
    assert differences.compare_outlines(fields(has_mask=1), fields(has_mask=1, cell_blur=2.2)) == 0
    assert differences.compare_outlines(fields(), fields(has_mask=1)) == 1


def test_unstated_binning_shows_in_the_cells():
    first, second = differences.find_zooms(fields(), fields(diameter=15.7))
    assert (set(first), set(second)) == ({0.5}, {1})
    assert set(np.ravel(differences.find_zooms(fields(), fields(diameter=35)))) == {1}


def test_only_the_clearer_side_gets_noise_in_its_own_units():
    units = {
        name: USUAL[name] / 100 for name in ("level", "brightness", "cell_noise", "medium_noise")
    }
    dim = fields(level=40, brightness=40, cell_noise=12)
    (medium, cell), nothing = differences.find_missing_noise(fields(**units), dim)
    assert np.hypot(medium[1] ** 0.5, 0.1) / 2 == pytest.approx(10 / 40, rel=0.03)
    assert np.hypot(cell[1] ** 0.5, 0.17) / 2 == pytest.approx(12 / 40, rel=0.03)
    assert not np.any(nothing)


def test_a_diffuse_glow_makes_no_spot_clearer_but_more_protein_does():
    for relief, is_clearer in ((400, False), (1200, True)):
        bright = fields(level=600, brightness=600, relief=relief, cell_noise=26)
        for order in (1, -1):
            pair = (fields(), bright)[::order]
            usual, own = differences.find_missing_noise(*pair, of_spots=True)[::order]
            assert (np.any(usual), np.any(own)) == (False, is_clearer)


@pytest.mark.parametrize(
    ("changes", "glow"),
    [
        ({"medium_level": 500, "medium_noise": 20}, 300),
        ({"medium_level": 500, "medium_noise": 20, "brightness": 100}, 300),
        ({"medium_level": 500, "medium_noise": 20, "brightness": 300}, 300 * 1.75 / 3),
        ({"medium_level": 10, "medium_noise": 0.2, "brightness": 20, "smoothing": 3}, 0),  # JPEG.
        ({"medium_level": 500}, 0),  # Another black level.
        ({"medium_level": 100, "medium_noise": 20}, 0),  # Another camera.
        ({"medium_level": 500, "medium_noise": 20, "brightness": 800}, 0),  # A longer exposure.
        ({"medium_level": 3200, "medium_noise": 160, "brightness": 3200}, 0),  # Other units.
    ],
)
def test_a_glowing_medium_is_told_from_a_change_of_the_camera(changes, glow):
    assert differences.compare_media(fields(), fields(**changes)) == pytest.approx(glow)
    assert differences.compare_media(fields(**changes), fields()) == pytest.approx(-glow)


def test_the_background_tells_another_exposure_from_more_protein():
    assert differences.compare_exposures(fields(), fields(brightness=900, cell_noise=31)) == 0
    assert differences.compare_exposures(fields(), fields(noise=14)) > np.log(2)
    assert differences.compare_exposures(fields(), fields(noise=0.04)) == np.inf


@pytest.mark.parametrize("units", [(1, 16, 16), (1, 1, 16), (1, 1, 4)])
def test_one_replicate_in_other_units_is_enough(units):
    mixed = fields() | {name: fields()[name] / units for name in ("noise", "medium_level")}
    assert differences.compare_exposures(fields(), mixed) == np.inf


def test_a_finer_stack_is_thinned_and_a_deeper_one_cut():
    def stacks(before, after, step):
        about = {"planes_before": before, "planes_after": after, "plane_step": step}
        return {name: np.full(2, value, float) for name, value in about.items()}

    fine, find = stacks(6, 6, 0.25), differences.find_common_depth
    assert find(fine, stacks(5, 7, 0.25)) == []
    assert find(fine, stacks(3, 3, 0.5)) == [[(3, 3, 2)] * 2, [None] * 2]
    assert find(fine, stacks(2, 1, 0.25)) == [[(2, 1, 1)] * 2, [None] * 2]


GAMMA = {"level": 1300, "cell_noise": 91, "medium_noise": 72, "medium_level": 2400}


@pytest.mark.parametrize(
    ("changes", "word"),
    [
        ({"black": 0.95}, "black"),
        ({"cell_noise": 7}, "gamma"),
        ({"comb": 1.3}, "gamma"),
        (GAMMA, "gamma"),
        ({"level": 1400, "cell_noise": 119, "medium_noise": 70, "medium_level": 1400}, ""),  # Units
        ({"cell_noise": 46, "medium_noise": 45, "medium_level": 2100}, ""),  # A glowing medium
        ({"level": 100, "cell_noise": 10.3, "medium_level": 50}, ""),  # Less protein
        ({"cell_noise": 8.5, "medium_noise": 5}, ""),  # An average of four exposures
    ],
)
def test_altered_values_are_told_from_other_imaging_and_matter_only_on_one_side(changes, word):
    altered = fields(**changes)
    for pair in ((fields(), altered), (altered, fields())):
        found = differences.find_altered_contrast(*pair)
        assert word in found if word else not found
    assert not differences.find_altered_contrast(altered, altered)


def test_a_gamma_that_several_proteins_show_holds_for_all():
    same, bent = (fields(), fields()), (fields(), fields(**GAMMA))
    assert "gamma" in differences.find_shared_contrast([same] * 4 + [bent] * 2)
    assert not differences.find_shared_contrast([same] * 5 + [bent] * 2)
    assert not differences.find_shared_contrast([same, bent])


def test_differences_are_of_the_second_sample_against_the_first():
    first, second = fields(width=20), fields(width=30, blur=2.5, smoothing=2)
    assert differences.compare_widths(first, second) == pytest.approx(1.5)
    assert differences.compare_widths(first, fields(width=21)) == 1
    assert differences.compare_smoothing(first, second) == pytest.approx(2)
    assert differences.compare_blur(first, second) == pytest.approx(
        (2.5**2 - 1.5**2) / 1.6, rel=1e-3
    )
    assert differences.compare_exposures(first, fields(noise=5)) == pytest.approx(3 * np.log(2))


def test_stated_pixel_sizes_are_brought_to_the_coarsest_whatever_the_cells_sizes():
    fine, coarse = (
        fields(diameter=d) | {"pixel_size": np.full(3, s)} for d, s in ((20, 0.1), (40, 0.16))
    )
    assert [set(one) for one in differences.find_zooms(fine, coarse)] == [{0.625}, {1}]


def test_a_signal_is_blurred_by_one_to_four_times_what_its_witness_shows():
    for blur, variance in ((1.5, 0.5), (2, 1.75 / 1.6), (4, 2)):
        assert differences.find_defocus(fields(), fields(blur=blur), 0.5).signal == pytest.approx(
            variance
        )


def test_a_stack_that_stops_at_its_focus_may_lie_at_the_far_end_of_the_other():
    def stack(before, after):
        return {"planes_before": np.array([before]), "planes_after": np.array([after])}

    find = differences.find_outermost_depth
    assert find(stack(6, 5), [(2, 0, 1)], stack(2, 0)) == [(6, -4, 1)]
    assert find(stack(6, 5), [(0, 2, 1)], stack(0, 2)) == [(-3, 5, 1)]
    assert find(stack(6, 5), [(1, 1, 1)], stack(1, 1)) == []


def test_a_shared_blur_has_a_sign_and_is_not_read_across_magnifications():
    assert differences.find_shared_defocus([(fields(blur=1.6), fields())] * 3) == pytest.approx(
        -0.31 / 1.6
    )
    assert differences.find_shared_defocus([(fields(), fields(blur=1.6, diameter=40))] * 3) == 0


def test_noise_that_a_filter_hid_counts_and_noise_far_below_the_signal_does_not():
    (medium, _), _ = differences.find_missing_noise(fields(), fields(smoothing=2))
    assert medium[1] == pytest.approx(20**2 - 10**2, rel=0.07)
    bright = {"level": 9000, "brightness": 9000}
    assert not np.any(
        differences.find_missing_noise(
            fields(**bright), fields(**bright, medium_noise=30, cell_noise=40)
        )
    )


def test_with_no_background_only_far_other_noise_in_the_cells_shows_other_units():
    found = (
        differences.compare_exposures(fields(noise=0), fields(cell_noise=17 * n)) for n in (8, 10)
    )
    assert list(found) == [0, np.inf]
