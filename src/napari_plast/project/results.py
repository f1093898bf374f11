"""What measuring one field gives."""

import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np

from napari_plast.arrays import Matrix
from napari_plast.imaging.outlines import Shifts


@dataclass(frozen=True, eq=False)
class FieldResult:
    """One field's stored result.

    Attributes
    ----------
    outline_key, key
        What the automatic outlines, and all the rest, were made from.
    correction
        The key of the correction that was applied; empty if none.
    error
        Why the field failed; empty if it did not.
    cells
        The columns of a `CellTable`, with None for NaN. Empty unless cells were outlined.
    outlines
        The automatic outlines, encoded.
    features
        A row for each kept cell, or one for the whole field.
    """

    field: str
    outline_key: str = ""
    key: str = ""
    correction: str = ""
    error: str = ""
    notes: tuple[str, ...] = ()
    shifts: Shifts = dataclasses.field(default_factory=Shifts)
    cells: dict[str, list[Any]] = dataclasses.field(default_factory=dict)
    outlines: bytes | None = None
    features: Matrix = dataclasses.field(default_factory=lambda: np.empty((0, 0), np.float32))
