"""Which terms are commoner in a group of proteins than in the screen."""

from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd
import scipy

FDR = 0.05
_COLUMNS = {
    "group": "str",
    "term": "str",
    "overlap": int,
    "group_size": int,
    "term_size": int,
    "fold": float,
    "p": float,
    "p_adjusted": float,
    "proteins": "str",
}


def measure_enrichment(
    groups: Mapping[str, Collection[str]],
    terms: Mapping[str, Collection[str]],
    background: Collection[str],
) -> pd.DataFrame:
    """Test each group for each term, by the upper tail of the hypergeometric distribution.

    Parameters
    ----------
    background
        The proteins that could have been in a group: the screen's, not the genome's. Others are
        ignored.

    Returns
    -------
    A row for each term that occurs in a group, lowest P first within the group: ``group``,
    ``term``, ``overlap``, ``group_size``, ``term_size``, ``fold`` (overlap over expected), ``p``,
    ``p_adjusted`` (Benjamini-Hochberg over all terms, within the group) and ``proteins``.
    """
    background = frozenset(background)
    tested = {term: found for term in terms if (found := background.intersection(terms[term]))}
    sizes = np.array([len(members) for members in tested.values()])
    rows = []
    for name, listed in groups.items():
        group = background.intersection(listed)
        if not group or not tested:
            continue
        shared = [sorted(group & members) for members in tested.values()]
        overlaps = np.array([len(proteins) for proteins in shared])
        p = scipy.stats.hypergeom.sf(overlaps - 1, len(background), sizes, len(group))
        p = np.clip(p, np.finfo(float).tiny, 1)
        adjusted = scipy.stats.false_discovery_control(p).reshape(-1)
        fold = overlaps * len(background) / (sizes * len(group))
        names = list(tested)
        rows += [
            (
                name,
                names[at],
                overlaps[at],
                len(group),
                sizes[at],
                fold[at],
                p[at],
                adjusted[at],
                "; ".join(shared[at]),
            )
            for at in np.lexsort((-fold, p))
            if overlaps[at]
        ]
    return pd.DataFrame(rows, columns=list(_COLUMNS)).astype(_COLUMNS)


def compare_known_and_new(
    assigned: Mapping[str, Collection[str]],
    known: Mapping[str, Collection[str]],
    terms: Mapping[str, Collection[str]],
    background: Collection[str],
) -> pd.DataFrame:
    """Test each compartment's known members and, apart, the proteins newly assigned to it.

    A term enriched in both suggests that the new members share the compartment's work.

    Returns
    -------
    The table of `measure_enrichment` with the compartment as ``group``, and two more columns:
    ``members`` (``known`` or ``new``) and ``shared``, true where both are enriched at `FDR`.
    """
    new = {name: set(assigned.get(name, ())).difference(known[name]) for name in known}
    parts = []
    for members, groups in (("known", known), ("new", new)):
        parts.append(measure_enrichment(groups, terms, background))
        parts[-1].insert(1, "members", members)
    table = pd.concat(parts).sort_values("group", kind="stable", ignore_index=True)
    enriched = (table["p_adjusted"] <= FDR).groupby([table["group"], table["term"]])
    table.insert(len(table.columns) - 1, "shared", enriched.transform("sum") == 2)
    return table
