"""Comparing samples of which some cells have far less of the protein than the rest.

That may be a lost plasmid, or the very response that is studied. The images cannot tell which.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from napari_plast.analysis.doubts import Doubt
from napari_plast.analysis.populations import is_blank, is_share_unlike
from napari_plast.analysis.traces import TRACK
from napari_plast.arrays import Mask, Matrix, Vector
from napari_plast.model import Sample
from napari_plast.project.cell_table import add_populations, describe_dark

Cells = Mapping[str, NDArray[Any]]
"""The columns of one sample's cells, with `add_populations`."""

# Between these shares of dim cells, a replicate's median may be of either population.
_NEAR_HALF = 1 / 3, 2 / 3
_CLEAR_FOLD = 2.0


def counts_dark(reference: Cells, sample: Cells, of_brightness: bool) -> bool:
    """Tell whether a pair's dark cells are part of the answer, and so must not be left out.

    They are if the reference is dark throughout, as before an induction. For brightness, they are
    also if one sample has more of them.
    """
    if not reference["is_dark"].any() and not sample["is_dark"].any():
        return False
    if of_brightness and is_share_unlike(reference["is_dark"], sample["is_dark"]):
        return True
    light = reference["signal"], reference["peak"], reference["noise"]
    return not reference["is_dim"].any() and is_blank(*light)


def settle_dark(
    cells: pd.DataFrame, references: Mapping[Sample, Sample], of_brightness: bool
) -> tuple[pd.DataFrame, dict[Sample, str], set[Sample]]:
    """Give the cells to compare, a remark on each sample with dark ones, and those that lost them.

    All the samples of one reference are treated alike, since it has only one row.
    """
    if not cells["is_dark"].any():
        return cells, {}, set()
    groups: Mapping[Any, Any] = cells.groupby(["protein", "condition"]).indices
    columns = _list_columns(cells)
    own = {
        Sample(*name): {key: column[rows] for key, column in columns.items()}
        for name, rows in groups.items()
    }
    counting = {
        reference
        for sample, reference in references.items()
        if {sample, reference} <= own.keys()
        and counts_dark(own[reference], own[sample], of_brightness)
    }
    is_left_out, remarks, thinned = columns["is_dark"].copy(), {}, set()
    for sample, one in own.items():
        if not (share := float(one["is_dark"].mean())):
            continue
        if sample in counting or references.get(sample) in counting:
            is_left_out[groups[sample]] = False
            remarks[sample] = describe_dark(share, fate="are counted")
        else:
            remarks[sample] = describe_dark(share)
            thinned.add(sample)
    return cells[~is_left_out], remarks, thinned


def leave_out_dark_tracks(
    cells: pd.DataFrame, of_brightness: bool
) -> tuple[pd.DataFrame, dict[Sample, str]]:
    """Give movies' cells less those that are dark all along, and a remark on each such sample.

    The first frame is the sample's reference, for `counts_dark`.
    """
    is_left_out, remarks = pd.Series(False, cells.index), {}
    for name, own in cells.groupby(["protein", "condition"]):
        # Each track is judged in its second brightest frame, since one may have a bad outline.
        brightest = own.sort_values("brightness").groupby(TRACK).tail(2)
        tracks = add_populations(brightest.drop_duplicates(TRACK))
        dark = tracks[tracks["is_dark"]]
        if dark.empty:
            continue
        first = add_populations(own[own["frame"] == own["frame"].min()])
        if counts_dark(_list_columns(first), _list_columns(tracks), of_brightness):
            continue
        # A track that begins after all cells have lost the protein is dark, and yet like the rest.
        frames = own[own["frame"].isin(dark["frame"])].groupby("frame")
        is_unlike = pd.concat(add_populations(one)["is_dark"] for _, one in frames)
        dark = dark[is_unlike[dark.index]]
        is_dark = own.set_index(TRACK).index.isin(dark.set_index(TRACK).index)
        is_left_out[own.index] = is_dark
        if is_dark.any():
            remarks[Sample(*name)] = describe_dark(float(is_dark.mean()))
    return cells[~is_left_out].reset_index(drop=True), remarks


def _list_columns(cells: pd.DataFrame) -> Cells:
    return {str(name): column.to_numpy() for name, column in cells.items()}


def doubt_median(pair: Sequence[Cells], whose: Sequence[str]) -> list[Doubt]:
    """Bar a fold in brightness that the medians of two populations would make up, or hide."""
    levels = [_take_log(one["signal"]) for one in pair]
    change = abs(float(np.median(levels[1]) - np.median(levels[0])))
    for one, level, name in zip(pair, levels, whose, strict=True):
        is_dim = one["is_dim"]
        if _NEAR_HALF[0] < is_dim.mean() < _NEAR_HALF[1]:
            gap = np.median(level[~is_dim]) - np.median(level[is_dim])
            if change < gap + math.log(_CLEAR_FOLD):
                cause = f"{is_dim.mean():.0%} of {name} are far dimmer than the rest"
                return [Doubt.barring(f"{cause}, so no cell is typical")]
    # A median stands for dim cells that are in the majority, unless it is only the noise.
    hidden = [one["is_dim" if one["is_dim"].mean() < 0.5 else "is_dark"] for one in pair]
    if is_share_unlike(*hidden) and change < math.log(_CLEAR_FOLD):
        at = int(hidden[1].mean() > hidden[0].mean())
        cause = f"{hidden[at].mean():.0%} of {whose[at]} are far dimmer than the rest"
        return [Doubt.barring(f"{cause}, which the median hides")]
    return []


def doubt_glow(
    pair: Sequence[Cells], values: Sequence[Matrix], scale: Callable[[Matrix], Matrix] = np.asarray
) -> list[Doubt]:
    """Dim cells show more of their own glow, so what they alone do to the ``values`` is in doubt.

    Not if they are as bright as the other sample's cells, as where only some cells were induced.
    """
    pulls: list[Any] = [0.0, 0.0]
    for at, (one, other) in enumerate((pair, pair[::-1])):
        is_dim, usual = one["is_dim"], other["signal"][~other["is_dim"]]
        if is_dim.all() or not is_dim.any() or not usual.size:
            continue
        if _CLEAR_FOLD * np.median(one["signal"][is_dim]) < np.median(usual):
            pulls[at] = _measure_pull(scale(values[at]), is_dim)
    if not np.any(shift := np.abs(np.subtract(*pulls))):
        return []
    return [Doubt("some cells are far dimmer than the rest", shift.max(axis=0))]


def _measure_pull(values: Matrix, is_dim: Mask) -> Matrix:
    """How far the dim cells move each column's mean, and in a second row its median."""
    table = pd.DataFrame(values)
    moves = table.mean() - table[~is_dim].mean(), table.median() - table[~is_dim].median()
    return np.nan_to_num(moves)


def _take_log(signal: Vector) -> Vector:
    return np.log(np.maximum(signal, 1e-30))
