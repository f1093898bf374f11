"""How far to trust a protein's profile."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pandas as pd

from napari_plast.arrays import Vector
from napari_plast.profiles.cells import ProteinCells, find_medians
from napari_plast.profiles.compartments import find_best_compartments
from napari_plast.profiles.model import ControlLimits, ProfileModel

# With no control, a protein is dim up to this brightness and peak, in SDs of the background. Pure
# noise that was cut off at zero gives about 0.4 and 0.9.
_BACKGROUND_LIMITS = (0.5, 1.2)
# A protein is dim up to this many spreads of the control's cells above their median.
_CONTROL_MARGIN = 2.0
_HIGHEST_RATIO = 1000
_FEWEST_CONTROL_CELLS = 5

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
    signal_to_noise
        The median cell's peak, in standard deviations of the background; NaN if unknown.
    faint
        Whether that is so low that fine patterns are lost.
    call
        The compartment that the pattern network calls, if any.
    """

    cells: int
    brightness: float
    agreement: float
    dim: bool
    signal_to_noise: float = np.nan
    faint: bool = False
    call: str = ""


def assess_protein(cells: ProteinCells, model: ProfileModel) -> Trust:
    """Measure the evidence behind a protein's profile."""
    cells = cells.in_fixed_order()
    signal_to_noise = measure_signal_to_noise(cells.peak, cells.noise)
    return Trust(
        cells=len(cells),
        brightness=float(find_medians(cells.brightness[:, None])[0]),
        agreement=_measure_agreement(cells, model),
        dim=is_dim(cells, model.control),
        signal_to_noise=signal_to_noise,
        faint=signal_to_noise < FAINT,
    )


def find_control_limits(*controls: ProteinCells) -> ControlLimits:
    """Learn how bright an untagged strain is: in all, and in each condition and on each plate."""
    groups = defaultdict(list)
    for cells in controls:
        levels = np.column_stack([cells.brightness, cells.peak])
        for plate in np.unique(cells.plates).tolist():
            for key in _list_control_keys(plate, cells.condition):
                groups[key].append(levels[cells.plates == plate])
    limits = {}
    for key, parts in sorted(groups.items()):
        if len(values := np.vstack(parts)) >= _FEWEST_CONTROL_CELLS or not key:
            middle = find_medians(values)
            limits[key] = middle + _CONTROL_MARGIN * 1.4826 * find_medians(np.abs(values - middle))
    return limits


def get_control_limits(control: ControlLimits, plate: str, condition: str) -> Vector:
    """Give the limits of the control's cells that were treated and imaged most like these."""
    return next(control[key] for key in _list_control_keys(plate, condition) if key in control)


def _list_control_keys(plate: str, condition: str) -> list[str]:
    """List the groups of control cells to try: plate and condition, condition, plate, all.

    The condition comes before the plate, since a treatment changes autofluorescence.
    """
    treated = [f"{plate}\t{condition}", f"\t{condition}"] if condition else []
    return list(dict.fromkeys([*treated, plate, ""]))


def is_dim(cells: ProteinCells, control: ControlLimits) -> bool:
    """Tell whether cells are no brighter than the control or, with none, than the background."""
    if control:
        plates, owner = np.unique(cells.plates, return_inverse=True)
        floor = np.array([get_control_limits(control, p, cells.condition) for p in plates])[owner]
    else:
        floor = np.outer(cells.noise, _BACKGROUND_LIMITS)
    # One clear spot hardly raises a cell's mean, so the peak must be dim too.
    return bool((find_medians(np.column_stack([cells.brightness, cells.peak]) - floor) <= 0).all())


def measure_signal_to_noise(peak: Vector, noise: Vector) -> float:
    """Give the median cell's peak in standard deviations of the background; NaN if unknown."""
    with np.errstate(divide="ignore", invalid="ignore"):
        # A background that was blanked has no noise to speak of.
        return float(find_medians(np.minimum(peak / noise, _HIGHEST_RATIO)[:, None])[0])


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
