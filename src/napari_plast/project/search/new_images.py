"""Profiling images that are not in the screen, against its fitted model."""

from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

import numpy as np
import pandas as pd

from napari_plast.arrays import Vector
from napari_plast.errors import PlastError
from napari_plast.io.screen.discover import find_screen
from napari_plast.model import FieldImages, Role
from napari_plast.parallel.workers import Workers
from napari_plast.project.pipeline.calibrate import calibrate, calibrate_images
from napari_plast.project.pipeline.fit import gather_cells, profile_sample
from napari_plast.project.pipeline.measure import ignore_progress, measure_unstored
from napari_plast.project.pipeline.screen_summary import describe_reading
from napari_plast.project.recipe import Calibration, FolderRecipe, Recipe
from napari_plast.project.search.queries import Queries, describe_signal
from napari_plast.project.store.fields import FieldRecord
from napari_plast.project.store.profiles import Fit, SampleProfile
from napari_plast.project.store.results import MeasuredField
from napari_plast.settings import InputSettings, Settings


def search_folder(
    queries: Queries, source: Path, inputs: InputSettings, top: int | None
) -> pd.DataFrame:
    """Rank the project's samples for each sample (``query``) in a folder."""
    profiles, notes = _profile_folder(queries.fit, source, inputs)
    parts = [queries.search_vector(p.vector, top).assign(query=p.sample.name) for p in profiles]
    table = pd.concat(parts, ignore_index=True)
    table.attrs["notes"] = (*notes, *queries.describe_origin())
    return table


def map_folder(queries: Queries, source: Path, inputs: InputSettings) -> pd.DataFrame:
    """Score the samples in a folder against every compartment."""
    scorer = queries.scorer
    profiles, notes = _profile_folder(queries.fit, source, inputs)
    table = scorer.score_vectors(np.array([profile.vector for profile in profiles]))
    rows = [profiles[row] for row in table.pop("row")]
    table.insert(0, "protein", [row.sample.protein for row in rows])
    if any(profile.sample.condition for profile in profiles):
        table.insert(1, "condition", [row.sample.condition for row in rows])
    table["assigned"] &= ~np.array([row.trust.dim for row in rows])
    table.attrs["notes"] = (*notes, *scorer.explain_limits())
    return table


def _profile_folder(
    fit: Fit, source: Path, inputs: InputSettings
) -> tuple[list[SampleProfile], tuple[str, ...]]:
    """Give the profiles of a folder's samples, and notes."""
    settings, features = _settings_for_new_images(fit.recipe), fit.recipe.features
    screen = find_screen(source, inputs, settings.read)
    unused = _list_unused_channels(fit.recipe, [one.role for one in screen.fields[0].channels])
    fields = [field.without(unused) for field in screen.fields]
    with Workers() as workers:
        calibration = _borrow_calibration(fit.recipe)
        if fit.recipe.has_cells:
            calibration = calibrate(
                fields, settings, defaultdict(tuple), workers, first=calibration
            )
        recipe = fit.recipe.with_folder(FolderRecipe(settings=settings, calibration=calibration))
        measured, failures = measure_unstored(fields, recipe, workers, ignore_progress)
    notes = [*describe_reading(screen), *failures]
    found = defaultdict(list)
    for field in measured:
        if len(field.features):
            found[field.record.sample].append(field)
        else:
            notes.append(f"{field.record.id} was left out. It has no cells.")
    if not found:
        raise PlastError(f"Nothing in {source} could be measured: {notes[-1]}")
    profiles = [profile_sample(gather_cells(own, features), fit.model) for own in found.values()]
    for one in profiles:
        notes += describe_signal(one.sample.name, one.trust.dim, one.trust.faint)
    return profiles, (*notes, *calibration.notes)


def profile_images(fit: Fit, images: FieldImages) -> Vector:
    """Give the profile of one field that is in memory."""
    from napari_plast.project.pipeline.field import process_images

    recipe = fit.recipe
    roles = [role for role in Role if role in images.everything]
    images = images.with_planes(**dict.fromkeys(_list_unused_channels(recipe, roles)))
    settings, calibration = _settings_for_new_images(recipe), _borrow_calibration(recipe)
    if recipe.has_cells and not recipe.seeks_in_signal:
        calibration = calibrate_images(images, settings, calibration)
    recipe = recipe.with_folder(FolderRecipe(settings=settings, calibration=calibration))
    values = process_images(images, recipe).measure()
    if not len(values):
        raise PlastError(
            "No usable cell was found in the image; check which layer is which channel."
        )
    field = MeasuredField(FieldRecord("", ""), {}, values)
    return fit.model.profile(gather_cells([field], recipe.features))


def _borrow_calibration(recipe: Recipe) -> Calibration:
    return next(iter(recipe.folders.values())).lend_calibration()


def _settings_for_new_images(recipe: Recipe) -> Settings:
    """Keep the project's organism, but find shifts and scale anew: the microscope may differ."""
    settings = recipe.settings.with_changes("segmentation", organism=recipe.organism)
    settings = settings.with_changes("alignment", shifts={})
    if settings.segmentation.segmenter in ("auto", "network", "rods"):
        return settings.with_changes("segmentation", diameter=None)
    return settings


def _list_unused_channels(recipe: Recipe, roles: Collection[Role]) -> set[Role]:
    """List the channels that the project lacks, so that new images are measured as its own were.

    Images that lack a channel which the project needs are refused.
    """
    if recipe.features.is_imported:
        raise PlastError(
            "This project's features were measured elsewhere, so images cannot join it."
        )
    if not recipe.has_cells:
        return set()
    has = set(recipe.roles) - {Role.MARKER}
    if Role.NUCLEUS in has and Role.NUCLEUS not in roles:
        raise PlastError(
            "This project's features use a nucleus channel, so new images need one too."
        )
    # Masks and a cell channel both give true outlines, so either may stand in for the other.
    usable = has | {Role.CELL, Role.MASK} if has & {Role.CELL, Role.MASK} else has
    if len(usable.intersection(roles)) < min(len(has), 2):
        raise PlastError("This project measures cells, so new images need a cell channel or masks.")
    return set(roles) - usable - {Role.MARKER}
