"""How much of a difference in a marker's measures a leak or its brightness could explain."""

import numpy as np
import pandas as pd

from napari_plast.analysis.doubts import Doubt
from napari_plast.analysis.markers import Answer, answer_overlap, is_only_glow
from napari_plast.model import Sample
from napari_plast.project.cell_table import leave_out_dark
from napari_plast.project.markers.answers import read_marker_cells
from napari_plast.project.store.store import Store

_OTHER_BRIGHTNESS = 1.3


def doubt_marker(
    store: Store, key: str, name: str, pair: tuple[Sample, Sample], is_fold: bool
) -> list[Doubt]:
    """Give the doubts of one measure that matching the images does not remove.

    The cell's own glow counts for more beside a fainter marker. How far a measure follows that
    shows among the fainter sample's cells.
    """
    sides = [leave_out_dark(read_marker_cells(store, [one], key))[0] for one in pair]
    for whose, side in zip(("its reference's", "its"), sides, strict=True):
        if answer_overlap(side) is Answer.LEAK:
            return [Doubt.barring(f"{whose} overlap may be only bleed-through")]
        if is_only_glow(side):
            return [Doubt.barring(f"{whose} marker hardly shows")]
    sides = [side.dropna(subset=name) for side in sides]
    # Colocalization is taken after the glow has been removed.
    if name == "colocalization" or any(side.empty for side in sides):
        return []
    first, second = (float(_take_log(side["marker_brightness"]).median()) for side in sides)
    if abs(marker := second - first) < np.log(_OTHER_BRIGHTNESS):
        return []
    fainter = sides[int(marker < 0)]
    x, y = _take_log(fainter["marker_brightness"]), fainter[name]
    slope = x.cov(_take_log(y) if is_fold else y) / (x.var() or 1) if len(x) > 2 else np.inf
    return [Doubt("the marker's brightness differs", abs(slope * marker))]


def _take_log(values: "pd.Series[float]") -> "pd.Series[float]":
    return pd.Series(np.log(values.astype(float).clip(lower=1e-30)))
