"""The space in which cells are compared while classes are taught."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from napari_plast.arrays import Indices, Matrix, Vector
from napari_plast.profiles.learning import describe_robustly
from napari_plast.profiles.search import scale_to_unit

# In SDs. One wild value must not decide a cell's class.
_LIMIT = 4.0


@dataclass(frozen=True)
class Block:
    """Features of one kind. A block's influence is set by its weight, not by its number of columns.

    Attributes
    ----------
    columns
        Their positions in a row of features.
    weight
        The typical distance of a cell from the average cell in this block, once it is scaled.
    is_embedding
        Whether they share one scale, as a network's do. Others are each scaled by their own SD.
    """

    columns: Indices
    weight: float = 1.0
    is_embedding: bool = False


@dataclass(frozen=True, eq=False)
class Space:
    """How each feature is centred, cut off at ``reach`` from there, and multiplied by ``gain``.

    The space of profiles would not do. It leaves out shape and brightness, and it weakens the ways
    in which the cells of one sample differ, which is what a phenotype often is.
    """

    centre: Vector
    reach: Vector
    gain: Vector

    @classmethod
    def fit(cls, features: Matrix, blocks: Sequence[Block]) -> "Space":
        """Learn it from some cells. A feature in no block, or that does not vary, is not used."""
        values = np.where(np.isfinite(features), features, np.nan)
        is_known = ~np.isnan(values).all(axis=0)
        centre, sd, gain = np.zeros((3, values.shape[1]), np.float32)
        centre[is_known], sd[is_known] = describe_robustly(values[:, is_known], _LIMIT)
        for block in blocks:
            used = block.columns[sd[block.columns] > 1e-6 * np.abs(centre[block.columns])]
            if len(used):
                spread = np.sqrt(np.mean(sd[used] ** 2)) if block.is_embedding else sd[used]
                gain[used] = block.weight / (spread * np.sqrt(len(used)))
        return cls(centre, _LIMIT * sd, gain)

    def scale(self, features: Matrix) -> Matrix:
        """Give each cell's offset from the average cell. A missing value counts as average."""
        rows = np.asarray(features - self.centre, np.float32)
        rows[~np.isfinite(rows)] = 0
        rows.clip(-self.reach, self.reach, out=rows)
        rows *= self.gain
        return rows

    def place(self, features: Matrix) -> Matrix:
        """Give each cell's direction from the average cell, which is what classes go by."""
        return scale_to_unit(self.scale(features))
