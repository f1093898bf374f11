"""Replicates as the unit of a test. Cells of one culture are not independent of each other."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy

from napari_plast.arrays import Indices, Mask, Matrix, Vector
from napari_plast.model import SAME_CULTURE, Sample
from napari_plast.phrases import list_some

FEWEST_PAIRS = 3
"""So many replicates of the same names are tested as pairs."""
_ENOUGH_CELLS, _LEAST_SHARE = 10, 0.2


@dataclass(frozen=True)
class Difference:
    """A difference of means, with its 95% confidence interval and two-sided P where it has them."""

    effect: float
    low: float = np.nan
    high: float = np.nan
    p: float = np.nan
    test: str = ""


def name_replicates(places: pd.DataFrame) -> pd.Series:
    """Give each row's replicate: the one named, or else its plate and well.

    Fields are never replicates, so a sample with neither has one, whose name is empty.
    """
    known = places.reindex(columns=["replicate", "plate", "well"], fill_value="").astype(str)
    wells = (known["plate"] + " " + known["well"]).str.strip()
    return known["replicate"].where(known["replicate"] != "", wells)


def is_scant(cells: Indices) -> Mask:
    """Tell which of a sample's replicates have too few cells to weigh as much as the largest."""
    return np.asarray((cells < _ENOUGH_CELLS) & (cells < _LEAST_SHARE * cells.max(initial=0)))


def describe_replicates(cells: pd.DataFrame) -> list[str]:
    """Say where the replicates may be less independent than the test takes them to be."""
    sample = ["protein", "condition"]
    places = cells.reindex(columns=[*sample, "plate", "well", "replicate"], fill_value="")
    places = places.drop_duplicates()
    notes = []
    if places[places["replicate"] == ""].duplicated(sample).any():
        notes.append(
            "No replicates are named, so each well or plate counts as one. Wells filled from one "
            "culture are technical replicates: P then holds for that culture alone."
        )
    if len(joined := places[places["replicate"].astype(str).str.contains(SAME_CULTURE)]):
        named = dict.fromkeys(
            f"{name} of {Sample(*own).name}" for *own, name in joined[[*sample, "replicate"]].values
        )
        notes.append(f"Replicates that share an image count as one: {list_some(named, 3)}.")
    if places[places["well"] != ""].duplicated([*sample, "plate", "well"]).any():
        notes.append(
            "Some replicates share a well; their names differ, so they count as separate cultures."
        )
    return notes


def compare_means(values: Vector, reference: Vector, paired: bool = False) -> Difference:
    """A t-test of two sets of replicates. There is no P unless each has two, and they vary.

    Unpaired, it is the more cautious of Welch's and Student's. Welch's alone finds too much
    where one set is far smaller than the other, and Student's where the smaller varies more.
    """
    effect = float(values.mean() - reference.mean())
    counts = np.array([len(values), len(reference)])
    if counts.min() < 2:
        return Difference(effect)
    variances = np.array([values.var(ddof=1), reference.var(ddof=1)])
    variance = np.var(values - reference, ddof=1) if paired else variances.sum()
    if np.sqrt(variance) <= 1e-9 * max(np.abs(values).max(), np.abs(reference).max()):
        return Difference(effect)
    if paired:
        return _test(effect, variance / counts[0], counts[0] - 1, "paired t")
    parts, freedom = variances / counts, counts.sum() - 2
    welch = _test(
        effect, parts.sum(), parts.sum() ** 2 / (parts**2 / (counts - 1)).sum(), "Welch t"
    )
    pooled = variances @ (counts - 1) / freedom
    student = _test(effect, pooled * (1 / counts).sum(), freedom, "Student t")
    return student if student.high > welch.high and counts[0] != counts[1] else welch


def compare_patterns(squares: Vector, replicates: Sequence[Sequence[Matrix]]) -> Vector:
    """Give the P of each protein's change in many features; NaN where it lacks replicates.

    The change's squared length over what the replicates predict of it follows an F distribution.
    Its degrees of freedom are multiplied by the number of independent ways in which replicates
    differ (Box 1954), which shows in how nearly at right angles their differences lie.

    Parameters
    ----------
    squares
        The squared length of each protein's change.
    replicates
        For each protein, a matrix for each condition with a row of features for each replicate;
        or one matrix of the paired replicates' differences; or nothing.
    """
    ratio, freedom, products, overlap = np.full((4, len(squares)), np.nan)
    for at, sides in enumerate(replicates):
        if min(map(len, sides), default=0) < 2:
            continue
        counts = np.array([len(rows) for rows in sides])
        contrasts = np.vstack([scipy.linalg.helmert(len(rows)) @ rows for rows in sides])
        gram = contrasts @ contrasts.T
        lengths, across = np.diag(gram), ~np.eye(len(gram), dtype=bool)
        pooled = lengths.mean() * (1 / counts).sum()
        apart = sum(rows.var(axis=0, ddof=1).sum() / len(rows) for rows in sides)
        if (whole := np.outer(lengths, lengths)[across].sum()) > 1e-18:
            ratio[at], freedom[at] = squares[at] / max(pooled, apart), len(gram)
            products[at], overlap[at] = whole, np.square(gram[across]).sum() / whole
    tested = np.isfinite(ratio)
    # One imagined protein whose replicates differ in a single way keeps a small screen cautious.
    weights = np.sqrt(products[tested] / products[tested].sum())
    typical = weights @ overlap[tested] / (weights.sum() or 1)
    ways = 1 / np.maximum(overlap, (tested.sum() * typical + 1) / (tested.sum() + 1))
    return np.asarray(scipy.special.fdtrc(ways, ways * freedom, ratio))


def adjust_holm(p: Vector) -> Vector:
    """Holm's correction for many comparisons. NaN is no comparison, and stays."""
    order = np.argsort(p)[: np.isfinite(p).sum()]
    adjusted = np.full(len(p), np.nan)
    adjusted[order] = np.minimum(np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1)), 1)
    return adjusted


def _test(effect: float, variance: float, freedom: float, name: str) -> Difference:
    error = float(np.sqrt(variance))
    reach = float(scipy.special.stdtrit(freedom, 0.975)) * error
    p = float(2 * scipy.special.stdtr(freedom, -abs(effect) / error))
    return Difference(effect, effect - reach, effect + reach, p, name)
