"""One protein's scores against a catalog, and those of its single cells."""

import numpy as np
import pandas as pd

from napari_plast.profiles.trust import count_cell_shares
from napari_plast.project.pipeline.fit import gather_cells
from napari_plast.project.search.queries import Queries
from napari_plast.project.store.results import stack_kept
from napari_plast.project.store.store import Store


def score_protein(store: Store, queries: Queries, protein: str) -> pd.DataFrame:
    """Give the table of `Project.map_protein`."""
    parts, notes = [], []
    for name in queries.list_samples(protein):
        scores = queries.score([name]).sort_values("z")
        shares = count_cell_shares(score_cells(store, queries, name)).set_index("compartment")
        scores["cell_share"] = scores["compartment"].map(shares["share"]).fillna(0)
        if name in queries.fit.dim:
            scores["cell_share"] = np.nan
            notes.append(f"{name} is too dim for it or its cells to be given a compartment.")
        elif not scores["assigned"].any():
            notes.append(
                f"{name} is assigned no compartment. Its cell_share counts which of the catalog's "
                "is least far from each cell."
            )
        parts.append(scores)
    table = queries.fit.split_names(pd.concat(parts, ignore_index=True))
    table.attrs["notes"] = (*parts[0].attrs["notes"], *notes)
    return table


def score_cells(store: Store, queries: Queries, protein: str) -> pd.DataFrame:
    """Give the table of `Project.score_cells`."""
    fit, name = queries.fit, queries.require_sample(protein)
    fields = next(store.read_samples([fit.samples[name]]))
    cells = gather_cells(fields, fit.recipe.features)
    table = queries.scorer.score_vectors(fit.model.cell_profiles(cells), cells.protein)
    ids = stack_kept(fields, "cell") if fields[0].cells else np.zeros(len(cells), int)
    table["assigned"] &= name not in fit.dim
    return table.assign(field=cells.fields[table["row"]], cell=ids[table["row"]])
