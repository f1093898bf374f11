"""Clusters of proteins, each with an exemplar and named after its most enriched compartment."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from napari_plast.analysis.affinity import choose_exemplars
from napari_plast.analysis.enrichment import measure_enrichment
from napari_plast.analysis.sampling import describe_sample, sample_rows, split_rows
from napari_plast.arrays import Indices, Mask, Matrix
from napari_plast.errors import PlastError
from napari_plast.patterns.compartments import BUILT_IN, CATALOG
from napari_plast.phrases import list_some
from napari_plast.profiles.search import Profiles, measure_dissimilarity, scale_to_unit

ClusterMethod = Literal["affinity", "ward"]

AFFINITY_LIMIT = 1000
WARD_LIMIT = 5000
MAX_CLUSTERS = 200
TOO_DIM = "too dim"


@dataclass(frozen=True, eq=False)
class Clustering:
    """Proteins divided into clusters.

    Attributes
    ----------
    clusters
        A row per cluster, largest first: ``cluster`` (from 1), ``name``, ``exemplar``, ``size``,
        ``compartment`` (empty where none stands out), the catalog enrichment's ``p_adjusted``, and
        ``compartment_source``: the catalog, or the built-in reference. Dim proteins are not
        clustered; if there are any, they make a last row, named ``too dim``.
    proteins
        A row per protein, in the order of the profiles: ``protein``, ``cluster``, ``name``,
        ``exemplar`` and the ``dissimilarity`` to that exemplar.
    """

    clusters: pd.DataFrame
    proteins: pd.DataFrame
    notes: tuple[str, ...]

    def list_members(self, cluster: int) -> list[str]:
        """Give a cluster's proteins, nearest to its exemplar first."""
        rows = self.proteins[self.proteins["cluster"] == cluster]
        return list(rows.sort_values("dissimilarity", kind="stable")["protein"])


def find_exemplars(
    profiles: Profiles,
    count: int = 20,
    members: Mapping[str, Collection[str]] | None = None,
    method: ClusterMethod = "affinity",
    calls: Mapping[str, str] | None = None,
    dim: Collection[str] = (),
) -> Clustering:
    """Divide the proteins into about ``count`` clusters.

    Above `AFFINITY_LIMIT` or `WARD_LIMIT` proteins, the clusters are found in a sample and the
    other proteins join the nearest.

    Parameters
    ----------
    members
        The catalog whose compartments name the clusters.
    method
        Affinity propagation, or Ward's linkage cut at ``count`` clusters.
    calls
        Proteins' compartments by the built-in reference. They name a cluster that the catalog does
        not, if most of its proteins have the same.
    dim
        Proteins with no usable signal. They are not clustered, but listed last as `TOO_DIM`.
    """
    if not 1 <= count <= MAX_CLUSTERS:
        raise PlastError(f"Cannot make {count} clusters; ask for 1 to {MAX_CLUSTERS}.")
    if not len(profiles):
        raise PlastError("There are no profiles to cluster; run the screen first.")
    vectors, is_dim = profiles.vectors.astype(np.float32), np.isin(profiles.proteins, list(dim))
    labels, exemplars = np.zeros(len(vectors), np.intp), np.zeros(0, np.intp)
    notes: tuple[str, ...] = ()
    if len(bright := np.flatnonzero(~is_dim)):
        labels[bright], chosen, notes = _cluster(vectors[bright], count, method)
        exemplars = bright[chosen]
    if len(rest := np.flatnonzero(is_dim)):
        labels[rest] = len(exemplars)
        exemplars = np.append(exemplars, rest[_find_medoids(vectors[rest], labels[rest])])
        notes += (f"Too dim to be clustered, and listed apart: {list_some(sorted(dim))}.",)
    return _tabulate(profiles, labels, exemplars, is_dim, members or {}, calls or {}, notes)


def _cluster(
    vectors: Matrix, count: int, method: ClusterMethod
) -> tuple[Indices, Indices, tuple[str, ...]]:
    """Give each row's cluster, each cluster's exemplar, and notes for the user."""
    limit = AFFINITY_LIMIT if method == "affinity" else WARD_LIMIT
    sample = sample_rows(len(vectors), limit)
    notes = describe_sample("The clusters were found", len(vectors), limit)
    dissimilarity = measure_dissimilarity(vectors[sample], vectors[sample])
    if method == "affinity":
        chosen, converged = choose_exemplars(dissimilarity, count)
        if not converged:
            notes += (
                f"Affinity propagation did not converge near {count} clusters, so the exemplars "
                "were chosen one by one, each lowering the total dissimilarity most.",
            )
        exemplars = _find_medoids(vectors, _find_nearest(vectors, vectors[sample[chosen]]))
        labels = _find_nearest(vectors, vectors[exemplars])
        labels[exemplars] = np.arange(len(exemplars))
    else:
        labels = _cut_ward_tree(vectors, sample, dissimilarity, count)
        exemplars = _find_medoids(vectors, labels)
    return labels, exemplars, notes


