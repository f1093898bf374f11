"""The rules for movies and for saved corrections, on both sides of each of their limits."""

from dataclasses import dataclass
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest

from napari_plast.analysis.comparison import Match, Measure
from napari_plast.analysis.markers import Answer
from napari_plast.imaging.acquisition import Footing
from napari_plast.imaging.degradation import Degradation
from napari_plast.imaging.outlines import Outlines, Shifts
from napari_plast.model import Sample
from napari_plast.patterns.calling import NoCall
from napari_plast.project.markers import footing, settling
from napari_plast.project.movies import bleaching, summaries, tracing
from napari_plast.project.store.corrections import Correction, Corrections, Edit, Part
from napari_plast.project.store.edits import apply_correction, pin_verdicts

PIXELS = {"signal": "gfp", "cell": "dic", "nucleus": "dapi"}
SHIFTS = Shifts(cell=(2, -3), nucleus=(-1, 4))


def test_each_channel_gets_the_noise_that_its_own_fading_hides():
    marker = Footing(level=50, medium_noise=2, cell_noise=3)
    footing = Footing(level=100, medium_noise=3, cell_noise=5, markers={"marker": marker})
    how = bleaching._plan_noise(Degradation(), footing, {"signal": 2, "marker": 3})
    # The medium's variance grows by the square, and that of each unit of light in proportion.
    assert how.added == pytest.approx((9 * 3, (25 - 9) / 100))
    assert how.marker_added == pytest.approx((4 * 8, (9 - 4) / 50 * 2))
    unfaded = bleaching._plan_noise(Degradation(), footing, {"signal": 1, "marker": 1})
    assert unfaded == Degradation()


def test_only_a_clear_change_of_noise_counts_as_fading():
    noise = [10, 10, 10, 11.4, 11.6, 8.8, 8.6]
    taken = {n: SimpleNamespace(marker_noise={}, background_noise=v) for n, v in enumerate(noise)}
    cells = pd.DataFrame({"field": list(taken), "position": "a", "value": 1.0})
    values = bleaching._divide_by_noise(cells, "signal", taken)["value"]
    assert list(values) == pytest.approx([1, 1, 1, 1, 1 / 1.16, 1, 1 / 0.86])


def draw(down=0, right=0):
    """Give a cell of 2 × 3 px, so small that a point which is moved wrongly misses it."""
    labels = np.zeros((24, 36), np.int32)
    labels[10 + down : 12 + down, 15 + right : 18 + right] = 7
    return labels


@pytest.mark.parametrize(
    ("drawn_on", "onto_cell", "onto_nucleus"),
    [("dic", (0, 0), (3, -7)), ("gfp", (-2, 3), (1, -4)), ("dapi", (-3, 7), (0, 0))],
)
def test_edits_move_from_the_channel_that_they_were_drawn_on(
    tmp_path, drawn_on, onto_cell, onto_nucleus
):
    drawn = Outlines(draw(), verdicts={7: False})
    edits = dict.fromkeys((Part.BODIES, Part.NUCLEI), Edit(drawn_on, Outlines(draw())))
    edits[Part.VERDICTS] = Edit(drawn_on, points=pin_verdicts(drawn))
    correction = Corrections(tmp_path).save("a", PIXELS, Correction(), edits)
    outlines = apply_correction(Outlines(0 * draw(), 0 * draw()), correction, PIXELS, SHIFTS)
    assert np.array_equal(outlines.bodies, draw(*onto_cell))
    assert np.array_equal(outlines.nuclei, draw(*onto_nucleus))
    assert outlines.verdicts == {7: False}


@pytest.mark.parametrize("order", [1, -1])
def test_a_cell_that_joins_a_kept_and_an_excluded_one_is_excluded(tmp_path, order):
    bodies = draw() + draw(2, 0) // 7
    edit = Edit("dic", points=((10, 15, True), (12, 15, False))[::order])
    correction = Corrections(tmp_path).save("a", PIXELS, Correction(), {Part.VERDICTS: edit})
    outlines = apply_correction(Outlines(bodies, links={1: 7}), correction, PIXELS, SHIFTS)
    assert outlines.verdicts == {7: False}


