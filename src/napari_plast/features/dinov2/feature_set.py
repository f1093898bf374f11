"""DINOv2's embedding as a feature set. Importing this module loads no network."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np

from napari_plast.arrays import Matrix
from napari_plast.features.dinov2.weights import open_transformer, require_weights
from napari_plast.settings.features import FeatureSettings

if TYPE_CHECKING:
    from napari_plast.imaging.cells import Cells
    from napari_plast.imaging.prepared import PreparedField


@dataclass(frozen=True)
class Dinov2Features:
    """What the network sees in the signal of each cell, or of each whole field."""

    rows: Literal["cell", "field"]
    version: int = 1
    columns: tuple[str, ...] = tuple(f"dinov2_embedding_{index:03}" for index in range(384))
    markers: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        """Cells and whole fields cannot be compared, so they are stored under different names."""
        return "dinov2" if self.rows == "cell" else "dinov2-field"

    def choose_for_profiles(self, settings: FeatureSettings) -> tuple[bool, ...]:
        """See `FeatureSet`."""
        return (True,) * len(self.columns)

    def measure(self, fields: "Sequence[tuple[PreparedField, Cells | None]]") -> list[Matrix]:
        """See `FeatureSet`."""
        from napari_plast.features.dinov2.embedding import embed_cells, embed_field

        network = open_transformer(require_weights())
        # Without outlines, taking the background away would also take a protein that fills a cell.
        found = (
            embed_cells(network, cells) if cells else embed_field(network, field.raw.signal)
            for field, cells in fields
        )
        return [np.array(rows, np.float32).reshape(-1, len(self.columns)) for rows in found]
