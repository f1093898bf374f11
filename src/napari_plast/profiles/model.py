"""The model that turns cells into profiles."""

import io
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from napari_plast.arrays import Matrix, Vector
from napari_plast.errors import PlastError
from napari_plast.profiles.cells import ProteinCells
from napari_plast.profiles.search import scale_to_unit
from napari_plast.settings.profiles import ProfileSettings


@dataclass(frozen=True, eq=False)
class ProfileModel:
    """What was learnt from a screen, and all that is needed to profile more cells."""

    coordinates: NDArray[np.intp]
    centre: Vector
    scale: Vector

    def profile(self, cells: ProteinCells) -> Vector:
        """Give the protein's profile."""
        return scale_to_unit(self._standardise(cells).mean(axis=0))

    def cell_profiles(self, cells: ProteinCells) -> Matrix:
        """Give each row's own profile."""
        return scale_to_unit(self._standardise(cells))

    def _standardise(self, cells: ProteinCells) -> Matrix:
        values = cells.fill_gaps()[:, self.coordinates]
        return np.nan_to_num((values - self.centre) / self.scale).astype(np.float32)

    def to_bytes(self) -> bytes:
        """Give the model as an npz file."""
        buffer = io.BytesIO()
        np.savez(buffer, **vars(self))
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> "ProfileModel":
        """Read what `to_bytes` wrote."""
        with np.load(io.BytesIO(data)) as arrays:
            return cls(**arrays)


def fit_model(
    read_proteins: Callable[[], Iterable[ProteinCells]],
    settings: ProfileSettings,
    labels: Mapping[str, str] | None = None,
) -> ProfileModel:
    """Learn the scaling of features from a screen."""
    means = [cells.fill_gaps().mean(axis=0, dtype=float) for cells in read_proteins() if len(cells)]
    if not means:
        raise PlastError("No protein has a kept cell, so there is nothing to profile.")
    values = np.ma.masked_invalid(means)
    scale = values.std(axis=0).filled(0)
    columns = np.flatnonzero(scale > 0) if scale.any() else np.arange(len(scale))
    centre = values.mean(axis=0).filled(0)
    return ProfileModel(columns, centre[columns], np.where(scale > 0, scale, 1)[columns])
