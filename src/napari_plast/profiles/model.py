"""The model that turns cells into profiles."""

import io
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from napari_plast.arrays import Mask, Matrix, Vector
from napari_plast.profiles.cells import ProteinCells
from napari_plast.profiles.search import scale_to_unit

FIXED_COST = 0.001
PAPER_COSTS = (0.001, 0.01, 0.1, 1.0, 10.0, 100.0)

ControlLimits = Mapping[str, Vector]
"""The most brightness and peak that an untagged strain explains; see `trust.get_control_limits`."""

SPREAD = 4.0
"""The scale of a model with a pattern embedding.

A cell's embedding has this length, and the other features are scaled so that the cells of one
protein scatter this far.
"""

# In a profile the embedding has length 1. The other features together have length 0 at the screen's
# average, 0.7 at this distance from it, and never more than 1.
_FAR = 1.3


def _nothing() -> Matrix:
    return np.zeros((0, 0), np.float32)


@dataclass(frozen=True, eq=False)
class ProfileModel:
    """What was learnt from a screen, and all that is needed to profile more cells.

    Attributes
    ----------
    coordinates
        The features that vary, as positions among the profile features.
    centre, scale, limit
        A feature's z-score is cut off at ``limit``.
    origin
        The average protein, in those z-scores.
    plates, offsets
        What is taken off the cells of each plate.
    transform
        Whitens, and weakens the directions in which plates differ; empty if it does neither.
    reference, costs
        The SVM's reference cells and the costs it tries; empty for the other methods.
    control_plates, control_limits
        See `control`.
    anchored
        Which coordinates are the pattern embedding. Its origin and scale are built in, not the
        screen's, so it means the same in every screen. Empty if there is none.
    """

    coordinates: NDArray[np.intp]
    centre: Vector
    scale: Vector
    limit: Vector
    origin: Vector
    plates: NDArray[np.str_] = field(default_factory=lambda: np.zeros(0, str))
    offsets: Matrix = field(default_factory=_nothing)
    transform: Matrix = field(default_factory=_nothing)
    reference: Matrix = field(default_factory=_nothing)
    costs: Vector = field(default_factory=lambda: np.zeros(0))
    control_plates: NDArray[np.str_] = field(default_factory=lambda: np.zeros(0, str))
    control_limits: Matrix = field(default_factory=_nothing)
    anchored: Mask = field(default_factory=lambda: np.zeros(0, bool))

    @property
    def control(self) -> ControlLimits:
        """What the untagged control explains; empty if there is none."""
        return dict(zip(self.control_plates.tolist(), self.control_limits, strict=True))

    def profile(self, cells: ProteinCells) -> Vector:
        """Give the protein's profile."""
        return self.profile_rows(self.standardise(cells.in_fixed_order()))

    def profile_rows(self, rows: Matrix) -> Vector:
        """Give the profile of rows that `standardise` gave."""
        if self.reference.size:
            return scale_to_unit(self._separate(self._apply_transform(rows)))
        return self._join(self._apply_transform(rows.mean(axis=0)), len(rows))

    def cell_profiles(self, cells: ProteinCells) -> Matrix:
        """Give each row's own profile."""
        rows = self._apply_transform(self.standardise(cells))
        if self.reference.size:
            normals = np.array([self._separate(row[None]) for row in rows])
            return scale_to_unit(normals.reshape(rows.shape))
        return self._join(rows, 1)

    def standardise(self, cells: ProteinCells) -> Matrix:
        """Give the rows as z-scores about the average protein, less their plate's offset."""
        rows = self.standardise_values(cells.fill_gaps())
        if self.plates.size:
            for plate in np.flatnonzero(np.isin(self.plates, cells.plates)):
                rows[cells.plates == self.plates[plate]] -= self.offsets[plate]
        return rows

    def standardise_values(self, values: Matrix) -> Matrix:
        """As `standardise`, for no plate. What a protein has no value of counts as average."""
        rows = values.take(self.coordinates, axis=1) - self.centre
        rows /= self.scale
        rows.clip(-self.limit, self.limit, out=rows)
        rows -= self.origin
        rows[np.isnan(rows)] = 0
        return np.asarray(rows, np.float32)

    def to_bytes(self) -> bytes:
        """Give the model as an npz file."""
        buffer = io.BytesIO()
        np.savez(buffer, **vars(self))
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> "ProfileModel":
        """Read what `to_bytes` wrote."""
        with np.load(io.BytesIO(data), allow_pickle=False) as arrays:
            return cls(**arrays)

    def _apply_transform(self, rows: Matrix) -> Matrix:
        return rows @ self.transform if self.transform.size else rows

    def _join(self, rows: Matrix, cells: int) -> Matrix:
        """Join the embedding and the other features in a unit vector, at least half embedding."""
        if not self.anchored.any():
            return scale_to_unit(rows)
        pattern, detail = rows * self.anchored, rows * ~self.anchored
        length = np.linalg.norm(detail, axis=-1, keepdims=True)
        # The mean of a few cells lies far from the average by chance alone.
        far = np.hypot(_FAR, 2 * SPREAD / np.sqrt(cells))
        return scale_to_unit(scale_to_unit(pattern) + detail / np.hypot(length, far))

    def _separate(self, rows: Matrix) -> Vector:
        """The normal of the plane between these cells and the reference cells."""
        from sklearn.svm import SVC

        cells = np.vstack([rows, self._apply_transform(self.reference)]).astype(np.float64)
        is_own = np.arange(len(cells)) < len(rows)
        products = cells @ cells.T
        best, normal = -1.0, rows.mean(axis=0)
        for cost in self.costs:
            svm = SVC(C=cost, kernel="precomputed", class_weight="balanced", tol=0.01)
            svm.fit(products, is_own)
            accuracy = 1 if len(self.costs) == 1 else np.mean(svm.predict(products) == is_own)
            if accuracy > best:
                best, normal = accuracy, svm.dual_coef_[0] @ cells[svm.support_]
            if accuracy == 1:
                break
        return np.asarray(normal, np.float32)