def _cut_ward_tree(vectors: Matrix, sample: Indices, dissimilarity: Matrix, count: int) -> Indices:
    from scipy.cluster import hierarchy
    from scipy.spatial.distance import squareform

    if len(sample) == 1:
        return np.zeros(1, np.intp)
    # Between unit vectors, twice the dissimilarity is the squared Euclidean distance.
    tree = hierarchy.linkage(np.sqrt(2 * squareform(dissimilarity, checks=False)), "ward")
    cut = hierarchy.fcluster(tree, count, "maxclust") - 1
    centres = np.array([vectors[sample[cut == label]].mean(axis=0) for label in np.unique(cut)])
    labels = _find_nearest(vectors, scale_to_unit(centres))
    labels[sample] = cut
    return labels


def _find_nearest(vectors: Matrix, centres: Matrix) -> Indices:
    blocks = [(vectors[rows] @ centres.T).argmax(axis=1) for rows in split_rows(len(vectors))]
    return np.concatenate(blocks)


def _find_medoids(vectors: Matrix, labels: Indices) -> Indices:
    clusters = (np.flatnonzero(labels == label) for label in np.unique(labels))
    return np.array(
        [rows[(vectors[rows] @ vectors[rows].sum(axis=0)).argmax()] for rows in clusters]
    )


def _tabulate(
    profiles: Profiles,
    labels: Indices,
    exemplars: Indices,
    is_dim: Mask,
    members: Mapping[str, Collection[str]],
    calls: Mapping[str, str],
    notes: tuple[str, ...],
) -> Clustering:
    names = np.array(profiles.proteins, object)
    sizes = np.bincount(labels)
    order = np.lexsort((-sizes, is_dim[exemplars]))
    groups = {str(number): set(names[labels == label]) for number, label in enumerate(order, 1)}
    best = _find_compartments(groups, members, set(names[~is_dim])).reindex(list(groups))
    calls = {name: calls[name] for name in names[~is_dim] if name in calls}
    named = [
        (term, CATALOG) if term else _find_common_call(group, calls)
        for term, group in zip(best["term"].fillna(""), groups.values(), strict=True)
    ]
    compartments, sources = map(list, zip(*named, strict=True))
    clusters = pd.DataFrame(
        {
            "cluster": np.arange(1, len(order) + 1),
            "name": _name_clusters(compartments, sources),
            "exemplar": names[exemplars[order]],
            "size": sizes[order],
            "compartment": compartments,
            "p_adjusted": best["p_adjusted"].to_numpy(float),
            "compartment_source": sources,
        }
    )
    clusters.loc[is_dim[exemplars[order]], "name"] = TOO_DIM
    proteins = clusters.iloc[order.argsort()[labels], :3].reset_index(drop=True)
    proteins.insert(0, "protein", names)
    cosines = np.einsum("ij,ij->i", profiles.vectors, profiles.vectors[exemplars[labels]])
    proteins["dissimilarity"] = np.clip(1 - cosines.astype(float), 0, 2)
    proteins.loc[exemplars, "dissimilarity"] = 0.0
    return Clustering(clusters, proteins, notes)


def _find_compartments(
    groups: Mapping[str, set[str]],
    members: Mapping[str, Collection[str]],
    proteins: Collection[str],
) -> pd.DataFrame:
    table = measure_enrichment(groups, members, proteins)
    sizes = [len(groups[name]) for name in table["group"]]
    # In a small screen nothing is significant, yet a cluster can be plainly of one compartment.
    stands_out = (table["p_adjusted"] <= 0.05) | (2 * table["overlap"] > sizes)
    return table[stands_out].drop_duplicates("group").set_index("group")


def _find_common_call(group: set[str], calls: Mapping[str, str]) -> tuple[str, str]:
    ((call, count),) = Counter(calls.get(name, "") for name in group).most_common(1)
    return (call, BUILT_IN) if call and 2 * count > len(group) else ("", "")


def _name_clusters(compartments: list[str], sources: list[str]) -> list[str]:
    totals = Counter(compartments)
    seen: Counter[str] = Counter()
    names = []
    for number, (compartment, source) in enumerate(zip(compartments, sources, strict=True), 1):
        seen[compartment] += 1
        if not compartment:
            names.append(f"cluster {number}")
        else:
            name = f"{compartment} {seen[compartment]}" if totals[compartment] > 1 else compartment
            names.append(f"{name} (built-in)" if source == BUILT_IN else name)
    return names
