"""Everything, beside a field's own files, that decides its result."""

from dataclasses import asdict
from functools import cache
from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict

from napari_plast.arrays import Mask
from napari_plast.errors import PlastError
from napari_plast.features.sets import FeatureSet, choose_features
from napari_plast.imaging.outlines import Shifts
from napari_plast.project.store.stamps import digest
from napari_plast.settings import Settings
from napari_plast.settings.inputs import InputSettings


@cache
def _as_mask(flags: tuple[bool, ...]) -> Mask:
    return np.array(flags)


class _Stored(BaseModel):
    model_config = ConfigDict(frozen=True)


class FeatureColumns(_Stored):
    """What the stored numbers are: a named, versioned set of columns, and what a row is."""

    name: str
    version: int
    rows: Literal["cell", "field", "protein"]
    columns: tuple[str, ...]
    in_profile: tuple[bool, ...]

    @property
    def profile_mask(self) -> Mask:
        """Which columns enter profiles."""
        return _as_mask(self.in_profile)

    @property
    def key(self) -> str:
        """Equal for two sets only if their values can be compared."""
        return digest(self.name, self.version, self.rows, self.columns)


class Calibration(_Stored):
    """What is found once for a screen: the cell diameter, and each plate's channel shifts."""

    key: str = ""
    diameter: float = 30.0
    shifts: dict[str, Shifts] = {}
    notes: tuple[str, ...] = ()


class Recipe(_Stored):
    """How a project's results are made."""

    settings: Settings
    features: FeatureColumns
    has_nucleus: bool = False
    calibration: Calibration = Calibration()

    @classmethod
    def choose(
        cls, settings: Settings, has_cells: bool, has_nucleus: bool, calibration: Calibration
    ) -> "Recipe":
        """Give the recipe for a screen with these channels."""
        features = choose_features(settings.features, has_cells, has_nucleus)
        return cls(
            settings=settings.model_copy(update={"input": InputSettings()}),
            features=FeatureColumns(**asdict(features)),
            has_nucleus=has_nucleus,
            calibration=calibration,
        )

    @property
    def has_cells(self) -> bool:
        """Whether cells are outlined, or else whole fields measured."""
        return self.features.rows == "cell"

    def get_shifts(self, plate: str) -> Shifts:
        """Give the channel shifts of a plate."""
        return self.calibration.shifts.get(plate, Shifts())

    def measures_like(self, other: "Recipe") -> bool:
        """Tell whether two recipes differ at most in what is done with the features."""
        later = {"profiles", "map"}
        return self.features.key == other.features.key and (
            self.settings.model_dump(exclude=later) == other.settings.model_dump(exclude=later)
        )

    def require_features(self) -> FeatureSet:
        """Give the features to measure, which must be comparable with the stored ones."""
        features = choose_features(self.settings.features, self.has_cells, self.has_nucleus)
        if (features.name, features.version) != (self.features.name, self.features.version):
            raise PlastError(
                "This project's features were not measured by this version of napari-plast, so "
                "new measurements cannot join them; run the screen again."
            )
        return features
