"""Finding each folder's organism, cell diameter and channel shifts from a sample of its fields."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import groupby

from napari_plast.imaging.outlines import Shifts
from napari_plast.model import Field, FieldImages, Role
from napari_plast.parallel.workers import Workers
from napari_plast.project.digests import digest
from napari_plast.project.pipeline.cache_keys import Step, digest_steps, leave_out_markers
from napari_plast.project.pipeline.tasks import (
    align_fields,
    load_steps,
    pool_plates,
    recognise_fields,
    recognise_images,
    round_pixel_size,
    seek_yeast,
)
from napari_plast.project.recipe import Calibration, FolderRecipe, Recipe
from napari_plast.project.store.fields import Pairs
from napari_plast.settings import Settings

CALIBRATING = "Finding the cell diameter and channel shifts"
_FIELDS_FOR_DIAMETER = 40
_FIELDS_FOR_A_PLATE = 16
_LOST = "Looking at the first fields killed a worker, perhaps for lack of memory."


def choose_recipe(
    folders: Mapping[int, tuple[Settings, Sequence[Field]]],
    stamps: Mapping[str, Pairs],
    workers: Workers,
    known: Recipe | None = None,
) -> Recipe:
    """Give the recipe for each folder's settings and fields, whose files have these ``stamps``.

    No folder's calibration depends on a later one, so adding a folder changes no other.
    """
    chosen: dict[int, FolderRecipe] = {}
    for number, (settings, fields) in folders.items():
        last = known.folders[number].calibration if known and number in known.folders else None
        first = next((one.calibration for one in chosen.values()), None)
        calibration = calibrate(fields, settings, stamps, workers, last, first)
        chosen[number] = FolderRecipe(settings=settings, calibration=calibration)
    return Recipe.choose(chosen, [field for _, fields in folders.values() for field in fields])


def calibrate(
    fields: Sequence[Field],
    settings: Settings,
    stamps: Mapping[str, Pairs],
    workers: Workers,
    known: Calibration | None = None,
    first: Calibration | None = None,
) -> Calibration:
    """Give ``known`` if it came from the same sample and settings; else look at the sample.

    ``first`` is that of the project's first folder, whose organism these fields show too.
    """
    fields = [field.without([Role.MARKER]) for field in fields]
    if first is not None:
        settings = settings.with_organism(first.organism)
    options = settings.segmentation
    is_guided = options.segmenter == "signal" or any(len(field.channels) > 1 for field in fields)
    can_have_cells = settings.features.set != "field" and (first is None or first.has_cells)
    if not can_have_cells or (not is_guided and options.organism != "auto"):
        organism = Calibration().organism if options.organism == "auto" else options.organism
        return Calibration(
            organism=organism,
            diameter=options.diameter or Calibration().diameter,
            pixel_size=_find_usual_pixel_size(fields),
            has_cells=can_have_cells and organism == "budding-yeast",
        )
    plates = defaultdict(list)
    for field in fields:
        plates[field.plate].append(field)
    pixel_size = _find_usual_pixel_size(fields)
    usual = [field for field in fields if round_pixel_size(field.spacing) == pixel_size]
    sized = _sample(usual, _FIELDS_FOR_DIAMETER)
    aligned = [f for plate in sorted(plates) for f in _sample(plates[plate], _FIELDS_FOR_A_PLATE)]
    key = digest(
        digest_steps(settings, Step.SEGMENTATION),
        [(field.plate, leave_out_markers(stamps[field.id])) for field in sized + aligned],
        pixel_size,
        first and first.model_dump(include={"diameter", "pixel_size", "shifts"}),
    )
    if known and known.key == key:
        return known
    workers.expect(len(fields), load_steps)
    # Workers that have started have loaded what this takes.
    look = partial(recognise_fields, first=first) if is_guided else seek_yeast
    found, fields_read = workers.call(partial(look, settings, sized), _LOST)
    # A worker that cannot reach the files gives defaults, which must not outlast this run.
    found = found.model_copy(update={"key": key if fields_read else ""})
    if not is_guided:
        return found
    settings = settings.with_organism(found.organism)
    shifts, notes = _find_shifts(
        aligned, settings, found.diameter, found.borrow_shifts(first), workers
    )
    return found.model_copy(update={"shifts": shifts, "notes": found.notes + notes})


def calibrate_images(images: FieldImages, settings: Settings, first: Calibration) -> Calibration:
    """Calibrate on one field that is in no folder. What it leaves open is as in ``first``."""
    from napari_plast.imaging.steps import measure_alignment, pool_alignment

    found = recognise_images([images], settings, first)
    evidence = [measure_alignment(images, settings.with_organism(found.organism), found.diameter)]
    shifts, notes = pool_alignment(evidence, settings, found.borrow_shifts(first))
    return found.model_copy(update={"shifts": {"": shifts}, "notes": found.notes + notes})


def _find_usual_pixel_size(fields: Iterable[Field]) -> float | None:
    """Of equally common ones the finest, so that the order of the fields does not matter."""
    counts = Counter(filter(None, (round_pixel_size(field.spacing) for field in fields)))
    return min(counts, key=lambda size: (-counts[size], size), default=None)


def _sample(fields: Iterable[Field], count: int) -> list[Field]:
    # Ordered by a hash, the sample is spread over the screen and rarely changes as it grows.
    return heapq.nsmallest(count, fields, key=lambda field: digest(field.id))


def _find_shifts(
    fields: Sequence[Field], settings: Settings, diameter: float, fallback: Shifts, workers: Workers
) -> tuple[dict[str, Shifts], tuple[str, ...]]:
    """``fields`` are in the order of their plates."""
    work = partial(align_fields, settings, diameter)
    batches = workers.map(work, fields, len(fields), lost=lambda field: (field, None))
    seen = {field.id: evidence for batch in batches for field, evidence in batch if evidence}
    by_plate = {
        plate: [seen[field.id] for field in own if field.id in seen]
        for plate, own in groupby(fields, lambda field: field.plate)
    }
    return workers.call(partial(pool_plates, settings, by_plate, fallback), _LOST)
