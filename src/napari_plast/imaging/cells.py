"""A field's cells, ready to be measured."""

from dataclasses import dataclass
from enum import IntEnum, StrEnum
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from napari_plast.arrays import Image, Labels
from napari_plast.imaging.outlines import SpotEdit

if TYPE_CHECKING:
    from napari_plast.imaging.objects import Objects


class Region(IntEnum):
    """The three parts of a cell. The cytoplasm is the boundary with the inner part."""

    OUTSIDE = 0
    NUCLEUS = 1
    BOUNDARY = 2
    INNER = 3


class Reason(StrEnum):
    """Why a cell was dropped. Where several hold, the first of these is given."""

    USER = "excluded by the user"
    BLANK = "in a blank field"
    EDGE = "at the edge"
    PIECES = "in pieces"
    DEAD = "dead"
    SMALL = "too small"
    LARGE = "too large"
    IRREGULAR = "irregular shape"
    BLURRED = "out of focus"
    NO_NUCLEUS = "no nucleus"
    SATURATED = "saturated"


MOST_SATURATED = 0.3
"""A sample that lost this share of its cells to saturation gets no verdict: they may be the very
cells that responded."""

REASON_TYPE = np.dtype(f"U{max(map(len, Reason))}")


@dataclass(frozen=True, eq=False)
class CellTable:
    """One entry per cell, kept or dropped, by rising id.

    Attributes
    ----------
    cell
        The mother's id.
    y, x, area
        The centre and size, in pixels of the signal.
    bud_share
        The bud's share of the area; 0 with no bud.
    confidence
        How sure the segmenter was of the cell, from 0 to 1; NaN where it does not say.
    brightness, peak
        The mean signal above the background and its smoothed maximum, in the camera's units.
    noise
        The standard deviation of the field's background, in the same units.
    plane
        The plane of a Z-stack in which the cell was measured, from 1; NaN for a flat image or a
        projection.
    reason
        Why the cell was dropped; empty if it was kept.
    """

    cell: NDArray[np.int32]
    y: NDArray[np.float64]
    x: NDArray[np.float64]
    area: NDArray[np.int64]
    bud_share: NDArray[np.float64]
    confidence: NDArray[np.float64]
    brightness: NDArray[np.float64]
    peak: NDArray[np.float64]
    noise: NDArray[np.float64]
    plane: NDArray[np.float64]
    reason: NDArray[np.str_]

    @property
    def kept(self) -> NDArray[np.int32]:
        """The ids of the cells that passed quality control."""
        return np.asarray(self.cell[self.reason == ""])


@dataclass(frozen=True, eq=False)
class Cells:
    """A field's cells and channels, all in the coordinates of the signal.

    Attributes
    ----------
    signal, dna
        With the background subtracted, never negative, not yet normalised per cell.
    labels
        Mother and bud under the mother's id.
    bodies
        Mother and bud apart.
    regions
        A `Region` for each pixel. No pixel is `Region.NUCLEUS` where ``dna`` is None.
    diameter
        The screen's typical cell diameter in pixels, which all lengths follow.
    objects
        The pixels of ``labels``, by cell.
    missed
        About how many more cells the field shows that have no outline.
    spot_edits
        The spots that the user has added or removed.
    """

    signal: Image
    dna: Image | None
    labels: Labels
    bodies: Labels
    regions: NDArray[np.uint8]
    table: CellTable
    diameter: float
    objects: "Objects"
    missed: int = 0
    spot_edits: tuple[SpotEdit, ...] = ()
