import numpy as np
import pandas as pd
import pytest

from napari_plast.analysis.markers import Answer, answer_overlap, estimate_leak, shows_leak


@pytest.mark.parametrize(
    ("overlaps", "enrichment", "answer"),
    [
        ([0.85] * 6, 1, Answer.ON),
        ([0.5] * 6, 1, Answer.PARTLY),
        ([0.25] * 6, 2, Answer.PARTLY),
        ([0.25] * 6, 1, Answer.PERHAPS),
        ([0, 0, 0, 0, 0.9, 0.9], 2, Answer.PERHAPS),
        ([0, 0, 0, 0, 0, 0.9], 2, Answer.NOT),
        ([0.9, 0.9], 2, Answer.NONE),
    ],
)
def test_the_answer_follows_the_cells(overlaps, enrichment, answer):
    cells = pd.DataFrame({"colocalization": overlaps, "marker_enrichment": enrichment})
    cells = cells.assign(marker_slope=1.0, signal=1.0, marker_brightness=40.0)
    for threshold, noise in ((45, 1), (80, 20)):
        assert (
            answer_overlap(cells.assign(marker_threshold=threshold, marker_noise=noise)) == answer
        )
    # Faint and even at once, the marker is only the cells' own glow.
    assert answer_overlap(cells.assign(marker_threshold=45, marker_noise=20)) == Answer.NONE


def test_a_leak_is_one_positive_slope_in_many_cells_that_differ_in_brightness():
    steady, varied = np.linspace(0.19, 0.21, 12), np.linspace(100, 300, 12)
    assert shows_leak(steady, varied)
    assert not shows_leak(steady[1:], varied[1:])
    assert not shows_leak(-steady, varied)
    assert not shows_leak(varied / 1000, varied)
    assert not shows_leak(steady, steady * 1000)


def test_a_leak_is_a_slope_that_neither_a_glow_nor_one_odd_cell_moves_and_is_never_negative():
    source = np.linspace(100, 1000, 20)
    assert estimate_leak(source, 30 + 0.1 * source + 900 * (source == 1000), "") == pytest.approx(
        0.1
    )
    assert estimate_leak(source, 30 - 0.01 * source, "") == 0
