"""Running a screen: checking it, measuring the fields that changed, then fitting the profiles.

The project changes in one step at the end. Until then it shows the run before.
"""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

from napari_plast.annotations.index import ProteinIndex
from napari_plast.errors import PlastError, Remedy
from napari_plast.features.dinov2.weights import require_weights
from napari_plast.io.images.formats import FILE_ENDINGS
from napari_plast.parallel.workers import Progress, Workers
from napari_plast.phrases import list_some
from napari_plast.project.pipeline import acceptance
from napari_plast.project.pipeline.calibrate import CALIBRATING, choose_recipe
from napari_plast.project.pipeline.finding import (
    FoundFields,
    copy_tables,
    find_all_fields,
    name_after_places,
)
from napari_plast.project.pipeline.fit import fit_profiles
from napari_plast.project.pipeline.measure import measure_into_store
from napari_plast.project.pipeline.refresh import apply_pending_corrections
from napari_plast.project.pipeline.request import Request, WouldDropResultsError, place_request
from napari_plast.project.pipeline.tasks import load_steps
from napari_plast.project.pixel_sizes import pin_pixel_sizes
from napari_plast.project.recipe import Recipe
from napari_plast.project.store.fields import FieldRecord, InputReport
from napari_plast.project.store.format_1_corrections import adopt_old_corrections
from napari_plast.project.store.image_folders import ImageFolder
from napari_plast.project.store.store import Store
from napari_plast.settings.combining import rename_markers

_MANY_IMAGES = 1500


def run_screen(path: Path, request: Request, workers: Workers, progress: Progress) -> int:
    """Bring a project up to date with a screen, and give the number of fields measured."""

    def run(store: Store) -> int:
        nonlocal request
        before = store.read_records()
        if not before and _has_many_images(request.source):
            # The workers get ready while this process looks through the files.
            workers.start(load_steps)
        found = _accept(store, request, before)
        if names := _find_renamed_markers(before, found):
            request = replace(request, settings=rename_markers(request.settings, names))
            found = _accept(store, request, before)
        progress(CALIBRATING, 0, 0)
        recipe = _choose_recipe(found, store.read_recipe(), workers)
        known_ids = {record.id for record in before}
        adopt_old_corrections(store, (f for f in found.fields if f.id not in known_ids))
        if not store.folder.exists:
            store.folder.save(request.settings, found.folders)
        records, measured = measure_into_store(store, found, recipe, workers, progress)
        progress("Building profiles", 0, 0)
        finish_run(store, request, found.folders, records, recipe, found.report)
        # The user may have gone on correcting meanwhile.
        apply_pending_corrections(store)
        return measured

    return change_project(path, run)


def change_project(path: Path, change: Callable[[Store], int]) -> int:
    """Change a project, which may be new, under its lock. A refusal leaves no trace."""
    is_new = not path.exists()
    store = Store(path)
    try:
        with store.folder.lock():
            store.require_writable()
            try:
                return change(store)
            except WouldDropResultsError:
                if store.database.read_fact("running"):
                    store.database.write_facts(running=None)
                raise
    finally:
        if is_new and not store.folder.exists:
            with suppress(OSError):
                (path / ".run.lock").unlink(missing_ok=True)
                path.rmdir()


def finish_run(
    store: Store,
    request: Request,
    folders: Sequence[ImageFolder],
    records: Sequence[FieldRecord],
    recipe: Recipe,
    report: InputReport,
) -> None:
    """Fit the profiles and, unless that would empty the project, publish them."""
    annotations = store.annotations
    acceptance.require_most_measured(request.select_guarded(store.read_records(), folders), records)
    names = annotations.names.read() if request.names is None else request.names
    new_fit = fit_profiles(store, records, recipe, names, annotations.read_catalog(request.catalog))
    if new_fit and not new_fit.profiles and store.profiles.read() and not request.replace:
        raise WouldDropResultsError(
            f"This run keeps no cells, so {store.folder.path} keeps its earlier results; check "
            "the channels and settings that you changed."
        )
    store.folder.save(request.settings, folders, request.made_from)
    copy_tables(store.folder, folders)
    if request.catalog is not None:
        annotations.given.write(request.catalog)
    if request.names is not None:
        annotations.names.write(request.names)
    pin_pixel_sizes(store)
    store.publish(
        records, recipe, report, new_fit, keep_absent=not (request.replace or request.drop)
    )


