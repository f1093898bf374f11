"""Which of two samples is degraded, how far, and what doubt is left; with no images."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from napari_plast import PlastError
from napari_plast.analysis.doubts import Doubt, find_bar
from napari_plast.imaging.degradation import Degradation
from napari_plast.model import Sample
from napari_plast.project.conditions import mixtures, samples
from napari_plast.project.conditions.dropped_cells import rate_doubt
from napari_plast.project.conditions.matching import Respect, Side, match_sides

USUAL = {"level": 200, "brightness": 200, "cell_noise": 17, "medium_noise": 10, "noise": 10}
USUAL |= {"relief": 400}
USUAL |= {"smoothing": 1, "blur": 1.5, "nucleus_blur": 2.2, "cell_blur": 1.5, "spill": 0.24}
USUAL |= {"diameter": 30, "width": 26, "pixel_size": 0.1, "crowding": 0.05, "elongation": 1.1}
USUAL |= {"is_stack": 0, "has_mask": 0, "is_shifted": 0, "medium_level": 200, "black": 0, "comb": 1}
USUAL |= {
    "clipped": 0,
    "nucleus_clipped": 0,
    "planes_before": 5,
    "planes_after": 5,
    "plane_step": 1,
}
USUAL |= {f"marker_{name}": value for name, value in USUAL.items()}
WHOSE = ("the first", "the second")


def side(asked=None, **changes):
    """One field of two cells, whose values go from 0 to 1 when it is degraded in any way."""
    about = USUAL | changes

    def remeasure(name, how):
        if asked is not None:
            asked.append(how)
        blurs = {"blur": how.blur, "marker_blur": how.marker_blur}
        softer = {key: (about[key] ** 2 + 1.6 * sigma**2) ** 0.5 for key, sigma in blurs.items()}
        return softer, np.array([1, 2]), np.ones((2, 1))

    fields = {name: np.array([value], float) for name, value in about.items()}
    return Side(
        ["a"],
        fields,
        [Degradation()],
        np.zeros(2, int),
        np.array([1, 2]),
        np.zeros((2, 1)),
        remeasure,
        False,
        frozenset(),
        frozenset(),
    )


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("worse", "respect", "plan", "doubt"),
    [
        ({"pixel_size": 0.2, "diameter": 15}, Respect.SCALE, {"zoom": 0.5, "diameter": 15}, 0.15),
        ({"planes_before": 2, "planes_after": 1}, Respect.DEPTH, {"depth": (2, 1, 1)}, 1 / 3),
        ({"nucleus_clipped": 0.02}, Respect.NUCLEUS_CLIPPING, {"nucleus_clipped": 0.02}, 1 / 3),
        ({"marker_clipped": 0.02}, Respect.MARKER_CLIPPING, {"marker_clipped": 0.02}, 1 / 3),
        ({"width": 13, "diameter": 28}, Respect.SIZE, {"zoom": 0.5, "diameter": 28}, 1),
        (
            {"blur": 2.94, "nucleus_blur": 2.9},
            Respect.FOCUS,
            {"blur": 2, "nucleus_blur": 1.5, "restored": (100, 189 / 200)},
            1,
        ),
        (
            {"marker_blur": 2.94},
            Respect.MARKER_FOCUS,
            {"marker_blur": 2, "marker_restored": (100, 189 / 200)},
            1,
        ),
        ({"medium_noise": 20, "cell_noise": 34}, Respect.NOISE, {"added": (300, 567 / 200)}, 0.15),
        (
            {"marker_medium_noise": 20, "marker_cell_noise": 34},
            Respect.MARKER_NOISE,
            {"marker_added": (300, 567 / 200)},
            0.15,
        ),
    ],
)
def test_the_better_sample_is_brought_down_to_the_worse(worse, respect, plan, doubt, order):
    found = match_sides([side(), side(**worse)][::order], [respect])
    better, other = found.sides[::order]
    assert (found.matched, other.is_degraded) == ([respect], False)
    for name, value in plan.items():
        assert getattr(better.plans[0], name) == pytest.approx(value, rel=0.07)
    assert [one.shift.item() for one in found.doubts] == [pytest.approx(doubt)]


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("other", "plan", "cause"),
    [
        ({"elongation": 2}, Degradation(stretch=2), "cell shape differs"),
        ({"crowding": 0.55}, Degradation(glow=0.5 * 0.3 * 200), "crowding differs"),
        ({"width": 13}, Degradation(zoom=0.5, diameter=30), "cell size differs"),
    ],
)
def test_what_cannot_be_matched_is_tried_on_the_plainer_sample_and_changes_no_value(
    other, plan, cause, order
):
    found = match_sides([side(asked := []), side(**other)][::order], set(Respect), shrinks=False)
    assert (asked, [one.cause for one in found.doubts], found.matched) == ([plan], [cause], [])
    assert not any(one.values.any() for one in found.sides)


def test_a_blur_with_no_witness_is_only_a_doubt_of_twice_its_effect():
    found = match_sides([side(), side(blur=2.1, spill=0.33)], [Respect.FOCUS])
    assert (found.matched, found.sides[0].is_degraded, found.doubts[0].shift) == ([], False, 2)


def test_a_blur_is_widened_until_the_channel_is_as_soft_as_the_other():
    def remeasure(name, how):
        return {"blur": (1.5**2 + 0.8 * how.blur**2) ** 0.5}, np.array([1, 2]), np.ones((2, 1))

    sharp = replace(side(), remeasure=remeasure)
    found = match_sides([sharp, side(blur=2.5, nucleus_blur=2.9)], [Respect.FOCUS])
    assert found.fields[0]["blur"] == pytest.approx([2.5], abs=0.05)


def test_a_cell_that_vanishes_when_it_is_degraded_has_no_value_and_the_others_keep_theirs():
    left = replace(side(), remeasure=lambda *_: ({}, np.array([0, 2]), np.c_[[7.0, 9]]))
    np.testing.assert_equal(left.degrade(zoom=0.5).values, [[np.nan], [9]])


def test_an_unknown_shift_is_a_doubt_only_between_sessions():
    unsure = replace(side(asked := []), unsure_shifts=frozenset({"nucleus"}))
    assert not match_sides([unsure, side()], [Respect.ALIGNMENT]).doubts
    later = replace(side(), sessions=frozenset({"later"}))
    assert len(match_sides([unsure, later], [Respect.ALIGNMENT]).doubts) == 1
    assert asked == [Degradation(misaligned="nucleus", offset=2)]


def test_without_images_a_difference_is_a_large_doubt():
    def refuse(*_):
        raise PlastError("away")

    found = match_sides(
        [replace(side(), remeasure=refuse), side(pixel_size=0.2, diameter=15, width=13)],
        set(Respect),
    )
    assert [(one.cause, one.spreads) for one in found.doubts] == [("scale differs (away)", 3)]


def imaged(kept=100, dropped=(), barely_seen=None, **fields):
    return samples.ImagedSample(
        side(**fields), dict(dropped), kept, barely_seen, False, frozenset({""})
    )


@pytest.mark.parametrize(
    ("first", "second", "cause", "share"),
    [
        (
            imaged(90, {"small": 10}),
            imaged(60, {"small": 40}),
            "40% of the second were dropped as 'small'",
            0.3,
        ),
        (imaged(60, {"missed": 40}), imaged(), "40% of the first have no outline", 0.4),
        (
            imaged(80, {"saturated": 20}),
            imaged(85, {"saturated": 15}),
            "20% of the first were dropped as 'saturated'",
            0.2,
        ),
        (imaged(95, {"saturated": 5}), imaged(), "", 0),
        (imaged(3, {"saturated": 2}), imaged(), "", 0),
        (imaged(60, {"small": 40}), imaged(60, {"small": 40}), "", 0),
        (imaged(6, {"small": 4}), imaged(10), "", 0),
        (imaged(900, {"small": 100}), imaged(1000), "", 0),
        (imaged(50, {samples.HARMLESS[0]: 50}), imaged(), "", 0),
    ],
)
def test_losses_are_a_doubt_if_they_are_uneven_or_of_the_brightest_cells(
    first, second, cause, share
):
    found = samples.doubt_losses(first, second, WHOSE)
    assert [one.cause for one in found] == ([cause] if cause else [])
    assert all(one.spreads == pytest.approx(Doubt.of_loss("", share).spreads) for one in found)


def test_even_saturation_is_no_doubt_of_a_measure_of_the_outline():
    clipped = imaged(80, {"saturated": 20})
    assert not samples.doubt_losses(clipped, clipped, WHOSE, of_signal=False)


def test_brightness_is_barred_by_whatever_changes_the_cameras_counts():
    assert not samples.doubt_brightness(imaged(), imaged(brightness=900, width=30))
    for change, word in (
        ({"pixel_size": 0.2}, "pixels"),
        ({"clipped": 0.01}, "saturated"),
        ({"noise": 90}, "scales"),
    ):
        assert word in find_bar(samples.doubt_brightness(imaged(), imaged(**change)))
    deep, shallow = (
        replace(imaged(planes_after=n), projections=frozenset({"max"})) for n in (5, 1)
    )
    assert "depths" in find_bar(samples.doubt_brightness(deep, shallow))
    assert not samples.doubt_brightness(imaged(), imaged(planes_after=1))
    assert samples.doubt_brightness(imaged(), imaged(noise=14))[0].shift > np.log(1.4)


def test_outlines_that_follow_the_signal_dilute_it_by_their_area_and_miss_faint_cells():
    (doubt,) = samples.doubt_brightness(imaged(barely_seen=0), imaged(barely_seen=0, width=39))
    assert doubt.shift == pytest.approx(np.log(1.5**2))
    # For each cell that is barely seen, one more is taken to be missed.
    (doubt,) = samples.doubt_unseen(imaged(barely_seen=0), imaged(barely_seen=0.25))
    assert doubt.spreads == pytest.approx(Doubt.of_loss("", 25 / 125).spreads)


def mixture(dim, level=1000.0, dark=False):
    """A hundred cells, of which so many have a tenth of the signal."""
    is_dim = np.arange(100) < dim
    signal = np.where(is_dim, level / 10, level)
    return {
        "signal": signal,
        "peak": 2 * signal,
        "noise": np.ones(100),
        "is_dim": is_dim,
        "is_dark": is_dim & dark,
    }


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        (mixture(40), "40% of the second are far dimmer than the rest, so no cell is typical"),
        (mixture(25), "25% of the second are far dimmer than the rest, which the median hides"),
        (mixture(40, 30_000), ""),
        (mixture(25, 3000), ""),
        (mixture(80, 10_000), ""),
        (mixture(4), ""),
    ],
)
def test_a_median_of_two_populations_is_compared_only_where_it_stands_for_them(second, cause):
    assert find_bar(mixtures.doubt_median([mixture(0), second], WHOSE)) == cause


def test_dim_cells_are_a_doubt_by_as_much_as_they_pull_one_sample_more_than_the_other():
    pair = mixture(10), mixture(30)
    (doubt,) = mixtures.doubt_glow(pair, [5.0 * one["is_dim"][:, None] for one in pair])
    assert doubt.shift == pytest.approx([5 * (0.3 - 0.1)])
    # Cells that are as bright as the other sample's are not what differs.
    pair = mixture(0), mixture(30, 10_000)
    assert not mixtures.doubt_glow(pair, [5.0 * one["is_dim"][:, None] for one in pair])


@pytest.mark.parametrize(
    ("reference", "of_brightness", "left"),
    [
        (mixture(0), False, 170),
        (mixture(0), True, 200),
        (mixture(30, dark=True), True, 140),
        (mixture(0, 1.0), False, 200),
    ],
)
def test_dark_cells_count_only_where_they_are_part_of_the_answer(reference, of_brightness, left):
    sides = {"control": reference, "drug": mixture(30, dark=True)}
    cells = pd.concat(
        [pd.DataFrame(one).assign(protein="P", condition=name) for name, one in sides.items()],
        ignore_index=True,
    )
    references = {Sample("P", name): Sample("P", "control") for name in sides}
    assert len(mixtures.settle_dark(cells, references, of_brightness)[0]) == left


def test_a_fields_doubt_joins_unsure_outlines_and_cells_that_have_none():
    status = pd.DataFrame(
        {"confidence": [0.9, np.nan], "cells": 5, "dropped": [{"small": 3}, {}], "missed": [2, 0]}
    )
    assert list(rate_doubt(status)) == pytest.approx([1 - 0.9 * 0.8, 0])


def test_a_doubt_has_no_sign_and_wider_outlines_count_by_their_width():
    falls = replace(side(), remeasure=lambda *_: ({}, np.array([1, 2]), np.c_[[-3.0, np.nan]]))
    (doubt,) = match_sides([falls, side(cell_blur=2.5)], [Respect.OUTLINES]).doubts
    assert doubt.shift == pytest.approx([3 * 0.4 * ((2.5**2 - 1.5**2) / 1.6) ** 0.5])


def test_a_stack_is_flattened_to_match_a_single_plane():
    found = match_sides([side(is_stack=1), side()], [Respect.DEPTH])
    assert [one.plans for one in found.sides] == [[Degradation(is_flat=True)], [Degradation()]]


def test_samples_of_one_pixel_size_are_measured_at_one_diameter():
    found = match_sides([side(), side(diameter=36)], [Respect.SCALE])
    assert [one.plans for one in found.sides] == [[Degradation()], [Degradation(diameter=30)]]


def test_a_softer_marker_is_no_defocus_where_it_is_what_is_measured():
    assert not match_sides(
        [side(), side(marker_blur=3)], [Respect.MARKER_FOCUS], marker_may_change=True
    ).matched
