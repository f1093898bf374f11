"""Proteins whose pattern differs between two conditions (Lu and Moses 2016)."""

import numpy as np
import pandas as pd
from scipy import stats

from napari_plast.analysis.sampling import split_rows
from napari_plast.arrays import Matrix, Vector
from napari_plast.errors import PlastError

_NEIGHBOURS = 50
_FEWEST_PROTEINS = 5
_BLOCK = 64


def rank_changes(before: pd.DataFrame, after: pd.DataFrame) -> pd.DataFrame:
    """Rank proteins by how far their change departs from that of proteins that looked like them.

    Parameters
    ----------
    before, after
        Raw feature means, indexed by protein and replicate. ``before`` is the reference.

    Returns
    -------
    ``rank``, ``protein``, ``score`` (the length of the features' z-scores), the ``feature`` that
    changed most and, where proteins have replicates in both conditions, ``p`` and ``fdr``.
    """
    first, second = (table.groupby(level=0).mean() for table in (before, after))
    proteins = first.index.intersection(second.index)
    if len(proteins) < _FEWEST_PROTEINS:
        raise PlastError(
            f"The projects share {len(proteins)} proteins, and a change is judged against others; "
            f"at least {_FEWEST_PROTEINS} are needed."
        )
    first, second = first.loc[proteins], second.loc[proteins]
    scale = pd.concat([first, second]).std()
    features = scale.index[scale > 0]
    if features.empty:
        raise PlastError("No feature varies between the proteins, so no change can be judged.")
    reference = ((first - first.mean()) / scale)[features].fillna(0).to_numpy(np.float32)
    change = ((second - first) / scale)[features].fillna(0).to_numpy(np.float32)
    centre, spread = _describe_neighbours(reference, change)
    z = (change - centre) / spread
    table = pd.DataFrame({"protein": proteins, "score": np.linalg.norm(z, axis=1).astype(float)})
    table["feature"] = np.where(z.any(axis=1), features[np.abs(z).argmax(axis=1)], "")
    units = pd.DataFrame(spread, proteins, features) * scale[features]
    p = _test_against_replicates(table["score"].to_numpy(), before, after, units)
    if (tested := np.isfinite(p)).any():
        table["p"] = p
        table.loc[tested, "fdr"] = stats.false_discovery_control(p[tested])
    table = table.sort_values("score", ascending=False, kind="stable", ignore_index=True)
    table.insert(0, "rank", np.arange(1, len(table) + 1))
    table.attrs["notes"] = () if table["score"].any() else ("No protein has changed.",)
    return table


def _describe_neighbours(reference: Matrix, change: Matrix) -> tuple[Matrix, Matrix]:
    """The median and the robust spread of the changes of each protein's nearest others."""
    count = min(_NEIGHBOURS, len(reference) - 1)
    squares = np.square(reference).sum(axis=1)
    centre, spread = np.empty_like(change), np.empty_like(change)
    for block in split_rows(len(reference), _BLOCK):
        distance = squares - 2 * reference[block] @ reference.T
        distance[np.arange(len(distance)), np.arange(len(reference))[block]] = np.inf
        nearby = change[np.argpartition(distance, count - 1, axis=1)[:, :count]]
        centre[block] = np.median(nearby, axis=1)
        spread[block] = np.median(np.abs(nearby - centre[block, None]), axis=1) / 0.6745
    # A feature that hardly moves among the neighbours must not magnify a trifle.
    return centre, np.maximum(spread, max(0.25 * float(np.median(spread)), 1e-3))


def _test_against_replicates(
    scores: Vector, before: pd.DataFrame, after: pd.DataFrame, units: pd.DataFrame
) -> Vector:
    """Is a score beyond what a protein's replicates differ by? NaN where it has none.

    The ratio of the two is taken to be log-normal over the unchanged proteins, which are most.
    """
    variance = 0
    for table in (before, after):
        groups = table[units.columns].groupby(level=0)
        variance += groups.var().div(groups.size(), axis=0).reindex(units.index)
    noise = (variance / units**2).sum(axis=1, min_count=1).to_numpy(float)
    tested = np.isfinite(noise)
    p = np.where(tested, 1.0, np.nan)
    if (moved := tested & (scores > 0) & (noise > 0)).sum() >= _FEWEST_PROTEINS:
        # Two or three replicates show a protein's own noise poorly, so the screen's counts too.
        ratio = np.log(scores[moved] ** 2 / (noise[moved] + np.median(noise[moved])))
        spread = stats.median_abs_deviation(ratio, scale="normal") or 1
        p[moved] = stats.t.sf((ratio - np.median(ratio)) / spread, max(moved.sum() // 3, 1))
    return p
