"""Everything, beside a field's own files, that decides its result."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict

from napari_plast.arrays import Mask, Matrix
from napari_plast.errors import PlastError
from napari_plast.features.interface import FeatureSet
from napari_plast.features.natural_set import NaturalMeasures
from napari_plast.features.patterns import ANSWERED, EMBEDDED, PatternFeatures
from napari_plast.features.sets import choose_feature_sets
from napari_plast.imaging.outlines import Shifts
from napari_plast.model import Field, Role, is_marker, list_channels
from napari_plast.project.digests import digest
from napari_plast.settings import FeatureSettings, Settings
from napari_plast.settings.imaging import Organism
from napari_plast.settings.inputs import InputSettings, ReadSettings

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
    markers: tuple[str, ...] = ()

    @classmethod
    def describe(cls, features: FeatureSet) -> "StoredSet":
        """Give what is remembered of a set."""
        return cls(**{name: getattr(features, name) for name in cls.model_fields})

    @cached_property
    def key(self) -> str:
        """A key that two sets share only if their values can be compared."""
        # A marker's columns are renamed when another marker joins it, and hold the same values.
        return digest(self.name, self.version, () if self.markers else self.columns)


class FeatureColumns(_Stored):
    """What a row of stored numbers is: of what, and the columns of which sets side by side."""

    rows: Literal["cell", "field", "protein"]
    sets: tuple[StoredSet, ...]
    in_profile: tuple[bool, ...]

    @classmethod
    def describe(cls, sets: Sequence[FeatureSet], settings: FeatureSettings) -> "FeatureColumns":
        """Give the columns of some sets, with those that these settings put into profiles."""
        used = tuple(flag for one in sets for flag in one.choose_for_profiles(settings))
        return cls(rows=sets[0].rows, sets=tuple(map(StoredSet.describe, sets)), in_profile=used)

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
        """The names of the columns that enter profiles."""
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
        """Give the pattern network's answers among rows of features; no column if none."""
        return rows[:, self._answer_columns]

    @cached_property
    def _answer_columns(self) -> list[int]:
        return [
            at for at, name in enumerate(self.columns) if self.has_patterns and name in ANSWERED
        ]

    @property
    def is_imported(self) -> bool:
        """Whether the features were measured elsewhere."""
        return self.sets[0].name == IMPORTED


class Calibration(_Stored):
    """What is found once for a folder: organism, cell diameter, and each plate's channel shifts.

    Attributes
    ----------
    diameter, pixel_size
        The diameter is in pixels of that size, the commonest among the fields that state theirs.
    shifts, other_shifts
        Each plate's commonest shifts, and by their ids those of the fields that differ from them.
    is_diameter_open
        The sample showed no cells, so each field that has any is measured at their own size.
    unsure_shifts
        The keys of the channels whose shifts the images did not show.
    key, marker_key
        Digests of the files and settings that it was found from, and that the markers' shifts
        were. It is found again when they change.
    has_cells
        Whether its cells can be outlined, or else its fields are measured whole.
    around_nuclei
        No channel shows the cells' edges, so outlines are discs or rings.
    """

    key: str = ""
    organism: Organism = "budding-yeast"
    diameter: float = 30.0
    is_diameter_open: bool = False
    pixel_size: float | None = None
    shifts: dict[str, Shifts] = {}
    other_shifts: dict[str, Shifts] = {}
    unsure_shifts: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    marker_key: str = ""
    marker_notes: tuple[str, ...] = ()
    has_cells: bool = True
    around_nuclei: bool = False

    def get_diameter(self, pixel_size: float | None) -> float:
        """Give the cell diameter in pixels of this size, if it is known."""
        if not pixel_size or not self.pixel_size:
            return self.diameter
        zoom = self.pixel_size / pixel_size
        # No two objectives differ this much, so a file is wrong. Believing it could take hours.
        if not 1 / _MOST_ZOOM <= zoom <= _MOST_ZOOM:
            return self.diameter
        return self.diameter if abs(zoom - 1) < _SAME_PIXELS else round(zoom * self.diameter, 1)

    def borrow_shifts(self, first: "Calibration | None") -> Shifts:
        """Give the shifts to take where the evidence is weak: the first folder's, at its scale."""
        if first is None or first.diameter != self.diameter:
            return Shifts()
        return first.usual_shifts

    @property
    def usual_shifts(self) -> Shifts:
        """The commonest shifts of the cell channel and the nuclei."""
        return replace(next(iter(self.shifts.values()), Shifts()), markers=())

    def get_shifts(self, field: Field | None) -> Shifts:
        """Give the channel shifts of a field, or of images that are in no folder."""
        usual = self.shifts.get(field.plate if field else "", Shifts())
        return self.other_shifts.get(field.id, usual) if field else usual

    def with_shifts(self, fields: Collection[Field], shifts: Mapping[str, Shifts]) -> Self:
        """Give it with the shifts of a folder's fields, by their ids."""
        usual: dict[str, Shifts] = {}
        for (plate, own), _ in Counter((f.plate, shifts[f.id]) for f in fields).most_common():
            usual.setdefault(plate, own)
        others = {f.id: shifts[f.id] for f in fields if shifts[f.id] != usual[f.plate]}
        return self.model_copy(update={"shifts": usual, "other_shifts": others})


