"""Settings of the steps from pixels to cells.

Lengths are in cell diameters and areas in typical cell areas, so that one set of values serves
every magnification.
"""

from typing import Any, Literal, Self, get_args

from pydantic import Field, field_validator, model_validator

from napari_plast.errors import Remedy
from napari_plast.settings.base import StepSettings

BUILT_IN_SEGMENTERS = (
    "auto",
    "network",
    "rods",
    "watershed",
    "graphical",
    "stain",
    "nuclei",
    "animal",
    "signal",
)

Organism = Literal["budding-yeast", "fission-yeast", "animal"]
ORGANISMS: tuple[Organism, ...] = get_args(Organism)


def name_organism(organism: Organism) -> str:
    """Give the words for it in a sentence."""
    return {
        "budding-yeast": "budding yeast",
        "fission-yeast": "rods, as of fission yeast, with no buds",
        "animal": "animal cells",
    }[organism]


def describe_organism(organism: Organism, is_set: bool) -> str:
    """Say which organism was used, and whether the user set it or it was recognised."""
    name = name_organism(organism)
    if is_set:
        return f"Organism: {name}."
    return f"Taken for {name}; set {Remedy.ORGANISM} if that is wrong."


class BackgroundSettings(StepSettings):
    """Removing uneven background."""

    ball_radius: float = Field(
        1.67,
        ge=0.5,
        le=50,
        title="Rolling-ball radius (cell diameters)",
        description="Fluorescence that is even over a disc this large counts as background. "
        "Under outlined cells, the background is continued from outside them.",
    )
    flat_field_sigma: float = Field(
        1.67,
        ge=0.5,
        le=50,
        title="Flat-field sigma (cell diameters)",
        description="Transmitted light is divided by a copy of itself, blurred this much.",
    )
    cell_channel: Literal["auto", "transmitted", "stain"] = Field(
        "auto",
        title="Kind of cell channel",
        description="Transmitted light (DIC, brightfield, phase contrast) or a fluorescent "
        "whole-cell stain. Auto tells them apart from the image.",
    )


class AlignmentSettings(StepSettings):
    """Moving the other channels onto the signal."""

    method: Literal["pooled", "paper", "none"] = Field(
        "pooled",
        title="Finding the shifts",
        description="One shift from many cells, and another for a plate, day or condition that "
        "differs (pooled). Or each field by itself, as in Loo 2014, which a protein's pattern can "
        "mislead (paper).",
    )
    max_shift: float = Field(
        0.5,
        ge=0.1,
        le=2,
        title="Largest shift (cell diameters)",
        description="How far apart the channels may lie.",
    )
    shifts: dict[str, tuple[int, int]] = Field(
        default_factory=dict,
        title="Known shifts (px)",
        description="How far to move a channel down and right to lay it on the signal, as in "
        "nucleus=3,-2; cell=8,-7. A marker is marker, or marker_NAME. Others are found.",
    )

    @field_validator("shifts", mode="before")
    @classmethod
    def _read_shifts(cls, given: Any) -> Any:
        """Accept the shifts as text too, as in ``nucleus=3,-2; cell=8,-7``."""
        if given is None or isinstance(given, str):
            pairs = (part.partition("=") for part in (given or "").split(";") if part.strip())
            given = {key: shift.replace("−", "-").split(",") for key, _, shift in pairs}
        if not isinstance(given, dict):
            return given
        shifts = {str(key).strip().lower(): shift for key, shift in given.items()}
        for key, shift in shifts.items():
            is_channel = key in ("cell", "nucleus") or key.split("_")[0] == "marker"
            if not is_channel or (isinstance(shift, list) and len(shift) != 2):
                raise ValueError(
                    "name cell, nucleus, marker or marker_NAME, and whole pixels down and right, "
                    "as in nucleus=3,-2"
                )
        return shifts

    def get_shift(self, key: str) -> tuple[int, int] | None:
        """Give the shift that was set for a channel; that of ``marker`` holds for all markers."""
        return self.shifts.get(key.lower(), self.shifts.get(key.split("_")[0]))


