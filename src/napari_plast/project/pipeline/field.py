"""A field, from its images to its features. This is what workers run."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from napari_plast.arrays import Matrix
from napari_plast.errors import PlastError, Remedy
from napari_plast.features.interface import FeatureSet
from napari_plast.imaging.acquisition import FieldAcquisition
from napari_plast.imaging.buds import resolve_links
from napari_plast.imaging.cells import Cells
from napari_plast.imaging.footing import measure_footing
from napari_plast.imaging.objects import Objects
from napari_plast.imaging.outlines import Outlines, Shift
from napari_plast.imaging.prepared import PreparedField
from napari_plast.imaging.steps import (
    find_cells,
    find_own_diameter,
    outline_field,
    prepare_field,
    realign_frame,
    refine_field,
)
from napari_plast.model import Field, FieldImages, Role
from napari_plast.project.pipeline.job import Job
from napari_plast.project.pipeline.spot_rows import list_spot_rows
from napari_plast.project.recipe import FolderRecipe, Recipe
from napari_plast.project.store.corrections import Correction
from napari_plast.project.store.edits import apply_correction, follow_pixels
from napari_plast.project.store.outline_files import decode_outlines, encode_outlines
from napari_plast.project.store.results import BODY, FieldResult
from napari_plast.project.store.stamps import PixelKeys, digest_pixels
from napari_plast.settings import Settings

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class FieldView:
    """A field at every step up to its cells, of which it has none if it is measured whole.

    Attributes
    ----------
    folder
        The settings and calibration of the field's own folder.
    settings
        That folder's, with the organism that was recognised in the place of ``auto``.
    field
        None for images that are only in memory.
    automatic
        The outlines as they were found.
    outlines
        The outlines in use: those, with the parts that the user has corrected.
    """

    recipe: Recipe
    folder: FolderRecipe
    settings: Settings
    prepared: PreparedField
    field: Field | None = None
    automatic: Outlines | None = None
    outlines: Outlines | None = None
    cells: Cells | None = None
    pixels: PixelKeys = dataclasses.field(default_factory=dict)
    correction: Correction = dataclasses.field(default_factory=Correction)

    @property
    def corrected(self) -> bool:
        """Whether the user has corrected or checked it."""
        return bool(self.correction.in_use)

    @property
    def checked(self) -> bool:
        """Whether the user has marked it as checked."""
        return self.correction.checked

    @property
    def acquisition(self) -> FieldAcquisition:
        """How it was taken, and brought to these planes."""
        prepared = self.prepared
        shifts = {key: prepared.shifts.get(key) for key in prepared.raw.planes}
        return FieldAcquisition(
            diameter=prepared.diameter,
            pixel_size=prepared.raw.spacing.pixel_size,
            background=float(prepared.backgrounds[Role.SIGNAL].level[::8, ::8].mean()),
            background_noise=prepared.noise,
            shifts={str(key): shift for key, shift in shifts.items() if any(shift)},
            planes={str(key): depths for key, depths in prepared.raw.depths.items()},
            no_data=0.0 if prepared.gaps is None else float(prepared.gaps.mean()),
            is_foreign=self.automatic is not None and self.automatic.is_foreign,
            marker_noise={key: prepared.backgrounds[key].noise for key in prepared.raw.markers},
            footing=self.cells and measure_footing(prepared, self.cells),
        )

    def with_correction(self, correction: Correction) -> "FieldView":
        """Give the same field with its cells as a correction makes them."""
        if self.automatic is None:
            return self
        if any(one.pixels not in self.pixels.values() for one in correction.in_use.values()):
            raise PlastError("Its images have changed since they were read; try again.")
        outlines = apply_correction(self.automatic, correction, self.pixels, self.prepared.shifts)
        outlines = follow_pixels(outlines, self.prepared.recorded, self.prepared.shifts)
        prepared, settings = self.prepared, self.settings
        is_stack = settings.read.z == "focus" and Role.SIGNAL in prepared.recorded.volumes
        shown = self.outlines or self.automatic
        if is_stack and not np.array_equal(outlines.bodies, shown.bodies):
            # A cell that the user adds has often been missed because it lies at another depth.
            prepared = _prepare_again(self, prepared.diameter)
            prepared = refine_field(prepared, self.automatic, settings, outlines.bodies)
        cells = find_cells(prepared, outlines, settings)
        return replace(
            self, prepared=prepared, outlines=outlines, cells=cells, correction=correction
        )

    def measure(self) -> Matrix:
        """Give a row of all features for each kept cell, or one for the whole field."""
        sets = self.recipe.require_feature_sets().values()
        return np.hstack([one.measure([(self.prepared, self.cells)])[0] for one in sets])

    def tabulate(self) -> "pd.DataFrame":
        """Give a row per cell, kept or dropped, with its features where it was kept."""
        import pandas as pd

        features = pd.DataFrame(self.measure(), columns=self.recipe.features.columns)
        if self.cells is None:
            return features
        features.index = self.cells.table.kept
        return pd.DataFrame(vars(self.cells.table)).join(features, on="cell")


def process_together(
    jobs: Sequence[Job], images: Sequence[FieldImages], recipe: Recipe
) -> list[FieldResult]:
    """Find and measure some fields' cells.

    They take each step together, since that step's code then stays in the processor's cache, which
    makes crops a third faster and whole fields a little.
    """
    views = [
        _prepare_view(own, recipe, job.folder, job.field)
        for own, job in zip(images, jobs, strict=True)
    ]
    if not any(job.feature_sets for job in jobs):
        return list(map(_describe_outlines, views, jobs))
    views = [
        _outline_view(view, decode_outlines(job.automatic) if job.automatic else None)
        for view, job in zip(views, jobs, strict=True)
    ]
    views = [view.with_correction(job.correction) for view, job in zip(views, jobs, strict=True)]
    return measure_views(views, jobs)


def process_images(
    images: FieldImages,
    recipe: Recipe,
    folder: int = 0,
    field: Field | None = None,
    automatic: Outlines | None = None,
    correction: Correction | None = None,
) -> FieldView:
    """Take a field's images up to its cells. Outlines that are given are not found again."""
    view = _outline_view(_prepare_view(images, recipe, folder, field), automatic)
    return view.with_correction(correction or Correction())