@pytest.mark.parametrize(
    ("fields", "holders"),
    [
        ({"m": PIXELS, "a": PIXELS}, ["m"]),
        ({"z": PIXELS, "b": PIXELS}, ["b"]),
        ({"m": PIXELS | {"signal": "other"}}, ["m"]),
        ({"m": PIXELS | {"cell": "other"}}, []),
        ({"b": PIXELS | {"signal": "other"}}, []),
        ({"b": PIXELS | {"signal": "other", "signal 3": "gfp"}}, ["b"]),
        ({"m": {}, "b": PIXELS}, []),
    ],
)
def test_which_field_a_correction_goes_to(tmp_path, fields, holders):
    edit = Edit("dic", Outlines(draw()))
    Corrections(tmp_path).save("m", PIXELS, Correction(), {Part.BODIES: edit})
    assert list(Corrections(tmp_path).assign(fields)) == holders


def test_a_fields_own_correction_goes_before_a_later_one_that_it_inherits(tmp_path):
    def find_author(name):
        return corrections.assign({name: PIXELS})[name].versions[Part.BODIES].field

    corrections = Corrections(tmp_path)
    for name in "ba":
        corrections.save(name, PIXELS, Correction(), {Part.BODIES: Edit("dic", Outlines(draw()))})
    assert (find_author("b"), find_author("renamed")) == ("b", "a")


@pytest.mark.parametrize(
    "rates", [{"drug": 0.6, "untreated": 0.9}, {"WT": 0.6, "rpn4": 0.9}, {"gal": 0.99, "mock": 0.9}]
)
def test_bleaching_is_undone_at_the_controls_rate_so_that_a_treatments_loss_stays(
    monkeypatch, rates
):
    (_, rate), (control, _) = rates.items()
    rows = [
        ("P", name, 1, 2 * n, n, 100 * rate**n) for name, rate in rates.items() for n in range(4)
    ]
    cells = pd.DataFrame(
        rows, columns=["protein", "position", "track", "frame", "exposure", "value"]
    )
    movies = {name: SimpleNamespace(sample=Sample("P", name)) for name in rates}
    monkeypatch.setattr(bleaching, "open_movies", lambda *_: movies)
    corrected, (note,) = bleaching.correct_brightness(
        Mock(), cells, lambda own: cells[cells["position"].isin(own)]
    )
    assert list(corrected["value"]) == pytest.approx(
        [*(100 * (rate / 0.9) ** np.arange(4)), *[100] * 4]
    )
    assert f"10.0% a frame, as found in {control}" in note


def test_what_matching_changes_in_a_first_frame_is_a_doubt_of_the_whole_movie():
    values = pd.Series([9.0, 1, 2, 6])
    match = Match({Sample("P"): values[1:] / 2}, ("focus",))
    shifts = [
        summaries._doubt_imaging(match, values, Measure("", "", kind))[0].shift
        for kind in ("amount", "count")
    ]
    assert shifts == pytest.approx([np.log(2), 1.5])


@pytest.mark.parametrize("order", [1, -1])
def test_a_fainter_marker_is_a_doubt_by_how_the_measure_follows_it_in_the_fainter_sample(
    monkeypatch, order
):
    def read(store, samples, key):
        level = {"A": 100, "B": 400, "C": 120}[samples[0].protein]
        light = level * np.array([0.5, 1, 2])
        return pd.DataFrame(
            {
                "marker_brightness": light,
                "pearson": 10 / level * np.log(light),
                "colocalization": 0.0,
                "marker_enrichment": 1,
                "marker_threshold": 2 * light,
                "marker_noise": 1,
            }
        )

    def doubt(name, other):
        return [
            one.shift
            for one in footing.doubt_marker(
                None, "marker", name, (Sample("A"), Sample(other))[::order], False
            )
        ]

    monkeypatch.setattr(footing, "read_marker_cells", read)
    monkeypatch.setattr(footing, "leave_out_dark", lambda cells: (cells, {}))
    assert doubt("pearson", "B") == pytest.approx([0.1 * np.log(4)])
    assert doubt("pearson", "C") == doubt("colocalization", "B") == []


