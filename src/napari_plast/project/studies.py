"""The analyses of `napari_plast.analysis`, from a project and published files."""

from collections.abc import Collection, Sequence
from pathlib import Path

import pandas as pd

from napari_plast.analysis import complexes, enrichment, exemplars, pairs
from napari_plast.annotations.abundance import read_abundance
from napari_plast.annotations.catalog import Aspect, read_catalog
from napari_plast.annotations.pairs import match_pairs, read_pairs
from napari_plast.errors import PlastError
from napari_plast.phrases import list_some
from napari_plast.project.arguments import AnyPath, CatalogSource
from napari_plast.project.view import ProjectView
from napari_plast.settings.combining import combine_settings


def read_terms(
    project: ProjectView, path: AnyPath, aspect: Aspect = "process"
) -> dict[str, frozenset[str]]:
    """Give the project's proteins in each GO term of an aspect, or each category of a catalog."""
    return read_catalog([Path(path)], aspect).match(project.queries().index).members


def find_clusters(
    project: ProjectView,
    count: int = 20,
    method: exemplars.ClusterMethod = "affinity",
    catalog: CatalogSource | None = None,
) -> exemplars.Clustering:
    """Divide the samples into about ``count`` clusters, named after their compartments.

    Across conditions, its tables name the samples as `Sample.name` does.
    """
    queries = project.queries(catalog)
    return exemplars.find_exemplars(
        queries.fit.profiles, count, queries.known_profiles, method, queries.calls, queries.fit.dim
    )


def enrich(
    project: ProjectView,
    terms: AnyPath,
    clusters: int | None = None,
    aspect: Aspect = "process",
    catalog: CatalogSource | None = None,
    threshold: float | None = None,
) -> pd.DataFrame:
    """Test the compartments for each term, or else about that many ``clusters``."""
    if clusters is None:
        return enrich_compartments(project, terms, aspect, catalog, threshold)
    project = project.in_only_condition()
    return enrich_clusters(
        project, find_clusters(project, clusters, catalog=catalog), terms, aspect
    )


def enrich_clusters(
    project: ProjectView,
    clustering: exemplars.Clustering,
    terms: AnyPath,
    aspect: Aspect = "process",
) -> pd.DataFrame:
    """Test each cluster for each term."""
    groups = {name: set(listed) for name, listed in clustering.proteins.groupby("name")["protein"]}
    clustered = set(clustering.proteins["protein"])
    dim = clustered.intersection(project.queries().fit.dim)
    members = read_terms(project, terms, aspect)
    return _note_dim(enrichment.measure_enrichment(groups, members, clustered - dim), dim)


def enrich_compartments(
    project: ProjectView,
    terms: AnyPath,
    aspect: Aspect = "process",
    catalog: CatalogSource | None = None,
    threshold: float | None = None,
) -> pd.DataFrame:
    """Test each compartment's known members, and its newly assigned ones, for each term.

    ``threshold`` is the adjusted P at which a protein is assigned; by default the map's.
    """
    members = read_terms(project, terms, aspect)
    given = {} if threshold is None else {"map": {"threshold": threshold}}
    settings = combine_settings(project.settings, given).map
    queries = project.in_only_condition().queries(catalog, settings)
    assigned, proteins = queries.list_assigned("compartment"), queries.fit.bright.proteins
    table = enrichment.compare_known_and_new(assigned, queries.matched.members, members, proteins)
    return _note_dim(table, queries.fit.dim)


def count_compartments(project: ProjectView, catalog: CatalogSource | None = None) -> pd.DataFrame:
    """Give each protein's number of assigned compartments, beside the catalog's."""
    queries = project.in_only_condition().queries(catalog)
    assigned = {
        name: own for name, own in queries.list_assigned().items() if name in queries.fit.bright
    }
    return _note_dim(pairs.count_compartments(assigned, queries.matched.members), queries.fit.dim)


def study_pairs(
    project: ProjectView,
    files: Sequence[AnyPath],
    catalog: CatalogSource | None = None,
    abundance: AnyPath | None = None,
    group: str | None = None,
    covariates: Sequence[str] = (),
    *,
    percentile: float = 10,
    seed: int = 0,
) -> pairs.PairStudy:
    """Measure the pairs in some files; see `Project.pairs`."""
    queries = project.in_only_condition().queries(catalog)
    listed = pd.concat(
        [read_pairs(Path(file), group, covariates) for file in files], ignore_index=True
    )
    matched = match_pairs(listed, queries.index)
    notes, dim = matched.attrs["notes"], queries.fit.dim
    if lost := (has_dim := matched[["protein_a", "protein_b"]].isin(dim).any(axis=1)).sum():
        if has_dim.all():
            raise PlastError("Every pair has a protein that is too dim; give other pairs.")
        notes += (f"Of these pairs, {lost:,} have a dim protein and are left out too.",)
    amounts = None
    if abundance is not None:
        given = read_abundance(Path(abundance))
        found = queries.index.match(given).proteins
        amounts = {protein: given[name] for name in found for protein in found[name]}
    assigned = queries.list_assigned() if queries.catalog.members else None
    study = pairs.study_pairs(
        queries.fit.bright, matched[~has_dim], assigned, amounts, percentile, seed
    )
    study.pairs.attrs["notes"] = notes
    _note_dim(study.pairs, dim)
    return study


def search_complexes(
    projects: Sequence[ProjectView],
    catalog: AnyPath,
    baselines: Sequence[AnyPath] = (),
    *,
    largest_query: int = 10,
    seed: int = 0,
) -> pd.DataFrame:
    """Compare the profiles of some projects, and some annotations, at finding subunits.

    With no ``baselines``, the first project's catalog is the annotation.
    """
    projects = [project.in_only_condition() for project in projects]
    first = projects[0]
    profiles = {
        f"profiles {n} ({p.path.name})": p.queries().fit.bright for n, p in enumerate(projects, 1)
    }
    annotations = {Path(path).name: read_terms(first, path, "component") for path in baselines}
    annotations = annotations or {"catalog": first.queries().matched.members}
    table = complexes.search_complexes(
        profiles, read_terms(first, catalog, "component"), annotations, largest_query, seed
    )
    return _note_dim(table, {name for one in projects for name in one.queries().fit.dim})


def _note_dim(table: pd.DataFrame, dim: Collection[str]) -> pd.DataFrame:
    if dim:
        note = f"Proteins left out as too dim: {len(dim):,} ({list_some(sorted(dim))})."
        table.attrs["notes"] = (*table.attrs.get("notes", ()), note)
    return table


def find_changes(
    before: ProjectView, after: ProjectView, cutoff: float | None = None
) -> pd.DataFrame:
    """Rank the proteins of two conditions by how much their pattern changed.

    They are two projects, or what `Project.in_condition` gives of one.

    Returns
    -------
    The table of `napari_plast.analysis.changes.rank_changes`, with each protein's ``gene`` if
    the names are known.
    """
    from napari_plast.project.conditions.changes import compare_conditions

    return compare_conditions(before.in_only_condition(), after.in_only_condition(), cutoff)
