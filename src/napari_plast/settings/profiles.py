"""Settings of profiles and of the compartment map."""

from typing import Literal

from pydantic import Field

from napari_plast.settings.base import StepSettings


class ProfileSettings(StepSettings):
    """How a protein's cells become one unit vector."""

    method: Literal["whitened", "mean", "svm"] = Field("whitened", title="Method")
    control: str | None = Field(None, title="Untagged control")


class MapSettings(StepSettings):
    """How proteins are scored against compartments."""

    method: Literal["calibrated", "paper"] = Field("calibrated", title="Method")
    threshold: float = Field(2.5e-4, gt=0, le=1, title="Adjusted P threshold")
