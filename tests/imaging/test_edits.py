from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from napari_plast import PlastError
from napari_plast.imaging import edits
from napari_plast.imaging.outlines import Outlines

LARGE = 70_000


def draw():
    """Two boxes with a seam of one pixel between them, a small one, and one with a large id."""
    labels = np.zeros((30, 40), np.int32)
    labels[0:10, 0:10], labels[0:10, 11:23], labels[10:14, 2:6] = 3, 7, 9
    labels[20:28, 30:38] = LARGE
    labels.flags.writeable = False
    return labels


LABELS = draw()


def count_pixels(labels):
    return dict(zip(*np.unique(labels[labels > 0], return_counts=True), strict=True))


def test_merging_closes_the_seam_up_to_the_images_edge_and_changes_nothing_else():
    expected = LABELS.copy()
    expected[0:10, 0:23] = 7
    assert np.array_equal(edits.merge_labels(LABELS, 7, 3), expected)


def test_merging_takes_no_pixel_of_an_object_in_the_seam():
    labels = LABELS.copy()
    labels[:5, 10] = 1
    assert count_pixels(edits.merge_labels(labels, 3, 7)) == {1: 5, 3: 225, 9: 16, LARGE: 64}


def test_merging_distant_objects_builds_no_bridge():
    assert count_pixels(edits.merge_labels(LABELS, LARGE, 9)) == {3: 100, 7: 120, LARGE: 80}


@pytest.mark.parametrize(("ids", "cause"), [((0, 3), "background"), ((3, 3), "same outline")])
@pytest.mark.parametrize("edit", [edits.merge_bodies, edits.toggle_link])
def test_two_clicks_must_be_on_two_outlines(edit, ids, cause):
    with pytest.raises(PlastError, match=cause):
        edit(Outlines(LABELS), *ids)


def test_a_line_splits_all_that_it_crosses_and_the_larger_piece_keeps_the_id():
    split = edits.split_labels(LABELS, np.array([[2, -5], [2, 12], [2, 50]]), 100)
    assert [split[0, 0], split[9, 0], split[0, 15], split[9, 15]] == [100, 3, 101, 7]
    assert np.array_equal(split[3:], LABELS[3:])


@given(st.integers(14, 19), st.integers(14, 19))
def test_merging_undoes_a_split_at_any_slant(top, bottom):
    split = edits.split_labels(LABELS, np.array([[-1, top], [10, bottom]]), 100)
    assert set(count_pixels(split)) == {3, 7, 9, 100, LARGE}
    assert np.array_equal(split > 0, LABELS > 0)
    assert np.array_equal(edits.merge_labels(split, 7, 100), LABELS)


@pytest.mark.parametrize(
    "line",
    [[[5, 2], [5, 7]], [[17, 0], [17, 39]], [[2, -1], [-1, 2]]],
    ids=["part of the way", "background", "a crumb"],
)
def test_a_line_that_parts_nothing_is_refused(line):
    with pytest.raises(PlastError, match="cuts nothing"):
        edits.split_labels(LABELS, np.array(line), 100)


def test_an_added_body_is_one_piece_around_the_click_and_covers_no_other():
    labels = np.zeros((40, 40), np.int32)
    labels[:, 24:26] = 1
    y, x = np.ogrid[:40, :40]
    expected = (np.hypot(y - 15, x - 20) <= 9) & (x < 24)
    assert np.array_equal(edits.find_missed_body(labels, None, (15, 20), 20), expected)
    with pytest.raises(PlastError, match="already"):
        edits.find_missed_body(labels, None, (15, 24), 20)


@pytest.mark.parametrize(("right", "inside"), [(14, [3, 9]), (19, [3, 7, 9]), (1, [])])
def test_a_region_holds_what_is_mostly_inside(right, inside):
    corners = np.array([[-3, -3], [-3, right], [18, right], [18, -3]])
    assert edits.find_in_region(LABELS, corners) == inside


def test_deleting_renumbers_nothing():
    assert count_pixels(edits.delete_labels(LABELS, {3, 9})) == {7: 120, LARGE: 64}
    with pytest.raises(PlastError, match="no outline"):
        edits.delete_labels(LABELS, [0])


@pytest.mark.parametrize("clicks", [(9, 3), (3, 9)])
def test_a_bud_merges_into_its_mother(clicks):
    merged = edits.merge_bodies(Outlines(LABELS, links={9: 3}), *clicks)
    assert (merged.bodies[12, 3], merged.links) == (3, {})


def test_a_bud_follows_its_mother_into_a_merge():
    assert edits.merge_bodies(Outlines(LABELS, links={9: 3}), 7, 3).links == {9: 7}