def measure_views(views: Sequence[FieldView], jobs: Sequence[Job]) -> list[FieldResult]:
    """Measure the feature sets that the jobs lack, and give all that is to be stored."""
    features: list[dict[str, Matrix]] = [{} for _ in jobs]
    sets = views[0].recipe.require_feature_sets()
    for key, feature_set in sets.items():
        if not (lacking := [at for at, job in enumerate(jobs) if key in job.feature_sets]):
            continue
        measured = feature_set.measure([(views[at].prepared, views[at].cells) for at in lacking])
        for at, values in zip(lacking, measured, strict=True):
            features[at][key] = values
    return list(map(partial(_describe_result, sets), views, jobs, features))


def _prepare_view(
    images: FieldImages, recipe: Recipe, number: int, field: Field | None
) -> FieldView:
    folder = recipe.folders[number]
    diameter = folder.calibration.get_diameter(images.spacing.pixel_size)
    settings = folder.settings.with_organism(folder.calibration.organism)
    prepared = prepare_field(images, settings, diameter, folder.calibration.get_shifts(field))
    return FieldView(recipe, folder, settings, prepared, field)


def _prepare_again(view: FieldView, diameter: float) -> PreparedField:
    return prepare_field(view.prepared.recorded, view.settings, diameter, view.prepared.shifts)


