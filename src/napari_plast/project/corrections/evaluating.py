"""Scoring a project's automatic outlines against the user's."""

import pandas as pd

from napari_plast.errors import PlastError
from napari_plast.imaging.segmentation.evaluation import evaluate_masks
from napari_plast.project.pipeline.refresh import view_field
from napari_plast.project.store.store import Store


def evaluate_checked(store: Store, fields: pd.DataFrame) -> pd.DataFrame:
    """Score those rows of `Project.fields` that are marked as checked."""
    if "checked" not in fields:
        raise PlastError(
            f"{store.folder.path} has no checked field to score against; correct a whole field in "
            "napari, and mark it as checked."
        )
    views = (view_field(store, name) for name in fields["field"][fields["checked"]])
    return evaluate_masks(
        (v.automatic.bodies, v.outlines.bodies) for v in views if v.automatic and v.outlines
    )
