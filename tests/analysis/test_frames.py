import numpy as np
import pandas as pd
import pytest

from napari_plast import PlastError
from napari_plast.analysis.frames import Fault, choose_span, find_faults

FOOTING = {"blur": 2, "nucleus_blur": 2, "cell_blur": 1, "spill": 0.2}
STEADY = {"kept": 20, "saturated": 0, "dropped": 0, "at_end": 0.2, **FOOTING}


def judge(light=(9,) * 4, **last):
    """Give the faults of a movie whose last frame differs in these ways."""
    movie = pd.DataFrame([STEADY] * (len(light) - 1) + [STEADY | last], dtype=float)
    return find_faults(movie, pd.DataFrame({"signal": light}), True)["fault"].tolist()


@pytest.mark.parametrize(
    ("last", "fault"),
    [
        ({"kept": 12, "saturated": 8}, Fault.SATURATED),
        ({"kept": 12, "dropped": 8}, Fault.LOST),
        ({"kept": 2, "dropped": 2}, ""),
        ({"kept": 7, "dropped": 3}, Fault.LOST),
        ({"kept": 7, "saturated": 3}, Fault.SATURATED),
        ({"kept": 8, "saturated": 3}, ""),
        ({"kept": 7, "saturated": 2, "dropped": 1}, Fault.LOST),
        ({"blur": 2.21, "nucleus_blur": 2.21, "spill": 0.29}, Fault.DEFOCUSED),
        ({"blur": 2.21, "nucleus_blur": 2.19, "spill": 0.29}, ""),
        ({"blur": 2.21, "nucleus_blur": 2.21, "spill": 0.27}, ""),
        ({"blur": 2.21, "nucleus_blur": 2.21, "cell_blur": 1.19}, ""),
        ({"blur": 2.5, "nucleus_blur": 2.5, "cell_blur": 1.5}, Fault.DEFOCUSED),
        ({"blur": 1.5, "nucleus_blur": 1.5, "spill": 0.1}, Fault.DEFOCUSED),
        ({"blur": np.nan, "nucleus_blur": 3.5, "cell_blur": np.nan}, Fault.DEFOCUSED),
        ({"at_end": 0.6}, Fault.DEFOCUSED),
        ({"blur": 3, "spill": 0.4, "nucleus_blur": np.nan}, ""),
        ({"blur": 1.5, "nucleus_blur": 1.5}, ""),
    ],
)
def test_a_frame_is_held_against_the_first_ones(last, fault):
    assert judge(**last) == ["", "", "", fault]


@pytest.mark.parametrize(
    ("first", "last", "of_signal", "fault"),
    [
        (0, 0.025, True, Fault.CLIPPED),
        (0.025, 0, True, Fault.CLIPPED),
        (0, 0.023, True, ""),
        (0.2, 0.24, True, ""),
        (0, 0.007, False, Fault.SATURATED),
        (0, 0.005, False, ""),
    ],
)
def test_a_marker_may_saturate_only_about_as_at_first(first, last, of_signal, fault):
    movie = pd.DataFrame([STEADY] * 4).assign(marker_clipped=[first] * 3 + [last])
    found = find_faults(movie, pd.DataFrame({"marker": [9] * 4}), of_signal)
    assert found["fault"].tolist() == ["", "", "", fault]


def test_light_that_fails_is_a_gap_and_light_that_fades_is_not():
    assert list(map(bool, judge([0.05, 9, 9, 0.05, 0.1]))) == [True, False, False, True, True]
    assert not any(judge([9, 3, 1, 0.3, 0.1, 0.05]))


@pytest.mark.parametrize(
    ("lit", "dark", "is_blank"),
    [(9, 0.49, True), (9, 0.51, False), (2.1, 0.4, True), (1.9, 0.4, False)],
)
def test_a_blank_frame_is_both_dark_and_sudden(lit, dark, is_blank):
    assert judge([lit, lit, lit, dark])[-1] == (Fault.BLANK if is_blank else "")