@pytest.mark.parametrize("clicks", [(9, 3), (3, 9)])
def test_the_smaller_body_becomes_the_bud_and_a_second_toggle_parts_them(clicks):
    linked = edits.toggle_link(Outlines(LABELS, links={9: 7}), *clicks)
    assert linked.links == {9: 3}
    assert [edits.find_cell(linked, body) for body in (3, 7, 9)] == [3, 7, 3]
    assert edits.toggle_link(linked, *clicks).links == {}


def test_a_verdict_replaces_only_that_cells_own():
    before = Outlines(LABELS, verdicts={3: True, 7: True})
    assert edits.set_verdict(before, 3, False).verdicts == {3: False, 7: True}
    assert before.verdicts == {3: True, 7: True}


@pytest.mark.parametrize(
    "memory",
    [
        {"links": {80_000: 3}},
        {"links": {9: 80_000}},
        {"verdicts": {80_000: False}},
        {"confidence": {80_000: 0.5}},
        {"nuclei": np.full_like(LABELS, 80_000)},
    ],
)
def test_a_new_id_inherits_nothing_from_a_deleted_one(memory):
    assert edits.find_free_id(Outlines(LABELS)) == LARGE + 1
    assert edits.find_free_id(Outlines(LABELS, **memory)) == 80_001


def test_no_cell_is_made_of_noise():
    noise = np.random.default_rng(0).normal(100, 5, (200, 200)).astype(np.float32)
    labels = np.zeros(noise.shape, np.int32)
    for point in [(100, 100), (40, 150), (160, 30), (3, 3)]:
        with pytest.raises(PlastError, match="noise"):
            edits.find_missed_body(labels, noise, point, 30)
    y, x = np.ogrid[:200, :200]
    faint = noise + np.float32(8) * (np.hypot(y - 100, x - 100) < 12)
    assert edits.find_missed_body(labels, None, (100, 100), 30, [noise, faint]).sum() > 400


def test_a_bud_that_the_network_cannot_see_is_added_at_its_own_size(monkeypatch):
    y, x = np.indices((120, 120))
    wall = np.exp(-((np.hypot(y - 60, x - 63) - 10) ** 2) / 3)
    cell = np.random.default_rng(0).normal(1000 - 300 * wall, 5).astype(np.float32)
    nothing = SimpleNamespace(bodies=0)
    monkeypatch.setattr(edits, "segment_with_network", lambda *_: nothing)
    body = edits.find_missed_body(np.zeros(cell.shape, np.int32), cell, (61, 60), 42)
    assert body.sum() == pytest.approx(np.pi * 10**2, rel=0.2)
    assert x[body].mean() == pytest.approx(63, abs=1)


def test_a_closed_loop_is_filled_around_other_cells_and_an_open_one_is_not():
    labels = np.zeros((12, 12), np.int32)
    labels[1:10, 1:10] = 3
    labels[2:9, 2:9] = 0
    labels[4, 4] = 7
    assert np.bincount(edits.fill_loop(labels, 3).ravel())[[3, 7]].tolist() == [80, 1]
    labels[5, 1] = 0
    assert np.array_equal(edits.fill_loop(labels, 3), labels)


def test_a_cut_takes_no_pixel_from_a_neighbour_or_the_background():
    y, x = np.indices((30, 30))
    labels = (np.hypot(y - 15, x - 15) < 12).astype(np.int32)
    labels[:8, 20:] = 5
    cut = edits.split_labels(labels, np.array([[0, 17], [29, 17]]), 6)
    assert np.array_equal(np.where(cut == 6, 1, cut), labels)
    assert (cut[15, 10], cut[15, 22]) == (1, 6)


@pytest.mark.parametrize(
    "holder",
    [{"nuclei": 40 * np.eye(2, dtype=int)}, {"links": {1: 40}}, {"verdicts": {40: False}}],
)
def test_a_new_cell_gets_no_id_that_something_still_has(holder):
    assert edits.find_free_id(Outlines(np.eye(2, dtype=np.int32), **holder)) == 41


@pytest.mark.parametrize("wall", [-60, 60])
def test_a_missed_cell_is_outlined_along_its_wall_wherever_it_is_clicked(monkeypatch, wall):
    y, x = np.indices((90, 120))
    away = np.hypot(y - 40, x - 70)
    cell = np.random.default_rng(0).normal(500 + wall * (abs(away - 10) < 1.5), 2).astype("f4")

    def see_nothing(image, *_):
        return Outlines(np.zeros(image.shape, np.int32))

    monkeypatch.setattr(edits, "segment_with_network", see_nothing)
    body = edits.find_missed_body(np.zeros(cell.shape, np.int32), cell, (42, 67), 30)
    assert body[away < 9].all()
    assert not body[away > 11].any()
