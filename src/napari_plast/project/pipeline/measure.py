"""Measuring those of a screen's fields that have no stored result, and storing as it goes."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from napari_plast.parallel.workers import Progress, Workers
from napari_plast.phrases import list_some
from napari_plast.project.pipeline.cache_keys import ResultKeys
from napari_plast.project.pipeline.finding import Inventory
from napari_plast.project.pipeline.tasks import Job, process_fields
from napari_plast.project.recipe import Recipe
from napari_plast.project.store.corrections import Correction
from napari_plast.project.store.fields import FieldRecord
from napari_plast.project.store.results import FieldResult
from napari_plast.project.store.store import Store

# Each write waits for the disk. A run that is killed loses no more than this.
_SECONDS_BETWEEN_WRITES = 2


def measure_inventory(
    store: Store, inventory: Inventory, recipe: Recipe, workers: Workers, progress: Progress
) -> tuple[list[FieldRecord], int]:
    """Give each field with its result or its error, and the number that had to be measured."""
    errors: dict[str, str] = {}
    measured: set[str] = set()
    # A correction is found by a field's pixels, which the first round gets to know.
    for stage in ("Measuring fields", "Applying corrections"):
        jobs = _plan_jobs(store, inventory, recipe)
        waiting = [job for job in jobs if job.feature_sets and job.field.id not in errors]
        if not waiting:
            break
        store.database.write_facts(running="yes")
        errors |= _run_jobs(store, recipe, waiting, workers, partial(progress, stage))
        measured.update(job.field.id for job in waiting)
    if kept := sorted(inventory.away - errors.keys()):
        inventory.report.notes.append(
            f"Their images are away, so these keep their earlier results: {list_some(kept)}."
        )
    # The last round's jobs have the keys of the corrected results.
    keys = {job.field.id: "" if job.field.id in errors else job.key for job in jobs}
    records = [
        replace(inventory.records[name], result=key, error=errors.get(name, ""))
        for name, key in keys.items()
    ]
    return records, len(measured)


def _plan_jobs(store: Store, inventory: Inventory, recipe: Recipe) -> list[Job]:
    keys, stored = ResultKeys(recipe), store.results.list_measured()
    outline_keys = {
        f.id: keys.for_outlines(f, inventory.records[f.id].stamp) for f in inventory.fields
    }
    pixels = store.results.read_pixels(outline_keys.values())
    corrections = store.corrections.assign({n: pixels.get(k, {}) for n, k in outline_keys.items()})
    jobs = []
    for field in inventory.fields:
        correction = corrections.get(field.id, Correction())
        key = keys.for_cells(outline_keys[field.id], correction.key)
        lacking = tuple(s.key for s in recipe.features.sets if s.key not in stored.get(key, ()))
        jobs.append(Job(field, lacking, key, outline_keys[field.id], correction))
    return jobs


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

    def lose(job: Job) -> FieldResult:
        return job.fail("It killed every worker that tried it, perhaps for lack of memory.")

    progress(0, len(jobs))
    errors: dict[str, str] = {}
    waiting: list[FieldResult] = []
    done, written = 0, 0.0
    work = partial(process_fields, recipe)
    try:
        for results in workers.map(work, map(add_outlines, jobs), len(jobs), lose):
            errors |= {result.field: result.error for result in results if result.error}
            waiting += [result for result in results if not result.error]
            if time.monotonic() - written > _SECONDS_BETWEEN_WRITES:
                store.results.write(waiting)
                waiting, written = [], time.monotonic()
            progress(done := done + len(results), len(jobs))
    finally:
        store.results.write(waiting)
    return errors
