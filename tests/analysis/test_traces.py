import numpy as np
import pandas as pd
import pytest
from scipy import stats

from napari_plast import Measure
from napari_plast.analysis.frames import choose_span
from napari_plast.analysis.traces import (
    average_traces,
    measure_fading,
    measure_light,
    summarise_traces,
)

RATIO = Measure("ratio", "ratio", "amount")
FRAME = ["protein", "condition", "position", "frame", "time"]


def film(traces, position="a", pace=60, condition=""):
    rows = [
        ("P", condition, position, frame, pace * frame, position, track, value)
        for track, trace in enumerate(traces)
        for frame, value in enumerate(trace)
        if value is not None
    ]
    return pd.DataFrame(rows, columns=[*FRAME, "replicate", "track", "value"])


def frames(cells):
    return cells[FRAME].drop_duplicates().sort_values(FRAME).reset_index(drop=True).assign(fault="")


def sum_up(cells, summary, **options):
    return summarise_traces(cells, choose_span(frames(cells))[0], RATIO, summary, **options)[
        "value"
    ].tolist()


def test_the_interval_is_over_replicates_however_many_cells_they_have():
    cells = pd.concat([film([[1]] * 50, "a"), film([[2]] * 2, "b"), film([[6]], "c")])
    row = average_traces(cells, frames(cells), RATIO).iloc[0]
    assert (row["cells"], row["value"], row["replicates"], row["mean"]) == (53, 1, 3, 3)
    expected = stats.ttest_1samp([1, 2, 6], 0).confidence_interval()
    assert (row["low"], row["high"]) == pytest.approx(expected)


def test_movies_of_another_pace_are_averaged_by_time():
    cells = pd.concat([film([[0, 1, 2, 3, 4]], "a", 30), film([[0, 2, 4]], "b", 60)])
    table = average_traces(cells, frames(cells), RATIO)
    assert table[["time", "cells", "value"]].values.tolist() == [[0, 2, 0], [60, 2, 2], [120, 2, 4]]


def test_summaries_pass_over_one_bad_frame_and_a_cell_seen_briefly():
    rises, flat, falls = [1, 1, 1, 2, 3, 4, 3, 2, 2, 2], [1] * 10, [2] * 5 + [1] * 5
    glitch, brief = [*flat[:4], 9, *flat[5:]], [None] * 7 + [5] * 3
    cells = film([rises, flat, falls, glitch, brief])
    assert sum_up(cells, "peak") == [3, 1, 2, 1]
    assert sum_up(cells, "trough") == [1, 1, 1, 1]
    assert sum_up(cells, "mean") == pytest.approx([2.1, 1, 1.5, 1.8])
    assert sum_up(cells, "responds") == [1, 0, 1, 0]
    assert sum_up(cells, "time_to_peak") == [300]


def test_a_measure_that_no_cell_has_gives_no_summaries():
    cells = film([[1, 2, 3]])
    assert summarise_traces(cells[:0], choose_span(frames(cells))[0], RATIO, "peak").empty


def test_a_longer_movie_has_no_higher_peak():
    cells = pd.concat([film([range(1, 6)], "a"), film([range(1, 11)], "b", condition="drug")])
    assert sum_up(cells, "peak") == [4.5, 4.5]


def test_a_faster_movie_has_no_higher_peak():
    pulse = np.array([1, 1, 1, 1, 3, 5, 4, 4, 1, 1, 1.0])
    fast, slow = sum_up(pd.concat([film([pulse], "a", 30), film([pulse[::2]], "b", 60)]), "peak")
    assert fast == slow


def test_light_is_followed_whatever_cells_come():
    cells = film([[50, 100, 80, 20, 60], [None, None, 800, 200, 600]])
    assert measure_light(cells)["a"].tolist() == pytest.approx([1, 2, 1.6, 0.4, 1.2])


def test_noise_is_no_response():
    noisy = np.random.default_rng(0).lognormal(0, 0.3, (200, 12))
    assert np.mean(sum_up(film(noisy), "responds")) < 0.05


def test_bleaching_is_found_within_cells_whatever_cells_come():
    fading = 100 * 0.95 ** np.arange(10)
    fading[9] /= 3
    cells = film([fading, [None] * 5 + list(10 * fading[5:])])
    cells = cells.rename(columns={"frame": "exposure"})
    assert measure_fading(cells) == pytest.approx(0.95)


@pytest.mark.parametrize("baseline", [1, 3])
def test_a_response_in_the_first_frame_after_the_baseline_does_not_raise_the_baseline(baseline):
    just_enough, too_little = ([1] * baseline + [level] * 9 for level in (1.27, 1.23))
    assert sum_up(film([just_enough, too_little]), "responds", baseline=baseline) == [1, 0]


def test_a_fall_responds_by_the_same_factor_as_a_rise():
    assert sum_up(film([[1] + [1 / fold] * 9 for fold in (1.27, 1.23)]), "responds") == [1, 0]


def test_a_response_is_four_times_the_noise_of_the_noisier_sample():
    # Values that alternate by d have second differences of 2 d, and so a noise of 1.48 * 2 d / √6.
    least = 4 * 1.48 * 2 * 0.2 / 6**0.5
    noisy = film([np.exp([0, 0.2] * 5)], "a")
    steps = [np.exp([0] + [least * share] * 9) for share in (1.02, 0.98)]
    assert sum_up(pd.concat([noisy, film(steps, "b", condition="drug")]), "responds") == [0, 1, 0]


def test_a_baseline_is_the_mean_of_its_frames_and_holds_no_response_itself():
    assert sum_up(film([[0.5, 0.5, 4] + [1] * 17]), "responds", baseline=3) == [0]


def test_the_highest_value_settles_the_time_of_a_flat_peak():
    assert sum_up(film([[1] * 5 + [3, 3, 3.1, 3, 3] + [1] * 5]), "time_to_peak") == [420]


def test_bleaching_goes_by_exposures_and_brightening_is_none():
    def fade(rate):
        cells = film([100 * rate ** np.arange(0, 10, 2)])
        return measure_fading(cells.assign(exposure=2 * cells["frame"]))

    assert (fade(0.9), fade(1.1)) == pytest.approx((0.9, 1))


def test_in_a_short_movie_the_response_does_not_pass_for_noise():
    rng = np.random.default_rng(0)
    noise = np.exp(rng.normal(0, 0.02, (12, 5)))
    assert sum_up(film(noise * [1, 1, 1.6, 1.8, 1.8]), "responds") == [1] * 12
    assert sum_up(film(noise**5), "responds").count(1) <= 1
