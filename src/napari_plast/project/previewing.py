"""Trying settings on one field, and telling which steps a change has made stale."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import tifffile

from napari_plast.arrays import Image
from napari_plast.errors import PlastError
from napari_plast.io.atomic import replacing
from napari_plast.model import Field, Screen
from napari_plast.project.pipeline.cache_keys import FileStamps, Job
from napari_plast.project.pipeline.run import choose_recipe
from napari_plast.project.pipeline.workers import Workers
from napari_plast.project.recipe import Recipe
from napari_plast.project.store.stamps import find_image_root
from napari_plast.settings import Settings

if TYPE_CHECKING:
    from napari_plast.project.pipeline.field import FieldView

STEPS = {
    "background": ("background",),
    "alignment": ("alignment",),
    "segmentation": ("segmentation", "quality"),
    "features": ("features",),
    "profiles": ("profiles", "map"),
}
"""The sections of the settings that belong to each step."""


def preview_field(
    source: Path, screen: Screen, field: Field, settings: Settings, known: Recipe | None
) -> "FieldView":
    """Take a field through the steps, calibrated on its own plate, storing nothing."""
    from napari_plast.project.pipeline.field import view_job

    plate = [other for other in screen.fields if other.plate == field.plate]
    stamps = FileStamps(find_image_root(source))
    return view_job(Job(field), choose_recipe(plate, settings, stamps, Workers(), known))


def find_stale_steps(settings: Settings, done: Settings) -> list[str]:
    """List the first step whose settings differ from those of the results, and all after it."""
    for number, sections in enumerate(STEPS.values()):
        # The map is made on demand, so its settings need no run.
        compared = {"read", *sections} - {"map"}
        if settings.model_dump(include=compared) != done.model_dump(include=compared):
            return list(STEPS)[number:]
    return []


def save_as_screen(channels: Mapping[str, Image], folder: Path) -> None:
    """Write images that are only in memory as a screen of one field, in a new folder."""
    if any(folder.glob("*")):
        raise PlastError(f"{folder} is not empty; choose a new folder for these images.")
    for role, image in channels.items():
        with replacing(folder / f"sample_{role}.tif") as draft:
            tifffile.imwrite(draft, image, compression="zlib")
