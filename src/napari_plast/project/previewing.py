"""Trying settings on one field, and telling which steps a change has made stale."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import tifffile

from napari_plast.arrays import Image
from napari_plast.errors import PlastError
from napari_plast.io.outputs import writing_output
from napari_plast.model import Field, Pairs, Screen
from napari_plast.parallel.workers import Workers
from napari_plast.project.pipeline.cache_keys import FIRST_AFFECTED, FileStamps, find_first_stale
from napari_plast.project.pipeline.calibrate import calibrate_folder
from napari_plast.project.pipeline.refresh import find_correction
from napari_plast.project.recipe import Recipe
from napari_plast.project.store.image_folders import find_folder
from napari_plast.project.store.stamps import find_image_root
from napari_plast.settings import Settings

if TYPE_CHECKING:
    from napari_plast.project.pipeline.field import FieldView
    from napari_plast.project.view import ProjectView

STEPS = {
    "background": ("background",),
    "alignment": ("alignment",),
    "segmentation": ("segmentation", "quality"),
    "features": ("features",),
    "profiles": ("profiles", "map"),
}
"""The sections of the settings that the window shows as each step."""


def preview_field(
    screen: Screen,
    field: Field,
    settings: Settings,
    known: Recipe | None,
    project: "ProjectView | None",
    source: Path | None = None,
) -> "FieldView":
    """Take a field of the folder ``source`` through the steps as a run would, storing nothing."""
    from napari_plast.io.images.read import read_field
    from napari_plast.project.pipeline.field import process_images

    folders = project.store.folder.image_folders if project else []
    own = find_folder(folders, source) if source else next(iter(folders), None)
    number = own.number if own else max((one.number + 1 for one in folders), default=0)
    earlier = known.folders if known else {}
    chosen = {n: one for n, one in earlier.items() if n < number}
    first = next(iter(chosen.values()), None)
    last = earlier[number].calibration if number in earlier else None
    stamps = _Stamps(screen, source or Path())
    chosen[number] = calibrate_folder(screen.fields, settings, stamps, Workers(), last, first)
    recipe = Recipe.choose({number: chosen[number]}, screen.fields)
    recipe = recipe.model_copy(update={"folders": chosen})
    view = process_images(read_field(field, settings.read), recipe, number, field)
    if project is None:
        return view
    return view.with_correction(find_correction(project.store, field.id, view.pixels))


class _Stamps(dict[str, Pairs]):
    """Only the few fields that calibration samples are looked at."""

    def __init__(self, screen: Screen, source: Path) -> None:
        self._fields = {field.id: field for field in screen.fields}
        self._files = FileStamps(find_image_root(source))

    def __missing__(self, name: str) -> Pairs:
        return self._files.stamp(self._fields[name])


def find_stale_steps(settings: Settings, done: Recipe) -> list[str]:
    """List the first of `STEPS` whose settings differ from every folder's, and all after it."""
    used = [one.settings for one in done.folders.values()] or [done.settings]
    firsts = [find_first_stale(settings, one) for one in used]
    first = None if None in firsts else max(filter(None, firsts))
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
