"""Measuring fields on workers: into a project, where no result is stored yet, or into memory."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from napari_plast.model import Field
from napari_plast.parallel.workers import Progress, Workers
from napari_plast.phrases import list_some
from napari_plast.project.pipeline.cache_keys import ResultKeys
from napari_plast.project.pipeline.finding import FoundFields
from napari_plast.project.pipeline.job import Job
from napari_plast.project.pipeline.movies import mend_movies
from napari_plast.project.pipeline.repeats import join_replicates
from napari_plast.project.pipeline.tasks import process_fields
from napari_plast.project.recipe import Recipe
from napari_plast.project.store.corrections import Correction
from napari_plast.project.store.fields import FieldRecord
from napari_plast.project.store.movies import FIRST_FRAMES
from napari_plast.project.store.results import FieldResult, MeasuredField
from napari_plast.project.store.store import Store

MEASURING, OUTLINING, MENDING = "Measuring fields", "Outlining frames", "Following cells"
# Each write waits for the disk. A run that is killed loses no more than this.
_SECONDS_BETWEEN_WRITES = 2


def ignore_progress(stage: str, done: int, total: int) -> None:
    """Show no progress."""


def measure_into_store(
    store: Store, found: FoundFields, recipe: Recipe, workers: Workers, progress: Progress
) -> tuple[list[FieldRecord], int]:
    """Give each field with its result or its error, and the number that had to be measured."""
    keys = {number: ResultKeys(recipe, number) for number in recipe.folders}
    outline_keys = {
        field.id: keys[record.folder].for_outlines(field, record.stamps)
        for field in found.fields
        for record in [found.records[field.id]]
    }
    errors: dict[str, str] = {}
    measured: set[str] = set()
    if recipe.has_cells and (frames := [field for field in found.fields if field.position]):
        # A frame's outlines are mended from those around it, so all are found before any is used.
        own = {field.id: outline_keys[field.id] for field in frames}
        known = store.results.read_pixels(own.values())
        jobs = [Job(f, (), found.records[f.id].folder, outline_key=own[f.id]) for f in frames]
        if waiting := [job for job in jobs if job.outline_key not in known]:
            store.database.write_facts(running="yes")
            errors = _run_jobs(store, recipe, waiting, workers, partial(progress, OUTLINING))
        own = {name: key for name, key in own.items() if name not in errors}
        outline_keys |= mend_movies(store, found, recipe, own, workers, partial(progress, MENDING))
    # Corrections are found by a field's pixels, which are known only once it has been read. So a
    # second round measures the fields that turn out to have one.
    for stage in (MEASURING, "Applying corrections"):
        jobs = _plan_jobs(store, found, recipe, keys, outline_keys)
        waiting = [job for job in jobs if job.feature_sets and job.field.id not in errors]
        if not waiting:
            break
        store.database.write_facts(running="yes")
        errors |= _run_jobs(store, recipe, waiting, workers, partial(progress, stage))
        measured.update(job.field.id for job in waiting)
    if kept := sorted(found.away - errors.keys()):
        found.report.notes.append(
            f"Their images are away, so these keep their earlier results: {list_some(kept)}."
        )
    # The last round's jobs have the keys of the corrected results.
    records = [
        replace(found.records[job.field.id], error=error)
        if (error := errors.get(job.field.id))
        else replace(found.records[job.field.id], result=job.key, feature_keys=job.feature_keys)
        for job in jobs
    ]
    return join_replicates(store, records, outline_keys), len(measured)


def measure_unstored(
    fields: Sequence[Field], recipe: Recipe, workers: Workers, progress: Progress
) -> tuple[list[MeasuredField], list[str]]:
    """Measure fields as a run does, by the recipe's folder 0, and give notes on those that fail.

    Of a movie only the first frame is measured, so that each cell counts once.
    """
    first = {
        one.position: one for one in sorted(fields, key=lambda one: -one.frame) if one.position
    }
    fields = [field for field in fields if first.get(field.position, field) is field]
    results: dict[str, FieldResult] = {}
    jobs = [Job(field, recipe.features.keys) for field in fields]
    for some in workers.map(partial(process_fields, recipe), jobs, len(jobs), _lose):
        results |= {result.field: result for result in some}
        progress(MEASURING, len(results), len(jobs))
    measured, notes = [], [FIRST_FRAMES] if first else []
    for field in fields:
        if (result := results[field.id]).error:
            notes.append(f"{field.id} was left out. {result.error}")
        else:
            record, values = FieldRecord.describe(field, 0, Path()), result.join(recipe.features)
            measured.append(MeasuredField(record, result.cells, values, result.acquisition))
    return measured, notes


def _plan_jobs(
    store: Store,
    found: FoundFields,
    recipe: Recipe,
    keys: Mapping[int, ResultKeys],
    outline_keys: Mapping[str, str],
) -> list[Job]:
    records, stored = found.records, store.results.list_measured()
    pixels = store.results.read_pixels(outline_keys.values()) if recipe.has_cells else {}
    corrections = store.corrections.assign({n: pixels.get(k, {}) for n, k in outline_keys.items()})
    jobs = []
    for field in found.fields:
        record, correction = records[field.id], corrections.get(field.id, Correction())
        key = keys[record.folder].for_cells(outline_keys[field.id], correction.key)
        feature_keys = keys[record.folder].for_features(field, record.stamps)
        stored_as, held = dict(feature_keys), stored.get(key, ())
        lacking = tuple(one for one in recipe.features.keys if stored_as.get(one, one) not in held)
        jobs.append(
            Job(
                field, lacking, record.folder, key, outline_keys[field.id], feature_keys, correction
            )
        )
    return jobs


def _lose(job: Job) -> FieldResult:
    return job.fail("It killed every worker that tried it, perhaps for lack of memory.")


def _run_jobs(
    store: Store,
    recipe: Recipe,
    jobs: Sequence[Job],
    workers: Workers,
    progress: Callable[[int, int], None],
) -> dict[str, str]:
    """Give the errors of the fields that failed."""
    outlined = store.results.read_pixels([job.outline_key for job in jobs])

    def add_outlines(job: Job) -> Job:
        if job.outline_key not in outlined:
            return job
        return replace(job, automatic=store.results.read_automatic(job.outline_key))

    progress(0, len(jobs))
    errors: dict[str, str] = {}
    waiting: list[FieldResult] = []
    done, written = 0, 0.0
    work = partial(process_fields, recipe)
    try:
        for results in workers.map(work, map(add_outlines, jobs), len(jobs), _lose):
            errors |= {result.field: result.error for result in results if result.error}
            waiting += [result for result in results if not result.error]
            if time.monotonic() - written > _SECONDS_BETWEEN_WRITES:
                store.results.write(waiting)
                waiting, written = [], time.monotonic()
            progress(done := done + len(results), len(jobs))
    finally:
        store.results.write(waiting)
    return errors
