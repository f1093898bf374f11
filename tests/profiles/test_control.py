from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from napari_plast.profiles.cells import ProteinCells
from napari_plast.profiles.trust import find_control_limits, get_control_limits, is_dim


def make_cells(level, condition="", plate="", count=30):
    levels = level * np.linspace(0.8, 1.2, count)
    return ProteinCells(
        "",
        np.zeros((count, 1)),
        plates=np.full(count, plate),
        brightness=levels,
        peak=2 * levels,
        condition=condition,
    )


def test_a_sample_is_judged_by_the_control_in_its_own_condition():
    limits = find_control_limits(make_cells(10, "untreated"), make_cells(40, "stress"))
    assert not is_dim(make_cells(25, "untreated"), limits)
    assert is_dim(make_cells(45, "stress"), limits)
    assert not is_dim(make_cells(200, "a third"), limits)


def test_a_plate_with_too_few_control_cells_takes_the_others():
    limits = find_control_limits(make_cells(10, plate="1"), make_cells(5, plate="2", count=1))
    assert is_dim(make_cells(9, plate="2"), limits)


def test_the_limit_is_two_robust_sds_above_the_controls_median():
    cells = make_cells(10)
    limit = 10 + 2 * stats.median_abs_deviation(cells.brightness, scale="normal")
    assert find_control_limits(cells)[""] == pytest.approx([limit, 2 * limit], rel=1e-5)


def test_the_control_of_the_same_plate_and_condition_goes_first_and_then_that_of_the_condition():
    places = ("drug", "1"), ("drug", "2"), ("none", "3")
    flat = [
        replace(make_cells(1, *at), brightness=np.full(30, 10.0 * n))
        for n, at in enumerate(places, 1)
    ]
    limits = find_control_limits(*flat)
    assert get_control_limits(limits, "2", "drug")[0] == 20
    assert get_control_limits(limits, "3", "drug")[0] == pytest.approx(15 + 2 * 1.4826 * 5)
    assert get_control_limits(limits, "3", "heat")[0] == 30
