"""Finding each folder's organism, cell diameter and channel shifts from a sample of its fields."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import astuple, replace
from functools import partial

from napari_plast.imaging.outlines import Shifts
from napari_plast.imaging.shift_evidence import AlignmentEvidence, Session, describe_unsure
from napari_plast.model import Field, FieldImages, Pairs, Role, is_marker, list_channels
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
from napari_plast.settings import Settings

CALIBRATING = "Finding the cell diameter and channel shifts"
_FIELDS_FOR_DIAMETER = 40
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
    # Without a channel to guide the outlines, yeast is sought in the signal itself.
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
    aligner = _Aligner(fields, workers)
    sized, sessions = sample_fields(usual, _FIELDS_FOR_DIAMETER), aligner.sessions
    aligned = aligner.sample(Role.SIGNAL)
    key = digest(
        digest_steps(settings, Step.SEGMENTATION),
        [(f.plate, sessions[f.id], leave_out_markers(stamps[f.id])) for f in sized + aligned],
        pixel_size,
        first and (first.diameter, first.pixel_size, astuple(first.usual_shifts)),
    )
    # If some fields have shifts of their own, those hold only while the list of fields is the same.
    key_by_field = digest(key, sessions)
    if known and known.key in (key, key_by_field):
        return known
    workers.expect(len(fields), load_steps)
    # A worker looks, since it has loaded the segmenters and this process need not.
    look = partial(recognise_fields, first=first) if is_guided else seek_yeast
    found, fields_read = workers.call(partial(look, settings, sized), _LOST)
    # If no file could be read, these are only defaults. With no key they are not reused.
    found = found.model_copy(update={"key": key if fields_read else ""})
    if not is_guided:
        return found
    settings = settings.with_organism(found.organism)
    shifts, unsure = aligner.find_shifts(aligned, settings, found, found.borrow_shifts(first))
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
    """Find the markers' shifts. They have a key of their own, so a new marker moves no cell."""
    markers = [*filter(is_marker, list_channels(fields))] if known.has_cells else []
    if not markers and not known.marker_key:
        return known
    aligner = _Aligner(fields, workers, of_markers=True)
    # Each marker has a sample of its own, since it may be in a few strains only.
    sample = list(dict.fromkeys(field for marker in markers for field in aligner.sample(marker)))
    key = digest(
        digest_steps(settings, Step.ALIGNMENT),
        known.diameter,
        aligner.sessions,
        [stamps[f.id] for f in sample],
    )
    if key == known.marker_key:
        return known
    found, unsure = aligner.find_shifts(sample, settings, known, Shifts())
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
    """Give the commonest size; of several the finest, so that the fields' order is immaterial."""
    counts = Counter(filter(None, (round_pixel_size(field.spacing) for field in fields)))
    return min(counts, key=lambda size: (-counts[size], size), default=None)


class _Aligner:
    """Finds the shifts of a folder's cell and nucleus channels, or of its markers."""

    def __init__(self, fields: Sequence[Field], workers: Workers, of_markers: bool = False) -> None:
        self._fields, self._workers, self._of_markers = fields, workers, of_markers
        self.sessions = find_sessions(fields)

    def sample(self, key: str) -> list[Field]:
        """Choose the fields to look at, among those that have a channel."""
        return sample_sessions((f for f in self._fields if key in f.sources), self.sessions)

    def find_shifts(
        self, sample: Sequence[Field], settings: Settings, known: Calibration, fallback: Shifts
    ) -> tuple[dict[str, Shifts], tuple[str, ...]]:
        """Give every field's shifts by its id, and the channels for which they are unsure.

        Shifts are in pixels, so each magnification has its own. The usual one comes first, and
        another whose images show none takes the usual one's, scaled.
        """
        scales: dict[float, dict[str, Session]] = {known.diameter: {}}
        for field in self._fields:
            diameter = known.get_diameter(round_pixel_size(field.spacing))
            scales.setdefault(diameter, {})[field.id] = self.sessions[field.id]
        shifts, unsure = dict[str, Shifts](), list[str]()
        for diameter, sessions in scales.items():
            zoom = diameter / known.diameter
            evidence = self._gather(sample, sessions, settings, diameter)
            pool = partial(pool_evidence, settings, evidence, fallback.scale(zoom, zoom))
            found, weak = self._workers.call(pool, _LOST)
            shifts |= {field_id: found[own] for field_id, own in sessions.items()}
            unsure += weak
            if diameter == known.diameter and shifts:
                fallback = Counter(shifts.values()).most_common(1)[0][0]
        return shifts, tuple(dict.fromkeys(unsure))

    def _gather(
        self,
        sample: Sequence[Field],
        sessions: Mapping[str, Session],
        settings: Settings,
        diameter: float,
    ) -> dict[Session, list[AlignmentEvidence]]:
        sample = [field for field in sample if field.id in sessions]
        work = partial(align_fields, settings, diameter, self._of_markers)
        batches = self._workers.map(work, sample, len(sample), lost=lambda field: (field, None))
        seen = {field.id: evidence for batch in batches for field, evidence in batch if evidence}
        evidence: dict[Session, list[AlignmentEvidence]] = {own: [] for own in sessions.values()}
        for field in sample:
            if field.id in seen:
                evidence[sessions[field.id]].append(seen[field.id])
        return evidence
