"""How far to trust a protein's profile."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from napari_plast.profiles.cells import ProteinCells, find_medians
from napari_plast.profiles.model import ProfileModel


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
    brightness, noise = find_medians(np.column_stack([cells.brightness, cells.noise]))
    agreement = np.nan
    if len(cells) > 1:
        cells = cells.in_fixed_order()
        first, second = (model.profile(cells.take(np.arange(k, len(cells), 2))) for k in (0, 1))
        agreement = float(first @ second)
    return Trust(len(cells), float(brightness), agreement, bool(brightness <= noise / 2))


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
    best = scores.loc[scores.groupby("row")["z"].idxmin(), "compartment"]
    table = best.value_counts().rename("cells").reset_index()
    return table.assign(share=table["cells"] / len(best))
