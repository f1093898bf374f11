"""The plain functions of teaching, on made-up rows."""

import io
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from napari_plast.analysis.teaching.checks import assess
from napari_plast.analysis.teaching.learner import Learner, choose_alike, choose_unsure, spread_out
from napari_plast.analysis.teaching.saved import SavedClassifier
from napari_plast.analysis.teaching.space import Block, Space
from napari_plast.profiles.search import scale_to_unit


def make_places(fields, **columns):
    empty = {"position": "", "replicate": "", "background": 100.0, "background_noise": 5.0}
    return pd.DataFrame({"field": [f"f{n}" for n in fields], **empty, **columns})


def assess_alone(rows, labels, names, places):
    return assess(rows, labels, names, places, places.assign(label=labels))


def test_the_learner_is_a_balanced_logistic_regression():
    rng, labels = np.random.default_rng(0), np.repeat([0, 2, 5], [20, 6, 3])
    rows = scale_to_unit(np.eye(50)[labels] * 3 + rng.normal(size=(29, 50)))
    others = scale_to_unit(rng.normal(size=(40, 50)))
    # The offset is penalised like any weight.
    oracle = LogisticRegression(class_weight="balanced", fit_intercept=False, tol=1e-8)
    oracle.fit(np.c_[rows, np.ones(29)], labels, sample_weight=np.full(29, 30.0))  # a cost of 30
    learner = Learner.fit(rows, labels)
    expected = oracle.predict_proba(np.c_[others, np.ones(40)])
    np.testing.assert_allclose(learner.weigh(others), expected, atol=2e-3)
    assert list(learner.predict(rows)[0]) == list(labels)


def test_each_block_counts_by_its_weight_and_gaps_count_as_average():
    rng = np.random.default_rng(0)
    values = rng.normal(5, 1, (2000, 104)) * np.r_[np.geomspace(1, 1e4, 100), 1, 3, 0, np.nan]
    space = Space.fit(values, [Block(np.arange(100)), Block(np.arange(100, 104), 2, True)])
    variances = space.scale(values).var(axis=0)
    assert variances[:100] == pytest.approx(0.01, rel=0.05)
    assert variances[100:] == pytest.approx([0.4, 3.6, 0, 0], rel=0.1)
    values[0, :3] = np.nan, np.inf, 1e30
    assert space.scale(values[:1])[0, :3] == pytest.approx([0, 0, 0.4])


def test_it_suggests_open_cells_between_the_classes_or_near_a_picked_one():
    angles = np.linspace(0, np.pi, 181)
    rows, is_open = np.c_[np.cos(angles), np.sin(angles)], np.arange(181) != 90
    unsure = choose_unsure(Learner.fit(rows[[0, 180]], np.arange(2)), rows, is_open, 3)
    assert len(set(unsure) - {90}) == 3
    assert 4 < np.ptp(unsure) <= 24
    assert abs(unsure - 90).max() <= 12
    assert set(choose_alike(rows[[90]], rows, is_open, 2)) == {89, 91}
    groups = np.repeat([0, 1, 2], [50, 5, 2])
    assert sorted(groups[spread_out(np.eye(3)[groups], 3)]) == [0, 1, 2]


@pytest.mark.parametrize("unit", ["field", "replicate", "position"])
def test_what_cells_share_with_their_neighbours_does_not_pass_for_accuracy(unit):
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(20), 6)
    rows = scale_to_unit(np.eye(20)[groups] + rng.normal(0, 0.1, (120, 20)))
    labels, alone = groups // 10, np.arange(120)
    by_cell = assess_alone(rows, labels, ["a", "b"], make_places(alone))
    named = {} if unit == "field" else {unit: [f"g{n:02}" for n in groups]}
    honest = assess_alone(
        rows, labels, ["a", "b"], make_places(alone if named else groups, **named)
    )
    assert by_cell.accuracy > 0.95
    assert honest.accuracy < 0.7
    assert honest.held_out == ("replicate" if unit == "replicate" else "field")
    assert list(honest.confusion.sum(axis=1)) == [60, 60]


def test_a_class_from_one_field_is_not_tested():
    labels = np.array([0, 0, 1, 1, 1, 1, 2, 2])
    rows = np.eye(3)[[0, 0, 1, 1, 1, 0, 2, 2]]
    found = assess_alone(rows, labels, ["a", "b", "c"], make_places([0, 1, 0, 1, 2, 3, 4, 4]))
    assert found.confusion.to_numpy().tolist() == [[2, 0, 0], [1, 3, 0], [0, 0, 0]]
    assert found.accuracy == 0.875
    assert "0.88 (chance is 0.50), on 6 examples" in found.notes[0]
    assert "How well c is recognised cannot be tested" in found.notes[1]


def assess_backgrounds(labels, is_other, given=None, level=130, noise=5, fields=None):
    """The classes are plain in the features. Other cells lie beside the examples."""
    places = make_places(
        np.arange(len(labels)) // 2 if fields is None else fields,
        background=np.where(is_other, level, 100),
        background_noise=np.where(is_other, noise, 5),
    )
    classed = places.assign(label=labels if given is None else given)
    return assess(np.eye(2)[labels], labels, ["a", "b"], places, classed)


@pytest.mark.parametrize(
    ("level", "noise", "follows"),
    [(100, 5, False), (100.5, 5.1, False), (130, 5, True), (100, 9, True)],
)
def test_it_finds_when_the_background_alone_tells_the_classes_apart(level, noise, follows):
    labels = np.repeat([0, 1], [18, 6])
    for fields in (None, labels):
        found = assess_backgrounds(labels, labels, None, level, noise, fields)
        assert found.background == pytest.approx(1 if follows else 0.5, abs=0.03)
        assert found.follows_background == follows


def test_cells_on_the_other_class_s_background_can_clear_the_classifier():
    labels = np.repeat([0, 1], 20)
    assert assess_backgrounds(labels, np.arange(40) >= 18).follows_background
    assert not assess_backgrounds(labels, np.arange(40) >= 16).follows_background
    assert not assess_backgrounds(labels, labels, given=np.arange(40) % 2).follows_background


def test_only_a_classifier_is_read_as_one():
    with_objects, other = io.BytesIO(), io.BytesIO()
    np.savez(with_objects, format=np.array([{}], object))
    np.savez(other, format=np.array(1), examples=np.zeros(3))
    for data in (b"", b"field,cell", pickle.dumps([1]), with_objects.getvalue(), other.getvalue()):
        assert SavedClassifier.from_bytes(data) is None
