"""How much of a difference in a marker's measures a leak or their brightness could explain."""

import numpy as np
import pandas as pd

from napari_plast.analysis.doubts import Doubt
from napari_plast.analysis.markers import Answer, answer_overlap
from napari_plast.model import Sample
from napari_plast.project.markers.answers import read_marker_cells
from napari_plast.project.store.store import Store

_OTHER_BRIGHTNESS = 1.3
# Colocalization is corrected for noise to within this, down to the faintest cells that have one.
_INEXACT = 0.04


def doubt_marker(
    store: Store, key: str, name: str, pair: tuple[Sample, Sample], is_fold: bool
) -> list[Doubt]:
    """Give the doubts of one measure. Unlike the signal's noise, a marker's is never matched.

    How far the measure follows the marker's brightness shows among the fainter sample's cells.
    """
    sides = [read_marker_cells(store, [one], key) for one in pair]
    for whose, side in zip(("its reference's", "its"), sides, strict=True):
        if answer_overlap(side) is Answer.LEAK:
            return [Doubt.barring(f"{whose} overlap may be only bleed-through")]
    sides = [side.dropna(subset=name) for side in sides]
    if name == "marker_brightness" or any(side.empty for side in sides):
        return []
    signal, marker = (_compare(sides, column) for column in ("brightness", "marker_brightness"))
    if name == "colocalization":
        differs = max(abs(signal), abs(marker)) > np.log(_OTHER_BRIGHTNESS)
        return [Doubt("brightness differs", _INEXACT)] if differs else []
    if abs(marker) < np.log(_OTHER_BRIGHTNESS):
        return []
    fainter = sides[int(marker < 0)]
    x, y = _take_log(fainter["marker_brightness"]), fainter[name]
    slope = x.cov(_take_log(y) if is_fold else y) / (x.var() or 1) if len(x) > 2 else np.inf
    return [Doubt("the marker's brightness differs", abs(slope * marker))]


def _compare(sides: list[pd.DataFrame], column: str) -> float:
    """The logarithm of the second side's median over the first's."""
    first, second = (float(_take_log(side[column]).median()) for side in sides)
    return second - first


def _take_log(values: "pd.Series[float]") -> "pd.Series[float]":
    return pd.Series(np.log(values.astype(float).clip(lower=1e-30)))
