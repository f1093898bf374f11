"""Everything, beside a field's own files, that decides its result."""

from collections.abc import Collection
from functools import cached_property
from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict

from napari_plast.arrays import Mask, Matrix
from napari_plast.errors import PlastError
from napari_plast.features.patterns import EMBEDDED, PROBABILITIES, PatternFeatures
from napari_plast.features.sets import FeatureSet, choose_feature_sets
from napari_plast.imaging.outlines import Shifts
from napari_plast.model import Field, Role
from napari_plast.project.store.stamps import digest
from napari_plast.settings import Settings
from napari_plast.settings.imaging import Organism
from napari_plast.settings.inputs import InputSettings

IMPORTED = "imported"
_MOST_ZOOM = 10
_SAME_PIXELS = 0.03


class _Stored(BaseModel):
    model_config = ConfigDict(frozen=True)


class StoredSet(_Stored):
    """A feature set as a project remembers it, whether or not this release can measure it."""

    name: str
    version: int | str
    columns: tuple[str, ...]

    @classmethod
    def describe(cls, features: FeatureSet) -> "StoredSet":
        """Give what is remembered of a set."""
        return cls(name=features.name, version=features.version, columns=features.columns)

    @cached_property
    def key(self) -> str:
        """Equal for two sets only if their values can be compared."""
        return digest(self.name, self.version, self.columns)


class FeatureColumns(_Stored):
    """What a row of stored numbers is: of what, and the columns of which sets side by side."""

    rows: Literal["cell", "field", "protein"]
    sets: tuple[StoredSet, ...]
    in_profile: tuple[bool, ...]

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """The columns of all sets."""
        return tuple(column for stored in self.sets for column in stored.columns)

    @property
    def keys(self) -> tuple[str, ...]:
        """The keys of all sets."""
        return tuple(stored.key for stored in self.sets)

    @property
    def profile_mask(self) -> Mask:
        """Which columns enter profiles."""
        return np.frombuffer(bytes(self.in_profile), np.bool_)

    @property
    def profile_columns(self) -> list[str]:
        """The names of those."""
        return [name for name, used in zip(self.columns, self.in_profile, strict=True) if used]

    @property
    def has_patterns(self) -> bool:
        """Whether the pattern network has read the cells."""
        return any(one.name == PatternFeatures.name for one in self.sets)

    @property
    def anchored(self) -> list[bool]:
        """Which of the columns that enter profiles are the pattern embedding."""
        return [self.has_patterns and name in EMBEDDED for name in self.profile_columns]

    def pick_probabilities(self, rows: Matrix) -> Matrix:
        """Give the pattern network's probabilities among rows of features; no column if none."""
        first = self.columns.index(PROBABILITIES[0]) if self.has_patterns else len(self.columns)
        return rows[:, first : first + len(PROBABILITIES)]

    @property
    def is_imported(self) -> bool:
        """Whether the features were measured elsewhere."""
        return self.sets[0].name == IMPORTED


class Calibration(_Stored):
    """What is found once for a screen: organism, cell diameter, and each plate's channel shifts.

    The diameter is in pixels of ``pixel_size``, the commonest among the fields that state theirs.
    ``around_nuclei`` tells that no channel shows the cells' edges, so outlines are discs or rings.
    """

    key: str = ""
    organism: Organism = "budding-yeast"
    diameter: float = 30.0
    pixel_size: float | None = None
    shifts: dict[str, Shifts] = {}
    notes: tuple[str, ...] = ()
    around_nuclei: bool = False

    def get_diameter(self, pixel_size: float | None) -> float:
        """Give the cell diameter in pixels of this size, if it is known."""
        if not pixel_size or not self.pixel_size:
            return self.diameter
        zoom = self.pixel_size / pixel_size
        # No two objectives differ so. One file is wrong, and to believe it would take hours.
        if not 1 / _MOST_ZOOM <= zoom <= _MOST_ZOOM:
            return self.diameter
        return self.diameter if abs(zoom - 1) < _SAME_PIXELS else round(zoom * self.diameter, 1)

    def get_shifts(self, plate: str) -> Shifts:
        """Give the channel shifts of a plate."""
        return self.shifts.get(plate, Shifts())

    def describe_for(self, field: Field) -> list[object]:
        """Give all of it that a field's outlines depend on, for their key."""
        shifts = self.get_shifts(field.plate)
        return [
            self.organism,
            self.diameter,
            self.get_diameter(field.spacing.pixel_size),
            bool(field.spacing.pixel_size),
            shifts.cell,
            shifts.nucleus,
        ]


class Recipe(_Stored):
    """How a project's results are made. ``roles`` are the channels that any field has."""

    settings: Settings
    features: FeatureColumns
    roles: tuple[Role, ...] = ()
    calibration: Calibration = Calibration()

    @classmethod
    def choose(
        cls, settings: Settings, has_cells: bool, roles: Collection[Role], calibration: Calibration
    ) -> "Recipe":
        """Give the recipe for a screen with these channels."""
        is_yeast = calibration.organism == "budding-yeast"
        sets = choose_feature_sets(settings.features, has_cells, Role.NUCLEUS in roles, is_yeast)
        features = FeatureColumns(
            rows=sets[0].rows,
            sets=tuple(map(StoredSet.describe, sets)),
            in_profile=tuple(
                used for one in sets for used in one.choose_for_profiles(settings.features)
            ),
        )
        return cls(
            settings=settings.model_copy(update={"input": InputSettings()}),
            features=features,
            roles=tuple(role for role in Role if role in roles),
            calibration=calibration,
        )

    @property
    def has_cells(self) -> bool:
        """Whether cells are outlined, or else whole fields measured."""
        return self.features.rows == "cell"

    @property
    def has_true_outlines(self) -> bool:
        """Whether outlines follow a cell channel or masks, and not the nuclei or the signal."""
        if self.calibration.around_nuclei:
            return False
        is_guessed = self.settings.segmentation.segmenter in ("nuclei", "signal")
        return Role.MASK in self.roles or (Role.CELL in self.roles and not is_guessed)

    @property
    def shows_yeast(self) -> bool:
        """Whether it has images of budding yeast, which the built-in reference can read."""
        return not self.features.is_imported and self.calibration.organism == "budding-yeast"

    def require_feature_sets(self) -> dict[str, FeatureSet]:
        """Give the sets to measure by their keys. They must be comparable with the stored ones."""
        sets = choose_feature_sets(
            self.settings.features, self.has_cells, Role.NUCLEUS in self.roles
        )
        known = {(one.name, one.version): one for one in sets}
        if any((stored.name, stored.version) not in known for stored in self.features.sets):
            raise PlastError(
                "This project's features were not measured by this version of napari-plast, so "
                "new measurements cannot join them; run the screen again."
            )
        return {stored.key: known[stored.name, stored.version] for stored in self.features.sets}
