"""Which features are measured."""

from typing import Annotated, Literal

from pydantic import Field

from napari_plast.settings.base import StepSettings


class FeatureSettings(StepSettings):
    """Which features are measured, and which of them make the profile."""

    set: Literal["auto", "plast", "patterns", "chen", "both", "field", "dinov2"] = Field(
        "auto",
        title="Feature set",
        description="auto: plast, and for budding yeast patterns too. plast: 623 features of each "
        "cell. patterns: what a network sees in it. chen: 245 others. both: plast and chen. "
        "field: 86 features of each whole field, as a screen with no outlines always is measured. "
        "dinov2: what a general network sees in each cell or whole field; strong for animal cells.",
    )
    denoise: bool = Field(
        True,
        title="Remove noise first",
        description="Smooth away what is too faint to tell from noise, so that dim and bright "
        "proteins in the same place look alike.",
    )
    profile_shape: bool = Field(
        False,
        title="Cell shape in profiles",
        description="Let the size and shape of cells and nuclei count towards similarity. "
        "They are measured and exported either way.",
    )
    profile_brightness: bool = Field(
        False,
        title="Brightness in profiles",
        description="Let the amount of protein count towards similarity. It is measured and "
        "exported either way.",
    )


class SpotSettings(StepSettings):
    """What counts as a spot."""

    size: float = Field(
        0,
        ge=0,
        le=100,
        title="Spot size (px)",
        description="A spot's width at half its height. With 0, all sizes up to about a fifth of "
        "a cell are sought.",
    )
    threshold: float = Field(
        1,
        ge=0.1,
        le=20,
        title="Spot threshold",
        description="How much a spot must stand out from its cell and from the noise, as a "
        "multiple of the usual limit. Raise it for fewer spots.",
    )
    in_depth: bool = Field(
        True,
        title="Spots in every plane",
        description="Seek spots throughout a Z-stack. Otherwise only in the plane or projection "
        "that is measured.",
    )


_Share = Annotated[float, Field(ge=0, lt=1)]


class MarkerSettings(StepSettings):
    """What is known of each marker, by its name."""

    shows: dict[str, str] = Field(
        default_factory=dict,
        title="Marker's compartment",
        description="The compartment that it shows, where its name does not tell.",
    )
    into_marker: dict[str, _Share] = Field(
        default_factory=dict,
        title="Bleed-through into the marker",
        description="The share of the protein's signal that shows in its channel.",
    )
    into_signal: dict[str, _Share] = Field(
        default_factory=dict,
        title="Bleed-through into the signal",
        description="The share of its signal that shows in the protein's channel.",
    )

    def get_leaks(self, name: str) -> tuple[float, float]:
        """Give one marker's ``into_marker`` and ``into_signal``."""
        one, other = (
            {known.casefold(): share for known, share in way.items()}.get(name.casefold(), 0.0)
            for way in (self.into_marker, self.into_signal)
        )
        return one, other


PAPER_FEATURES: dict[str, dict[str, object]] = {
    "features": {"set": "plast", "denoise": False, "profile_shape": True}
}
