"""What segmentation finds and the user corrects."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from napari_plast.arrays import Labels


class SpotEdit(NamedTuple):
    """A spot that the user added or removed, in the signal's pixels and its file's planes, from 0.

    ``z`` is -1 if the edit was made on a flat view of a stack, such as its projection. ``pixels``
    identifies its plane by content, so that the edit survives a new name or number for that.
    ``down`` and ``right`` are its channel's shift at the time, so that it survives another shift.
    """

    y: int
    x: int
    z: int
    channel: str
    is_added: bool
    pixels: str = ""
    down: int = 0
    right: int = 0


@dataclass(frozen=True, eq=False)
class Outlines:
    """A field's bodies and nuclei, each in the raw coordinates of the channel it was drawn on.

    Attributes
    ----------
    bodies
        Mothers and buds apart, on the ``cell`` channel (with none, on the ``nucleus`` channel;
        with neither, on the ``signal``).
    nuclei
        On the ``nucleus`` channel; None where there is none.
    links
        Each bud's mother. A cell goes by its mother's id.
    verdicts
        The user's decision on a cell, which overrules quality control: True keeps, False excludes.
    confidence
        From 0 to 1, for the bodies whose segmenter gave one.
    by_hand
        The bodies that the user has drawn or reshaped.
    mended
        In a movie, the bodies that were redrawn to agree with the frames before and after.
    diameter, is_foreign
        Only for outlines found in the signal: the cells' typical width, and whether the field seems
        to show something other than budding yeast.
    spots
        The spots that the user added or removed, oldest first.
    """

    bodies: Labels
    nuclei: Labels | None = None
    links: Mapping[int, int] = field(default_factory=dict)
    verdicts: Mapping[int, bool] = field(default_factory=dict)
    confidence: Mapping[int, float] = field(default_factory=dict)
    by_hand: frozenset[int] = frozenset()
    mended: frozenset[int] = frozenset()
    diameter: float | None = None
    is_foreign: bool = False
    spots: tuple[SpotEdit, ...] = ()


Shift = tuple[int, int]
"""Whole pixels (down, right) by which a channel is moved to lie on the signal."""


@dataclass(frozen=True)
class Shifts:
    """The shift of each channel. ``markers`` holds a (key, shift) pair for each that is shifted."""

    cell: Shift = (0, 0)
    nucleus: Shift = (0, 0)
    markers: tuple[tuple[str, Shift], ...] = ()

    def get(self, key: str) -> Shift:
        """Give the shift of the channel with this key."""
        return {"cell": self.cell, "nucleus": self.nucleus, **dict(self.markers)}.get(key, (0, 0))

    def scale(self, down: float, across: float) -> "Shifts":
        """Give them for an image that is enlarged by these factors."""

        def scale(shift: Shift) -> Shift:
            return round(shift[0] * down), round(shift[1] * across)

        markers = tuple((key, scale(shift)) for key, shift in self.markers)
        return Shifts(scale(self.cell), scale(self.nucleus), markers)

    def with_shifts(self, shifts: Mapping[str, Shift]) -> "Shifts":
        """Give these with some replaced, by the channels' keys."""
        every = {"cell": self.cell, "nucleus": self.nucleus, **dict(self.markers), **shifts}
        cell, nucleus = every.pop("cell"), every.pop("nucleus")
        return Shifts(cell, nucleus, tuple(sorted(one for one in every.items() if any(one[1]))))
