"""How a screen's files are found and read."""

import re
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, field_validator

from napari_plast.model import Role, is_marker, name_marker
from napari_plast.settings.base import StepSettings

NONE = "none"
"""The word that leaves a role without a channel."""

_KEY = re.compile(rf"{'|'.join(Role)}|{Role.MARKER}_\S(?:.*\S)?")


class InputSettings(StepSettings):
    """Which files make up the screen, and which protein each shows."""

    pattern: str | None = Field(
        None,
        title="File pattern",
        description="Names with placeholders and *, such as {protein}/*_{field}_{channel}.tif.",
    )
    channels: dict[str, str | tuple[str, ...]] = Field(
        default_factory=dict,
        title="Channels",
        description="For each role, the word in the file name or metadata that marks its channel, "
        "or its number in a file of several; none to use no channel in that role. There may be "
        "several markers, and marker_NAME gives one a name of your own.",
    )
    plate_map: Path | None = Field(
        None, title="Plate map", description="A table that names the protein in each well."
    )
    exclude: Path | None = Field(
        None, title="Strains to exclude", description="A list of proteins to leave out."
    )
    renamed: dict[str, tuple[str, str]] = Field(
        default_factory=dict,
        title="Names typed in",
        description="By field id, the protein and condition that replace those in the file names.",
    )

    @field_validator("channels")
    @classmethod
    def _check_channels(
        cls, channels: dict[str, str | tuple[str, ...]]
    ) -> dict[str, str | tuple[str, ...]]:
        checked: dict[str, str | tuple[str, ...]] = {}
        for key, given in channels.items():
            if not _KEY.fullmatch(key):
                raise ValueError(f"{key} is no role; give {', '.join(Role)} or marker_NAME")
            words = tuple(dict.fromkeys([given] if isinstance(given, str) else given)) or (NONE,)
            if len(words) > 1 and key != Role.MARKER:
                raise ValueError(f"give one {key} channel; only markers may be several")
            if len(words) > 1 and NONE in map(str.casefold, words):
                raise ValueError("give either markers or none")
            checked[key] = words if len(words) > 1 else words[0]
        return checked

    @property
    def words(self) -> dict[Role, str]:
        """The word that was given for each role but the marker."""
        return {Role(key): str(word) for key, word in self.channels.items() if not is_marker(key)}

    @property
    def markers(self) -> tuple[str, ...] | None:
        """The words that were given for markers; None if markers are to be recognised by name."""
        given = [own for key, own in self.channels.items() if is_marker(key)]
        words = (word for own in given for word in ([own] if isinstance(own, str) else own))
        return tuple(word for word in words if word.casefold() != NONE) if given else None

    @property
    def marker_names(self) -> dict[str, str]:
        """The user's own name for a marker, by the word that was given for it."""
        named = (key for key in self.channels if is_marker(key) and key != Role.MARKER)
        return {str(self.channels[key]): name_marker(key) for key in named}


class ReadSettings(StepSettings):
    """Which plane to take from a file that holds several."""

    z: Literal["focus", "max", "mean"] | Annotated[int, Field(ge=1)] = Field(
        "focus",
        title="Z plane",
        description="In a Z-stack: the best-focused plane (focus), a projection (max, mean) or a "
        "plane's number, from 1. A projection fills in the ring of a membrane protein.",
    )
    time: int | None = Field(
        None,
        ge=1,
        title="Time point",
        description="In a time series: the one time point to read, from 1. By default all are.",
    )
    interval: float | None = Field(
        None,
        gt=0,
        title="Frame interval (s)",
        description="In a movie: the seconds from one frame of the signal to the next, where the "
        "files do not say or are wrong.",
    )
    axes: str | None = Field(
        None,
        title="Axes",
        description="The order of a stack's axes, such as ZYX or CYX, where the file does not say "
        "or is wrong: P position, T time, Z plane, C channel, Y, X.",
    )

    @field_validator("axes")
    @classmethod
    def _check_axes(cls, axes: str | None) -> str | None:
        if not axes:
            return None
        axes = axes.upper()
        if len(set(axes)) < len(axes) or not set("YX") <= set(axes) <= set("PTZCYX"):
            raise ValueError("give Y, X and any of P, T, Z and C, each once, such as ZYX")
        return axes