def list_frames(**movies):
    """A movie's name begins with its condition, and it has a letter for each frame."""
    faults = {".": "", "b": Fault.BLANK, "f": Fault.DEFOCUSED, "s": Fault.SATURATED}
    rows = [
        ("P", name[0], name, frame, 60.0 * frame, str(faults[letter]))
        for name, letters in movies.items()
        for frame, letter in enumerate(letters)
    ]
    return pd.DataFrame(
        rows, columns=["protein", "condition", "position", "frame", "time", "fault"]
    )


@pytest.mark.parametrize(
    ("drug", "steps", "said"),
    [
        (["........", "..."], range(8), "left out: d1 has values in only 3 frames"),
        (
            ["........", "b......."],
            range(8),
            "left out: there is no light in the first frame of d1",
        ),
        ([".....", "....."], range(5), "summed up as far as 240 s"),
        (["......ff", "........"], range(6), "summed up as far as 300 s"),
        (["..b....."] * 2, [0, 1, 3, 4, 5, 6, 7], "without 1 frame in which there is no light"),
    ],
)
def test_a_pair_rests_on_the_same_frames(drug, steps, said):
    frames, clauses = choose_span(list_frames(c="........", d0=drug[0], d1=drug[1]))
    assert clauses == [said]
    for _, own in frames.groupby("position"):
        assert own["order"].tolist() == list(steps)


@pytest.mark.parametrize(("drug", "cause"), [("...fffff", "focus"), ("....s...", "saturated")])
def test_a_pair_that_may_have_lost_its_response_is_refused(drug, cause):
    with pytest.raises(PlastError, match=cause):
        choose_span(list_frames(c="........", d=drug))


def test_losses_count_beyond_those_of_the_first_frames():
    movie = pd.DataFrame([STEADY | {"kept": 20 - n, "dropped": n} for n in (8, 8, 8, 4, 12, 16)])
    found = find_faults(movie, pd.DataFrame({"signal": [9] * 6}), True)
    assert list(found["lost"]) == pytest.approx([0, 0, 0, 0, 0.2, 0.4])
    assert list(found["fault"]) == [""] * 5 + [Fault.LOST]


def test_a_saturated_signal_does_not_spoil_what_is_measured_without_it():
    movie = pd.DataFrame([STEADY | {"saturated": 20}] * 3)
    assert not any(find_faults(movie, pd.DataFrame({"marker": [9] * 3}), False)["fault"])


def test_a_moment_that_only_one_of_three_movies_lacks_stays_in_the_others():
    frames, said = choose_span(list_frames(c="......", d0="..b...", d1="......", d2="......"))
    assert (frames.groupby("position").size().tolist(), said) == ([6, 5, 6, 6], [])


def test_a_pause_in_one_sample_is_taken_from_both():
    frames = list_frames(c="." * 10, d="." * 7)
    frames.loc[(frames["position"] == "d") & (frames["frame"] > 2), "time"] += 180
    kept, said = choose_span(frames)
    assert kept["time"].tolist() == [0, 60, 120, 360, 420, 480, 540] * 2
    assert said == ["summed up at the times that both have"]


def test_a_frame_that_comes_late_keeps_its_movie_in_step():
    frames = list_frames(c="." * 6, d="." * 6)
    frames.loc[8:, "time"] += 50
    assert choose_span(frames)[0].query("position == 'd'")["step"].tolist() == [0, 1, 2, 3, 4]


def test_a_medium_that_begins_to_glow_is_a_fault_and_a_brighter_lamp_is_not():
    medium = {
        "medium_level": [200, 200, 200, 500, 500, 260],
        "medium_noise": [10, 10, 10, 20, 20, 12.6],
        "level": [300, 300, 300, 300, 1200, 300],
    }
    movie = pd.DataFrame(medium).assign(kept=20, saturated=0, dropped=0, at_end=0, smoothing=1)
    found = find_faults(movie.assign(blur=1.5), pd.DataFrame({"signal": [9] * 6}), True)
    assert found["fault"].tolist() == ["", "", "", Fault.GLOWING, "", ""]
