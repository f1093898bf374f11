"""Telling the user what was understood of a screen, and what a run made of it."""

import json
from collections import Counter
from collections.abc import Sequence

import pandas as pd

from napari_plast.errors import Remedy
from napari_plast.imaging.acquisition import FieldAcquisition
from napari_plast.model import Role, is_marker
from napari_plast.phrases import count, list_some
from napari_plast.project.conditions.dropped_cells import describe_losses
from napari_plast.project.markers.measures import call_marker
from napari_plast.project.outputs.image_methods import count_dropped, word_planes_used
from napari_plast.project.pipeline.screen_summary import MOST_LISTED, list_by_reason
from napari_plast.project.recipe import Recipe
from napari_plast.project.search.queries import name_samples
from napari_plast.project.store.fields import InputReport
from napari_plast.project.store.store import Store
from napari_plast.settings.combining import describe_changes
from napari_plast.settings.imaging import describe_organism


def summarise_project(store: Store) -> list[str]:
    """Say what a project holds, and everything that went wrong or was decided for the user."""
    recipe, status = store.require_recipe(), store.read_status()
    report = read_input_report(store)
    fit = store.profiles.read()
    profiled = set(fit.profiles.proteins if fit else ())
    records = store.read_records()
    profiled_from = status["field"].isin([r.id for r in store.results.take_first_frames(records)])
    rows = count(int(status.loc[profiled_from, "cells"].sum()), recipe.features.rows)
    samples = count(len(profiled), "sample" if any(status["condition"]) else "protein")
    lines = [f"Results for {samples}, from {rows} × {len(recipe.features.columns)} features."]
    if conditions := store.list_conditions():
        lines.append(f"Conditions: {list_some([name or '(none)' for name in conditions], 10)}.")
    if not recipe.features.is_imported:
        acquisitions = store.results.read_acquisitions(records)
        lines += _describe_fields(status, recipe, list(acquisitions.values()))
        lines += _describe_settings(store, recipe)
    if not store.is_finished:
        lines.append("The last run did not finish; run again to go on from where it stopped.")
    elif missing := sorted(set(name_samples(status)) - profiled):
        lines.append(f"No result, for lack of cells: {list_some(missing, MOST_LISTED)}.")
    if fit and (control := recipe.settings.profiles.control) and not fit.model.control:
        lines.append(f"No cell of the control {control} was kept, so nothing is compared with it.")
    if fit and fit.dim:
        floor = "the control" if fit.model.control else "the background"
        lines.append(f"No brighter than {floor}, so given no compartment: {list_some(fit.dim)}.")
    lines += list_by_reason("Incomplete, not run", report.incomplete)
    lines += list_by_reason("Left out", report.ignored)
    return [*lines, *report.notes, *store.movies.notes]


def read_input_report(store: Store) -> InputReport:
    """Give what the last run said of its input."""
    return InputReport(**json.loads(store.database.read_fact("input") or "{}"))


def _word_diameters(recipe: Recipe, taken: Sequence[FieldAcquisition]) -> str:
    """Give the cell diameter in pixels, or its range where folders or fields have their own."""
    found = [one.calibration.diameter for one in recipe.folders.values()]
    if recipe.seeks_in_signal and taken:
        found = [round(one.diameter) for one in taken]
    return " to ".join(f"{size:g}" for size in sorted({min(found), max(found)}))


def _describe_settings(store: Store, recipe: Recipe) -> list[str]:
    """List what differs from the defaults: once if all folders share it, and else by folder."""
    own = {
        images.title: describe_changes(
            recipe.folders[images.number].settings.model_copy(
                update={"input": images.settings.input}
            )
        )
        for images in store.folder.image_folders
        if images.number in recipe.folders
    }
    first = next(iter(own.values()), [])
    shared = [change for change in first if all(change in changes for changes in own.values())]
    lines = [f"Settings that differ from the defaults: {'; '.join(shared)}."] if shared else []
    for title, changes in own.items():
        if more := [change for change in changes if change not in shared]:
            lines.append(f"Settings of {title} alone: {'; '.join(more)}.")
    return lines


def _describe_pixels_used(taken: Sequence[FieldAcquisition]) -> list[str]:
    lines = []
    for key, use in ((Role.SIGNAL, "measured in"), (Role.CELL, "outlined on")):
        if any(one.planes.get(key) for one in taken):
            span = word_planes_used(taken, key)
            lines.append(f"Z-stacks were {use} {span}; the table of fields says which.")
    if filled := sum(one.no_data > 0 for one in taken):
        lines.append(f"Fill or gaps in {count(filled, 'field')} count for nothing.")
    return lines


def _describe_fields(
    status: pd.DataFrame, recipe: Recipe, taken: Sequence[FieldAcquisition]
) -> list[str]:
    failed = status[status["error"] != ""]
    good = status[status["done"] & (status["error"] == "")]
    lines = [f"{len(good):,} of {count(len(status), 'field')} measured."]
    if recipe.has_cells:
        is_set = recipe.settings.segmentation.organism != "auto"
        lines.append(describe_organism(recipe.organism, is_set))
        if recipe.seeks_in_signal:
            lines.append("With no other channel, the cells were found in the signal.")
        lines.append(f"Cell diameter: {_word_diameters(recipe, taken)} px.")
        for key in sorted({key for one in taken for key in one.shifts}):
            moves = sorted({one.shifts[key] for one in taken if key in one.shifts})
            listed = list_some([f"({down}, {right})" for down, right in moves], 3)
            channel = call_marker(key) if is_marker(key) else f"the {key} channel"
            lines.append(f"To lie on the protein, {channel} is moved by {listed} px (down, right).")
        if dropped := count_dropped(good):
            reasons = ", ".join(f"{number:,} {reason}" for reason, number in dropped.most_common())
            lines.append(f"Cells dropped: {reasons}.")
        lines += describe_losses(good)
    else:
        lines.append("Measured by field, with no outlines of cells.")
    lines += _describe_pixels_used(taken)
    if corrected := int(status["corrected"].sum()):
        lines.append(f"Corrected by hand: {count(corrected, 'field')}.")
    if empty := list(good.loc[good["cells"] == 0, "field"]):
        lines.append(f"No cells in {count(len(empty), 'field')}: {list_some(empty, MOST_LISTED)}.")
    lines += [f"Failed: {row.field}. {row.error}" for row in failed.head(MOST_LISTED).itertuples()]
    if len(failed) > MOST_LISTED:
        lines.append(f"{len(failed):,} failed in all; {Remedy.EXPORT_FIELDS} lists them.")
    notes = Counter(note for listed in good["notes"] for note in listed)
    lines += [f"{note} ({count(number, 'field')})" for note, number in notes.most_common(5)]
    calibrations = [one.calibration for one in recipe.folders.values()]
    found = (note for one in calibrations for note in (*one.notes, *one.marker_notes))
    return [*lines, *dict.fromkeys(found)]
