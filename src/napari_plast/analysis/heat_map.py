"""The compartment map as a matrix in which similar rows, and columns, lie together."""

import numpy as np
import pandas as pd

from napari_plast.analysis.sampling import describe_sample, sample_rows, split_rows
from napari_plast.arrays import Indices, Matrix
from napari_plast.profiles.search import scale_to_unit

HEAT_MAP_LIMIT = 4000


def arrange_heat_map(scores: pd.DataFrame) -> pd.DataFrame:
    """Order the z-scores of a compartment map by Ward's linkage on cosine dissimilarity.

    Above `HEAT_MAP_LIMIT` proteins, a sample is clustered and each other protein goes beside
    the nearest of those.

    Parameters
    ----------
    scores
        The columns ``protein``, ``compartment`` and ``z``.

    Returns
    -------
    A row per protein and a column per compartment, with notes for the user in ``attrs["notes"]``.
    """
    table = scores.pivot(index="protein", columns="compartment", values="z")
    # How far a protein is from the compartments it is not in says little, and would dominate.
    closeness = np.maximum(-np.nan_to_num(table.to_numpy(float)), 0)
    table = table.iloc[_order(closeness), _order(closeness.T)]
    table.attrs["notes"] = describe_sample("The rows were ordered", len(table), HEAT_MAP_LIMIT)
    return table


def _order(values: Matrix) -> Indices:
    from scipy.cluster import hierarchy
    from scipy.spatial.distance import cdist

    if len(values) < 3:
        return np.arange(len(values))
    values = scale_to_unit(values)
    sample = sample_rows(len(values), HEAT_MAP_LIMIT)
    leaves = sample[hierarchy.leaves_list(hierarchy.linkage(values[sample], "ward"))]
    place = np.empty(len(values), np.intp)
    place[leaves] = np.arange(len(leaves))
    others = np.setdiff1d(np.arange(len(values)), sample)
    for block in split_rows(len(others)):
        place[others[block]] = cdist(values[others[block]], values[leaves]).argmin(axis=1)
    return np.argsort(place, kind="stable")
