"""Finding each folder's organism, cell diameter and channel shifts from a sample of its fields."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import astuple, replace
from functools import partial

from napari_plast.imaging.outlines import Shifts
from napari_plast.imaging.shift_evidence import AlignmentEvidence, Session, describe_unsure
from napari_plast.model import Field, FieldImages, Role, is_marker, list_channels
from napari_plast.parallel.workers import Workers
from napari_plast.project.digests import digest
from napari_plast.project.pipeline.cache_keys import Step, digest_steps, leave_out_markers
from napari_plast.project.pipeline.sessions import find_sessions, sample_fields, sample_sessions
from napari_plast.project.pipeline.tasks import (
    align_fields,
    load_steps,
    pool_evidence,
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
_LOST = "Looking at the first fields killed a worker, perhaps for lack of memory."

_Found = tuple[dict[str, Shifts], tuple[str, ...]]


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
        first = next(iter(chosen.values()), None)
        chosen[number] = calibrate_folder(fields, settings, stamps, workers, last, first)
    return Recipe.choose(chosen, [field for _, fields in folders.values() for field in fields])


def calibrate_folder(
    fields: Sequence[Field],
    settings: Settings,
    stamps: Mapping[str, Pairs],
    workers: Workers,
    known: Calibration | None,
    first: FolderRecipe | None,
) -> FolderRecipe:
    """Calibrate a folder's cells and then its markers. ``first`` is the project's first folder."""
    typed = settings.segmentation.diameter
    if first and typed and typed == first.settings.segmentation.diameter:
        # The diameter was typed in the first folder's pixels, and these may be of another size.
        scaled = first.calibration.get_diameter(_find_usual_pixel_size(fields))
        settings = settings.with_changes("segmentation", diameter=scaled)
    lent = first.lend_calibration() if first else None
    found = calibrate(fields, settings, stamps, workers, known, lent)
    found = _align_markers(fields, settings, stamps, workers, found)
    return FolderRecipe(settings=settings, calibration=found)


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
    pixel_size = _find_usual_pixel_size(fields)
    usual = [field for field in fields if round_pixel_size(field.spacing) == pixel_size]
    sized, sessions = sample_fields(usual, _FIELDS_FOR_DIAMETER), find_sessions(fields)
    aligned = sample_sessions(fields, sessions)
    key = digest(
        digest_steps(settings, Step.SEGMENTATION),
        [(f.plate, sessions[f.id], leave_out_markers(stamps[f.id])) for f in sized + aligned],
        pixel_size,
        first and (first.diameter, first.pixel_size, astuple(first.usual_shifts)),
    )
    # Shifts that are kept by field hold only for the same fields.
    key_by_field = digest(key, sessions)
    if known and known.key in (key, key_by_field):
        return known
    workers.expect(len(fields), load_steps)
    # A worker looks, since it has loaded the segmenters and this process need not.
    look = partial(recognise_fields, first=first) if is_guided else seek_yeast
    found, fields_read = workers.call(partial(look, settings, sized), _LOST)
    # A worker that cannot reach the files gives defaults, which must not outlast this run.
    found = found.model_copy(update={"key": key if fields_read else ""})
    if not is_guided:
        return found
    settings = settings.with_organism(found.organism)
    find = partial(_find_shifts, False, aligned, settings, workers)
    shifts, unsure = _find_at_each_scale(find, fields, sessions, found, found.borrow_shifts(first))
    found = found.with_shifts(fields, shifts)
    key = found.key and (key_by_field if found.other_shifts else key)
    notes = found.notes + describe_unsure(unsure)
    return found.model_copy(update={"key": key, "notes": notes, "unsure_shifts": unsure})


def _align_markers(
    fields: Sequence[Field],
    settings: Settings,
    stamps: Mapping[str, Pairs],
    workers: Workers,
    known: Calibration,
) -> Calibration:
    """This comes last and by itself, so that a new marker changes nothing about the cells."""
    markers = [*filter(is_marker, list_channels(fields))] if known.has_cells else []
    if not markers and not known.marker_key:
        return known
    sessions = find_sessions(fields)
    # A marker may be in a few strains only.
    samples = (sample_sessions((f for f in fields if m in f.sources), sessions) for m in markers)
    sample = list(dict.fromkeys(field for own in samples for field in own))
    key = digest(
        digest_steps(settings, Step.ALIGNMENT),
        known.diameter,
        sessions,
        [stamps[f.id] for f in sample],
    )
    if key == known.marker_key:
        return known
    find = partial(_find_shifts, True, sample, settings, workers)
    found, unsure = _find_at_each_scale(find, fields, sessions, known, Shifts())
    shifts = {f.id: replace(known.get_shifts(f), markers=found[f.id].markers) for f in fields}
    every = (*(one for one in known.unsure_shifts if not is_marker(one)), *unsure)
    changes = {"marker_key": key, "marker_notes": describe_unsure(unsure), "unsure_shifts": every}
    return known.with_shifts(fields, shifts).model_copy(update=changes)


def calibrate_images(images: FieldImages, settings: Settings, first: Calibration) -> Calibration:
    """Calibrate on one field that is in no folder. What it leaves open is as in ``first``."""
    from napari_plast.imaging.steps import measure_alignment, pool_alignment

    found = recognise_images([images], settings, first)
    evidence = [measure_alignment(images, settings.with_organism(found.organism), found.diameter)]
    shifts, unsure = pool_alignment(evidence, settings, found.borrow_shifts(first))
    notes = found.notes + describe_unsure(unsure)
    return found.model_copy(update={"shifts": {"": shifts}, "notes": notes})


def _find_usual_pixel_size(fields: Iterable[Field]) -> float | None:
    """Of equally common ones the finest, so that the order of the fields does not matter."""
    counts = Counter(filter(None, (round_pixel_size(field.spacing) for field in fields)))
    return min(counts, key=lambda size: (-counts[size], size), default=None)


def _find_at_each_scale(
    find: Callable[[Mapping[str, Session], float, Shifts], _Found],
    fields: Sequence[Field],
    sessions: Mapping[str, Session],
    known: Calibration,
    fallback: Shifts,
) -> _Found:
    """Shifts are in pixels, so other pixels get their own, or else the usual ones scaled."""
    scales: dict[float, dict[str, Session]] = {}
    for field in fields:
        diameter = known.get_diameter(round_pixel_size(field.spacing))
        scales.setdefault(diameter, {})[field.id] = sessions[field.id]
    shifts, unsure = find(scales.pop(known.diameter, {}), known.diameter, fallback)
    usual = Counter(shifts.values()).most_common(1)[0][0] if shifts else fallback
    for diameter, own in scales.items():
        zoom = diameter / known.diameter
        found, more = find(own, diameter, usual.scale(zoom, zoom))
        shifts, unsure = shifts | found, unsure + more
    return shifts, tuple(dict.fromkeys(unsure))


def _find_shifts(
    of_markers: bool,
    sample: Sequence[Field],
    settings: Settings,
    workers: Workers,
    sessions: Mapping[str, Session],
    diameter: float,
    fallback: Shifts,
) -> _Found:
    """Give the shifts of every field that has a session, by its id, and the unsure channels."""
    sample = [field for field in sample if field.id in sessions]
    work = partial(align_fields, settings, diameter, of_markers)
    batches = workers.map(work, sample, len(sample), lost=lambda field: (field, None))
    seen = {field.id: evidence for batch in batches for field, evidence in batch if evidence}
    evidence: dict[Session, list[AlignmentEvidence]] = {own: [] for own in sessions.values()}
    for field in sample:
        if field.id in seen:
            evidence[sessions[field.id]].append(seen[field.id])
    shifts, unsure = workers.call(partial(pool_evidence, settings, evidence, fallback), _LOST)
    return {field_id: shifts[own] for field_id, own in sessions.items()}, unsure
