"""Telling when the cells that were measured may not stand for all that were imaged."""

from collections import Counter

import numpy as np
import pandas as pd

from napari_plast.errors import Remedy
from napari_plast.imaging.cells import Reason
from napari_plast.phrases import list_some
from napari_plast.project.search.queries import name_samples

_LARGE_SHARE = 0.15
_FEWEST_CELLS = 5
# How far a sample's share must exceed the others', in all and in standard errors.
_UNEVEN_SHARE, _UNEVEN_ERRORS = 0.15, 3.5
_MISSED_SHARE, _FEWEST_MISSED = 0.15, 3

HARMLESS = (Reason.EDGE, Reason.BLANK)
"""Drops that bias nothing, since a cell's place says nothing of it, and a blank field has none."""


def rate_doubt(status: pd.DataFrame) -> "pd.Series[float]":
    """From 0 to 1 for each field: high if its outlines are unsure, or many cells have none."""
    return (1 - status["confidence"].fillna(1) * (1 - _share_missed(status))).round(3)


def describe_losses(status: pd.DataFrame) -> list[str]:
    """Say which rules drop many cells or favour some samples, and where cells lack outlines."""
    dropped, judged = _count_dropped(status)
    lines = [
        f"{number / judged.sum():.0%} of the cells in view were dropped as '{reason}'; all "
        "results are of the others."
        for reason, number in dropped.sum().items()
        if number >= max(_LARGE_SHARE * judged.sum(), _FEWEST_CELLS)
    ]
    lines += _describe_uneven_losses(status)
    share = _share_missed(status)
    poor = status[(share >= _MISSED_SHARE) & (status["missed"] >= _FEWEST_MISSED)]
    if len(poor):
        worst = list(poor["field"][share[poor.index].sort_values(ascending=False).index])
        lines.append(
            f"About {poor['missed'].sum():,} nuclei or patches that look like cells have no "
            f"outline, in {len(poor):,} of the fields: {list_some(worst, 5)}. Comparisons allow "
            f"for that; to outline them, check {Remedy.ORGANISM} and {Remedy.DIAMETER}."
        )
    return lines


def _describe_uneven_losses(status: pd.DataFrame) -> list[str]:
    """Say which rules drop more cells from one condition, or one sample, than from the others."""
    dropped, judged = _count_dropped(status)
    # What a treatment does to all its samples makes none of them stand out from the rest.
    groupings = (status["condition"].to_numpy(), np.array(name_samples(status)))
    lines = []
    for reason, counts in dropped.items():
        conditions, samples = (
            _list_uneven(counts.groupby(by).sum(), judged.groupby(by).sum()) for by in groupings
        )
        if conditions or samples:
            lines.append(
                f"More cells were dropped as '{reason}' from some samples, which comparisons "
                f"allow for: {list_some([*conditions, *samples], 3)}."
            )
    return lines


def _count_dropped(status: pd.DataFrame) -> tuple[pd.DataFrame, "pd.Series[float]"]:
    """Each field's losses by the rules that may be selective, and how many cells they judged."""
    dropped = pd.DataFrame(list(status["dropped"]), index=status.index).fillna(0)
    dropped = dropped.drop(columns=list(HARMLESS), errors="ignore").sort_index(axis=1)
    return dropped, status["cells"] + dropped.sum(axis=1)


def _share_missed(status: pd.DataFrame) -> "pd.Series[float]":
    outlined = status["cells"] + [Counter(counts).total() for counts in status["dropped"]]
    return status["missed"] / (outlined + status["missed"]).clip(lower=1)


def _list_uneven(dropped: "pd.Series[float]", judged: "pd.Series[float]") -> list[str]:
    """The groups that lose a share well beyond chance and beyond all the others' together."""
    others = judged.sum() - judged
    own, rest, pooled = (
        dropped / judged,
        (dropped.sum() - dropped) / others,
        dropped.sum() / judged.sum(),
    )
    error = np.sqrt(pooled * (1 - pooled) * (1 / judged + 1 / others))
    excess = own - rest
    is_uneven = (
        (excess > _UNEVEN_SHARE) & (excess > _UNEVEN_ERRORS * error) & (dropped >= _FEWEST_CELLS)
    )
    return [
        f"{name} ({own[name]:.0%} against {rest[name]:.0%})"
        for name in excess[is_uneven].sort_values(ascending=False).index
    ]
