"""Settings of the steps from pixels to cells."""

from typing import Literal

from pydantic import Field

from napari_plast.settings.base import StepSettings


class BackgroundSettings(StepSettings):
    """Removing uneven background."""


class AlignmentSettings(StepSettings):
    """Moving the cell and nucleus channels onto the signal."""

    method: Literal["pooled", "paper", "none"] = Field("pooled", title="Method")


class SegmentationSettings(StepSettings):
    """Finding bodies and nuclei, and linking buds to mothers."""

    segmenter: str = Field("auto", title="Segmenter")
    diameter: float | None = Field(None, title="Cell diameter (px)")


class QualitySettings(StepSettings):
    """Which cells are measured."""
