"""The measures in natural units as a feature set. Importing this module loads no compiler."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from napari_plast.arrays import Matrix
from napari_plast.features.columns import NATURAL
from napari_plast.settings.features import FeatureSettings, SpotSettings

if TYPE_CHECKING:
    from napari_plast.features.interface import Subjects

# Raise this whenever a measure's value changes, so that stored ones are measured again.
VERSION = 2


@dataclass(frozen=True)
class NaturalMeasures:
    """Ratios and spots, which are stored with every run for comparisons, and enter no profile."""

    name: str = "natural"
    rows: Literal["cell"] = "cell"
    columns: tuple[str, ...] = NATURAL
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
