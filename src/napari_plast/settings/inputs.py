"""How a screen's files are found and read."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from napari_plast.settings.base import StepSettings

Role = Literal["signal", "cell", "nucleus", "mask"]


class InputSettings(StepSettings):
    """Which files make up the screen, and which protein each shows."""

    pattern: str | None = Field(
        None,
        title="File pattern",
        description="Names with placeholders and *, such as {protein}/*_{field}_{channel}.tif.",
    )
    channels: dict[Role, str] = Field(
        default_factory=dict,
        title="Channels",
        description="For each role, the word in the file name or metadata that marks its channel.",
    )
    plate_map: Path | None = Field(
        None, title="Plate map", description="A table that names the protein in each well."
    )
    exclude: Path | None = Field(
        None, title="Strains to exclude", description="A list of proteins to leave out."
    )


class ReadSettings(StepSettings):
    """Which plane to take from a file that holds several."""
