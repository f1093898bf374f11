"""Running a screen: checking it, measuring the fields that changed, then fitting the profiles.

The project changes in one step at the end. Until then it shows the run before.
"""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from napari_plast.annotations.catalog import Catalog
from napari_plast.annotations.index import ProteinIndex
from napari_plast.annotations.names import GeneNames
from napari_plast.errors import PlastError
from napari_plast.io.images.formats import FILE_ENDINGS
from napari_plast.parallel.workers import Progress, Workers
from napari_plast.phrases import list_some
from napari_plast.project.pipeline import acceptance
from napari_plast.project.pipeline.calibrate import choose_recipe
from napari_plast.project.pipeline.finding import (
    Inventory,
    copy_tables,
    list_pooled,
    name_after_folders,
    start_batch,
    take_inventory,
)
from napari_plast.project.pipeline.fit import fit_profiles
from napari_plast.project.pipeline.measure import measure_inventory
from napari_plast.project.pipeline.refresh import apply_pending_corrections
from napari_plast.project.pipeline.tasks import load_steps
from napari_plast.project.recipe import Recipe
from napari_plast.project.store.fields import FieldRecord, InputReport
from napari_plast.project.store.folder import Batch, find_batch
from napari_plast.project.store.format_1_corrections import adopt_old_corrections
from napari_plast.project.store.store import Store
from napari_plast.settings import ReadSettings, Settings

_MANY_IMAGES = 1500


@dataclass(frozen=True, eq=False)
class Request:
    """What a run or an import is given.

    Attributes
    ----------
    condition
        Of all these fields; None keeps the batch's.
    catalog, names
        None keeps the project's. ``made_from`` are the files that they were read from.
    add, replace
        Whether what the project holds stays beside the new fields, or is dropped on purpose. If
        the project has the source already, ``replace`` drops only what that now lacks.
    drop
        Folders or manifests to take out of the project.
    """

    source: Path
    settings: Settings
    condition: str | None = None
    catalog: Catalog | None = None
    names: GeneNames | None = None
    made_from: Sequence[Path] = ()
    add: bool = False
    replace: bool = False
    drop: Sequence[Path] = ()

    def __post_init__(self) -> None:
        if self.add and self.replace:
            raise PlastError("Give either --add or --replace, not both.")

    def select_guarded(
        self, records: Sequence[FieldRecord], batches: Sequence[Batch]
    ) -> list[FieldRecord]:
        """Give the fields that it must not lose: those of the batches that it does not replace."""
        guarded = {b.number for b in batches if not (self.replace and b.path == self.source)}
        return [record for record in records if record.batch in guarded]


def run_screen(path: Path, request: Request, workers: Workers, progress: Progress) -> int:
    """Bring a project up to date with a screen, and give the number of fields measured."""

    def run(store: Store) -> int:
        before = store.read_records()
        if not before and _has_many_images(request.source):
            # They get ready while this process looks through the files.
            workers.start(load_steps)
        inventory = _accept(store, request, before)
        progress("Finding the cell diameter and channel shifts", 0, 0)
        stamps = {name: record.stamp for name, record in inventory.records.items()}
        known = store.read_recipe()
        recipe = choose_recipe(inventory.fields, request.settings, stamps, workers, known)
        if inventory.away and (known is None or recipe.calibration != known.calibration):
            # It was found without the fields that are away, so it must not outlast their absence.
            calibration = recipe.calibration.model_copy(update={"key": ""})
            recipe = recipe.model_copy(update={"calibration": calibration})
        known_ids = {record.id for record in before}
        adopt_old_corrections(store, (f for f in inventory.fields if f.id not in known_ids))
        if not store.folder.exists:
            store.folder.save(request.settings, inventory.batches)
        records, measured = measure_inventory(store, inventory, recipe, workers, progress)
        progress("Building profiles", 0, 0)
        finish_run(store, request, inventory.batches, records, recipe, inventory.report)
        # The user may have gone on correcting meanwhile.
        apply_pending_corrections(store)
        return measured

    return change_project(path, run)


