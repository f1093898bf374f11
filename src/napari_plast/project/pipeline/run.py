"""Running a screen: measuring the fields that changed, then fitting the profiles."""

import json
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import astuple, replace
from functools import partial
from pathlib import Path

from napari_plast.annotations.index import ProteinIndex
from napari_plast.errors import PlastError
from napari_plast.model import Field, Screen
from napari_plast.project.pipeline.cache_keys import FileStamps, Job, JobMaker
from napari_plast.project.pipeline.calibrate import calibrate, has_cells
from napari_plast.project.pipeline.fit import fit_profiles
from napari_plast.project.pipeline.refresh import catch_up
from napari_plast.project.pipeline.tasks import measure_batch
from napari_plast.project.pipeline.workers import Workers
from napari_plast.project.recipe import Recipe
from napari_plast.project.results import FieldResult
from napari_plast.project.store.corrections import Corrections
from napari_plast.project.store.results import describe_field
from napari_plast.project.store.stamps import find_image_root
from napari_plast.project.store.store import Storage
from napari_plast.settings import Settings

Progress = Callable[[str, int, int], None]
"""Takes the stage, how much of it is done, and its total; that is 0 if it is not known."""

_SECONDS_BETWEEN_WRITES = 0.5


def run_screen(
    storage: Storage,
    source: Path,
    screen: Screen,
    settings: Settings,
    workers: Workers,
    progress: Progress,
) -> int:
    """Bring a project up to date with a screen, and give the number of fields measured."""
    with storage.folder.lock():
        if storage.folder.source is None:
            raise PlastError(f"{storage.folder.path} was imported from a table; name a new folder.")
        if settings.profiles.control is not None:
            proteins = sorted({field.protein for field in screen.fields})
            ProteinIndex(proteins, storage.names.read()).require(settings.profiles.control)
        root = find_image_root(source)
        stamps = FileStamps(root)
        progress("Finding the cell diameter and channel shifts", 0, 0)
        recipe = choose_recipe(
            screen.fields, settings, stamps, workers, storage.results.read_recipe()
        )
        storage.folder.save(source, settings)
        _register(storage, screen, recipe, root)

        maker = JobMaker(recipe, stamps)
        corrections = storage.corrections if recipe.has_cells else None
        known = storage.results.read_keys()
        jobs = [
            maker.make(field, corrections.find(field) if corrections else None)
            for field in screen.fields
        ]
        jobs = [job for job in jobs if known.get(job.field.id, ("", ""))[1] != job.key]
        if jobs:
            storage.results.write_facts(finished=None)
            reusable = {
                job.field.id for job in jobs if job.outline_key in known.get(job.field.id, ())
            }
            _measure(storage, recipe, jobs, reusable, workers, progress)
        # The user may have gone on correcting meanwhile.
        catch_up(storage)
        progress("Building profiles", 0, 0)
        fit_profiles(storage, recipe)
        storage.results.write_facts(finished="yes")
        return len(jobs)


def choose_recipe(
    fields: Sequence[Field],
    settings: Settings,
    stamps: FileStamps,
    workers: Workers,
    known: Recipe | None,
) -> Recipe:
    """Give the recipe for these fields, with the known calibration if it still holds."""
    calibration = calibrate(fields, settings, stamps, workers, known.calibration if known else None)
    return Recipe.choose(settings, has_cells(fields), fields[0].nucleus is not None, calibration)


def _register(storage: Storage, screen: Screen, recipe: Recipe, root: Path) -> None:
    rows = [describe_field(field, root) for field in screen.fields]
    before = set(storage.results.read_field_rows())
    if set(rows) != before:
        new = [field for field, row in zip(screen.fields, rows, strict=True) if row not in before]
        Corrections(storage.folder.path, recipe.settings.read).follow_renames(screen.fields, new)
        storage.results.write_facts(finished=None)
        storage.results.write_field_rows(rows)
    about = {
        "notes": screen.notes,
        "incomplete": list(map(astuple, screen.incomplete)),
        "ignored": list(map(astuple, screen.ignored)),
    }
    storage.results.write_facts(recipe=recipe.model_dump_json(), input=json.dumps(about))


def _measure(
    storage: Storage,
    recipe: Recipe,
    jobs: Sequence[Job],
    reusable: set[str],
    workers: Workers,
    progress: Progress,
) -> None:
    def add_outlines(job: Job) -> Job:
        if job.field.id not in reusable:
            return job
        return replace(job, outlines=storage.results.read_outlines(job.field.id)[0])

    def lose(job: Job) -> FieldResult:
        return job.fail("It killed every worker that tried it, perhaps for lack of memory.")

    stage = "Measuring fields"
    progress(stage, 0, len(jobs))
    batches: Iterable[list[FieldResult]] = workers.map(
        partial(measure_batch, recipe), map(add_outlines, jobs), len(jobs), lose
    )
    waiting: list[FieldResult] = []
    done, written = 0, 0.0
    for batch in batches:
        waiting += batch
        if time.monotonic() - written > _SECONDS_BETWEEN_WRITES or done + len(waiting) == len(jobs):
            storage.results.write_results(waiting, recipe.features)
            done, waiting, written = done + len(waiting), [], time.monotonic()
            progress(stage, done, len(jobs))
