"""Gathering two conditions' samples for `rank_changes`, and naming where each protein went."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from napari_plast.analysis.changes import SampleSummary, summarise_sample
from napari_plast.analysis.replicates import describe_replicates, name_replicates
from napari_plast.errors import PlastError
from napari_plast.features.natural_set import remove_noise_floor
from napari_plast.features.patterns import PROBABILITIES
from napari_plast.parallel.workers import Workers
from napari_plast.patterns.calling import Reason
from napari_plast.patterns.compartments import COMPARTMENTS
from napari_plast.profiles.cells import ProteinCells
from napari_plast.project.conditions.dropped_cells import describe_uneven_losses
from napari_plast.project.pipeline.fit import gather_cells
from napari_plast.project.pipeline.measure import ignore_progress
from napari_plast.project.search.locating import locate_project
from napari_plast.project.view import ProjectView

# Finding cells in more fields than this would take minutes at every question.
_MOST_FIELDS_TO_READ = 600
_DIM = (Reason.UNTAGGED, Reason.FAINT, Reason.AUTOFLUORESCENCE)
_FROM_SIGNAL = (
    "The cells were found in the signal, and are compared by their probabilities of compartments."
)
_FROM_FIELDS = "Whole fields are compared, so a protein that sinks into the noise gets no call."

_Places = Mapping[ProjectView, pd.DataFrame]


@dataclass(frozen=True, eq=False)
class Side:
    """The proteins of one condition: their summaries, and the compartments that are sure."""

    summaries: dict[str, SampleSummary | None]
    compartments: dict[str, str]


@dataclass(frozen=True, eq=False)
class Sides:
    """Two conditions, described by the same ``features`` of their cells or else of larger units."""

    before: Side
    after: Side
    features: Sequence[str]
    rows_are_cells: bool
    notes: tuple[str, ...]
    rows_are_images: bool = False


def gather_sides(before: ProjectView, after: ProjectView) -> Sides:
    """Summarise two projects of one condition each, by single cells wherever those can be had.

    A whole field's features follow its brightness and how crowded it is, and have no spread
    between cells to judge a change by. So where a project has only those, its yeast is found again.
    """
    columns, recipe = _find_common_features(before, after), before.store.require_recipe()
    places = {project: _tabulate_places(project) for project in (before, after)}
    notes = _describe_doubts(before, after, places)
    if rows_are_images := recipe.features.rows == "field" and not recipe.features.is_imported:
        if found := _find_cells_in_signal(before, after, places):
            return replace(found, notes=(*found.notes, *notes))
        notes = (_FROM_FIELDS, *notes)
    first, second = (
        Side(_summarise_stored(one, places[one], columns), _name_compartments(one, other))
        for one, other in ((before, after), (after, before))
    )
    has_cells = recipe.has_cells and after.store.require_recipe().has_cells
    return Sides(first, second, columns, has_cells, notes, rows_are_images)


def _find_common_features(before: ProjectView, after: ProjectView) -> list[str]:
    """List the profile features that two projects measured alike, or refuse."""
    first, second = (project.store.require_recipe() for project in (before, after))
    if first.features.is_imported and second.features.is_imported:
        is_alike = set(first.features.columns) == set(second.features.columns)
        alike = set(first.features.columns)
    else:
        # One may have further sets, as a project of an earlier release has not.
        shared = [one for one in first.features.sets if one in second.features.sets]
        is_alike = first.features.sets[0] in shared and (
            _describe_method(before) == _describe_method(after)
        )
        alike = {column for one in shared for column in one.columns}
    if not is_alike:
        raise PlastError(
            f"{before.path} and {after.path} were measured with different features, channels, "
            "projections or background settings, which would pass for change; run both with the "
            "same settings."
        )
    alike &= set(second.features.profile_columns)
    return [name for name in first.features.profile_columns if name in alike]


def _describe_method(project: ProjectView) -> tuple[object, ...]:
    """What changes a pattern's features. Which plane is in focus may differ between stacks."""
    numbers = {record.folder for record in project.store.read_records(project.list_samples())}
    recipe = project.store.require_recipe()
    planes = {recipe.get_read(number).z for number in numbers & recipe.folders.keys()}
    projection = {z if z in ("max", "mean") else None for z in planes}
    return recipe.settings.background, projection, recipe.has_cells and recipe.has_true_outlines


