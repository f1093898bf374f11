"""Looking at a field as it is stored, and bringing results up to date with corrections."""

from dataclasses import replace
from typing import TYPE_CHECKING

from napari_plast.errors import PlastError
from napari_plast.project.pipeline.cache_keys import FileStamps, Job, JobMaker
from napari_plast.project.pipeline.fit import update_profiles
from napari_plast.project.recipe import Recipe
from napari_plast.project.store.store import Storage

if TYPE_CHECKING:
    from napari_plast.project.pipeline.field import FieldView


def view_field(storage: Storage, field_id: str, recipe: Recipe) -> "FieldView":
    """Take a field through the steps of a recipe, reusing its outlines where they still hold."""
    from napari_plast.project.pipeline.field import view_job

    return view_job(_make_job(storage, field_id, recipe), recipe)


def remeasure(storage: Storage, field_id: str) -> None:
    """Store a field's result as its correction, or the lack of one, makes it."""
    from napari_plast.project.pipeline.field import measure_job

    recipe = storage.require_recipe()
    result = measure_job(_make_job(storage, field_id, recipe), recipe)
    storage.results.write_results([result], recipe.features)


def catch_up(storage: Storage) -> tuple[str, ...]:
    """Apply the corrections that results do not yet reflect; give notes on those that cannot be."""
    recipe = storage.results.read_recipe()
    if recipe is None or not recipe.has_cells or storage.folder.source is None:
        return ()
    applied = storage.results.read_applied_corrections()
    saved = {correction.key: correction for correction in storage.corrections.list_all()}
    changed = {field for field, key in applied.items() if key not in saved}
    notes = []
    for key in saved.keys() - applied.values():
        try:
            field_id = saved[key].read_owner()[0]
            if storage.corrections.find(storage.read_field(field_id)) != saved[key]:
                raise PlastError(f"The image of {field_id} has changed or cannot be read.")
            changed.add(field_id)
        except PlastError as error:
            notes.append(f"The correction {saved[key].path.name} is kept, but not in use. {error}")
    try:
        for field_id in sorted(changed & storage.results.read_keys().keys()):
            remeasure(storage, field_id)
        update_profiles(storage)
    except PlastError as error:
        notes.append(f"The latest corrections are kept, but are not yet in the results. {error}")
    return tuple(sorted(notes))


def _make_job(storage: Storage, field_id: str, recipe: Recipe) -> Job:
    field = storage.read_field(field_id)
    correction = storage.corrections.find(field) if recipe.has_cells else None
    job = JobMaker(recipe, FileStamps(storage.folder.image_root)).make(field, correction)
    outlines, outline_key, _ = storage.results.read_outlines(field_id)
    return replace(job, outlines=outlines) if outline_key == job.outline_key else job
