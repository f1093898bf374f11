"""One field, from its files to its features. This is what workers run."""

from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from napari_plast.arrays import Matrix
from napari_plast.errors import PlastError
from napari_plast.features.measure import measure_cells, measure_field
from napari_plast.imaging.cells import Cells, CellTable
from napari_plast.imaging.outlines import Outlines
from napari_plast.imaging.steps import PreparedField, find_cells, outline_field, prepare_field
from napari_plast.io.images.read import read_field
from napari_plast.model import FieldImages
from napari_plast.project.pipeline.cache_keys import Job
from napari_plast.project.recipe import Recipe
from napari_plast.project.results import FieldResult
from napari_plast.project.store.outline_files import decode_outlines, encode_outlines


@dataclass(frozen=True, eq=False)
class FieldView:
    """A field at every step up to its cells. The last three are None if it is measured whole.

    Attributes
    ----------
    automatic
        The outlines as they were found.
    outlines
        The outlines in use: the user's correction if ``corrected``, or else the automatic ones.
    """

    recipe: Recipe
    prepared: PreparedField
    corrected: bool = False
    automatic: Outlines | None = None
    outlines: Outlines | None = None
    cells: Cells | None = None

    def measure(self) -> Matrix:
        """Give a row of features for each kept cell, or one for the whole field."""
        features = self.recipe.require_features()
        if self.cells is None:
            return measure_field(self.prepared.corrected.signal, features, self.prepared.diameter)
        return measure_cells(self.cells, features)

    def tabulate(self) -> pd.DataFrame:
        """Give a row per cell, kept or dropped, with its features where it was kept."""
        features = pd.DataFrame(self.measure(), columns=self.recipe.features.columns)
        if self.cells is None:
            return features
        features.index = self.cells.table.kept
        return pd.DataFrame(vars(self.cells.table)).join(features, on="cell")


def view_images(
    images: FieldImages,
    recipe: Recipe,
    plate: str = "",
    automatic: Outlines | None = None,
    correction: Outlines | None = None,
) -> FieldView:
    """Take a field's images through the steps. Outlines that are given are not found again."""
    settings = recipe.settings
    shifts = recipe.get_shifts(plate)
    prepared = prepare_field(images, settings, recipe.calibration.diameter, shifts)
    if not recipe.has_cells:
        return FieldView(recipe, prepared)
    if images.cell is None and images.nucleus is None and images.mask is None:
        raise PlastError("It has no mask, and no cell or nucleus channel to outline cells on.")
    outlines = automatic = automatic or outline_field(prepared, settings)
    if correction is not None:
        if correction.bodies.shape != automatic.bodies.shape:
            raise PlastError("Its corrected outlines are not the size of its images.")
        # A nucleus channel may have been added or taken away since the correction.
        both = correction.nuclei is not None and automatic.nuclei is not None
        outlines = correction if both else replace(correction, nuclei=automatic.nuclei)
    cells = find_cells(prepared, outlines, settings)
    return FieldView(recipe, prepared, correction is not None, automatic, outlines, cells)


def view_job(job: Job, recipe: Recipe) -> FieldView:
    """Read a job's field and take it through the steps."""
    return view_images(
        read_field(job.field, recipe.settings.read),
        recipe,
        job.field.plate,
        decode_outlines(job.outlines) if job.outlines else None,
        job.correction.read_outlines() if job.correction else None,
    )


def measure_job(job: Job, recipe: Recipe) -> FieldResult:
    """Give a field's result, or raise."""
    view = view_job(job, recipe)
    outlines = job.outlines
    if outlines is None and view.automatic is not None:
        outlines = encode_outlines(view.automatic)
    return replace(
        job.fail(""),
        notes=view.prepared.raw.notes,
        shifts=view.prepared.shifts,
        cells=list_columns(view.cells.table) if view.cells else {},
        outlines=outlines,
        features=view.measure(),
    )


def measure_or_fail(job: Job, recipe: Recipe) -> FieldResult:
    """Give a field's result. Whatever goes wrong is recorded for this field alone."""
    try:
        return measure_job(job, recipe)
    except PlastError as error:
        return job.fail(str(error))
    except Exception as error:  # noqa: BLE001 - one odd field must not end a run of hours
        return job.fail(f"Unexpected {type(error).__name__}: {error}")


def list_columns(table: CellTable) -> dict[str, list[Any]]:
    """Give a table's columns as JSON holds them."""
    return {
        name: [value if value == value else None for value in column.tolist()]
        for name, column in vars(table).items()
    }
