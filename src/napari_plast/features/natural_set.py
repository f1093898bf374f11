"""The measures in natural units as a feature set. Importing this module loads no compiler."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np

from napari_plast.arrays import Matrix, Vector
from napari_plast.settings.features import FeatureSettings, SpotSettings

if TYPE_CHECKING:
    from napari_plast.features.sets import Subjects

# Raise this whenever a measure's value changes, so that stored ones are measured again.
VERSION = 2
COLUMNS = ("nuclear_ratio", "periphery_ratio", "bud_ratio", "spots", "spot_share")

# In SDs of the noise. A weaker signal cannot be told from none, and would make ratios explode.
_LEAST_SIGNAL = 0.05
_LEVELS = np.linspace(_LEAST_SIGNAL, 4, 80)
_TAILS = np.array([math.erfc(level / math.sqrt(2)) / 2 for level in _LEVELS])
_LIFTS = np.exp(-(_LEVELS**2) / 2) / np.sqrt(2 * np.pi) - _LEVELS * _TAILS


@dataclass(frozen=True)
class NaturalMeasures:
    """Ratios and spots, which are stored with every run for comparisons, and enter no profile."""

    name: str = "natural"
    rows: Literal["cell"] = "cell"
    columns: tuple[str, ...] = COLUMNS
    markers: tuple[str, ...] = ()
    spots: SpotSettings = SpotSettings()  # noqa: RUF009 - it is frozen

    @property
    def version(self) -> int | str:
        """See `FeatureSet`."""
        return describe_version(VERSION, self.spots)

    def choose_for_profiles(self, settings: FeatureSettings) -> tuple[bool, ...]:
        """See `FeatureSet`."""
        return (False,) * len(self.columns)

    def measure(self, fields: "Subjects") -> list[Matrix]:
        """See `FeatureSet`."""
        from napari_plast.features.natural import measure_natural

        return [
            measure_natural(one, cells, self.spots) for one, cells in fields if cells is not None
        ]


def describe_version(version: int, spots: SpotSettings) -> int | str:
    """Give a set's version with those of the spots' settings that are not the defaults."""
    changed = spots.model_dump(exclude_defaults=True)
    return f"{version} {changed}" if changed else version


def remove_noise_floor(mean: Vector, noise: Vector) -> Vector:
    """Give the mean that a signal had before its noise was cut off at zero.

    That cut lifts an empty region to 0.4 of the noise's SD, which would draw faint ratios to 1.
    """
    level = mean / np.where(noise > 0, noise, np.inf)
    lift = np.interp(level, _LEVELS + _LIFTS, _LIFTS, right=0)
    return np.where(noise > 0, np.maximum(mean - lift * noise, _LEAST_SIGNAL * noise), mean)
