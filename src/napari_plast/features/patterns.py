"""The pattern network's answers as a feature set. Importing this module loads no network."""

from dataclasses import dataclass
from functools import cache
from hashlib import sha256
from typing import TYPE_CHECKING

import numpy as np

from napari_plast.arrays import Matrix
from napari_plast.patterns.compartments import COMPARTMENTS, NOT_YEAST
from napari_plast.patterns.weights import CLASSIFIER, EMBEDDING
from napari_plast.settings.features import FeatureSettings

if TYPE_CHECKING:
    from napari_plast.features.interface import Rows, Subjects
    from napari_plast.imaging.cells import Cells
    from napari_plast.imaging.prepared import PreparedField

EMBEDDED = tuple(f"pattern_embedding_{index:02}" for index in range(EMBEDDING))
PROBABILITIES = tuple(
    f"probability_{name.replace(' ', '_')}" for name in (*COMPARTMENTS, NOT_YEAST)
)
ANSWERED = (*PROBABILITIES, "pattern_blur")
"""The columns of `compartments.ANSWERS`. Projects of release 0.2.0 lack the last."""


@dataclass(frozen=True)
class PatternFeatures:
    """Each cell's embedding, which enters profiles, and its other answers, which do not."""

    name: str = "patterns"
    rows: "Rows" = "cell"
    columns: tuple[str, ...] = EMBEDDED + ANSWERED
    markers: tuple[str, ...] = ()

    @property
    def version(self) -> str:
        """Changes with the network's weights."""
        return f"2-{_hash_weights()}"

    def choose_for_profiles(self, settings: FeatureSettings) -> tuple[bool, ...]:
        """See `FeatureSet`."""
        return tuple(column in EMBEDDED for column in self.columns)

    def measure(self, fields: "Subjects") -> list[Matrix]:
        """See `FeatureSet`. Fields go one by one, as batching alters the network's rounding."""
        return [self.measure_one(*subject) for subject in fields]

    def measure_one(self, field: "PreparedField", cells: "Cells | None") -> Matrix:
        """Give a row for each kept cell."""
        from napari_plast.patterns.reading import read_cells

        if cells is None or not len(cells.table.kept):
            return np.empty((0, len(self.columns)), np.float32)
        found = read_cells(field, cells)
        return np.hstack([found.embedding, found.answers])


@cache
def _hash_weights() -> str:
    return sha256(CLASSIFIER.read_bytes()).hexdigest()[:12]
