"""Classifying proteins from some labelled ones, and finding the labels that look wrong."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from napari_plast.analysis.classifier import Examples, deal_folds
from napari_plast.arrays import Indices, Mask
from napari_plast.errors import PlastError
from napari_plast.phrases import list_some

FOLDS = 6
CONFIDENT = 0.8


@dataclass(frozen=True, eq=False)
class Classification:
    """A prediction for every protein.

    Attributes
    ----------
    table
        ``protein``; ``label``, empty if it has none or several; ``predicted``; ``confidence``, the
        winning share of the votes; and ``held_out``, true for a labelled protein, which is
        predicted only by classifiers that were not trained on it.
    """

    table: pd.DataFrame
    notes: tuple[str, ...] = ()

    @property
    def tested(self) -> pd.DataFrame:
        """The labelled proteins, with a column that says if each was predicted ``right``."""
        rows = self.table[self.table["held_out"]]
        return rows.assign(right=rows["label"] == rows["predicted"])

    @property
    def accuracy(self) -> float:
        """The share of labelled proteins that are predicted right."""
        return float(self.tested["right"].mean())

    @property
    def class_averaged_accuracy(self) -> float:
        """The same, with every class counting equally."""
        return float(self.tested.groupby("label")["right"].mean().mean())

    def confusion(self) -> pd.DataFrame:
        """Count the proteins of each label (rows) by their prediction (columns)."""
        counts = pd.crosstab(self.tested["label"], self.tested["predicted"])
        return counts.reindex(columns=counts.index, fill_value=0).rename_axis(columns=None)

    def precision_by_confidence(self) -> pd.DataFrame:
        """Give precision and recall if only the calls of at least each confidence are made."""
        levels = self.tested.groupby("confidence")["right"].agg(["size", "sum"])[::-1].cumsum()
        shares = {
            "precision": levels["sum"] / levels["size"],
            "recall": levels["sum"] / len(self.tested),
        }
        return pd.DataFrame({"proteins": levels["size"], **shares}).reset_index()

    def disagreements(self) -> pd.DataFrame:
        """List the labels that confident predictions contradict, surest first."""
        rows = self.tested[~self.tested["right"] & (self.tested["confidence"] >= CONFIDENT)]
        rows = rows.sort_values("confidence", ascending=False, kind="stable", ignore_index=True)
        return rows.drop(columns=["held_out", "right"])


def number_classes(
    proteins: Sequence[str], labels: Mapping[str, str]
) -> tuple[list[str], Indices, tuple[str, ...]]:
    """Give the classes that can fill the folds, each protein's number among them, and notes."""
    sizes = Counter(labels[protein] for protein in proteins if protein in labels)
    # A small screen is split into as many folds as its classes allow.
    least = min(FOLDS, max(4, sorted(sizes.values())[len(sizes) // 4] if sizes else 0))
    classes = sorted(name for name, size in sizes.items() if size >= least)
    if len(classes) < 2:
        raise PlastError(
            f"Classifying needs two classes with at least {least} single-label proteins each in "
            f"the project, and there are {len(classes)}; label more proteins."
        )
    small = [f"{name} ({size})" for name, size in sorted(sizes.items()) if size < least]
    notes = (
        f"Classes of fewer than {least} proteins are too small for the folds, and are never "
        f"predicted: {list_some(small, 10)}.",
    )
    numbers = {name: number for number, name in enumerate(classes)}
    known = np.array([numbers.get(labels.get(protein, ""), -1) for protein in proteins])
    return classes, known, notes if small else ()


def plan_training(examples: Examples, repeats: int, seed: int) -> list[Mask]:
    """Give the training proteins of each classifier: all folds but one, for each split."""
    rng = np.random.default_rng(seed)
    splits = [deal_folds(examples.classes, FOLDS, rng) for _ in range(repeats)]
    return [(folds >= 0) & (folds != fold) for folds in splits for fold in range(FOLDS)]


def tally_votes(
    proteins: Sequence[str],
    labels: Mapping[str, str],
    classes: Sequence[str],
    predictions: Iterable[Indices],
) -> pd.DataFrame:
    """Give the table of a `Classification` from what each classifier predicted."""
    votes = np.zeros((len(proteins), len(classes)))
    for predicted in predictions:
        votes[predicted >= 0, predicted[predicted >= 0]] += 1
    given = [labels.get(protein, "") for protein in proteins]
    return pd.DataFrame(
        {
            "protein": proteins,
            "label": given,
            "predicted": np.array(classes, object)[votes.argmax(axis=1)],
            "confidence": votes.max(axis=1) / votes.sum(axis=1),
            "held_out": np.isin(given, classes),
        }
    )
