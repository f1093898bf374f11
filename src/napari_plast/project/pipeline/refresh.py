"""Looking at a stored field, and bringing results up to date with corrections between runs."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from napari_plast.errors import PlastError, Remedy
from napari_plast.model import Field
from napari_plast.phrases import list_some
from napari_plast.project.pipeline.cache_keys import FileStamps, ResultKeys
from napari_plast.project.pipeline.fit import profile_samples
from napari_plast.project.pipeline.job import Job
from napari_plast.project.store.corrections import Correction
from napari_plast.project.store.fields import FieldRecord
from napari_plast.project.store.outline_files import decode_outlines
from napari_plast.project.store.results import AWAITING, FieldResult
from napari_plast.project.store.stamps import PixelKeys, digest_pixels, has_same_pixels
from napari_plast.project.store.store import Store

if TYPE_CHECKING:
    from napari_plast.project.pipeline.field import FieldView


def find_correction(store: Store, field_id: str, pixels: PixelKeys) -> Correction:
    """Give the correction of a field that has these pixels now."""
    return store.find_corrections((field_id, pixels)).get(field_id, Correction())


def view_field(store: Store, field_id: str) -> "FieldView":
    """Take a field through the steps of the last run, reusing its outlines if they still hold."""
    return _view_field(store, store.read_field(field_id))[0]


def remeasure(store: Store, field_id: str, known: "FieldView | None" = None) -> None:
    """Bring a field's result, and its sample's profile, up to date with its correction.

    A ``known`` view of it spares reading the images again, if it still holds.
    """
    store.require_writable()
    store.require_finished()
    while True:
        edition, field = store.database.read_fact("edition"), store.read_field(field_id)
        view, outline_key = _confirm_view(store, field, known) or _view_field(store, field)
        record = store.read_record(field_id)
        result = _make_result(store, field, record, view, outline_key)
        store.results.write([result])
        record = replace(record, result=result.key, feature_keys=result.feature_keys, error="")
        records = [record if r.id == field_id else r for r in store.read_records([record.sample])]
        profiles = profile_samples(store, records)
        # A run, or a correction in another window, may have come between.
        if store.publish_samples(edition, [record.sample], profiles, [record]):
            return


def _make_result(
    store: Store, field: Field, record: FieldRecord, view: "FieldView", outline_key: str
) -> FieldResult:
    from napari_plast.project.pipeline.carrying_over import carry_over
    from napari_plast.project.pipeline.field import measure_views

    if view.recipe.is_converted:
        if not outline_key:
            raise PlastError(
                f"An earlier release measured the other fields, so {field.id} cannot be measured "
                f"alone; measure them all with {Remedy.RUN}."
            )
        return carry_over(store, record, view, outline_key)
    keys = ResultKeys(view.recipe, record.folder)
    # The files are stamped as they are now: a marker's may have changed or left since the run.
    roots = (one.root for one in store.folder.image_folders if one.number == record.folder)
    stamps = FileStamps(next(roots, store.folder.path)).stamp(field)
    # Other images than the run's get a key that no run will make, or reuse.
    outline_key = outline_key or keys.for_outlines(field, (*stamps, ("changed", "")))
    key = keys.for_cells(outline_key, view.correction.key)
    feature_keys = keys.for_features(field, stamps)
    job = Job(field, view.recipe.features.keys, record.folder, key, outline_key, feature_keys)
    return measure_views([view], [job])[0]


def describe_awaiting(store: Store) -> list[str]:
    """Name the fields in which corrected cells have no values until the next run."""
    if not (recipe := store.read_recipe()) or not recipe.is_converted:
        return []
    status = store.read_status()
    fields = [name for name, own in status[["field", "dropped"]].to_numpy() if AWAITING in own]
    note = (
        f"The cells that you changed in {list_some(fields)} do not count yet, since an earlier "
        f"release measured the others; measure them all alike with {Remedy.RUN}."
    )
    return [note] if fields else []


def list_pending(store: Store) -> list[str]:
    """List the fields whose results do not reflect their corrections."""
    found = store.find_corrections()
    owners = {version.field for version in store.corrections.read_latest()[0]}
    outlined = store.read_outlined({*found, *owners, *store.list_corrected_results()})
    return [
        name
        for name, state in outlined.items()
        if (
            found.get(name, Correction()).key != state.correction
            if state.pixels
            else name in owners
        )
    ]


def apply_pending_corrections(store: Store) -> list[str]:
    """Remeasure the fields of `list_pending`, and give notes on those that cannot be."""
    notes = []
    for name in list_pending(store):
        try:
            remeasure(store, name)
        except PlastError as error:
            notes.append(
                f"The correction of {name} is kept, but is not yet in the results. {error}"
            )
    return notes


def _confirm_view(
    store: Store, field: Field, view: "FieldView | None"
) -> "tuple[FieldView, str] | None":
    """Give what `_view_field` would, if a view is of the stored pixels, outlines and correction."""
    # Markers have no key of their pixels, and stacks and movies depend on more than these.
    if view is None or view.automatic is None or field.position:
        return None
    images, state = view.prepared.recorded, store.read_outlined([field.id]).get(field.id)
    if images.markers or images.volumes or state is None or state.pixels != view.pixels:
        return None
    tiff = store.results.read_automatic(state.outline_key)
    holds = (
        (view.field, view.recipe) == (field, store.require_recipe())
        and view.correction.key == find_correction(store, field.id, view.pixels).key
        and tiff is not None
        and np.array_equal(decode_outlines(tiff).bodies, view.automatic.bodies)
    )
    return (view, state.outline_key) if holds else None


def _view_field(store: Store, field: Field) -> tuple["FieldView", str]:
    """Also give the key of the stored outlines; empty if they were found on other pixels."""
    from napari_plast.io.images.read import read_field
    from napari_plast.project.pipeline.field import process_images

    recipe, folder = store.require_recipe(), store.read_record(field.id).folder
    images = read_field(field, read := recipe.get_read(folder))
    pixels, state = digest_pixels(images, read), store.read_outlined([field.id]).get(field.id)
    key = state.outline_key if state and has_same_pixels(state.pixels, pixels) else ""
    tiff = store.results.read_automatic(key)
    automatic = decode_outlines(tiff) if tiff else None
    if automatic is None or automatic.bodies.shape != images.signal.shape:
        automatic, key = None, ""
    correction = find_correction(store, field.id, pixels)
    view = process_images(images, recipe, folder, field, automatic, correction)
    if key and state and not state.pixels and not _has_same_noise(store, field, view):
        return process_images(images, recipe, folder, field, None, correction), ""
    return view, key


def _has_same_noise(store: Store, field: Field, view: "FieldView") -> bool:
    """Format 1 kept no key of a field's pixels, but their noise tells them from others."""
    from napari_plast.imaging.background import roll_ball

    radius = view.folder.settings.background.ball_radius * view.prepared.diameter
    noise = roll_ball(view.prepared.recorded.signal, radius).noise
    (measured,) = next(
        store.results.read_samples([store.read_record(field.id)], view.recipe.features)
    )
    return all(math.isclose(n, noise, rel_tol=1e-4) for n in measured.cells["noise"])
