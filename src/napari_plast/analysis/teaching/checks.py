"""How well classes have been learnt, and whether it was the cells that told them apart."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy

from napari_plast.analysis.replicates import name_replicates
from napari_plast.analysis.teaching.learner import Learner
from napari_plast.arrays import Indices, Matrix, Vector
from napari_plast.phrases import count, join_words

_MOST_FOLDS = 10
_FEW_TESTED = 10
# Two backgrounds are one unit apart if their noise differs by this ratio, or their level by this
# many SDs.
_SAME_NOISE, _SAME_LEVEL = 1.1, 0.5
# An example is astray if its background is like that of another class. If at least this many of
# those, and this share, are classed rightly, the classifier goes by the cells.
_FEWEST_ASTRAY, _LEAST_RIGHT = 3, 0.75

FOLLOWS_BACKGROUND = (
    "The classes' examples were imaged differently, and the background alone tells them apart, so "
    "no other cell gets a class. That takes examples of each class from the same fields, or from "
    "images that were taken alike."
)


@dataclass(frozen=True, eq=False)
class Assessment:
    """How examples were classed by classifiers that had seen none from their field or replicate.

    Attributes
    ----------
    confusion
        The number of examples, with a row for each class as you gave it and a column for each as
        it was predicted.
    held_out
        What was held out together: ``replicate`` or ``field``.
    background
        The balanced accuracy that the fields' background alone reaches; NaN if it is not known.
    follows_background
        Whether the classes may have been learnt from the background. No cell then gets one.
    """

    confusion: pd.DataFrame
    held_out: str
    background: float = np.nan
    follows_background: bool = False

    @property
    def accuracy(self) -> float:
        """The share that was right, averaged over the classes; NaN if under two were tested."""
        return _balance(self.confusion.to_numpy())

    @property
    def notes(self) -> tuple[str, ...]:
        """The result, and any doubts about it, in words."""
        tested, notes = self.confusion.sum(axis=1), []
        chance = 1 / max((tested > 0).sum(), 1)
        if not np.isnan(self.accuracy):
            few = "; that is too few to be sure" if tested[tested > 0].min() < _FEW_TESTED else ""
            notes.append(
                f"Balanced accuracy {self.accuracy:.2f} (chance is {chance:.2f}), on "
                f"{count(tested.sum(), 'example')} held out by {self.held_out}{few}."
            )
        if untested := list(tested.index[tested == 0]):
            notes.append(
                f"How well {join_words(untested)} {'is' if len(untested) == 1 else 'are'} "
                "recognised cannot be tested yet: that needs examples of each from several fields."
            )
        if self.follows_background:
            notes.append(FOLLOWS_BACKGROUND)
        return tuple(notes)


def assess(
    rows: Matrix,
    labels: Indices,
    names: Sequence[str],
    places: pd.DataFrame,
    classed: pd.DataFrame,
) -> Assessment:
    """Cross-validate on examples. Those of one field are never both learnt from and tested.

    The classes may have been learnt from the background, as when each was sorted from another day's
    images. That is concluded if the background alone predicts both the examples' classes and those
    given to other cells, unless examples on another class's background are still classed rightly.

    Parameters
    ----------
    labels, names
        Each example's class, as its position among the names.
    places
        For the first examples, which are the ones to be tested: ``field``, ``position``,
        ``plate``, ``well`` and ``replicate``, and its field's ``background`` and
        ``background_noise``.
    classed
        Some cells of the examples' samples: their backgrounds, and the ``label`` that they get.
    """
    own = labels[: len(places)]
    held_out, groups = _choose_groups(places, own)
    folds = np.append(groups % _MOST_FOLDS, np.full(len(rows) - len(places), -1))
    examples, predicted = places.assign(label=own), np.full(len(own), -1)
    # An example that cannot be held out, as when its class has one field, is voted on by all.
    votes = _vote_by_background(examples, examples)
    for fold in np.unique(folds[folds >= 0]):
        known = np.flatnonzero(folds != fold)
        tested = np.flatnonzero((folds == fold) & np.isin(labels, labels[known]))
        if len(tested) and len(set(labels[known])) > 1:
            predicted[tested], _ = Learner.fit(rows[known], labels[known]).predict(rows[tested])
            votes[tested] = _vote_by_background(
                examples.iloc[tested], examples.iloc[known[known < len(own)]]
            )
    confusion, is_tested = np.zeros((len(names), len(names)), int), predicted >= 0
    np.add.at(confusion, (own[is_tested], predicted[is_tested]), 1)

    chance, background = 1 / max(len(set(own)), 1), _average_classes(votes, own)
    foretold = _average_classes(_vote_by_background(classed, examples), classed["label"].to_numpy())
    astray = (predicted == own)[is_tested & (votes < chance)]
    follows = (
        chance < 1
        and background >= (chance + 1) / 2
        and foretold >= (chance + np.nan_to_num(_balance(confusion), nan=1)) / 2
        and not (astray.sum() >= _FEWEST_ASTRAY and astray.mean() >= _LEAST_RIGHT)
    )
    table = pd.DataFrame(confusion, pd.Index(names, name="class"), pd.Index(names))
    return Assessment(table, held_out, background, bool(follows))


def _balance(confusion: Matrix) -> float:
    tested = confusion.sum(axis=1)
    right = np.diag(confusion)[tested > 0] / tested[tested > 0]
    return float(right.mean()) if len(right) > 1 else np.nan


def _average_classes(values: Vector, labels: Indices) -> float:
    return float(pd.Series(values).groupby(labels).mean().mean())


def _choose_groups(places: pd.DataFrame, labels: Indices) -> tuple[str, Indices]:
    """Choose what is held out together: replicates if every class is in several, or else fields.

    All frames of a movie count as one field.
    """
    replicates = name_replicates(places)
    if (replicates != "").all() and (replicates.groupby(labels).nunique() > 1).all():
        return "replicate", pd.factorize(replicates, sort=True)[0]
    fields = places["position"].where(places["position"] != "", places["field"])
    return "field", pd.factorize(fields, sort=True)[0]


def _vote_by_background(cells: pd.DataFrame, voters: pd.DataFrame) -> Vector:
    """Give the probability of each cell's ``label``, judged only by voters of like background."""
    if cells.empty or voters.empty:
        return np.full(len(cells), np.nan)
    (level, noise), (levels, noises) = (
        (
            one["background"].to_numpy(float),
            np.maximum(one["background_noise"].to_numpy(float), np.finfo(np.float32).tiny),
        )
        for one in (cells, voters)
    )
    steps = (
        np.log(noise[:, None] / noises) / np.log(_SAME_NOISE),
        (level[:, None] - levels) / np.maximum(noise[:, None], noises) / _SAME_LEVEL,
    )
    # Each class has one vote in all, however many examples it has.
    labels = voters["label"].to_numpy()
    logs = -np.sum(np.square(steps), axis=0) / 2 - np.log(np.bincount(labels)[labels])
    shares = scipy.special.softmax(logs, axis=1)
    return np.asarray(np.sum(shares * (cells["label"].to_numpy()[:, None] == labels), axis=1))
