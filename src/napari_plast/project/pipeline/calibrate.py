"""Finding a screen's organism, cell diameter and channel shifts from a sample of its fields."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import groupby

from napari_plast.imaging.outlines import Shifts
from napari_plast.model import Field, FieldImages, Role
from napari_plast.parallel.workers import Workers
from napari_plast.project.pipeline.cache_keys import Step, digest_steps
from napari_plast.project.pipeline.tasks import (
    align_fields,
    load_steps,
    pool_plates,
    recognise_fields,
)
from napari_plast.project.recipe import Calibration, Recipe
from napari_plast.project.store.stamps import digest
from napari_plast.settings import Settings

_FIELDS_FOR_DIAMETER = 40
_FIELDS_FOR_A_PLATE = 16
_LOST = "Looking at the first fields killed a worker, perhaps for lack of memory."


def has_cells(fields: Iterable[Field], settings: Settings) -> bool:
    """Tell whether a screen's cells can be outlined, or else its fields are measured whole."""
    if settings.segmentation.segmenter == "signal":
        return True
    return any(field.has(Role.CELL, Role.NUCLEUS, Role.MASK) for field in fields)


def choose_recipe(
    fields: Sequence[Field],
    settings: Settings,
    stamps: Mapping[str, str],
    workers: Workers,
    known: Recipe | None,
) -> Recipe:
    """Give the recipe for some fields, whose files have these ``stamps`` by id."""
    calibration = calibrate(fields, settings, stamps, workers, known.calibration if known else None)
    roles = {one.role for field in fields for one in field.channels}
    return Recipe.choose(settings, has_cells(fields, settings), roles, calibration)


def calibrate(
    fields: Sequence[Field],
    settings: Settings,
    stamps: Mapping[str, str],
    workers: Workers,
    known: Calibration | None = None,
) -> Calibration:
    """Give ``known`` if it came from the same sample and settings; else look at the sample."""
    pixel_size = _find_usual_pixel_size(fields)
    if not has_cells(fields, settings) or settings.features.set == "field":
        diameter = settings.segmentation.diameter or Calibration().diameter
        given = settings.segmentation.organism
        organism = Calibration().organism if given == "auto" else given
        return Calibration(organism=organism, diameter=diameter, pixel_size=pixel_size)
    plates = defaultdict(list)
    for field in fields:
        plates[field.plate].append(field)
    usual = [field for field in fields if _round(field.spacing.pixel_size) == pixel_size]
    sized = _sample(usual, _FIELDS_FOR_DIAMETER)
    aligned = [f for plate in sorted(plates) for f in _sample(plates[plate], _FIELDS_FOR_A_PLATE)]
    key = digest(
        digest_steps(settings, Step.SEGMENTATION),
        [(field.plate, stamps[field.id]) for field in sized + aligned],
        pixel_size,
    )
    if known and known.key == key:
        return known
    workers.expect(len(fields), load_steps)
    # Workers that have started have loaded what this takes.
    found, fields_read = workers.call(partial(recognise_fields, settings, sized), _LOST)
    if not fields_read:
        # The worker may not reach the files, so its defaults must not outlast this run.
        key = ""
    settings = settings.with_organism(found.organism)
    shifts, notes = _find_shifts(aligned, settings, found.diameter, workers)
    added = {"key": key, "pixel_size": pixel_size, "shifts": shifts, "notes": found.notes + notes}
    return found.model_copy(update=added)


def calibrate_images(images: FieldImages, settings: Settings, known: Calibration) -> Calibration:
    """Calibrate on one field that is in no screen."""
    from napari_plast.imaging.recognition import recognise
    from napari_plast.imaging.steps import measure_alignment, pool_alignment

    found = recognise([images], settings)
    evidence = [measure_alignment(images, settings.with_organism(found.organism), found.diameter)]
    shifts, shift_notes = pool_alignment(evidence, settings, known.shifts.get("", Shifts()))
    notes = found.notes + shift_notes
    return Calibration(
        organism=found.organism, diameter=found.diameter, shifts={"": shifts}, notes=notes
    )


def _find_usual_pixel_size(fields: Iterable[Field]) -> float | None:
    """Of equally common ones the finest, so that the order of the fields does not matter."""
    counts = Counter(filter(None, (_round(field.spacing.pixel_size) for field in fields)))
    return min(counts, key=lambda size: (-counts[size], size), default=None)


def _round(pixel_size: float | None) -> float | None:
    return float(f"{pixel_size:.3g}") if pixel_size else None


def _sample(fields: Iterable[Field], count: int) -> list[Field]:
    # Ordered by a hash, the sample is spread over the screen and rarely changes as it grows.
    return heapq.nsmallest(count, fields, key=lambda field: digest(field.id))


def _find_shifts(
    fields: Sequence[Field], settings: Settings, diameter: float, workers: Workers
) -> tuple[dict[str, Shifts], tuple[str, ...]]:
    """``fields`` are in the order of their plates."""
    work = partial(align_fields, settings, diameter)
    batches = workers.map(work, fields, len(fields), lost=lambda field: (field, None))
    seen = {field.id: evidence for batch in batches for field, evidence in batch if evidence}
    by_plate = {
        plate: [seen[field.id] for field in own if field.id in seen]
        for plate, own in groupby(fields, lambda field: field.plate)
    }
    return workers.call(partial(pool_plates, settings, by_plate), _LOST)