class SegmentationSettings(StepSettings):
    """Finding bodies and nuclei, and linking buds to mothers."""

    organism: Literal["auto", Organism] = Field(
        "auto",
        title="Organism",
        description="Only budding yeast has buds, and rules on size and shape. Animal cells are "
        "grown from their nuclei. Auto recognises the organism from the images.",
    )
    segmenter: str = Field(
        "auto",
        pattern=r"^[\w.-]+$",
        max_length=100,
        title="Segmenter",
        description="Auto takes rods for fission yeast, animal for animal cells, else the network "
        "for a cell channel, or nuclei where there is only a nucleus channel. "
        "Watershed and graphical need DIC with a nuclear stain; stain needs a "
        "whole-cell stain. Animal grows each nucleus to the edge of a stain. Signal outlines yeast "
        "by the tagged protein, so the outlines depend on its pattern. A field's own mask always "
        "comes first.",
    )
    diameter: float | None = Field(
        None,
        ge=6,
        le=1000,
        title="Cell diameter (px)",
        description="The width of a typical grown cell, which all other lengths follow. Leave it "
        "empty to have it found from the images.",
    )
    nucleus_contrast: int = Field(
        60,
        ge=1,
        le=200,
        title="Nucleus contrast (levels of 255)",
        description="How far a nucleus must rise above its surroundings, where 255 is its own "
        "peak. Lower it for larger and fainter nuclei.",
    )
    bud_links: Literal["auto", "size", "none"] = Field(
        "auto",
        title="Join buds to mothers",
        description="Auto goes by DNA where there is a nucleus channel, and otherwise by size and "
        "neck. Only budding yeast has buds.",
    )

    @field_validator("segmenter")
    @classmethod
    def _spell_built_in(cls, name: str) -> str:
        """Accept a built-in segmenter's name in any letter case. A plug-in's is left as typed."""
        return name.lower() if name.lower() in BUILT_IN_SEGMENTERS else name


_FOR_YEAST = "Unless you change it, it judges neither your own masks nor any but budding yeast."


class QualitySettings(StepSettings):
    """Which cells are measured."""

    min_area: float = Field(
        0.25,
        ge=0,
        le=10,
        title="Smallest cell (typical areas)",
        description="Smaller cells are dropped. The typical area is that of a disc of the cell "
        "diameter. " + _FOR_YEAST,
    )
    max_area: float = Field(
        4.0,
        ge=0.1,
        le=1000,
        title="Largest cell (typical areas)",
        description="Larger cells, counted with their bud, are dropped. " + _FOR_YEAST,
    )
    min_solidity: float = Field(
        0.8,
        ge=0,
        le=1,
        title="Least solidity (share of the convex hull)",
        description="Cells whose mother fills less of her convex hull are dropped as irregular. "
        + _FOR_YEAST,
    )
    max_saturated: float = Field(
        0.05,
        ge=0,
        le=1,
        title="Most saturated pixels (share of the cell)",
        description="Cells with more of their signal at the camera's limit are dropped. "
        "1 keeps them all.",
    )
    drop_edge: bool = Field(
        True,
        title="Drop cells at the edge",
        description="Fill, gaps and the strip that alignment leaves empty count as edge too.",
    )
    drop_without_nucleus: bool = Field(
        True,
        title="Drop cells with no nucleus",
        description="Applies only where there is a nucleus channel.",
    )
    drop_dead: bool = Field(
        True,
        title="Drop dead cells",
        description="Dead yeast glows throughout. It takes a nucleus channel or a cell stain to "
        "tell it from a cell with much of the protein.",
    )
    drop_out_of_focus: bool = Field(
        True,
        title="Drop cells out of focus",
        description="Judged by the sharpness of the outline in the cell channel. Outlines from the "
        "signal are judged only together with a marker.",
    )
    drop_blank: bool = Field(
        True,
        title="Drop what is outlined in blank fields",
        description="With only a signal, noise, a speck or the lamp's glow may be taken for cells.",
    )

    @model_validator(mode="after")
    def _require_area_range(self) -> Self:
        if self.min_area >= self.max_area:
            raise ValueError("the smallest cell area must be below the largest")
        return self


PAPER_IMAGING: dict[str, dict[str, object]] = {
    "alignment": {"method": "paper"},
    "segmentation": {"segmenter": "watershed"},
    "quality": {
        # 300 and 2,000 px, for cells 30 px across.
        "min_area": 0.424,
        "max_area": 2.829,
        "max_saturated": 1.0,
        "drop_without_nucleus": False,
        "drop_dead": False,
        "drop_out_of_focus": False,
    },
}
