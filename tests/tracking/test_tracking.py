"""Discs stand for cells, so that the right answer is plain."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from skimage.measure import regionprops

from napari_plast.imaging.edits import merge_bodies
from napari_plast.imaging.outlines import Outlines
from napari_plast.simulation.movie import MovieDesign, simulate_movie
from napari_plast.tracking.bodies import MovieBodies
from napari_plast.tracking.carrying import carry_correction
from napari_plast.tracking.linking import are_steady, link_bodies, number_tracks
from napari_plast.tracking.mending import mend_movie
from napari_plast.tracking.mothers import find_buds
from napari_plast.tracking.tracks import TrackEdit, follow_bodies

CELLS = [(40, 30, 14), (40, 59, 15), (90, 40, 13), (95, 100, 15), (30, 110, 14)]


def draw(discs, shift=(0, 0), confidence=None):
    labels, (y, x) = np.zeros((150, 160), np.int32), np.ogrid[:150, :160]
    for number, (down, right, radius) in enumerate(discs, 1):
        own = np.hypot(y - down - shift[0], x - right - shift[1]) < radius
        labels[own & (labels == 0)] = number
    sure = dict.fromkeys(range(1, len(discs) + 1), 0.95)
    return Outlines(labels, confidence=sure | (confidence or {}))


def film(frames=9):
    """The stage shakes, so that a copy left at its old place would be wrong."""
    return [draw(CELLS, (6 * (frame % 2), frame)) for frame in range(frames)]


def spoil(frames, at, change):
    return [
        replace(one, bodies=change(one.bodies)) if n in at else one for n, one in enumerate(frames)
    ]


def agreement(first, second):
    """The least overlap of any body with its best match, both ways."""
    return min(
        max(
            ((a == one) & (b == other)).sum() / ((a == one) | (b == other)).sum()
            for other in np.unique(b)[1:]
        )
        for a, b in ((first.bodies, second.bodies), (second.bodies, first.bodies))
        for one in np.unique(a)[1:]
    )


def link(frames):
    times = np.repeat(np.arange(len(frames)), [len(one) for one in frames])
    found = link_bodies(times, np.concatenate(frames), np.full(len(times), 700), 30)
    return number_tracks(found.previous).tolist(), found.drift


def test_a_jump_of_the_stage_is_followed():
    places = np.random.default_rng(0).uniform(0, 400, (40, 2))
    moved = np.add(places, (70, -95))
    tracks, drift = link([places, moved, moved[::-1]])
    assert tracks == [*range(1, 41), *range(1, 41), *range(40, 0, -1)]
    assert drift[-1] == pytest.approx((70, -95))


def test_a_colony_that_swells_keeps_its_tracks():
    rng = np.random.default_rng(0)
    places = 28.0 * np.argwhere(np.ones((12, 12))) - 154 + rng.normal(0, 2, (144, 2))
    assert link([places, 1.1 * places])[0] == 2 * [*range(1, 145)]


@pytest.mark.parametrize(("missing", "last"), [(3, 2), (4, 3)])
def test_only_a_short_gap_is_bridged(missing, last):
    both, one = np.array([[0.0, 0], [0, 200]]), np.zeros((1, 2))
    assert link([both, *[one] * missing, both])[0][-1] == last


def test_a_lone_cell_is_not_one_that_appears_far_away():
    assert link([np.zeros((1, 2)), np.full((1, 2), 200.0)])[0] == [1, 2]


FAULTS = {
    "vanishes": lambda bodies: np.where(bodies == 4, 0, bodies),
    "merges": lambda bodies: np.where(bodies == 2, 1, bodies),
    "splits": lambda bodies: np.where((bodies == 4) & (np.arange(160) > 106), 9, bodies),
    "loses a sliver": lambda bodies: np.where((bodies == 4) & (np.arange(160) > 113), 9, bodies),
    "loses half": lambda bodies: np.where((bodies == 4) & (np.arange(160) > 104), 0, bodies),
}


@pytest.mark.parametrize("at", [[4], [3, 4]])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_passing_fault_is_mended(fault, at):
    true = film()
    mended = list(mend_movie(spoil(true, at, FAULTS[fault]), 30))
    assert min(map(agreement, mended, true)) > 0.9
    assert [n for n, one in enumerate(mended) if one.mended] == at


@pytest.mark.parametrize("fault", ["vanishes", "splits"])
def test_a_change_that_lasts_is_left_alone(fault):
    frames = spoil(film(), range(4, 9), FAULTS[fault])
    assert all(
        np.array_equal(a.bodies, b.bodies)
        for a, b in zip(mend_movie(frames, 30), frames, strict=True)
    )


def test_masks_and_a_dark_frame_are_not_redrawn():
    masks, dark = spoil(film(), [4], FAULTS["vanishes"]), spoil(film(), [4], np.zeros_like)
    assert 4 not in list(mend_movie(masks, 30, redraw=False))[4].bodies
    assert not list(mend_movie(dark, 30))[4].bodies.any()


def test_frames_of_other_cells_do_not_mend_each_other():
    design = MovieDesign(shape=(200, 200), frames=2, cells=12)
    frames = [Outlines(next(simulate_movie(design, seed)).bodies) for seed in range(8)]
    assert list(mend_movie(frames, 30)) == frames


def test_a_movie_with_no_cells_stays_so():
    assert not any(one.bodies.any() for one in mend_movie([draw([])] * 3, 30))


@pytest.mark.parametrize(("confidence", "seen"), [(0.7, []), (0.95, [4, 5, 6, 7])])
def test_flickering_dirt_goes_and_a_flickering_cell_stays(confidence, seen):
    extra = draw([*CELLS, (130, 135, 10)], confidence={6: confidence})
    frames = [extra if n in (4, 6, 7) else draw(CELLS) for n in range(12)]
    assert [n for n, one in enumerate(mend_movie(frames, 30)) if one.bodies[130, 135]] == seen


def test_a_bud_has_a_mother_from_before_it_was_outlined():
    frames = [
        draw([*CELLS, (95, 114 + 2 + n / 2, 2 + n / 2)] if n > 3 else CELLS) for n in range(10)
    ]
    links = [list(one.links.values()) for one in mend_movie(frames, 30)]
    assert links == [[]] * 2 + [[4]] * 8


@pytest.mark.parametrize("radius", [9, 13])
def test_a_cell_that_washes_in_is_no_bud(radius):
    came = replace(draw([*CELLS, (95, 114 + radius, radius)]), links={6: 4})
    assert not any(one.links for one in mend_movie([draw(CELLS)] * 4 + [came] * 6, 30))


def test_buds_in_a_simulated_crowd_find_their_mothers():
    design = MovieDesign(shape=(240, 240), frames=24, cells=14, clustered=1, minutes=4, diameter=24)
    frames = list(simulate_movie(design, 0))
    mothers = frames[-1].truth.query("mother > 0").set_index("track")["mother"]
    found = {}
    for one in mend_movie([Outlines(frame.bodies) for frame in frames], 24, redraw=False):
        found |= one.links
    assert len(mothers) >= 12
    assert (mothers.index.map(found) == mothers).mean() >= 0.8


def test_edits_overrule_the_links_and_renumber_no_other_track():
    rows = [(f, b, 1 if b == 2 else b, 0.0, 50.0 * b, 700) for f in (0, 5, 10) for b in (1, 2, 3)]
    bodies = pd.DataFrame(rows, columns=["frame", "body", "cell", "y", "x", "area"])

    def follow(*edits):
        found = follow_bodies(bodies, 30, [TrackEdit(*edit) for edit in edits])
        return "".join(map(str, found["track"])), "".join(map(str, found["mother"]))

    assert follow() == ("123123123", "010010010")
    assert follow(("follows", 5, -1))[0] == "123124124"
    assert follow(("follows", 5, -1), ("follows", 5, 2))[0] == "123123123"
    assert follow(("follows", 8, 3))[0] == "123123421"
    assert follow(("mother", 1, 2))[1] == "030030030"
    assert follow(("mother", 1, 2), ("mother", 4, -1))[1] == "000000000"


@pytest.mark.parametrize("linked_to", [(3, 1, 1), (1, 3, 1), (1, 1, 3)])
def test_a_buds_mother_is_the_one_that_most_frames_give_it(linked_to):
    rows = [
        (frame, body, mother if body == 2 else body, 0.0, 50.0 * body, 700)
        for frame, mother in enumerate(linked_to)
        for body in (1, 2, 3)
    ]
    bodies = pd.DataFrame(rows, columns=["frame", "body", "cell", "y", "x", "area"])
    assert follow_bodies(bodies, 30)["mother"].tolist() == [0, 1, 0] * 3


def test_a_correction_is_carried_to_where_the_cells_have_gone():
    true, later = draw(CELLS), draw(CELLS, (5, 7))
    for fault in FAULTS.values():
        before, target = (spoil([one], [0], fault)[0] for one in (true, later))
        assert agreement(carry_correction(before, true, target, (5, 7), 30), later) > 0.95
        assert np.array_equal(
            carry_correction(before, true, later, (5, 7), 30).bodies, later.bodies
        )
    deleted = replace(spoil([true], [0], FAULTS["vanishes"])[0], links={2: 1}, verdicts={3: False})
    carried = carry_correction(true, deleted, later, (5, 7), 30)
    assert (4 in carried.bodies, carried.links, carried.verdicts) == (False, {2: 1}, {3: False})


def test_what_was_drawn_by_hand_is_not_carried_over():
    true = draw(CELLS)
    own = replace(true, by_hand=frozenset({1, 2}))
    carried = carry_correction(true, merge_bodies(true, 1, 2), own, (0, 0), 30)
    assert np.array_equal(carried.bodies, true.bodies)


def test_cells_that_are_pushed_together_keep_their_tracks():
    """One end of a band of cells moves sideways, by most of the distance between them."""
    places = 28.0 * np.argwhere(np.ones((4, 30))) + np.random.default_rng(1).normal(0, 3, (120, 2))
    pushed = places + np.outer(np.clip((places[:, 1] - 500) / 10, 0, 20), (1, 0))
    assert link([places, pushed])[0] == 2 * [*range(1, 121)]


def test_a_bud_and_a_cell_are_told_apart_by_size():
    centres = np.array([[0.0, 0], [0, 20], [0, 9], [0, 11]])
    found = link_bodies(np.array([0, 0, 1, 1]), centres, np.array([700, 80, 90, 700]), 30)
    assert found.previous.tolist() == [-1, -1, 1, 0]


def test_a_bud_is_not_given_to_a_neighbour_that_slides_along_it():
    def draw_frame(frame):
        turn = 0.12 * (frame - 6)
        other = 75 + 20 * np.sin(turn), 80 + 20 * np.cos(turn), 15
        return draw([(75, 58, 15), other, *[(75, 80, 6 + frame / 8)] * (frame > 1)])

    assert list(mend_movie([draw_frame(n) for n in range(11)], 30))[5].links == {3: 1}


@pytest.mark.parametrize("seed", range(12))
def test_any_faults_give_valid_outlines(seed):
    rng = np.random.default_rng(seed)
    discs = np.column_stack([rng.uniform(-5, 160, (30, 2)), rng.choice([1, 3, 6, 12, 16], 30)])
    born, frames = rng.integers(-8, 8, 30), []
    for frame in range(10):
        discs += rng.normal([0.5, -0.5, 0.2], [1.5, 1.5, 0.3], (30, 3))
        found = draw(discs[(born <= frame) & (rng.random(30) > 0.12)])
        first, second, third = rng.integers(1, 20, 3)
        bodies = np.where(found.bodies == first, second, found.bodies).astype(np.int32)
        bodies[(bodies == third) & (np.arange(160) % 20 > 9)] = 70_000
        frames.append(replace(found, bodies=bodies))
    for before, after in zip(frames, mend_movie(frames, 30), strict=True):
        ids = set(np.unique(after.bodies).tolist()) - {0}
        assert {*after.links, *after.links.values(), *after.mended} <= ids
        assert set(np.unique(after.bodies[after.bodies != before.bodies])) <= {0, *after.mended}


def test_drift_adds_up_and_a_missing_cell_is_expected_where_it_would_have_drifted():
    places = np.random.default_rng(0).uniform(0, 400, (20, 2))
    frames = [np.add(places, (50 * n, -20 * n))[: 19 if n in (1, 2) else 20] for n in range(4)]
    tracks, drift = link(frames)
    assert tracks[-20:] == [*range(1, 21)]
    assert np.allclose(drift, np.outer(range(4), (50, -20)))


def test_a_cell_that_was_just_seen_goes_before_one_that_has_been_missing():
    still = [[0.0, 200], [0, 400]]
    frames = [[*still, [0, 0], [0, 20]], [*still, [0, 20]], [*still, [0, 9]]]
    assert link(list(map(np.array, frames)))[0][-1] == 4


def test_cells_are_steady_if_half_stay_put_once_the_stages_drift_is_taken_away():
    frames, tracks = np.repeat([0, 1], 5), np.tile(np.arange(5), 2)
    for steps, is_steady in (([0, 0, 0, 15, -15], True), ([0, 0, 15, -15, -15], False)):
        centres = np.c_[np.zeros(10), np.r_[[0] * 5, np.add(steps, 90)]]
        assert are_steady(frames, tracks, centres, 30) == is_steady


def test_a_bodys_elongation_has_the_direction_and_axes_of_its_ellipse():
    y, x = np.mgrid[-30:30, -40:40]
    bodies = (np.hypot((x + 2 * y) / 2.5, 2 * x - y) < 20).astype(np.int32)
    (shape,), movie = regionprops(bodies), MovieBodies.survey([Outlines(bodies)], 30)
    major, minor = shape.inertia_tensor_eigvals
    assert movie.centre[0] == pytest.approx(shape.centroid)
    assert movie.elongation[0] == pytest.approx(
        (major - minor) / (major + minor) * np.exp(2j * (np.pi / 2 - shape.orientation))
    )


def test_a_gap_is_filled_on_the_way_and_at_the_size_between_the_frames_around_it():
    true = [draw([*CELLS, (125, 30 + 6 * n, 8 + n)]) for n in range(8)]
    mended = mend_movie(spoil(true, [3, 4], lambda bodies: bodies * (bodies != 6)), 30)
    assert min(map(agreement, mended, true)) > 0.9


def test_a_cell_that_leaves_by_the_edge_for_a_frame_is_not_drawn_in():
    frames = [draw([*CELLS, (143, 60, 12)] if n != 4 else CELLS) for n in range(9)]
    assert not any(one.mended for one in mend_movie(frames, 30))


def test_a_bud_is_drawn_smaller_in_the_frames_before_it_was_outlined():
    true = [draw([*CELLS, (95, 116 + n, 1.0 + n)]) for n in range(10)]
    mended = list(mend_movie([draw(CELLS)] * 5 + true[5:], 30))
    assert [len(np.unique(one.bodies)) for one in mended[2:5]] == [6, 7, 7]
    assert min(map(agreement, mended[3:5], true[3:5])) > 0.65


def test_a_mother_has_one_small_bud_at_a_time():
    def draw_frame(n):
        return draw(
            [(75, 80, 15), *[(75, 80 + side * (17 + n / 2), 3 + n / 2) for side in (1, -1) if n]]
        )

    movie = MovieBodies.survey(map(draw_frame, range(6)), 30)
    assert [bud.mother for bud in find_buds(movie, [1, 2, 3]).values()] == [1]


def test_a_grown_bud_is_a_cell_of_its_own_once_single_frames_say_so():
    frames = [
        replace(draw([(75, 60, 15), (75, 77 + n, 3 + n)]), links={2: 1} if n < 9 else {})
        for n in range(11)
    ]
    assert [bool(one.links) for one in mend_movie(frames, 30)] == [True] * 9 + [False] * 2


def test_a_carried_correction_takes_a_link_away_and_leaves_a_frames_own_verdict():
    before, after = (
        replace(draw(CELLS), links={2: 1}),
        replace(draw(CELLS), verdicts={3: False, 4: False}),
    )
    carried = carry_correction(before, after, replace(before, verdicts={3: True}), (0, 0), 30)
    assert (carried.links, carried.verdicts) == ({}, {3: True, 4: False})


@pytest.mark.parametrize(
    ("place", "seen", "stays"),
    [
        ((130, 135), [4], False),
        ((130, 135), [0], True),
        ((130, 135), [8], True),
        ((130, 135), [3, 4, 5], True),
        ((130, 135), [1, 2, 3, 5, 6], True),
        ((95, 123), [4], True),
    ],
)
def test_a_doubtful_body_is_dirt_only_if_it_flickers_by_itself(place, seen, stays):
    extra = draw([*CELLS, (*place, 9)], confidence={6: 0.7})
    mended = list(mend_movie([extra if n in seen else draw(CELLS) for n in range(9)], 30))
    assert [bool(mended[n].bodies[place]) for n in seen] == [stays] * len(seen)


def test_a_piece_goes_back_to_its_cell_though_the_stage_has_jumped():
    true = [draw(CELLS, (0, 25 * (n == 2))) for n in range(5)]
    cut = spoil(true, [2], lambda ids: np.where((ids == 4) & (np.arange(160) > 135), 9, ids))
    assert np.array_equal(list(mend_movie(cut, 30))[2].bodies, true[2].bodies)


def test_a_carried_deletion_spares_a_neighbour_that_has_grown_into_the_place():
    before = draw(CELLS[:2])
    after = replace(before, bodies=before.bodies * (before.bodies != 2))
    target = draw([(40, 33, 16), CELLS[1]])
    carried = carry_correction(before, after, target, (0, 0), 30)
    assert np.array_equal(carried.bodies, target.bodies == 1)


@pytest.mark.parametrize(
    ("mother", "bud", "has_bud"), [(15, 5, True), (8, 3, False), (11, 10, False)]
)
def test_a_mother_is_a_grown_cell_and_clearly_larger_than_her_bud(mother, bud, has_bud):
    def draw_frame(n):
        return draw([(75, 60, mother), *[(75, 59 + mother + bud, bud + n / 8)] * (n > 0)])

    assert bool(find_buds(MovieBodies.survey(map(draw_frame, range(4)), 30), [1, 2])) == has_bud
