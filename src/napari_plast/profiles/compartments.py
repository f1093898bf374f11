"""Scoring proteins and single cells against a catalog of compartments."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pandas as pd
import scipy
from numpy.typing import NDArray

from napari_plast.arrays import Mask, Matrix
from napari_plast.errors import PlastError, Remedy
from napari_plast.profiles.metric import LocalMetric
from napari_plast.profiles.neighbour_scores import make_neighbour_test
from napari_plast.profiles.paper_scores import FEWEST_FOR_A_NULL, standardise_as_paper
from napari_plast.profiles.search import Profiles, measure_dissimilarity
from napari_plast.settings.profiles import MapSettings

Members = Mapping[str, Collection[str]]

_PAIRS_AT_ONCE = 4_000_000
# This much of the dissimilarity is added to z, only to order compartments whose z is equal.
_TIE_BREAK = 1e-6


class CompartmentScorer:
    """Scores unit vectors against the compartments of one set of profiles.

    Parameters
    ----------
    dim
        Proteins with no usable signal. They are nobody's neighbours, and no compartment's members.
    earlier
        The ``metric`` of a scorer of nearly the same profiles, which saves time.
    """

    def __init__(
        self,
        profiles: Profiles,
        members: Members,
        settings: MapSettings,
        dim: Collection[str] = (),
        earlier: LocalMetric | None = None,
    ) -> None:
        self._settings, dim = settings, frozenset(dim)
        usable = [row for row, name in enumerate(profiles.proteins) if name not in dim]
        self._place = {profiles.proteins[row]: place for place, row in enumerate(usable)}
        self._vectors = profiles.vectors[usable] if dim else profiles.vectors
        places = {
            name: [self._place[p] for p in members[name] if p in self._place] for name in members
        }
        self.compartments = sorted((name for name in places if places[name]), key=str.casefold)
        if not self.compartments:
            raise PlastError(
                "No protein of the catalog has a usable profile in this project; check that both "
                f"name proteins alike, or give gene names with {Remedy.NAMES}."
            )
        self._inside = np.zeros((len(self.compartments), len(usable)), bool)
        for inside, name in zip(self._inside, self.compartments, strict=True):
            inside[places[name]] = True
        self._sizes = self._inside.sum(axis=1)
        self._sums = np.array([self._vectors[inside].sum(axis=0) for inside in self._inside])
        self.metric = LocalMetric(self._vectors, earlier) if settings.method != "paper" else None
        self._neighbours = self._weigh(self._vectors)

    def score_vectors(self, vectors: Matrix, leave_out: str | Sequence[str] = "") -> pd.DataFrame:
        """Score unit vectors against every compartment.

        Parameters
        ----------
        leave_out
            The protein that the vectors belong to, or one for each vector. It is left out of the
            members and neighbours, so that it cannot support itself.

        Returns
        -------
        A row for each vector and compartment: the vector's ``row``, ``compartment``,
        ``dissimilarity``, ``z``, ``p_adjusted`` and ``assigned``.
        """
        owners = [leave_out] * len(vectors) if isinstance(leave_out, str) else leave_out
        own = np.array([self._place.get(name, -1) for name in owners], np.intp)
        is_member = self._inside[:, own].T & (own >= 0)[:, None]
        own_cosine = np.einsum("ij,ij->i", vectors, self._vectors[own])[:, None]
        sizes = self._sizes - is_member
        cosines = (vectors @ self._sums.T - own_cosine * is_member) / np.where(sizes, sizes, np.nan)
        dissimilarity = np.clip(1 - cosines, 0, 2)
        if self._settings.method == "paper":
            z = standardise_as_paper(dissimilarity)
            p = np.maximum(scipy.special.ndtr(z), np.finfo(float).tiny)
        else:
            z, p = self._test_neighbours(vectors, own, is_member)
            z += _TIE_BREAK * np.nan_to_num(dissimilarity, nan=2)
        count = len(self.compartments)
        adjusted = np.minimum(p * count, 1).ravel()
        return pd.DataFrame(
            {
                "row": np.repeat(np.arange(len(vectors)), count),
                "compartment": np.tile(np.array(self.compartments, object), len(vectors)),
                "dissimilarity": dissimilarity.ravel(),
                "z": z.ravel(),
                "p_adjusted": adjusted,
                "assigned": adjusted <= self._settings.threshold,
            }
        )

    def _test_neighbours(
        self, vectors: Matrix, own: NDArray[np.intp], is_member: Mask
    ) -> tuple[Matrix, Matrix]:
        z, p = np.zeros(is_member.shape), np.ones(is_member.shape)
        count = len(self._vectors)
        # The smaller a compartment, the more ranks score points, so the smallest sets the depth.
        smallest = int(self._sizes.min())
        depth = len(make_neighbour_test(count, max(smallest - 1, 1)).points)
        step = max(_PAIRS_AT_ONCE // count, 1)
        for start in range(0, len(vectors), step):
            block = slice(start, start + step)
            ranked = _rank_nearest(self._weigh(vectors[block]), self._neighbours, own[block], depth)
            is_inside = own[block] >= 0
            for column, (inside, size) in enumerate(zip(self._inside, self._sizes, strict=True)):
                # A vector's own protein is left out of the test: it is not in the screen (0),
                # one of the ranked proteins (1), or one of this compartment's members too (2).
                cases = is_inside.astype(int) + is_member[block, column]
                for case in np.unique(cases).tolist():
                    others, members = count - (case > 0), int(size) - (case > 1)
                    if members:
                        rows = np.flatnonzero(cases == case)
                        test = make_neighbour_test(others, members)
                        totals = inside[ranked[rows, : len(test.points)]] @ test.points
                        z[start + rows, column] = test.z[totals]
                        p[start + rows, column] = test.p[totals]
        return z, p

    def _weigh(self, vectors: Matrix) -> Matrix:
        return vectors if self.metric is None else self.metric.weigh(vectors)

    def explain_limits(self) -> tuple[str, ...]:
        """Say what cannot be assigned with so few proteins or compartments."""
        if self._settings.method == "paper":
            note = (
                "The paper's P-values are not calibrated: they assign compartments even with a "
                "shuffled catalog."
            )
            if len(self.compartments) < FEWEST_FOR_A_NULL:
                return note, "The paper's rule needs many compartments to find its null."
            return (note,)
        others = len(self._vectors) - 1
        best = (
            make_neighbour_test(others, min(int(n), others)).p[-1] if others else 1
            for n in self._sizes
        )
        hopeless = sum(p * len(self._sizes) > self._settings.threshold for p in best)
        if not hopeless:
            return ()
        return (
            f"With so few proteins, {hopeless} of the {len(self._sizes)} compartments cannot "
            "reach the threshold and are never assigned; "
            f"{Remedy.LOCATE} names a compartment without a catalog.",
        )


def find_best_compartments(scores: pd.DataFrame, by: str = "protein") -> pd.DataFrame:
    """Keep the row with the lowest z of each protein, or of each ``row``."""
    return scores.loc[scores.groupby(by, sort=False)["z"].idxmin()]


def _rank_nearest(
    vectors: Matrix, others: Matrix, own: NDArray[np.intp], depth: int
) -> NDArray[np.intp]:
    dissimilarity = measure_dissimilarity(vectors, others)
    dissimilarity[own >= 0, own[own >= 0]] = np.inf
    if 2 * depth > len(others):
        return dissimilarity.argsort(axis=1)
    nearest = dissimilarity.argpartition(depth, axis=1)[:, :depth]
    order = np.take_along_axis(dissimilarity, nearest, axis=1).argsort(axis=1)
    return np.take_along_axis(nearest, order, axis=1)
