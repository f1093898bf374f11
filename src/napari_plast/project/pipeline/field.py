"""One field, from its files to its features. This is what workers run."""

import dataclasses
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from napari_plast.arrays import Matrix
from napari_plast.errors import PlastError
from napari_plast.imaging.cells import Cells, CellTable
from napari_plast.imaging.outlines import Outlines
from napari_plast.imaging.prepared import PreparedField
from napari_plast.imaging.recognition import with_organism
from napari_plast.imaging.steps import (
    find_cells,
    find_own_diameter,
    outline_field,
    prepare_field,
)
from napari_plast.io.images.read import read_field
from napari_plast.model import Field, FieldImages, Role
from napari_plast.project.outline_files import decode_outlines, encode_outlines
from napari_plast.project.parts import apply_correction
from napari_plast.project.pipeline.tasks import Job
from napari_plast.project.recipe import Recipe
from napari_plast.project.store.corrections import Correction
from napari_plast.project.store.results import FieldResult, Pixels
from napari_plast.project.store.stamps import digest_pixels


@dataclass(frozen=True, eq=False)
class FieldView:
    """A field at every step up to its cells, of which it has none if it is measured whole.

    Attributes
    ----------
    field
        None for images that are only in memory.
    automatic
        The outlines as they were found.
    outlines
        The outlines in use: those, with the parts that the user has corrected.
    """

    recipe: Recipe
    prepared: PreparedField
    field: Field | None = None
    automatic: Outlines | None = None
    outlines: Outlines | None = None
    cells: Cells | None = None
    pixels: Pixels = dataclasses.field(default_factory=dict)
    correction: Correction = dataclasses.field(default_factory=Correction)

    @property
    def corrected(self) -> bool:
        """Whether the user has corrected or checked it."""
        return bool(self.correction.in_use)

    @property
    def checked(self) -> bool:
        """Whether the user has marked it as checked."""
        return self.correction.checked

    def with_correction(self, correction: Correction) -> "FieldView":
        """Give the same field with its cells as a correction makes them."""
        if self.automatic is None:
            return self
        outlines = apply_correction(self.automatic, correction, self.pixels, self.prepared.shifts)
        cells = find_cells(self.prepared, outlines, self.recipe.settings)
        return replace(self, outlines=outlines, cells=cells, correction=correction)

    def measure(self) -> Matrix:
        """Give a row of all features for each kept cell, or one for the whole field."""
        sets = self.recipe.require_feature_sets().values()
        return np.hstack([one.measure(self.prepared, self.cells) for one in sets])

    def tabulate(self) -> pd.DataFrame:
        """Give a row per cell, kept or dropped, with its features where it was kept."""
        features = pd.DataFrame(self.measure(), columns=self.recipe.features.columns)
        if self.cells is None:
            return features
        features.index = self.cells.table.kept
        return pd.DataFrame(vars(self.cells.table)).join(features, on="cell")


def process_field(job: Job, recipe: Recipe) -> FieldResult:
    """Read a field, find its cells and measure them."""
    images = read_field(job.field, recipe.settings.read)
    automatic = decode_outlines(job.automatic) if job.automatic else None
    return measure_view(process_images(images, recipe, job.field, automatic, job.correction), job)


def process_images(
    images: FieldImages,
    recipe: Recipe,
    field: Field | None = None,
    automatic: Outlines | None = None,
    correction: Correction | None = None,
) -> FieldView:
    """Take a field's images up to its cells. Outlines that are given are not found again."""
    calibration = recipe.calibration
    settings = with_organism(recipe.settings, calibration.organism)
    shifts = calibration.get_shifts(field.plate if field else "")
    pixel_size = field.pixel_size if field else None
    prepared = prepare_field(images, settings, calibration.get_diameter(pixel_size), shifts)
    if not recipe.has_cells:
        return FieldView(recipe, prepared, field)
    if prepared.drawn_on is Role.SIGNAL and settings.segmentation.segmenter != "signal":
        raise PlastError("It has no mask, and no cell or nucleus channel to outline cells on.")
    pixels, correction = digest_pixels(images), correction or Correction()
    if any(version.pixels not in pixels.values() for version in correction.in_use.values()):
        raise PlastError("Its images changed while they were being measured; run again.")
    automatic = automatic or outline_field(prepared, settings)
    # Where nothing else says what the magnification is, the cells themselves do.
    is_known = settings.segmentation.diameter or pixel_size
    if not is_known and (own := find_own_diameter(prepared, automatic)):
        prepared = prepare_field(images, settings, own, shifts)
    return FieldView(recipe, prepared, field, automatic, pixels=pixels).with_correction(correction)


def measure_view(view: FieldView, job: Job) -> FieldResult:
    """Measure the feature sets that a job lacks, and give all that is to be stored."""
    sets = view.recipe.require_feature_sets()
    return FieldResult(
        job.field.id,
        job.key,
        job.outline_key,
        features={key: sets[key].measure(view.prepared, view.cells) for key in job.feature_sets},
        cells=_list_columns(view.cells.table) if view.cells else {},
        notes=view.prepared.raw.notes + _describe_scale(view),
        pixels=view.pixels,
        automatic=job.automatic or (encode_outlines(view.automatic) if view.automatic else None),
        corrected=encode_outlines(view.outlines) if view.corrected and view.outlines else None,
        correction=view.correction.key,
        checked=view.checked,
        missed=view.cells.missed if view.cells else 0,
    )


def _describe_scale(view: FieldView) -> tuple[str, ...]:
    own, usual = view.prepared.diameter, view.recipe.calibration.diameter
    if own == usual:
        return ()
    if view.field and view.field.pixel_size:
        return (f"Measured at its own magnification, {own / usual:.2g} times the screen's.",)
    size = "larger" if own > usual else "smaller"
    return (
        f"Measured at its own scale, since its cells are much {size} than the screen's; if the "
        "magnification is the same, set the cell diameter.",
    )


def _list_columns(table: CellTable) -> dict[str, list[Any]]:
    """Give a table's columns as JSON holds them."""
    return {
        name: [value if value == value else None for value in column.tolist()]
        for name, column in vars(table).items()
    }
