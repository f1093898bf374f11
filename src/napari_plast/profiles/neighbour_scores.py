"""Are a compartment's members nearer to a protein than proteins drawn at random would be?

Each member scores points by its rank among the protein's neighbours. The chance of each total is
counted exactly, for members drawn without replacement, so it holds for screens of any size.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import scipy
from numpy.typing import NDArray

from napari_plast.arrays import Vector

_TOP_POINTS = 24
# A member's points halve every ``reach`` ranks. That is this times the root of the screen's size
# ...
_REACH_PER_ROOT = 0.16
# ... or, for a compartment with few members, this share of the usual gap between them.
_REACH_PER_GAP = 0.05


@dataclass(frozen=True, eq=False)
class NeighbourTest:
    """The ``points`` of the first ranks; and for each total, its ``z`` and upper-tail ``p``."""

    points: NDArray[np.int64]
    z: Vector
    p: Vector


@lru_cache(maxsize=1024)
def make_neighbour_test(others: int, members: int) -> NeighbourTest:
    """Give the test for a compartment of ``members`` among ``others`` ranked proteins."""
    reach = max(_REACH_PER_ROOT * math.sqrt(others), _REACH_PER_GAP * others / max(members, 1))
    points = np.rint(_TOP_POINTS * 0.5 ** (np.arange(others) / reach)).astype(np.int64)
    points = points[points > 0]
    most = min(members, len(points))
    ways = _count_subsets(tuple(np.bincount(points).tolist()), most)
    # Each subset of the scoring ranks is as likely as the ways to put the other members elsewhere.
    log_chance = _log_choose(others - len(points), members - np.arange(most + 1))
    with np.errstate(divide="ignore"):
        exactly = scipy.special.logsumexp(np.log(ways) + log_chance[:, None], axis=0)
    exactly -= scipy.special.logsumexp(exactly)
    at_least = np.logaddexp.accumulate(exactly[::-1])[::-1]
    # Counting a tie as half keeps z finite, and near 0 where no member scores.
    middle = np.logaddexp(np.append(at_least[1:], -np.inf), exactly - math.log(2))
    z = scipy.special.ndtri_exp(np.clip(middle, -1e5, -1e-12))
    return NeighbourTest(points, z, np.clip(np.exp(at_least), np.finfo(float).tiny, 1))


@lru_cache(maxsize=8)
def _count_subsets(ranks_with_points: tuple[int, ...], most: int) -> Vector:
    """How many sets of scoring ranks there are of each size (rows) and total (columns)."""
    points = np.repeat(np.arange(len(ranks_with_points)), ranks_with_points)
    ways = np.zeros((most + 1, int(points[::-1][:most].sum()) + 1))
    ways[0, 0] = 1
    highest = 0
    for value, ranks in enumerate(ranks_with_points):
        before = ways[:, : highest + 1].copy()
        for taken in range(1, min(ranks, most) + 1):
            target = ways[taken:, taken * value : taken * value + highest + 1]
            target += float(math.comb(ranks, taken)) * before[: len(target), : target.shape[1]]
        highest = min(highest + ranks * value, ways.shape[1] - 1)
    return ways


def _log_choose(count: int, chosen: NDArray[np.int64]) -> Vector:
    ways = scipy.special.gammaln(count + 1) - scipy.special.gammaln(chosen + 1)
    return np.asarray(ways - scipy.special.gammaln(count - chosen + 1))
