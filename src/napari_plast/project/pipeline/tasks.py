"""What is sent to workers. These functions import the compiled code only where they run."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from importlib import import_module

import numpy as np

from napari_plast.errors import PlastError
from napari_plast.imaging.outlines import Shifts
from napari_plast.imaging.shift_evidence import AlignmentEvidence, Session
from napari_plast.io.images.read import read_field
from napari_plast.model import Field, FieldImages, Spacing
from napari_plast.parallel.threads import one_thread
from napari_plast.project.pipeline.compiling import share_compiling
from napari_plast.project.pipeline.job import Job
from napari_plast.project.recipe import Calibration, Recipe
from napari_plast.project.store.results import FieldResult
from napari_plast.settings import Settings

# Small fields go through the steps together, up to this many pixels. More gain nothing.
_PIXELS_TOGETHER = 2**20
# The diameter comes from a few whole fields, or from many small crops.
_FEWEST_FOR_DIAMETER = 4
_PIXELS_FOR_DIAMETER = 1_500_000
# Diameters are rounded to steps of this ratio. That errs by 9% at most, and the segmenters allow
# for a third.
_DIAMETER_STEP = 2 ** (1 / 4)
# Images with room for fewer cells than this cannot overrule another folder's diameter.
_LEAST_ROOM = 16


def load_steps() -> None:
    """Import what measuring needs, which a new worker can do before it is given any field."""
    import_module("napari_plast.project.pipeline.field")
    import_module("napari_plast.features.measure")
    from napari_plast.imaging.objects import Objects

    # The first kernel that is called loads most of numba.
    Objects(np.ones((1, 1), np.int32)).count_pieces()


def process_fields(recipe: Recipe, jobs: Sequence[Job]) -> list[FieldResult]:
    """Measure some fields. Whatever goes wrong is recorded for its own field alone."""
    _keep_freed_memory()
    results: dict[Job, FieldResult] = {}
    read: dict[Job, FieldImages] = {}
    pixels = 0
    with one_thread():
        for job in jobs:
            try:
                read[job] = read_field(job.field, recipe.get_read(job.folder))
                pixels += read[job].signal.size
            except Exception as error:  # noqa: BLE001 - one odd field must not end a run of hours
                results[job] = job.fail(_explain(error))
            if read and (pixels >= _PIXELS_TOGETHER or job is jobs[-1]):
                results |= _process_read(recipe, read)
                read, pixels = {}, 0
    return [results[job] for job in jobs]


def _process_read(recipe: Recipe, read: Mapping[Job, FieldImages]) -> dict[Job, FieldResult]:
    from napari_plast.project.pipeline.field import process_together

    try:
        return dict(zip(read, process_together([*read], [*read.values()], recipe), strict=True))
    except Exception as error:  # noqa: BLE001 - as above
        if len(read) == 1:
            return {job: job.fail(_explain(error)) for job in read}
    return {job: _process_read(recipe, {job: images})[job] for job, images in read.items()}


def _explain(error: Exception) -> str:
    is_expected = isinstance(error, PlastError)
    return str(error) if is_expected else f"Unexpected {type(error).__name__}: {error}"


def recognise_fields(
    settings: Settings, fields: Sequence[Field], first: Calibration | None
) -> tuple[Calibration, int]:
    """Find the organism and the diameter from the first few fields, and say how many were read."""
    share_compiling()
    seen = _read_sample(fields, settings)
    with one_thread():
        return recognise_images(seen, settings, first), len(seen)


def recognise_images(
    seen: Sequence[FieldImages], settings: Settings, first: Calibration | None
) -> Calibration:
    """Find the organism and the cell diameter.

    A change of diameter outlines every field again, so it must not follow which fields were
    sampled. It is the ``first`` folder's, unless these images clearly show another, which is
    rounded to one of a few fixed sizes.
    """
    from napari_plast.imaging.recognition import recognise
    from napari_plast.imaging.scale import PAPER_DIAMETER, is_same_scale

    pixel_size = round_pixel_size(seen[0].spacing) if seen else None
    found = Calibration(**vars(recognise(seen, settings)), pixel_size=pixel_size)
    if settings.segmentation.diameter:
        return found
    steps = round(math.log(found.diameter / PAPER_DIAMETER, _DIAMETER_STEP))
    diameter = round(PAPER_DIAMETER * _DIAMETER_STEP**steps, 1)
    if first is not None:
        room = sum(images.signal.size for images in seen) / found.diameter**2
        expected = first.get_diameter(pixel_size)
        if room < _LEAST_ROOM or is_same_scale(found.diameter, expected):
            diameter = expected
    return found.model_copy(update={"diameter": diameter})


def seek_yeast(settings: Settings, fields: Sequence[Field]) -> tuple[Calibration, int]:
    """As `recognise_fields`, for the signal alone. Unless most show other things, it is yeast."""
    from napari_plast.patterns.outlining import outline_signal

    diameter, seen = settings.segmentation.diameter, _read_sample(fields, settings)
    with one_thread():
        found = [outline_signal(one.signal, diameter, one.spacing.pixel_size) for one in seen]
    is_yeast = 2 * sum(outlines.is_foreign for outlines in found) <= len(found)
    pixel_size = round_pixel_size(seen[0].spacing) if seen else None
    diameter = diameter or Calibration().diameter
    return Calibration(diameter=diameter, pixel_size=pixel_size, has_cells=is_yeast), len(seen)


def round_pixel_size(spacing: Spacing) -> float | None:
    """Give a pixel's size to three figures, beyond which files of one microscope may differ."""
    return float(f"{spacing.pixel_size:.3g}") if spacing.pixel_size else None


def _read_sample(fields: Sequence[Field], settings: Settings) -> list[FieldImages]:
    _keep_freed_memory()
    seen: list[FieldImages] = []
    for _, images in read_readable(fields, settings):
        seen.append(replace(images, volumes={}))
        if len(seen) >= max(_FEWEST_FOR_DIAMETER, _PIXELS_FOR_DIAMETER / images.signal.size):
            break
    return seen


def align_fields(
    settings: Settings, diameter: float, of_markers: bool, fields: Sequence[Field]
) -> list[tuple[Field, AlignmentEvidence | None]]:
    """Gather what each of some fields says about the shifts of its markers, or other channels."""
    from napari_plast.imaging.steps import measure_alignment, measure_marker_alignment

    measure = measure_marker_alignment if of_markers else measure_alignment
    _keep_freed_memory()
    with one_thread():
        return [
            (field, measure(images, settings, diameter))
            for field, images in read_readable(fields, settings)
        ]


def pool_evidence(
    settings: Settings, evidence: Mapping[Session, Sequence[AlignmentEvidence]], fallback: Shifts
) -> tuple[dict[Session, Shifts], tuple[str, ...]]:
    """Give each session's shifts, and the channels for which the evidence is too weak."""
    from napari_plast.imaging.steps import pool_sessions

    return pool_sessions(evidence, settings, fallback)


def read_readable(
    fields: Sequence[Field], settings: Settings
) -> Iterator[tuple[Field, FieldImages]]:
    """Give the fields that can be read. The others are reported when they are measured."""
    for field in fields:
        with suppress(PlastError):
            yield field, read_field(field, settings.read)


@cache
def _keep_freed_memory() -> None:
    """Keep Linux's allocator from returning each image's memory, only to ask for it again.

    It keeps twice the largest block that was ever freed, of those under 32 MiB: see mallopt(3).
    """
    np.empty(31 * 2**20, np.uint8)
