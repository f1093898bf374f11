"""Trying settings on one field, and telling which steps a change has made stale."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd
import tifffile

from napari_plast.arrays import Image
from napari_plast.errors import PlastError
from napari_plast.io.outputs import writing_output
from napari_plast.model import Field, Screen
from napari_plast.parallel.workers import Workers
from napari_plast.project.outputs.summary import (
    describe_screen,
    describe_unreadable,
    tabulate_screen,
)
from napari_plast.project.pipeline.cache_keys import FIRST_AFFECTED, FileStamps, find_first_stale
from napari_plast.project.pipeline.calibrate import choose_recipe
from napari_plast.project.pipeline.finding import find_fields
from napari_plast.project.pipeline.refresh import find_correction
from napari_plast.project.pipeline.run import Request, place_request
from napari_plast.project.recipe import Recipe
from napari_plast.project.store.folder import ProjectFolder, is_project
from napari_plast.project.store.stamps import find_image_root
from napari_plast.settings import Settings

if TYPE_CHECKING:
    from napari_plast.project.pipeline.field import FieldView
    from napari_plast.project.project import Project

STEPS = {
    "background": ("background",),
    "alignment": ("alignment",),
    "segmentation": ("segmentation", "quality"),
    "features": ("features",),
    "profiles": ("profiles", "map"),
}
"""The sections of the settings that the window shows as each step."""


def tabulate_dry_run(
    source: Path, path: Path, settings: Settings, condition: str | None, add: bool
) -> pd.DataFrame:
    """Give the fields that a run would find, with what it would say of them as notes."""
    folder = ProjectFolder(path) if is_project(path) else None
    request = Request(source, settings, condition, add=add)
    batch = place_request(request, folder.batches if folder else [])[1]
    screen = find_fields(folder, batch, settings.read)
    table = tabulate_screen(screen, source)
    table.attrs["notes"] = (*describe_screen(screen), *describe_unreadable(screen, settings.read))
    return table


def preview_field(
    screen: Screen,
    field: Field,
    settings: Settings,
    known: Recipe | None,
    project: "Project | None",
) -> "FieldView":
    """Take a field through the steps with its correction, as a run would, storing nothing."""
    from napari_plast.io.images.read import read_field
    from napari_plast.project.pipeline.field import process_images

    stamps = _Stamps(screen, project.sources[0] if project and project.sources else Path())
    recipe = choose_recipe(screen.fields, settings, stamps, Workers(), known)
    view = process_images(read_field(field, settings.read), recipe, field)
    if project is None:
        return view
    return view.with_correction(find_correction(project.store, field.id, view.pixels))


class _Stamps(dict[str, str]):
    """Only the few fields that calibration samples are looked at."""

    def __init__(self, screen: Screen, source: Path) -> None:
        self._fields = {field.id: field for field in screen.fields}
        self._files = FileStamps(find_image_root(source))

    def __missing__(self, name: str) -> str:
        return self._files.stamp(self._fields[name])


def find_stale_steps(settings: Settings, done: Settings) -> list[str]:
    """List the first of `STEPS` whose settings differ from the results', and all after it."""
    first = find_first_stale(settings, done)
    return [
        name
        for name, sections in STEPS.items()
        if first and any((FIRST_AFFECTED[section] or 0) >= first for section in sections)
    ]


def save_as_screen(channels: Mapping[str, Image], folder: Path) -> None:
    """Write images that are only in memory as a screen of one field, in a new folder."""
    if any(folder.glob("*")):
        raise PlastError(f"{folder} is not empty; choose a new folder for these images.")
    for role, image in channels.items():
        with writing_output(folder / f"sample_{role}.tif") as draft:
            tifffile.imwrite(draft, image, compression="zlib")
