"""Choosing the reference cells from which the SVM separates each protein."""

import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from napari_plast.arrays import Matrix
from napari_plast.profiles.cells import ProteinCells
from napari_plast.profiles.model import ProfileModel
from napari_plast.profiles.sampling import CellSample

_SIZES = range(10, 100, 10)
_REPEATS = 5
_SIZE_WITHOUT_LABELS = 90
_LARGEST_CLASSES = 4
_FOLDS = 3
_MOST_OF_A_CLASS = 6
_MOST_CELLS = 50


def add_reference_cells(
    model: ProfileModel,
    sample: CellSample,
    read_proteins: Callable[[], Iterable[ProteinCells]],
    labels: Mapping[str, str],
    seed: int,
) -> ProfileModel:
    """Give the model its reference cells.

    With labels, sets of 10 to 90 cells are drawn from the four largest classes, five times each,
    and the one whose profiles classify best is kept. Without, 90 are drawn from the whole screen.
    """
    rng = np.random.default_rng(seed)
    rows = model.standardise_values(sample.features)
    sizes = Counter(
        labels[name] for name in sorted(set(sample.proteins.tolist())) if name in labels
    )
    classes = [name for name, size in sizes.most_common() if size >= _FOLDS]
    if len(classes) < 2:
        return replace(model, reference=rng.permutation(rows)[:_SIZE_WITHOUT_LABELS])
    pool = rows[[labels.get(name) in classes[:_LARGEST_CLASSES] for name in sample.proteins]]
    judged: list[Matrix] = []
    truth: list[str] = []
    for cells in read_proteins():
        label = labels.get(cells.protein, "")
        if label in classes and truth.count(label) < _MOST_OF_A_CLASS:
            judged.append(
                model.standardise(cells.in_fixed_order())[:: 1 + len(cells) // _MOST_CELLS]
            )
            truth.append(label)
    candidates = (
        replace(model, reference=rng.permutation(pool)[:size])
        for size, _ in product(reversed(_SIZES), range(_REPEATS))
    )
    return max(candidates, key=lambda candidate: _cross_validate(candidate, judged, truth))


def fit_crammer_singer(profiles: Matrix, labels: Sequence[Any], balanced: bool = False) -> Any:
    """Fit PLAST's linear multi-class SVM."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.svm import LinearSVC

    weights = "balanced" if balanced else None
    svm = LinearSVC(multi_class="crammer_singer", tol=0.01, class_weight=weights, random_state=0)
    # The last iterations change no prediction.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        warnings.filterwarnings("ignore", "The number of unique classes")
        return svm.fit(profiles, labels)


def _cross_validate(model: ProfileModel, proteins: Sequence[Matrix], truth: Sequence[str]) -> int:
    profiles, labels = np.array([model.profile_rows(rows) for rows in proteins]), np.array(truth)
    folds = np.argsort(np.argsort(labels, kind="stable")) % _FOLDS
    right = 0
    for held in (folds == fold for fold in range(_FOLDS)):
        svm = fit_crammer_singer(profiles[~held], labels[~held].tolist())
        right += int((svm.predict(profiles[held]) == labels[held]).sum())
    return right
