"""Gathering two conditions' samples for `rank_changes`, and naming where each protein went."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from napari_plast.analysis.changes import SampleSummary, summarise_sample
from napari_plast.analysis.replicates import describe_replicates, name_replicates
from napari_plast.errors import PlastError
from napari_plast.features.natural_columns import remove_noise_floor
from napari_plast.project.pipeline.fit import gather_cells
from napari_plast.project.project import Project


def find_common_features(before: Project, after: Project) -> list[str]:
    """List the profile features that two projects measured alike, or refuse."""
    first, second = (project.store.require_recipe() for project in (before, after))
    if first.features.is_imported and second.features.is_imported:
        is_alike = set(first.features.columns) == set(second.features.columns)
        alike = set(first.features.columns)
    else:
        # One may have further sets, as a project of an earlier release has not.
        shared = [one for one in first.features.sets if one in second.features.sets]
        is_alike = first.features.sets[0] in shared and (
            first.settings.background == second.settings.background
        )
        alike = {column for one in shared for column in one.columns}
    if not is_alike:
        raise PlastError(
            f"{before.path} and {after.path} were measured with different features, channels or "
            "background settings, which would pass for change; run both with the same settings."
        )
    alike &= set(second.features.profile_columns)
    return [name for name in first.features.profile_columns if name in alike]


def summarise_samples(project: Project, columns: Sequence[str]) -> dict[str, SampleSummary | None]:
    """Summarise each protein of a project in one condition; None where no cell was kept."""
    features, dim = project.store.require_recipe().features, set(project.queries().fit.dim)
    chosen = pd.Index(features.profile_columns).get_indexer(columns)
    samples = project.list_samples()
    replicate_of = name_replicates(_tabulate_places(project)).to_dict()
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


def doubt_replicates(*projects: Project) -> tuple[str, ...]:
    """Say where their replicates may be less independent than the test takes them to be."""
    notes = (note for one in projects for note in describe_replicates(_tabulate_places(one)))
    return tuple(dict.fromkeys(notes))


def _tabulate_places(project: Project) -> pd.DataFrame:
    records = project.store.read_records(project.list_samples())
    return pd.DataFrame(map(vars, records), [record.id for record in records])


def name_compartments(project: Project, other: Project) -> dict[str, str]:
    """Give each protein's compartment, where the catalog or the built-in reference is sure.

    A project with no catalog borrows the ``other``'s.
    """
    queries = project.queries(None if project.catalog.members else other.catalog)
    table = queries.add_compartments(queries.fit.trust[["protein"]])
    return dict(zip(table["protein"], table.get("compartment", ()), strict=False))
