"""How far to trust a protein's profile."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from napari_plast.arrays import Vector
from napari_plast.profiles.cells import ProteinCells, find_medians
from napari_plast.profiles.compartments import find_best_compartments
from napari_plast.profiles.model import ProfileModel

# Brightness and peak, in SDs of the background. Noise cut off at zero gives about 0.4 and 0.9.
_BACKGROUND_LIMITS = (0.5, 1.2)

FAINT = 6.0
"""The signal-to-noise ratio below which fine patterns are lost, and autofluorescence matters."""


@dataclass(frozen=True)
class Trust:
    """The evidence behind a profile.

    Attributes
    ----------
    cells
        How many rows it rests on.
    brightness
        Their median signal above the background, in the camera's units; NaN if unknown.
    agreement
        The mean cosine between the profiles of its replicates, or else of two halves of its
        cells: 1 is perfect and 0 is chance. NaN for a single row.
    dim
        Whether its signal is no more than the untagged control's, or else the background's.
    """

    cells: int
    brightness: float
    agreement: float
    dim: bool


def assess_protein(cells: ProteinCells, model: ProfileModel) -> Trust:
    """Measure the evidence behind a protein's profile."""
    cells = cells.in_fixed_order()
    limits = dict(zip(model.control_plates.tolist(), model.control_limits, strict=True))
    if limits:
        floor = np.array([limits.get(plate, limits[""]) for plate in cells.plates.tolist()])
    else:
        floor = np.outer(cells.noise, _BACKGROUND_LIMITS)
    # One clear spot hardly raises a cell's mean, so the peak must be dim too.
    excess = find_medians(np.column_stack([cells.brightness, cells.peak]) - floor)
    brightness = float(find_medians(cells.brightness[:, None])[0])
    return Trust(
        len(cells), brightness, _measure_agreement(cells, model), bool((excess <= 0).all())
    )


def measure_signal_to_noise(peak: Vector, noise: Vector) -> float:
    """Give the median cell's peak in standard deviations of the background; NaN if unknown."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return float(find_medians((peak / noise)[:, None])[0])


def _measure_agreement(cells: ProteinCells, model: ProfileModel) -> float:
    if len(cells) < 2:
        return np.nan
    _, group = np.unique(cells.replicates, return_inverse=True)
    group = group if group.any() else np.arange(len(cells)) % 2
    rows = model.standardise(cells)
    parts = np.array([model.profile_rows(rows[group == part]) for part in range(group.max() + 1)])
    return float((parts @ parts.T)[np.triu_indices(len(parts), 1)].mean())


def count_cell_shares(scores: pd.DataFrame) -> pd.DataFrame:
    """Give the share of a protein's cells whose best compartment is each compartment.

    Parameters
    ----------
    scores
        The protein's cells as `score_vectors` scored them.

    Returns
    -------
    The columns ``compartment``, ``cells`` and ``share``, largest first.
    """
    best = find_best_compartments(scores, "row")["compartment"]
    table = best.value_counts().rename("cells").reset_index()
    return table.assign(share=table["cells"] / len(best))
