"""Which features are measured."""

from napari_plast.settings.base import StepSettings


class FeatureSettings(StepSettings):
    """Which features are measured."""
