"""One frozen model per step, and all of them together."""

from typing import Any, Self

from napari_plast.settings.base import StepSettings
from napari_plast.settings.features import FeatureSettings, MarkerSettings, SpotSettings
from napari_plast.settings.imaging import (
    AlignmentSettings,
    BackgroundSettings,
    QualitySettings,
    SegmentationSettings,
)
from napari_plast.settings.inputs import InputSettings, ReadSettings
from napari_plast.settings.profiles import MapSettings, ProfileSettings

__all__ = [
    "AlignmentSettings",
    "BackgroundSettings",
    "FeatureSettings",
    "InputSettings",
    "MapSettings",
    "MarkerSettings",
    "ProfileSettings",
    "QualitySettings",
    "ReadSettings",
    "SegmentationSettings",
    "Settings",
    "SpotSettings",
]

FOLDER_OPTIONS: dict[str, Any] = {
    "input": True,
    "read": True,
    "alignment": {"shifts"},
    "segmentation": {"diameter"},
}
"""The sections and settings that each folder of images has for itself. The rest are shared."""


class Settings(StepSettings):
    """The settings of a whole run."""

    input: InputSettings = InputSettings()
    read: ReadSettings = ReadSettings()
    background: BackgroundSettings = BackgroundSettings()
    alignment: AlignmentSettings = AlignmentSettings()
    segmentation: SegmentationSettings = SegmentationSettings()
    quality: QualitySettings = QualitySettings()
    features: FeatureSettings = FeatureSettings()
    spots: SpotSettings = SpotSettings()
    markers: MarkerSettings = MarkerSettings()
    profiles: ProfileSettings = ProfileSettings()
    map: MapSettings = MapSettings()

    def with_organism(self, organism: str) -> Self:
        """Give the same settings with the organism fixed, as once it has been recognised."""
        return self.with_changes("segmentation", organism=organism)

    def with_folder_options(self, other: "Settings") -> Self:
        """Give these shared settings with the `FOLDER_OPTIONS` of another folder."""
        settings = self
        for section, names in FOLDER_OPTIONS.items():
            own = dict(getattr(other, section))
            chosen = own if names is True else {name: own[name] for name in names}
            settings = settings.with_changes(section, **chosen)
        return settings

    def with_changes(self, step: str, **changes: object) -> Self:
        """Change one step's settings, unchecked. A user's values go through `combine_settings`."""
        return self.model_copy(update={step: getattr(self, step).model_copy(update=changes)})
