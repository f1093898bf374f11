"""One protein's measured cells."""

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from napari_plast.arrays import Matrix, Vector

_TEXTS, _LEVELS = ("fields", "replicates", "plates"), ("brightness", "peak", "noise")
_FOR_EACH_ROW = ("features", *_TEXTS, *_LEVELS, "probabilities")


def _no_text() -> NDArray[np.str_]:
    return np.empty(0, str)


def _no_numbers() -> Vector:
    return np.empty(0)


@dataclass(eq=False)
class ProteinCells:
    """The kept cells of one protein in one condition. A row may also be a field or a protein.

    Attributes
    ----------
    features
        A row per cell and a column per profile feature. May hold NaN and infinities.
    fields, replicates, plates
        Where each row came from; empty text where that is unknown. May be left out.
    brightness, peak, noise
        Each row's mean and highest signal above the background, and that background's standard
        deviation; NaN where unknown. May be left out.
    probabilities
        The pattern network's answers for each row; no columns if the network was not run.
    is_saturated
        Whether so many were dropped for saturating that the rest may not stand for the sample.
    """

    protein: str
    features: Matrix
    fields: NDArray[np.str_] = field(default_factory=_no_text)
    replicates: NDArray[np.str_] = field(default_factory=_no_text)
    plates: NDArray[np.str_] = field(default_factory=_no_text)
    brightness: Vector = field(default_factory=_no_numbers)
    peak: Vector = field(default_factory=_no_numbers)
    noise: Vector = field(default_factory=_no_numbers)
    condition: str = ""
    probabilities: Matrix = field(default_factory=_no_numbers)
    is_saturated: bool = False

    def __post_init__(self) -> None:
        for name in _TEXTS:
            given = np.asarray(getattr(self, name), str)
            setattr(self, name, given if len(given) else np.full(len(self), ""))
        for name in _LEVELS:
            given = np.asarray(getattr(self, name), float)
            setattr(self, name, given if len(given) else np.full(len(self), np.nan))
        if not self.probabilities.size:
            self.probabilities = np.empty((len(self), 0))

    def __len__(self) -> int:
        return len(self.features)

    def take(self, rows: NDArray[np.intp]) -> "ProteinCells":
        """Give the same protein with only these rows."""
        return replace(self, **{name: getattr(self, name)[rows] for name in _FOR_EACH_ROW})

    def in_fixed_order(self) -> "ProteinCells":
        """Order the rows by their values, so that no result depends on the order of files."""
        if len(self) < 2:
            return self
        values = np.ascontiguousarray(self.features)
        as_bytes = values.view(f"V{values.itemsize * values.shape[1]}").ravel()
        return self.take(np.argsort(as_bytes, kind="stable"))

    def fill_gaps(self) -> Matrix:
        """Give the features with each NaN or infinity replaced by the protein's median.

        A column in which the protein has no value at all is NaN.
        """
        missing = ~np.isfinite(self.features)
        if not missing.any():
            return self.features
        values = np.where(missing, np.nan, self.features)
        partly = np.flatnonzero(missing.any(axis=0) & ~missing.all(axis=0))
        values[:, partly] = np.where(
            missing[:, partly], find_medians(values[:, partly]), values[:, partly]
        )
        return values


def find_medians(values: Matrix) -> Vector:
    """Give each column's median, ignoring NaN; NaN for a column that holds nothing else."""
    ordered = np.sort(values, axis=0)
    counts = np.count_nonzero(~np.isnan(values), axis=0)
    columns = np.arange(values.shape[1])
    medians: Vector = ordered[(counts - 1) // 2, columns] / 2 + ordered[counts // 2, columns] / 2
    return medians
