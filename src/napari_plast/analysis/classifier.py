"""One classifier, fitted to the training proteins of one fold and to nothing else."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from typing import Any, Literal

import numpy as np
from sklearn import config_context
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

from napari_plast.analysis.discriminant import select_features, subtract_class_means
from napari_plast.arrays import Indices, Mask, Matrix
from napari_plast.profiles.metric import whitening_matrix
from napari_plast.profiles.reference import fit_crammer_singer

Method = Literal["svm", "linear"]

_COSTS = (2.0, 4.0, 8.0, 32.0)
# The kernel widths to try, in units of 1 / the mean squared distance between rows.
_GAMMAS = (0.25, 0.5)
# A row's weight is its class's size to this power. Full balance, at -1, would give rare classes
# many proteins of the large ones.
_WEIGHT_POWER = -0.85
_RIDGE = 0.15
_INNER_FOLDS = 3
_MOST_TRAINING_ROWS = 4000
_MOST_TUNING_ROWS = 2100
_ROWS_AT_ONCE = 2000


@dataclass(frozen=True, eq=False)
class Examples:
    """Rows (cells, fields or whole proteins), the protein of each, and each protein's class.

    Rows are in random order within a protein. A class of -1 is unknown.
    """

    values: Matrix
    owners: Indices
    classes: Indices


def deal_folds(classes: Indices, count: int, rng: np.random.Generator) -> Indices:
    """Give each protein a fold, so that every class is spread evenly; -1 if it has no class."""
    order = rng.permutation(np.flatnonzero(classes >= 0))
    folds = np.full(len(classes), -1)
    folds[order[np.argsort(classes[order], kind="stable")]] = np.arange(len(order)) % count
    return folds


def predict_others(examples: Examples, is_training: Mask, method: Method, seed: int) -> Indices:
    """Train on some proteins, and give each other one the class that most of its rows get."""
    rows = _take_evenly(examples.owners, is_training, _MOST_TRAINING_ROWS)
    labels = examples.classes[examples.owners[rows]]
    asked = np.flatnonzero(~is_training[examples.owners])
    if method == "linear":
        svm = fit_crammer_singer(examples.values[rows], labels.tolist(), balanced=True)
        predicted = svm.predict(examples.values[asked])
    else:
        scale = _fit_scaling(examples.values[rows], labels)
        training = scale(examples.values[rows])
        unit = 1 / (2 * training.var(axis=0).sum() or 1)
        known = np.where(is_training, examples.classes, -1)
        # Checking the same kernel before each of its many fits takes as long as a small fit.
        with config_context(assume_finite=True, skip_parameter_validation=True):
            cost, gamma = _tune(Examples(training, examples.owners[rows], known), unit, seed)
        order = _order_by_class(labels)
        svm = _fit(rbf_kernel(training[order], gamma=gamma), labels[order], cost)
        blocks = np.array_split(asked, 1 + len(asked) // _ROWS_AT_ONCE)
        kernels = (rbf_kernel(scale(examples.values[b]), training[order], gamma) for b in blocks)
        predicted = np.concatenate(list(map(svm.predict, kernels)))
    return _vote(examples.owners[asked], predicted, examples)


def _fit_scaling(training: Matrix, labels: Indices) -> Callable[[Matrix], Matrix]:
    """Select features, and whiten them by their shrunk covariance within classes."""
    means = np.ma.masked_invalid(training).mean(axis=0).filled(0)
    training = np.where(np.isfinite(training), training, means).astype(np.float64)
    columns = select_features(training, labels)
    spread = training[:, columns].std(axis=0)
    spread[spread == 0] = 1
    residual = subtract_class_means(training[:, columns] / spread, labels)
    within = residual.T @ residual
    ridge = _RIDGE * np.trace(within) / len(within) or 1
    transform = whitening_matrix(within / ridge) / spread[:, None]

    def scale(values: Matrix) -> Matrix:
        centred = np.where(np.isfinite(values), values - means, 0)[:, columns]
        return np.asarray(centred @ transform, np.float64)

    return scale


def _tune(examples: Examples, unit: float, seed: int) -> tuple[float, float]:
    """Search the grid by cross-validation, for overall and class-averaged accuracy together."""
    folds = deal_folds(examples.classes, _INNER_FOLDS, np.random.default_rng(seed))
    rows = _take_evenly(examples.owners, folds >= 0, _MOST_TUNING_ROWS)
    owners, values = examples.owners[rows], examples.values[rows]
    labels = examples.classes[owners]
    predicted = {(c, g * unit): np.empty(len(rows), np.intp) for g, c in product(_GAMMAS, _COSTS)}
    for fold in range(_INNER_FOLDS):
        held = folds[owners] == fold
        kept = np.flatnonzero(~held)[_order_by_class(labels[~held])]
        for gamma in _GAMMAS:
            own = rbf_kernel(values[kept], gamma=gamma * unit)
            across = rbf_kernel(values[held], values[kept], gamma * unit)
            for cost in _COSTS:
                predicted[cost, gamma * unit][held] = _fit(own, labels[kept], cost).predict(across)
    proteins = np.unique(owners)
    truth = examples.classes[proteins]
    weights = 1 / len(truth) + 1 / (np.bincount(truth)[truth] * len(set(truth.tolist())))

    def score(choice: tuple[float, float]) -> float:
        is_right = _vote(owners, predicted[choice], examples)[proteins] == truth
        return round(float(weights @ is_right), 9)

    return max(predicted, key=score)


def _order_by_class(labels: Indices) -> Indices:
    """libsvm reads the kernel two classes at a time, which is faster if each lies together."""
    return np.argsort(labels, kind="stable")


def _fit(kernel: Matrix, labels: Indices, cost: float) -> Any:
    weights = np.bincount(labels)[labels] ** _WEIGHT_POWER
    return SVC(C=cost, kernel="precomputed").fit(kernel, labels, weights / weights.mean())


def _take_evenly(owners: Indices, chosen: Mask, limit: int) -> Indices:
    """The first rows of the chosen proteins: about ``limit`` in all, but at least one of each."""
    place = np.arange(len(owners)) - np.searchsorted(owners, owners)
    return np.flatnonzero(chosen[owners] & (place < max(limit // int(chosen.sum()), 1)))


def _vote(owners: Indices, predicted: Indices, examples: Examples) -> Indices:
    votes = np.zeros((len(examples.classes), examples.classes.max() + 1))
    # A tie goes to the class of the earliest rows, which are in random order, not the first class.
    np.add.at(
        votes,
        (owners, predicted),
        1 + 1e-6 / (1 + np.arange(len(owners)) - np.searchsorted(owners, owners)),
    )
    return np.where(votes.any(axis=1), votes.argmax(axis=1), -1)