def test_frames_are_matched_to_the_dimmest_that_keeps_half_of_each_channels_light(monkeypatch):
    cells = pd.DataFrame({"field": list("abcd"), "frame": range(4), "value": 1.0})
    cells = cells.assign(protein="P", position="m", track=1, cell=7)
    lit = {"signal": cells, "marker": cells.assign(value=[100, 75, 60, 40])}
    even = Footing(medium_noise=1, markers={"marker": Footing(medium_noise=1)})
    taken = SimpleNamespace(marker_noise={}, background_noise=1, footing=even)
    project, remeasurer = Mock(), Mock()
    records = cells.assign(id=cells["field"]).itertuples()
    project.store.read_records.return_value = list(records)
    project.store.results.read_acquisitions.return_value = dict.fromkeys("abcd", taken)
    remeasurer.measure = lambda _, how, __: SimpleNamespace(
        ids=[3, 7], values=np.c_[[how.added[0], how.marker_added[0]]]
    )
    monkeypatch.setattr(bleaching, "Remeasurer", lambda _: remeasurer)
    monkeypatch.setattr(bleaching, "find_derivation", lambda *_: ([], np.asarray))
    matched, notes = bleaching.match_frames(
        project, Measure("spots", ""), cells, lit, Degradation()
    )
    assert list(matched["value"]) == pytest.approx([1.65**2 - 1, 1.25**2 - 1, 1])
    assert "from 60% to 100%" in notes[1]


@dataclass
class Call:
    call: str
    reason: str = ""


@pytest.mark.parametrize(
    ("before", "markers", "after"),
    [
        (Call("", NoCall.UNSURE), {"ER": Answer.ON}, Call("ER")),
        (Call("", NoCall.UNSURE), {"ER": Answer.ON, "Golgi": Answer.LEAK}, Call("ER")),
        (Call("", NoCall.UNSURE), {"ER": Answer.ON, "mine": Answer.ON}, Call("ER")),
        (Call("", NoCall.UNSURE), {"ER": Answer.ON, "Golgi": Answer.ON}, None),
        (Call("", NoCall.UNSURE), {"ER": Answer.PERHAPS}, None),
        (Call("", NoCall.BLURRED), {"ER": Answer.ON}, None),
        (Call("punctate"), {"nucleus": Answer.ON}, None),
    ],
)
def test_only_one_clear_marker_settles_only_an_open_call(monkeypatch, before, markers, after):
    def tabulate(store, samples, keys):
        table = pd.DataFrame({"compartment": keys, "answer": [markers[key] for key in keys]})
        return table.assign(protein="P", condition="", marker="mCherry")

    monkeypatch.setattr(settling, "list_markers", lambda _: list(markers))
    monkeypatch.setattr(settling, "find_compartment", lambda _, key: key)
    monkeypatch.setattr(settling, "tabulate_answers", tabulate)
    assert settling.settle_calls(Mock(), {Sample("P"): before})[0] == {Sample("P"): after or before}


def test_a_cell_is_at_a_stacks_end_in_its_first_plane_as_in_its_last(monkeypatch):
    cells = pd.DataFrame({"field": list("aaaabb"), "plane": [1, 2, 4, 5, 2, 4]})
    monkeypatch.setattr(tracing, "read_cell_table", lambda *_: cells)
    taken = dict.fromkeys("ab", SimpleNamespace(footing=Footing(planes_before=1, planes_after=3)))
    assert tracing._find_share_at_end(Mock(), {}, taken).to_dict() == {"a": 0.5, "b": 0}
