"""Profiling images that are not in the screen, against its fitted model."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from napari_plast.arrays import Vector
from napari_plast.errors import PlastError
from napari_plast.io.screen.discover import find_screen
from napari_plast.model import FieldImages
from napari_plast.profiles.search import Profiles
from napari_plast.profiles.trust import assess_protein
from napari_plast.project.pipeline.cache_keys import FileStamps, Job
from napari_plast.project.pipeline.calibrate import calibrate, calibrate_images
from napari_plast.project.pipeline.fit import gather_cells
from napari_plast.project.pipeline.tasks import measure_batch
from napari_plast.project.pipeline.workers import Workers
from napari_plast.project.store.profiles import Fit
from napari_plast.project.store.results import StoredField
from napari_plast.settings import InputSettings, Settings


def profile_folder(
    fit: Fit, source: Path, inputs: InputSettings
) -> tuple[Profiles, list[str], tuple[str, ...]]:
    """Give the profiles of a folder's proteins, those that are too dim, and notes."""
    settings = _forget_diameter(fit.recipe.settings)
    screen = find_screen(source, inputs, settings.read)
    first = screen.fields[0]
    _require_channels(fit, bool(first.cell or first.nucleus or first.mask), bool(first.nucleus))
    calibration = fit.recipe.calibration
    if fit.recipe.has_cells:
        calibration = calibrate(screen.fields, settings, FileStamps(source), Workers(), calibration)
    recipe = fit.recipe.model_copy(update={"calibration": calibration})
    notes = [f"{skipped.name} was left out: {skipped.reason}." for skipped in screen.incomplete]
    found = defaultdict(list)
    for field in screen.fields:
        (result,) = measure_batch(recipe, [Job(field)])
        if len(result.features):
            stored = StoredField(
                field.protein, field.id, "", "", "", 0, result.cells, result.features
            )
            found[field.protein].append(stored)
        else:
            notes.append(f"{field.id} was left out. {result.error or 'It has no cells.'}")
    if not found:
        raise PlastError(f"Nothing in {source} could be profiled: {notes[-1]}")
    proteins = [gather_cells(fields, recipe.features) for fields in found.values()]
    dim = [cells.protein for cells in proteins if assess_protein(cells, fit.model).dim]
    vectors = np.array([fit.model.profile(cells) for cells in proteins])
    return Profiles(tuple(found), vectors), dim, (*notes, *calibration.notes)


def profile_images(fit: Fit, images: FieldImages) -> Vector:
    """Give the profile of one field that is in memory."""
    from napari_plast.project.pipeline.field import view_images

    has_outlines = any(plane is not None for plane in (images.cell, images.nucleus, images.mask))
    _require_channels(fit, has_outlines, images.nucleus is not None)
    recipe = fit.recipe
    if recipe.has_cells:
        calibration = calibrate_images(
            images, _forget_diameter(recipe.settings), recipe.calibration
        )
        recipe = recipe.model_copy(update={"calibration": calibration})
    values = view_images(images, recipe).measure()
    if not len(values):
        raise PlastError(
            "No usable cell was found in the image; check which layer is which channel."
        )
    return fit.model.profile(
        gather_cells([StoredField("", "", "", "", "", 0, {}, values)], recipe.features)
    )


def _forget_diameter(settings: Settings) -> Settings:
    """New images may come from another microscope; cells are outlined at their own size."""
    if settings.segmentation.segmenter not in ("auto", "network"):
        return settings
    return settings.model_copy(
        update={"segmentation": settings.segmentation.model_copy(update={"diameter": None})}
    )


def _require_channels(fit: Fit, has_outlines: bool, has_nucleus: bool) -> None:
    if fit.recipe.features.name == "imported":
        raise PlastError(
            "This project's features were measured elsewhere, so images cannot join it."
        )
    if fit.recipe.has_cells and not has_outlines:
        raise PlastError(
            "This project measures cells, so new images need a cell or nucleus channel."
        )
    if fit.recipe.has_cells and fit.recipe.has_nucleus and not has_nucleus:
        raise PlastError(
            "This project's features use a nucleus channel, so new images need one too."
        )
