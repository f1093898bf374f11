"""One frozen model per step, and all of them together."""

from napari_plast.settings.base import StepSettings
from napari_plast.settings.features import FeatureSettings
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
    "ProfileSettings",
    "QualitySettings",
    "ReadSettings",
    "SegmentationSettings",
    "Settings",
]


class Settings(StepSettings):
    """The settings of a whole run."""

    input: InputSettings = InputSettings()
    read: ReadSettings = ReadSettings()
    background: BackgroundSettings = BackgroundSettings()
    alignment: AlignmentSettings = AlignmentSettings()
    segmentation: SegmentationSettings = SegmentationSettings()
    quality: QualitySettings = QualitySettings()
    features: FeatureSettings = FeatureSettings()
    profiles: ProfileSettings = ProfileSettings()
    map: MapSettings = MapSettings()
