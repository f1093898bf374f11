"""How well classes have been learnt, and whether it was the cells that told them apart."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy

from napari_plast.analysis.replicates import name_replicates
from napari_plast.analysis.teaching.learner import Learner
from napari_plast.arrays import Indices, Matrix
from napari_plast.phrases import count, join_words

_MOST_FOLDS = 10
_FEW_TESTED = 10
# Backgrounds closer than this are alike: a ratio of their noise, and a level in SDs of the noise.
_SAME_NOISE, _SAME_LEVEL = 1.1, 0.5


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
    """

    confusion: pd.DataFrame
    held_out: str
    background: float = np.nan

    @property
    def accuracy(self) -> float:
        """The share that was right, averaged over the classes; NaN if under two were tested."""
        tested = self.confusion.sum(axis=1).to_numpy()
        right = np.diag(self.confusion)[tested > 0] / tested[tested > 0]
        return float(right.mean()) if len(right) > 1 else np.nan

    @property
    def follows_background(self) -> bool:
        """Whether the background alone gets at least halfway from chance to telling them apart."""
        chance = 1 / max((self.confusion.sum(axis=1) > 0).sum(), 1)
        return bool(not np.isnan(self.accuracy) and self.background >= (1 + chance) / 2)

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
            notes.append(
                "The background alone tells these classes apart (balanced accuracy "
                f"{self.background:.2f}), so it may have learnt how the fields were imaged; sort "
                "cells of each class from the same fields."
            )
        return tuple(notes)


def assess(rows: Matrix, labels: Indices, names: Sequence[str], places: pd.DataFrame) -> Assessment:
    """Cross-validate on examples. Those of one field are never both learnt from and tested.

    Parameters
    ----------
    labels, names
        Each example's class, as its position among the names.
    places
        For the first examples, which are the ones to be tested: ``field``, ``position``,
        ``plate``, ``well`` and ``replicate``, and its field's ``background`` and
        ``background_noise``.
    """
    held_out, groups = _choose_groups(places, labels[: len(places)])
    folds = np.append(groups % _MOST_FOLDS, np.full(len(rows) - len(places), -1))
    confusion, votes = np.zeros((len(names), len(names)), int), np.full(len(rows), np.nan)
    for fold in np.unique(folds[folds >= 0]):
        known = np.flatnonzero(folds != fold)
        tested = np.flatnonzero((folds == fold) & np.isin(labels, labels[known]))
        if len(tested) and len(set(labels[known])) > 1:
            predicted, _ = Learner.fit(rows[known], labels[known]).predict(rows[tested])
            np.add.at(confusion, (labels[tested], predicted), 1)
            votes[tested] = _vote_by_background(places, labels, known[known < len(places)], tested)
    background = pd.Series(votes).groupby(labels).mean().mean()
    table = pd.DataFrame(confusion, pd.Index(names, name="class"), pd.Index(names))
    return Assessment(table, held_out, float(background))


def are_backgrounds_alike(levels: Sequence[float], noises: Sequence[float]) -> bool:
    """Tell whether two backgrounds are too close for a classifier to have told them apart."""
    is_as_noisy = max(noises) <= _SAME_NOISE * min(noises)
    return is_as_noisy and max(levels) - min(levels) <= _SAME_LEVEL * max(noises)


def _choose_groups(places: pd.DataFrame, labels: Indices) -> tuple[str, Indices]:
    """Replicates if every class is in several, or else fields. A movie's frames are one field."""
    replicates = name_replicates(places)
    if (replicates != "").all() and (replicates.groupby(labels).nunique() > 1).all():
        return "replicate", pd.factorize(replicates, sort=True)[0]
    fields = places["position"].where(places["position"] != "", places["field"])
    return "field", pd.factorize(fields, sort=True)[0]


def _vote_by_background(
    places: pd.DataFrame, labels: Indices, known: Indices, tested: Indices
) -> Matrix:
    """The share of the vote that each tested example's own class gets from like backgrounds."""
    if not len(known) or places["background"].isna().any():
        return np.full(len(tested), np.nan)
    noise = np.maximum(places["background_noise"].to_numpy(float), np.finfo(np.float32).tiny)
    level, own = places["background"].to_numpy(float), tested[:, None]
    steps = (
        np.log(noise[own] / noise[known]) / np.log(_SAME_NOISE),
        (level[own] - level[known]) / np.maximum(noise[own], noise[known]) / _SAME_LEVEL,
    )
    # Each class has one vote in all, however many examples it has.
    logs = -np.sum(np.square(steps), axis=0) / 2 - np.log(np.bincount(labels[known])[labels[known]])
    shares = scipy.special.softmax(logs, axis=1)
    return np.asarray(np.sum(shares * (labels[own] == labels[known]), axis=1))
