"""Profiles of many proteins, and ranking them by similarity."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from napari_plast.arrays import Matrix, Vector
from napari_plast.errors import PlastError


@dataclass(frozen=True, eq=False)
class Profiles:
    """One unit vector per protein, a row each."""

    proteins: tuple[str, ...]
    vectors: Matrix

    def __len__(self) -> int:
        return len(self.proteins)

    def __contains__(self, protein: object) -> bool:
        return protein in self._rows

    def index(self, protein: str) -> int:
        """Give a protein's row."""
        if protein not in self:
            raise PlastError(f"{protein} has no profile; check its spelling and that it has cells.")
        return self._rows[protein]

    @cached_property
    def _rows(self) -> dict[str, int]:
        return {protein: row for row, protein in enumerate(self.proteins)}


def search(profiles: Profiles, queries: Sequence[str]) -> pd.DataFrame:
    """Rank all other proteins by their mean dissimilarity to the queries.

    Returns
    -------
    The columns ``rank``, ``protein`` and ``dissimilarity``, nearest first.
    """
    if not queries:
        raise PlastError("No protein was given to search for; name at least one.")
    rows = sorted({profiles.index(query) for query in queries})
    # The mean of 1 - cosine over the queries is 1 - the dot product with their mean.
    return _rank(profiles, profiles.vectors[rows].mean(axis=0), leave_out=rows)


def search_by_vector(profiles: Profiles, vector: Vector) -> pd.DataFrame:
    """Rank every protein by its dissimilarity to a unit vector, such as a new image's profile."""
    return _rank(profiles, vector, leave_out=[])


def measure_dissimilarity(vectors: Matrix, others: Matrix) -> Matrix:
    """Give 1 - cosine between unit vectors: a row per vector, a column per other."""
    cosines = vectors.astype(others.dtype, copy=False) @ others.T
    np.subtract(1, cosines, out=cosines)
    return np.clip(cosines, 0, 2, out=cosines)


def scale_to_unit(vectors: Matrix) -> Matrix:
    """Scale the last axis to length 1. A zero vector has no direction, and gets the diagonal."""
    vectors = np.where(np.any(vectors, axis=-1, keepdims=True), vectors, 1)
    unit: Matrix = vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
    return unit


def _rank(profiles: Profiles, vector: Vector, leave_out: list[int]) -> pd.DataFrame:
    dissimilarity = measure_dissimilarity(vector[None], profiles.vectors)[0].astype(float)
    order = np.argsort(dissimilarity, kind="stable")
    order = order[~np.isin(order, leave_out)]
    return pd.DataFrame(
        {
            "rank": np.arange(1, len(order) + 1),
            "protein": pd.array([profiles.proteins[row] for row in order.tolist()], dtype="str"),
            "dissimilarity": dissimilarity[order],
        }
    )