def _choose_recipe(found: FoundFields, known: Recipe | None, workers: Workers) -> Recipe:
    stamps = {name: record.stamps for name, record in found.records.items()}
    recipe = choose_recipe(found.split_by_folder(), stamps, workers, known)
    folders, earlier = dict(recipe.folders), known.folders if known else {}
    for number in {found.records[name].folder for name in found.away}:
        calibration = folders[number].calibration
        if number not in earlier or calibration != earlier[number].calibration:
            # The calibration lacked the missing fields. With no key, the next run finds it again.
            interim = calibration.model_copy(update={"key": ""})
            folders[number] = folders[number].model_copy(update={"calibration": interim})
    return recipe.model_copy(update={"folders": folders})


def _has_many_images(source: Path) -> bool:
    names = (name for _, _, files in os.walk(source) for name in files)
    images = (name for name in names if name.lower().endswith(FILE_ENDINGS))
    return any(islice(images, _MANY_IMAGES, None))


def _accept(store: Store, request: Request, before: Sequence[FieldRecord]) -> FoundFields:
    """Find the fields, and refuse whatever can be refused without measuring."""
    settings, known = request.settings, store.folder.image_folders
    if store.folder.exists and not known:
        raise PlastError(f"{store.folder.path} was imported from a table; name a new folder.")
    if settings.features.set == "dinov2":
        require_weights()
    folders, named = place_request(request, known)
    found = find_all_fields(store.folder, folders, named.path, before)
    if request.condition is None and all(one.number != named.number for one in known):
        found = _keep_apart(store, found, named, before)
    if len(found.folders) > 1:
        acceptance.require_told_apart(found.records.values(), request.source)
    if settings.profiles.control is not None:
        names = store.annotations.names.read() if request.names is None else request.names
        proteins = sorted({field.protein for field in found.fields})
        ProteinIndex(proteins, names).require(settings.profiles.control)
    before = request.select_guarded(before, folders)
    earlier = next((f for f in known if (f.number, f.path) == (named.number, named.path)), None)
    is_renamed = earlier is not None and earlier.condition not in ("", named.condition)
    if earlier is not None:
        acceptance.require_most_unchanged(store, before, found)
    if dropped := acceptance.list_dropped(store, before, found, request.add or is_renamed):
        advice = acceptance.KEEP_OR_REPLACE if earlier is None else acceptance.FIND_OR_DROP
        acceptance.require_most_kept(before, dropped, request.source, advice)
        found.report.notes.append(
            f"No longer among the images, so left out: {list_some([r.id for r in dropped])}."
        )
    if earlier is not None and is_renamed and named.condition:
        found.report.notes.append(f"The condition {earlier.condition} is now {named.condition}.")
    return found


def _find_renamed_markers(before: Sequence[FieldRecord], found: FoundFields) -> dict[str, str]:
    """Give the new key of each marker whose old one is gone, so that its settings can follow."""
    old, new = (
        {place: key for record in records for place, key in record.locate_markers().items()}
        for records in (before, found.records.values())
    )
    keys = set(new.values())
    return {key: new[place] for place, key in old.items() if place in new and key not in keys}


def _keep_apart(
    store: Store, found: FoundFields, added: ImageFolder, before: Sequence[FieldRecord]
) -> FoundFields:
    """Give a second folder of the same strains its own condition, unless named as a repeat."""
    folders = name_after_places(found, added)
    if folders == found.folders:
        return found
    found = find_all_fields(store.folder, folders, added.path, before)
    found.report.notes.append(
        f"{added.path.name} has the project's strains again, so conditions are named after the "
        f"folders; to pool folders, run each with the same {Remedy.CONDITION}."
    )
    return found
