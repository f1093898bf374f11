"""Named, versioned sets of features. Importing this module loads no compiler."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from napari_plast.arrays import Matrix
from napari_plast.features import columns
from napari_plast.features.dinov2.feature_set import Dinov2Features
from napari_plast.features.interface import FeatureSet, Rows, Subjects
from napari_plast.features.marker_set import describe_marker
from napari_plast.features.natural_set import NaturalMeasures
from napari_plast.features.patterns import PatternFeatures
from napari_plast.settings import FeatureSettings, Settings

# Raise this whenever a feature's value changes, so that stored features are measured again.
VERSION = 1

_SETS = {"auto": ("plast", "patterns"), "both": ("plast", "chen")}
_NETWORKS: "dict[str, FeatureSet]" = {
    "patterns": PatternFeatures(),
    "dinov2": Dinov2Features("cell"),
}


@dataclass(frozen=True)
class PublishedFeatures:
    """PLAST's features of cells, Chen's of cells, or Chen's of fields."""

    name: str
    rows: Rows
    columns: tuple[str, ...]
    denoise: bool
    version: int = VERSION
    markers: tuple[str, ...] = ()

    def choose_for_profiles(self, settings: FeatureSettings) -> tuple[bool, ...]:
        """Leave out shape and brightness, unless the settings ask for them."""
        left_out = set() if settings.profile_shape else set(columns.SHAPE)
        if not settings.profile_brightness:
            left_out.add(columns.BRIGHTNESS)
        return tuple(column not in left_out for column in self.columns)

    def measure(self, fields: Subjects) -> list[Matrix]:
        """See `FeatureSet`."""
        from napari_plast.features.measure import measure_cells

        if self.rows == "field":
            from napari_plast.features.chen import measure_foreground

            return [
                measure_foreground(one.corrected.signal, one.diameter, self.denoise)
                for one, _ in fields
            ]
        outlined = [cells for _, cells in fields if cells is not None]
        ends = np.cumsum([len(cells.table.kept) for cells in outlined], dtype=np.intp)
        return np.split(measure_cells(outlined, self), ends)[:-1]


def choose_feature_sets(
    every: Settings,
    has_cells: bool,
    has_nucleus: bool,
    is_yeast: bool = True,
    markers: Sequence[str] = (),
) -> tuple[FeatureSet, ...]:
    """Give the sets that the settings ask for and the channels allow. All have the same rows."""
    settings = every.features
    if settings.set == "dinov2" and not has_cells:
        return (Dinov2Features("field"),)
    if settings.set == "field" or not has_cells:
        return (describe_published("field", settings.denoise),)
    names = _SETS.get(settings.set, (settings.set,))
    if settings.set == "auto" and not is_yeast:
        names = ("plast",)
    chosen = [
        _NETWORKS.get(name) or describe_published(name, settings.denoise, has_nucleus)
        for name in names
    ]
    marked = (describe_marker(key, markers, every.spots, every.markers) for key in markers)
    return *chosen, NaturalMeasures(spots=every.spots), *marked


@cache
def describe_published(
    name: str, denoise: bool = True, has_nucleus: bool = True
) -> PublishedFeatures:
    """Give the set ``plast``, ``chen`` or ``field``."""
    listed = {"plast": columns.PLAST, "chen": columns.CHEN, "field": columns.FIELD}[name]
    rows: Rows = "field" if name == "field" else "cell"
    if not has_nucleus:
        name += "-no-nucleus"
        listed = tuple(column for column in listed if not columns.needs_nucleus(column))
    return PublishedFeatures(name if denoise else f"{name}-raw", rows, listed, denoise)