class FolderRecipe(_Stored):
    """How the fields of one folder are read and outlined: its own settings, and what was found."""

    settings: Settings
    calibration: Calibration = Calibration()

    def lend_calibration(self) -> Calibration:
        """Give its calibration with any typed shifts put in, for other images to fall back on."""
        found, typed = self.calibration.shifts or {"": Shifts()}, self.settings.alignment.shifts
        shifts = {plate: own.with_shifts(typed) for plate, own in found.items()}
        return self.calibration.model_copy(update={"shifts": shifts})


class Recipe(_Stored):
    """How a project's results are made.

    Attributes
    ----------
    settings
        Those that its folders share, with the first folder's own options.
    roles, markers
        The roles of the channels that any field has, and the keys of those that are markers.
    folders
        By their numbers. An imported table has none.
    is_converted
        Whether an earlier release measured the results, which new measurements must not join.
    """

    settings: Settings
    features: FeatureColumns
    roles: tuple[Role, ...] = ()
    markers: tuple[str, ...] = ()
    folders: dict[int, FolderRecipe] = {}
    is_converted: bool = False

    @classmethod
    def choose(cls, folders: Mapping[int, FolderRecipe], fields: Collection[Field]) -> "Recipe":
        """Give the recipe for the fields of some folders. The first says what they show."""
        first = next(iter(folders.values()))
        settings, calibration = first.settings, first.calibration
        roles = {channel.role for field in fields for channel in field.channels}
        is_yeast = calibration.organism == "budding-yeast"
        markers = tuple(filter(is_marker, list_channels(fields)))
        sets = choose_feature_sets(
            settings, calibration.has_cells, Role.NUCLEUS in roles, is_yeast, markers
        )
        return cls(
            settings=_forget_input(settings),
            features=FeatureColumns.describe(sets, settings.features),
            roles=tuple(role for role in Role if role in roles),
            markers=markers,
            folders={
                number: one.model_copy(update={"settings": _forget_input(one.settings)})
                for number, one in folders.items()
            },
        )

    def with_folder(self, folder: FolderRecipe) -> "Recipe":
        """Give the recipe that measures other images alike, as its only folder, number 0."""
        return self.model_copy(update={"folders": {0: folder}})

    def get_read(self, folder: int) -> ReadSettings:
        """Give the plane and time point at which a folder's fields were read."""
        return self.folders[folder].settings.read

    @property
    def organism(self) -> Organism:
        """What the cells are, which is the same in every folder."""
        first = next(iter(self.folders.values()), None)
        return first.calibration.organism if first else "budding-yeast"

    @property
    def has_cells(self) -> bool:
        """Whether cells are outlined, or else whole fields measured."""
        return self.features.rows == "cell"

    @property
    def seeks_in_signal(self) -> bool:
        """Whether yeast is sought in the signal, for want of any other channel or of masks."""
        has_guide = {Role.CELL, Role.NUCLEUS, Role.MASK}.intersection(self.roles)
        is_chosen = self.settings.segmentation.segmenter == "signal"
        return self.has_cells and bool(self.folders) and not has_guide and not is_chosen

    @property
    def has_true_outlines(self) -> bool:
        """Whether outlines follow a cell channel or masks, and not the nuclei or the signal."""
        if any(one.calibration.around_nuclei for one in self.folders.values()):
            return False
        is_guessed = self.settings.segmentation.segmenter in ("nuclei", "signal")
        return Role.MASK in self.roles or (Role.CELL in self.roles and not is_guessed)

    @property
    def shows_yeast(self) -> bool:
        """Whether it has images of budding yeast, which the built-in reference can read."""
        return not self.features.is_imported and self.organism == "budding-yeast"

    def require_feature_sets(self) -> dict[str, FeatureSet]:
        """Give the sets to measure by their keys. They must be comparable with the stored ones."""
        sets = choose_feature_sets(
            self.settings, self.has_cells, Role.NUCLEUS in self.roles, markers=self.markers
        )
        known = {(one.name, one.version): one for one in sets}
        # Release 0.2.0 counted spots in another way. They enter no profile, so new images can still
        # be searched against its projects.
        known.setdefault((NaturalMeasures.name, 1), NaturalMeasures())
        if any((stored.name, stored.version) not in known for stored in self.features.sets):
            raise PlastError(
                "This project's features were not measured by this version of napari-plast, so "
                "new measurements cannot join them; run the screen again."
            )
        return {stored.key: known[stored.name, stored.version] for stored in self.features.sets}


def _forget_input(settings: Settings) -> Settings:
    """Drop the input's settings: the list of fields covers them, and their paths may change."""
    return settings.model_copy(update={"input": InputSettings()})
