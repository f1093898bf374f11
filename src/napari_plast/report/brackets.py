"""Brackets over a comparison's samples, each with its P or with why there is none."""

from dataclasses import dataclass, replace
from textwrap import fill

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.transforms import ScaledTranslation

from napari_plast.analysis.comparison import find_withheld
from napari_plast.project.search.queries import name_samples
from napari_plast.report.style import SMALL, Theme, literal

ROOMY = 6
"""With more samples than this, their labels stand upright."""
# In points: a line of text, the room under it, and the most that all brackets may take.
_LINE, _CLEARANCE, _TALLEST = 9.5, 7.0, 190.0
# About how many letters fit across a plot of one column, and of two.
_NARROW, _WIDE = 26, 80
# A bracket's legs, as a share of the plot's height.
_LEG = 0.02


@dataclass(frozen=True)
class Bracket:
    """From a reference's place to a sample's, ``height`` points above the plot."""

    start: int
    end: int
    text: str
    height: float = 0.0
    is_upright: bool = False

    @property
    def top(self) -> float:
        """The height of the top of its text, unless that stands upright."""
        return self.height + _CLEARANCE + _LINE * len(self.text.splitlines())


def arrange_brackets(table: pd.DataFrame, prefix: str) -> list[Bracket]:
    """Stack the brackets of a comparison's rows, the shortest lowest, so that none covers another.

    Where the stack would dwarf the plot, each text stands over its own sample with no bracket.
    """
    places = {name: at for at, name in enumerate(name_samples(table))}
    letters = (_NARROW if len(table) <= 2 else _WIDE) / len(table)
    brackets = []
    for at, row in enumerate(table.to_dict("records")):
        start = places.get(row["reference"], at)
        reason = find_withheld(row["note"])
        # With one replicate of each sample there was no P to withhold, as the key says.
        if table["replicates"].max() == 1 and row["effect_type"]:
            reason = ""
        withheld = fill(reason, max(22, round(letters * abs(at - start))))
        if text := f"{prefix} = {row['p_adjusted']:.2g}" if row["p"] >= 0 else withheld:
            brackets.append(Bracket(start, at, text))
    # Where many brackets lie side by side, their texts stand upright so that they do not collide.
    if len(table) > ROOMY and not any(one.height for one in _stack(brackets, float("inf"))):
        return [replace(one, is_upright=True) for one in brackets]
    stacked = _stack(brackets, letters)
    if max((one.top for one in stacked), default=0) <= _TALLEST:
        return stacked
    return [replace(one, start=one.end, is_upright=True) for one in brackets]


def draw_brackets(axes: Axes, brackets: list[Bracket], theme: Theme) -> None:
    """Draw them above the axes, where they stay whatever the zoom."""
    for one in brackets:
        lift = ScaledTranslation(0, one.height / 72, axes.figure.dpi_scale_trans)
        along = axes.get_xaxis_transform() + lift
        if one.start != one.end:
            ends = [(one.start, 1.0), (one.start, 1 + _LEG), (one.end, 1 + _LEG), (one.end, 1.0)]
            line = LineCollection(
                [ends], color=theme.ink, lw=0.7, transform=along, clip_on=False, gid="bracket"
            )
            axes.add_collection(line, autolim=False)
        axes.text(
            (one.start + one.end) / 2,
            1 + 1.4 * _LEG,
            "\n".join(literal(line, len(line)) for line in one.text.splitlines()),
            transform=along,
            rotation=90 if one.is_upright else 0,
            ha="center",
            va="bottom",
            color=theme.ink,
            size=SMALL,
        )


def _stack(brackets: list[Bracket], letters: float) -> list[Bracket]:
    """Lift each bracket above the shorter ones that it or its text would overlap.

    ``letters`` is how many fit between two neighbouring samples.
    """
    placed: list[tuple[float, float, Bracket]] = []
    for one in sorted(brackets, key=lambda one: abs(one.end - one.start)):
        half = max(abs(one.end - one.start), max(map(len, one.text.splitlines())) / letters) / 2
        left, right = (one.start + one.end) / 2 - half, (one.start + one.end) / 2 + half
        under = (other.top for low, high, other in placed if low <= right and left <= high)
        placed.append((left, right, replace(one, height=max(under, default=0.0))))
    return [one for *_, one in placed]
