import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from napari_plast import PlastError, Project
from napari_plast.analysis.classification import (
    Classification,
    plan_training,
    tally_votes,
)
from napari_plast.analysis.classifier import Examples, predict_others
from napari_plast.analysis.discriminant import select_features
from napari_plast.annotations.catalog import Catalog
from napari_plast.parallel.workers import Workers
from napari_plast.project.classifying import classify

CLASSES = np.arange(60) % 3


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """Cells that tell their own protein far better than their class, so that a leak would show."""
    folder, rng = tmp_path_factory.mktemp("classes"), np.random.default_rng(0)
    proteins = 10 * np.eye(12)[CLASSES] + rng.normal(size=(60, 12))
    table = pd.DataFrame(
        np.repeat(proteins, 4, axis=0) + rng.normal(0, 0.05, (240, 12))
    ).add_prefix("f")
    table["f10"], table.loc[::7, "f11"] = np.nan, np.inf
    table.insert(0, "protein", np.repeat([f"P{n:02}" for n in range(60)], 4))
    table.to_csv(folder / "cells.csv", index=False)
    return Project.import_table(folder / "cells.csv", folder / "project")


def label(classes):
    return Catalog(
        {
            f"c{k}": frozenset(f"P{n:02}" for n in np.flatnonzero(classes == k))
            for k in set(classes) - {-1}
        }
    )


@pytest.mark.parametrize("method", ["svm", "linear"])
def test_wrong_labels_are_listed_and_every_protein_is_predicted(project, method):
    given = CLASSES.copy()
    given[:6] = 1, 2, 0, -1, 9, 9
    result = classify(project, label(given), method, repeats=2, workers=Workers())
    assert set(result.disagreements()["protein"]) == {"P00", "P01", "P02"}
    assert list(result.table["predicted"]) == [f"c{k}" for k in CLASSES]
    assert result.accuracy == 54 / 57 == np.trace(result.confusion()) / 57
    assert result.precision_by_confidence()["recall"].iloc[-1] == result.accuracy
    assert "c9 (2)" in result.notes[-1]


def test_shuffled_labels_are_at_chance(project):
    shuffled = np.random.default_rng(1).permutation(CLASSES)
    assert (
        classify(project, label(shuffled), repeats=2, workers=Workers()).class_averaged_accuracy
        < 0.5
    )
    with pytest.raises(PlastError, match="two classes"):
        classify(project, label(np.arange(60)))


def test_training_sees_nothing_of_the_held_out_proteins():
    rng = np.random.default_rng(0)
    values, is_training = np.eye(5)[CLASSES] + rng.normal(size=(60, 5)), np.arange(60) < 40
    first = predict_others(Examples(values, np.arange(60), CLASSES), is_training, "svm", 0)
    values[59] *= 1000
    relabelled = np.r_[CLASSES[:40], [0] * 20]
    second = predict_others(Examples(values, np.arange(60), relabelled), is_training, "svm", 0)
    assert np.array_equal(first[:59], second[:59])


def test_stepwise_selection_takes_informative_features_once():
    rng = np.random.default_rng(0)
    values = np.c_[5 * np.eye(3)[CLASSES][:, :2] + rng.normal(size=(60, 2)), np.ones(60)]
    assert list(select_features(np.c_[values, 2 * values[:, 0]], CLASSES)) in ([0, 1], [1, 3])


def test_accuracy_precision_and_disagreements_of_a_table_worked_by_hand():
    table = pd.DataFrame(
        {
            "label": [*"aaaabb", ""],
            "predicted": [*"aaabaaa"],
            "confidence": [1, 1, 0.5, 0.8, 0.9, 0.5, 1],
        }
    )
    result = Classification(table.assign(held_out=table["label"] != ""))
    assert (result.accuracy, result.class_averaged_accuracy) == (3 / 6, (3 / 4 + 0) / 2)
    assert result.confusion().to_numpy().tolist() == [[3, 1], [2, 0]]
    assert result.precision_by_confidence().to_numpy().tolist() == [
        [1, 2, 1, 2 / 6],
        [0.9, 3, 2 / 3, 2 / 6],
        [0.8, 4, 2 / 4, 2 / 6],
        [0.5, 6, 3 / 6, 3 / 6],
    ]
    assert list(result.disagreements()["confidence"]) == [0.9, 0.8]


def test_confidence_is_a_share_of_the_classifiers_that_did_not_train_on_the_protein():
    votes = np.array([[0, 1], [-1, 1], [1, 1], [0, 0]])
    table = tally_votes(["P", "Q"], {"P": "a", "Q": "rare"}, ["a", "b"], votes)
    assert table.iloc[:, 2:].to_numpy().tolist() == [["a", 2 / 3, True], ["b", 3 / 4, False]]


def test_each_split_holds_out_each_labelled_protein_once_and_every_class_evenly():
    classes = np.r_[np.arange(36) % 3, -1]
    plans = np.array(plan_training(Examples(np.zeros((37, 1)), np.arange(37), classes), 2, 0))
    assert (~plans).sum(axis=0).tolist() == [2] * 36 + [12]
    assert {tuple(np.bincount(classes[plan])) for plan in plans} == {(10, 10, 10)}
    assert not np.array_equal(plans[:6], plans[6:])


def test_the_svm_heeds_neither_a_features_units_nor_how_rare_a_class_is():
    rng, classes = np.random.default_rng(0), (np.arange(240) % 8 == 0).astype(int)
    values = rng.normal(size=(240, 2)) + 1.5 * classes[:, None]
    first, second = (
        predict_others(Examples(one, np.arange(240), classes), np.arange(240) < 120, "svm", 0)
        for one in (values, values * [1000, 0.01] + 50)
    )
    assert np.array_equal(first, second)
    assert (first[:120] == -1).all()
    assert min(np.mean(first[120:][classes[120:] == k] == k) for k in (0, 1)) > 0.7


def test_stepwise_selection_is_that_of_partial_f_tests():
    def find_p(columns, new):
        fits = (
            sm.OLS(values[:, new], np.c_[design, values[:, columns]]).fit()
            for design in (np.eye(3)[CLASSES], np.ones(60))
        )
        return next(fits).compare_f_test(next(fits))[1]

    for seed in range(4):
        rng = np.random.default_rng(seed)
        values = (rng.normal(size=(60, 8)) + rng.normal(0, 0.3, (3, 8))[CLASSES]) @ rng.normal(
            size=(8, 8)
        )
        chosen = set(select_features(values, CLASSES).tolist())
        assert {k for k in range(8) if find_p(sorted(chosen - {k}), k) < 0.15} == chosen