def change_project(path: Path, change: Callable[[Store], int]) -> int:
    """Be the only run of a project, which may be new. A refusal leaves no trace."""
    is_new = not path.exists()
    store = Store(path)
    try:
        with store.folder.lock():
            store.require_writable()
            try:
                return change(store)
            except acceptance.WouldDropResultsError:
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
    batches: Sequence[Batch],
    records: Sequence[FieldRecord],
    recipe: Recipe,
    report: InputReport,
) -> None:
    """Fit the profiles and, unless that would empty the project, publish them."""
    annotations = store.annotations
    acceptance.require_most_measured(request.select_guarded(store.read_records(), batches), records)
    names = annotations.names.read() if request.names is None else request.names
    new_fit = fit_profiles(store, records, recipe, names, annotations.read_catalog(request.catalog))
    if new_fit and not new_fit.profiles and store.profiles.read() and not request.replace:
        raise acceptance.WouldDropResultsError(
            f"This run keeps no cells, so {store.folder.path} keeps its earlier results; check "
            "the channels and settings that you changed."
        )
    store.folder.save(request.settings, batches, request.made_from)
    copy_tables(store.folder, batches)
    if request.catalog is not None:
        annotations.given.write(request.catalog)
    if request.names is not None:
        annotations.names.write(request.names)
    store.publish(
        records, recipe, report, new_fit, keep_absent=not (request.replace or request.drop)
    )


def place_request(request: Request, known: Sequence[Batch]) -> tuple[list[Batch], Batch]:
    """Give a project's batches after a run, and among them the one that the run names."""
    if unknown := set(request.drop) - {batch.path for batch in known}:
        has = list_some([str(batch.path) for batch in known])
        raise PlastError(f"{min(unknown)} is not one of the project's folders, which are {has}.")
    others = [batch for batch in known if batch.path not in request.drop]
    same = find_batch(others, request.source, request.add)
    if request.replace and (same is None or same.path != request.source):
        same, others = None, []
    elif same is None and others and not request.add:
        # It may be the first folder in another form; if it is not, the run is refused.
        same = others[0]
    number = max((batch.number + 1 for batch in known), default=0)
    named = same or start_batch(others, request.source, request.settings.input, number)
    # The folder above holds more than the one that was given this condition.
    kept = "" if request.source in named.path.parents else named.condition
    condition = kept if request.condition is None else request.condition.strip()
    named = replace(named, path=request.source, input=request.settings.input, condition=condition)
    return [named if one is same else one for one in others] + ([] if same else [named]), named


def _has_many_images(source: Path) -> bool:
    names = (name for _, _, files in os.walk(source) for name in files)
    images = (name for name in names if name.lower().endswith(FILE_ENDINGS))
    return any(islice(images, _MANY_IMAGES, None))


def _accept(store: Store, request: Request, before: Sequence[FieldRecord]) -> Inventory:
    """Find the fields, and refuse whatever can be refused without measuring."""
    settings, known = request.settings, store.folder.batches
    if store.folder.exists and not known:
        raise PlastError(f"{store.folder.path} was imported from a table; name a new folder.")
    batches, named = place_request(request, known)
    inventory = take_inventory(store.folder, batches, named.path, settings.read, before)
    if request.condition is None and all(batch.number != named.number for batch in known):
        inventory = _keep_apart(store, inventory, named, settings.read, before)
    if settings.profiles.control is not None:
        names = store.annotations.names.read() if request.names is None else request.names
        proteins = sorted({field.protein for field in inventory.fields})
        ProteinIndex(proteins, names).require(settings.profiles.control)
    before = request.select_guarded(before, batches)
    earlier = next((batch for batch in known if batch.path == named.path), None)
    is_new = request.add or bool(earlier and earlier.condition not in ("", named.condition))
    if earlier is not None:
        acceptance.require_most_unchanged(store, before, inventory, settings.read)
    if dropped := acceptance.list_dropped(store, before, inventory, settings.read, is_new):
        acceptance.require_most_kept(before, dropped, request.source, earlier is not None)
        inventory.report.notes.append(
            f"No longer among the images, so left out: {list_some([r.id for r in dropped])}."
        )
    return inventory


def _keep_apart(
    store: Store,
    inventory: Inventory,
    added: Batch,
    read: ReadSettings,
    before: Sequence[FieldRecord],
) -> Inventory:
    """A second folder of the same strains is another condition, unless it is named as a repeat."""
    new = [record for record in inventory.records.values() if record.batch == added.number]
    if not list_pooled(
        new, (one for one in inventory.records.values() if one.batch != added.number)
    ):
        return inventory
    batches = name_after_folders(inventory.batches, added)
    if batches == inventory.batches:
        return inventory
    inventory = take_inventory(store.folder, batches, added.path, read, before)
    inventory.report.notes.append(
        f"{added.path.name} has the project's strains again, so conditions are named after the "
        "folders; to pool folders, run each with the same --condition."
    )
    return inventory
