"""One marker's measures as a feature set. Importing this module loads no compiler."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from napari_plast.arrays import Matrix
from napari_plast.features.natural_set import describe_version
from napari_plast.model import Role, name_marker
from napari_plast.settings.features import FeatureSettings, MarkerSettings, SpotSettings

if TYPE_CHECKING:
    from napari_plast.features.interface import Subjects

# Raise this whenever a measure's value changes, so that stored ones are measured again.
VERSION = 1
COLUMNS = (
    "colocalization",
    "marker_enrichment",
    "marker_share",
    "marker_area",
    "spots_on_marker",
    "pearson",
    "manders_m1",
    "manders_m2",
    "manders_tm1",
    "manders_tm2",
    "signal_threshold",
    "marker_threshold",
    "marker_brightness",
    "marker_slope",
    "marker_spots",
)


@dataclass(frozen=True)
class MarkerMeasures:
    """How the protein lies on a marker, and the marker's own spots. They enter no profile.

    Attributes
    ----------
    name
        The marker's key.
    leaks
        The share of the signal that shows in the marker's channel, and the other way round.
    """

    name: str
    columns: tuple[str, ...] = COLUMNS
    spots: SpotSettings = SpotSettings()  # noqa: RUF009 - it is frozen
    leaks: tuple[float, float] = (0, 0)
    rows: Literal["cell"] = "cell"

    @property
    def version(self) -> int | str:
        """See `FeatureSet`."""
        version = describe_version(VERSION, self.spots)
        return f"{version} {self.leaks}" if any(self.leaks) else version

    @property
    def markers(self) -> tuple[str, ...]:
        """See `FeatureSet`."""
        return (self.name,)

    def choose_for_profiles(self, settings: FeatureSettings) -> tuple[bool, ...]:
        """See `FeatureSet`."""
        return (False,) * len(self.columns)

    def measure(self, fields: "Subjects") -> list[Matrix]:
        """See `FeatureSet`."""
        from napari_plast.features.cell_spots import Leak
        from napari_plast.features.markers import measure_marker

        leak = Leak(Role.SIGNAL, *self.leaks)
        return [
            measure_marker(one, cells, self.name, self.spots, leak)
            for one, cells in fields
            if cells is not None
        ]


def name_columns(key: str, keys: Sequence[str]) -> dict[str, str]:
    """Give a marker's column for each of `COLUMNS`. Among several markers, it ends in its name."""
    return {name: f"{name}_{name_marker(key)}" if keys[1:] else name for name in COLUMNS}


def describe_marker(
    key: str, keys: Sequence[str], spots: SpotSettings, settings: MarkerSettings
) -> MarkerMeasures:
    """Give the set of one of a project's markers."""
    columns = tuple(name_columns(key, keys).values())
    return MarkerMeasures(key, columns, spots, settings.get_leaks(name_marker(key)))