def _summarise_stored(
    project: ProjectView, places: pd.DataFrame, columns: Sequence[str]
) -> dict[str, SampleSummary | None]:
    features, dim = project.store.require_recipe().features, set(project.queries().fit.dim)
    chosen = pd.Index(features.profile_columns).get_indexer(columns)
    samples, replicate_of = project.list_samples(), name_replicates(places).to_dict()
    summaries: dict[str, SampleSummary | None] = dict.fromkeys(one.protein for one in samples)
    for fields in project.store.read_samples(samples):
        if len(cells := gather_cells(fields, features)):
            cells = replace(
                cells,
                features=cells.features[:, chosen],
                replicates=np.array([replicate_of[field] for field in cells.fields.tolist()]),
                brightness=remove_noise_floor(cells.brightness, cells.noise),
            )
            summaries[cells.protein] = summarise_sample(cells, cells.protein in dim)
    return summaries


def _find_cells_in_signal(before: ProjectView, after: ProjectView, places: _Places) -> Sides | None:
    """None if the images are too many or away, or most samples show no budding yeast."""
    if len(places[before]) + len(places[after]) > _MOST_FIELDS_TO_READ:
        return None
    with suppress(PlastError):
        first, notes = _read_signal(before, after, places[before])
        second, more = _read_signal(after, before, places[after])
        # A treatment may put out every signal, so one condition that shows yeast is enough.
        if any(
            2 * sum(map(bool, side.summaries.values())) >= len(side.summaries)
            for side in (first, second)
        ):
            features = PROBABILITIES[: len(COMPARTMENTS)]
            return Sides(first, second, features, True, (_FROM_SIGNAL, *notes, *more))
    return None


def _read_signal(
    project: ProjectView, other: ProjectView, places: pd.DataFrame
) -> tuple[Side, tuple[str, ...]]:
    with Workers(1) as workers:
        found = locate_project(project.store, project.list_samples(), workers, ignore_progress)
    assigned = _name_compartments(project, other)
    replicate_of = name_replicates(places).to_dict()
    side = Side(dict.fromkeys(sample.protein for sample in found.samples), {})
    for (protein, _), location in found.samples.items():
        side.compartments[protein] = assigned.get(protein) or location.call
        if len(table := location.cells):
            cells = ProteinCells(
                protein,
                # Roots vary about equally, whether a probability is small or large.
                np.sqrt(table[list(COMPARTMENTS)].to_numpy(float)),
                replicates=np.array([replicate_of[field] for field in table["field"]]),
                brightness=table["brightness"].to_numpy(),
                noise=table["noise"].to_numpy(),
            )
            side.summaries[protein] = summarise_sample(cells, location.reason in _DIM)
    return side, found.notes


def _describe_doubts(before: ProjectView, after: ProjectView, places: _Places) -> tuple[str, ...]:
    """Say where replicates may not be independent, or cells were dropped unevenly."""
    notes, statuses = [], []
    for when, project in (("before", before), ("after", after)):
        own, status = places[project], project.store.read_status()
        notes += describe_replicates(own)
        name = project.condition if before.path == after.path else None
        statuses.append(status[status["field"].isin(own.index)].assign(condition=name or when))
    return *dict.fromkeys(notes), *describe_uneven_losses(pd.concat(statuses, ignore_index=True))


def _tabulate_places(project: ProjectView) -> pd.DataFrame:
    records = project.store.read_records(project.list_samples())
    return pd.DataFrame(map(vars, records), [record.id for record in records])


def _name_compartments(project: ProjectView, other: ProjectView) -> dict[str, str]:
    """Give each protein's compartment, where the catalog or the built-in reference is sure.

    A project with no catalog borrows the ``other``'s.
    """
    queries = project.queries(None if project.catalog.members else other.catalog)
    table = queries.add_compartments(queries.fit.trust[["protein"]])
    return dict(zip(table["protein"], table.get("compartment", ()), strict=False))