def _outline_view(view: FieldView, automatic: Outlines | None) -> FieldView:
    prepared, settings = view.prepared, view.settings
    view = replace(view, pixels=digest_pixels(prepared.recorded, settings.read))
    if not view.recipe.has_cells:
        return view
    automatic = automatic or _find_outlines(view)
    if view.recipe.seeks_in_signal:
        own = automatic.diameter
    else:
        # Where nothing else says what the magnification is, the cells themselves do.
        is_open = view.folder.calibration.is_diameter_open
        is_known = settings.segmentation.diameter or prepared.raw.spacing.pixel_size
        own = None if is_known and not is_open else find_own_diameter(prepared, automatic, is_open)
    if own and own != prepared.diameter:
        prepared = _prepare_again(view, own)
    if view.field and view.field.position:
        prepared = realign_frame(prepared, automatic.bodies, settings)
    return replace(view, prepared=refine_field(prepared, automatic, settings), automatic=automatic)


def _find_outlines(view: FieldView) -> Outlines:
    prepared, settings = view.prepared, view.settings
    if view.recipe.seeks_in_signal:
        from napari_plast.patterns.outlining import outline_signal, see_through

        typed, pixel_size = settings.segmentation.diameter, prepared.raw.spacing.pixel_size
        shown = see_through(prepared) if settings.read.z == "focus" else prepared.raw.signal
        return outline_signal(shown, typed, pixel_size)
    if prepared.drawn_on is Role.SIGNAL and settings.segmentation.segmenter != "signal":
        raise PlastError("It has no mask, and no cell or nucleus channel to outline cells on.")
    return outline_field(prepared, settings)


def _describe_outlines(view: FieldView, job: Job) -> FieldResult:
    pixels = digest_pixels(view.prepared.recorded, view.folder.settings.read)
    tiff = encode_outlines(_find_outlines(view))
    return FieldResult(job.field.id, job.key, job.outline_key, pixels=pixels, automatic=tiff)


def _list_bodies(outlines: Outlines, shift: Shift) -> NDArray[np.void]:
    objects = Objects(outlines.bodies)
    table = np.zeros(len(objects), BODY)
    table["body"], table["area"] = objects.ids, objects.area
    table["cell"] = resolve_links(objects.ids, outlines.links)
    table["y"], table["x"] = np.divide(objects.sum_coordinates(), objects.area) + np.c_[[*shift]]
    table["mended"] = np.isin(objects.ids, list(outlines.mended - outlines.by_hand))
    return table


def _describe_result(
    sets: Mapping[str, FeatureSet], view: FieldView, job: Job, features: dict[str, Matrix]
) -> FieldResult:
    return FieldResult(
        job.field.id,
        job.key,
        job.outline_key,
        features=features,
        spots={key: list_spot_rows(sets[key], view.prepared, view.cells) for key in features},
        feature_keys=job.feature_keys,
        cells=vars(view.cells.table) if view.cells else {},
        acquisition=view.acquisition,
        notes=view.prepared.raw.notes + _describe_scale(view),
        pixels=view.pixels,
        automatic=job.automatic or (encode_outlines(view.automatic) if view.automatic else None),
        corrected=encode_outlines(view.outlines) if view.corrected and view.outlines else None,
        correction=view.correction.key,
        checked=view.checked,
        missed=view.cells.missed if view.cells else 0,
        bodies=_list_bodies(view.outlines, view.prepared.shifts.cell)
        if job.field.position and view.outlines
        else None,
    )


def _describe_scale(view: FieldView) -> tuple[str, ...]:
    own, usual = view.prepared.diameter, view.folder.calibration.diameter
    if own == usual or view.recipe.seeks_in_signal or view.folder.calibration.is_diameter_open:
        return ()
    if view.prepared.raw.spacing.pixel_size:
        return (f"Measured at its own magnification, {own / usual:.2g} times the screen's.",)
    size = "larger" if own > usual else "smaller"
    return (
        f"Measured at its own scale, since its cells are much {size} than the screen's; if the "
        f"magnification is the same, set {Remedy.DIAMETER}.",
    )
