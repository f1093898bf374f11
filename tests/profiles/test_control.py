import numpy as np

from napari_plast.profiles.cells import ProteinCells
from napari_plast.profiles.trust import find_control_limits, is_dim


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
