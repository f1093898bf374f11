"""What a sample's cells say about its protein and a marker, and about bleed-through."""

import re
from enum import StrEnum

import numpy as np
import pandas as pd
import scipy

from napari_plast.arrays import Vector
from napari_plast.errors import PlastError

FEWEST_CELLS = 3
# The cells' median colocalization reaches these for each answer.
_ON, _PARTLY, _PERHAPS = 0.8, 0.4, 0.2
# A protein of the cytosol stays out of the vacuole, as most organelles do. That alone can give a
# colocalization of 0.4, but it cannot give an enrichment as high as this.
_ENRICHED = 1.5
# Leaked light is the same share in every cell, where two proteins' ratio varies by a third or so.
_STEADY, _FEWEST_FOR_A_LEAK = 0.1, 12
# A marker is even if its threshold is under the first of these times its mean, and faint if that is
# under the second in SDs of the noise.
_EVEN, _FAINT = 1.3, 6.0
_MOST_PAIRED = 2000

# Dyes, and the proteins that are most used as markers; Huh et al. 2003 used many of these.
_KNOWN = {
    "nucleus": "DAPI Hoechst DRAQ5 Htb1 Htb2 Hta1 Hta2 H2B Nab2 Pus1",
    "nucleolus": "Nop1 Nop56 Sik1 Net1",
    "nuclear periphery": "Nic96 Nup49 Nup57 Nup188",
    "ER": "HDEL Sec61 Sec63 Elo3",
    "cell periphery": "Pma1",
    "vacuole": "CMAC",
    "vacuolar membrane": "Vph1",
    "mitochondrion": "MitoTracker Su9 Cox4 Tom20 Tom70",
    "Golgi": "Anp1 Sec7 Vrg4 Mnn9 Cop1",
    "endosome": "Snf7 Vps8",
    "peroxisome": "Pex3 Pex11 Pex14 PTS1 SKL",
    "lipid particle": "Erg6",
    "actin": "Phalloidin Sac6 Abp1",
    "spindle pole": "Spc42 Spc29 Spc110",
    "microtubule": "Tub1",
    "bud neck": "Myo1 Cdc3 Cdc10",
}


class Answer(StrEnum):
    """Whether a protein is on a marker."""

    ON = "on the marker"
    PARTLY = "partly on the marker"
    PERHAPS = "perhaps partly on the marker"
    NOT = "not on the marker"
    LEAK = "perhaps only bleed-through"
    NONE = ""


def guess_compartment(marker: str) -> str:
    """Give the compartment that a marker's name, such as Pex3-mCherry, tells; or nothing."""
    words = set(re.findall("[a-z0-9]+", marker.casefold()))
    found = [name for name, known in _KNOWN.items() if words & set(known.casefold().split())]
    return found[0] if len(found) == 1 else ""


def answer_overlap(cells: pd.DataFrame) -> Answer:
    """Judge one sample from its cells, which have the columns that `is_only_glow` needs."""
    if cells["colocalization"].count() < FEWEST_CELLS or is_only_glow(cells):
        return Answer.NONE
    colocalization, enrichment = cells[["colocalization", "marker_enrichment"]].median()
    # A protein that reaches the marker in only some cells has a low median, but is not absent.
    if colocalization < _PERHAPS and cells["colocalization"].quantile(0.75) < _PARTLY:
        return Answer.NOT
    if shows_leak(cells["marker_slope"].to_numpy(), cells["signal"].to_numpy()):
        return Answer.LEAK
    if colocalization >= _ON:
        return Answer.ON
    is_clear = colocalization >= (_PERHAPS if enrichment >= _ENRICHED else _PARTLY)
    return Answer.PARTLY if is_clear else Answer.PERHAPS


def is_only_glow(cells: pd.DataFrame) -> bool:
    """Tell whether a marker is as faint and even as the glow of a strain that lacks it.

    The cells have the columns of `Overlaps`, the ``signal``, and the ``marker_noise``.
    """
    threshold = cells["marker_threshold"]
    is_even = threshold < _EVEN * cells["marker_brightness"]
    return bool((is_even & (threshold < _FAINT * cells["marker_noise"])).mean() > 0.5)


def shows_leak(slope: Vector, brightness: Vector) -> bool:
    """Tell whether one channel's pattern is the same multiple of the other's in every cell.

    That is telling only where the cells differ far more in brightness.
    """
    known = np.isfinite(slope)
    if known.sum() < _FEWEST_FOR_A_LEAK or np.median(slope[known]) <= 0:
        return False
    return _measure_variation(slope[known]) < _STEADY < _measure_variation(brightness[known]) / 1.5


def estimate_leak(source: Vector, target: Vector, control: str) -> float:
    """Give the share of one channel that shows in another, from a control's cells' brightness.

    It is the slope from dim cells to bright ones, so the cells' own glow has no part in it.
    """
    known = np.isfinite(source) & np.isfinite(target)
    source, target = (one[known][:: 1 + known.sum() // _MOST_PAIRED] for one in (source, target))
    if len(source) < _FEWEST_FOR_A_LEAK or not np.ptp(source):
        raise PlastError(
            f"{control} has {len(source)} measured cells, and bleed-through needs "
            f"{_FEWEST_FOR_A_LEAK} that differ in brightness; image more of it."
        )
    if np.median(target) >= np.median(source):
        raise PlastError(
            f"{control} is brighter in the channel that it should lack than in its own, so it is "
            "no single-colour control; check which colour it has."
        )
    return max(float(scipy.stats.theilslopes(target, source).slope), 0)


def _measure_variation(values: Vector) -> float:
    """The coefficient of variation, from the quartiles."""
    low, middle, high = np.quantile(values, [0.25, 0.5, 0.75])
    return float((high - low) / 1.349 / middle) if middle > 0 else np.inf


def describe_answers() -> str:
    """Give the rule of `answer_overlap`, for a paper's Methods."""
    return (
        f"A protein was said to be on a marker from a median colocalization of {_ON:g}, and partly "
        f"on it from {_PARTLY:g} (from {_PERHAPS:g} if its signal there was {_ENRICHED:g} times "
        "that elsewhere), unless the overlap looked like bleed-through; and not on it below "
        f"{_PERHAPS:g}, unless a quarter of the cells reached {_PARTLY:g}."
    )
