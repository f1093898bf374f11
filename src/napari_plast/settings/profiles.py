"""Settings of profiles and of the compartment map."""

from typing import Literal

from pydantic import Field

from napari_plast.settings.base import StepSettings


class ProfileSettings(StepSettings):
    """How a protein's cells become one unit vector."""

    method: Literal["whitened", "mean", "svm"] = Field(
        "whitened",
        title="Profile method",
        description="whitened: the mean cell, with less weight on what varies between cells of "
        "one protein. mean: the mean cell. svm: the direction that separates a protein's cells "
        "from reference cells, as in the paper.",
    )
    scaling: Literal["robust", "standard"] = Field(
        "robust",
        title="Feature scaling",
        description="robust: extreme values count less. standard: plain z-scores.",
    )
    svm_cost: Literal["fixed", "paper"] = Field(
        "fixed",
        title="SVM cost",
        description="fixed: one low cost, which gives repeatable profiles. paper: for each "
        "protein, the cost with the best training accuracy.",
    )
    correct_plates: bool = Field(
        True,
        title="Correct plate effects",
        description="Remove what the proteins of a plate share for technical reasons.",
    )
    control: str | None = Field(
        None,
        title="Untagged control",
        description="The strain with no tag. A protein no brighter than it is flagged as dim and "
        "gets no compartment. With no control, the image background is the limit.",
    )
    seed: int = Field(
        0, ge=0, lt=2**31, title="Random seed", description="Picks the cells that are sampled."
    )


class MapSettings(StepSettings):
    """How proteins are scored against compartments."""

    method: Literal["calibrated", "paper"] = Field(
        "calibrated",
        title="Scoring against a catalog",
        description="calibrated: are a compartment's members nearer to the protein than random "
        "proteins would be? paper: mean dissimilarity, against the other compartments' scores.",
    )
    threshold: float = Field(
        2.5e-4,
        gt=0,
        le=1,
        title="Adjusted P threshold",
        description="A compartment is assigned where its Bonferroni-adjusted P is at most this.",
    )


PAPER_PROFILES: dict[str, dict[str, object]] = {
    "profiles": {
        "method": "svm",
        "scaling": "standard",
        "svm_cost": "paper",
        "correct_plates": False,
    },
    "map": {"method": "paper"},
}
