"""What, beside biology, may differ between two samples, and how much of an effect it explains."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from napari_plast.arrays import Vector

COULD_EXPLAIN = ", which could explain this"
"""Follows the causes, where a P or a call is withheld."""


@dataclass(frozen=True, eq=False)
class Doubt:
    """A difference between two samples that was not removed, or only roughly.

    Attributes
    ----------
    cause
        As a row's note gives it, such as ``focus differs``.
    shift
        How far it may move each measure, on the scale of the test.
    spreads
        How far it may move any measure, in SDs between cells. Infinite if nothing can be said.
    """

    cause: str
    shift: Vector | float = 0.0
    spreads: float = 0.0

    @classmethod
    def barring(cls, cause: str) -> "Doubt":
        """Give a doubt that could explain any effect."""
        return cls(cause, spreads=math.inf)

    @classmethod
    def of_loss(cls, cause: str, share: float) -> "Doubt":
        """Give the doubt of a sample that lacks a share of its cells, perhaps the most extreme."""
        if share >= 1:
            return cls.barring(cause)
        normal = NormalDist()
        return cls(cause, spreads=normal.pdf(normal.inv_cdf(share)) / (1 - share))


def list_causes(doubts: Iterable[Doubt]) -> str:
    """Give their causes, each once."""
    return " and ".join(dict.fromkeys(doubt.cause for doubt in doubts))


def find_bar(doubts: Iterable[Doubt]) -> str:
    """Give the causes for which nothing can be compared; empty if there is none."""
    return list_causes(doubt for doubt in doubts if math.isinf(doubt.spreads))


def keep_weighty(doubts: Iterable[Doubt], spread: Vector | float, least: float) -> list[Doubt]:
    """Keep those that explain at least so many SDs between cells; ``spread`` is each measure's."""
    return [
        doubt
        for doubt in doubts
        if np.sqrt(np.mean(np.square(doubt.shift / spread))) + doubt.spreads >= least
    ]


def find_reach(doubts: Iterable[Doubt], spread: float) -> float:
    """Give how far they may together move one measure, whose SD between cells is ``spread``."""
    return math.hypot(*(float(np.max(one.shift)) + one.spreads * spread for one in doubts))
