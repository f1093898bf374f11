"""Questions to a project's profiles as they are at one moment."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from napari_plast.annotations.catalog import Catalog, MatchedCatalog
from napari_plast.annotations.index import ProteinIndex
from napari_plast.annotations.names import GeneNames
from napari_plast.arrays import Vector
from napari_plast.errors import PlastError
from napari_plast.profiles.cells import ProteinCells
from napari_plast.profiles.compartments import CompartmentScorer, find_best_compartments
from napari_plast.profiles.search import search, search_by_vector
from napari_plast.project.store.profiles import Fit
from napari_plast.settings import MapSettings


class Queries:
    """Searches and compartment scores. What is slow to prepare is prepared once."""

    def __init__(self, fit: Fit, names: GeneNames, catalog: Catalog, settings: MapSettings) -> None:
        self.fit, self.names, self.catalog, self.settings = fit, names, catalog, settings
        self.index = ProteinIndex(fit.profiles.proteins, names or catalog.names)

    @cached_property
    def matched(self) -> MatchedCatalog:
        """The catalog in terms of the project's proteins."""
        return self.catalog.match(ProteinIndex(self.fit.profiles.proteins, self.names))

    @cached_property
    def scorer(self) -> CompartmentScorer:
        """Scores anything against the catalog."""
        if not self.catalog.members:
            raise PlastError("The project has no catalog of compartments; give one with --catalog.")
        return CompartmentScorer(
            self.fit.profiles, self.matched.members, self.settings, self.fit.dim
        )

    @cached_property
    def can_score(self) -> bool:
        """Whether any compartment has a usable protein here."""
        dim = set(self.fit.dim)
        return any(members - dim for members in self.matched.members.values())

    @cached_property
    def completions(self) -> list[str]:
        """Every name that finds a protein."""
        return self.index.completions()

    def prepare(self) -> None:
        """Do now what would make the first question slow."""
        if self.completions and self.can_score:
            self.scorer.map_proteins(self.fit.profiles.proteins[:1])

    def compare_cells(self, protein: str, cells: pd.DataFrame) -> Vector:
        """Give the dissimilarity to a protein of each row of features; NaN for a dropped cell."""
        features = self.fit.recipe.features
        values = cells[list(features.columns)].to_numpy()[:, features.profile_mask]
        own = self.fit.model.cell_profiles(ProteinCells(protein, values))
        cosines = own @ self.fit.profiles.vectors[self.fit.profiles.index(protein)]
        return np.where(np.isnan(values).all(axis=1), np.nan, 1 - cosines)

    def search(self, proteins: Sequence[str], top: int | None = None) -> pd.DataFrame:
        """Rank the other proteins by their mean dissimilarity to these."""
        found = [self.index.require(name) for name in proteins]
        table = self._describe(search(self.fit.profiles, found), top)
        dim = [name for name in found if name in self.fit.dim]
        table.attrs["notes"] = tuple(
            f"{name} is too dim for its profile to mean much." for name in dim
        )
        return table

    def search_vector(self, vector: Vector, top: int | None = None) -> pd.DataFrame:
        """Rank every protein by its dissimilarity to a new profile."""
        return self._describe(search_by_vector(self.fit.profiles, vector), top)

    def search_compartment(self, compartment: str, top: int | None = None) -> pd.DataFrame:
        """Rank every protein by its z-score for a compartment."""
        scores = self.whole_map[
            self.whole_map["compartment"].str.casefold() == compartment.casefold()
        ]
        if scores.empty:
            raise PlastError(f"The catalog has no compartment {compartment} with proteins here.")
        table = scores.sort_values("z", ignore_index=True)[["protein", "dissimilarity", "z"]]
        table.insert(0, "rank", np.arange(1, len(table) + 1))
        return self._describe(table, top)

    @cached_property
    def whole_map(self) -> pd.DataFrame:
        """Every protein's score for every compartment."""
        table = self.scorer.map_proteins()
        table.attrs["notes"] = (*self.matched.notes, *table.attrs["notes"])
        return table

    def list_assigned(self, by: str = "protein") -> dict[str, set[str]]:
        """Give each protein's assigned compartments, or each ``compartment``'s proteins."""
        rows = self.whole_map[self.whole_map["assigned"]]
        other = "compartment" if by == "protein" else "protein"
        found = {name: set(listed) for name, listed in rows.groupby(by)[other]}
        return {name: found.get(name, set()) for name in self.whole_map[by].unique()}

    def _describe(self, ranking: pd.DataFrame, top: int | None) -> pd.DataFrame:
        table = ranking.iloc[:top].copy()
        if self.index.names:
            table["gene"] = [self.index.display_name(name) for name in table["protein"]]
        if self.fit.recipe.features.rows != "protein":
            trust = self.fit.trust.dropna(axis=1, how="all")
            table = table.merge(trust, on="protein", how="left")
        if self.can_score and len(table):
            best = find_best_compartments(self.scorer.map_proteins(list(table["protein"])))
            is_dim = table["protein"].isin(self.fit.dim)
            table["compartment"] = np.where(is_dim, "", best["compartment"])
        return table
