"""Questions to a project's profiles as they are at one moment."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from napari_plast.analysis.references import choose_reference
from napari_plast.annotations.catalog import Catalog, MatchedCatalog
from napari_plast.annotations.index import ProteinIndex
from napari_plast.annotations.names import GeneNames
from napari_plast.arrays import Vector
from napari_plast.errors import PlastError, Remedy
from napari_plast.model import Sample
from napari_plast.patterns.compartments import BUILT_IN, CATALOG
from napari_plast.profiles.cells import ProteinCells
from napari_plast.profiles.compartments import CompartmentScorer, find_best_compartments
from napari_plast.profiles.metric import LocalMetric
from napari_plast.profiles.search import search, search_by_vector
from napari_plast.profiles.trust import FAINT
from napari_plast.project.store.profiles import Fit
from napari_plast.settings import MapSettings

_SMALL_SCREEN = 100


def find_sample(name: str, samples: Iterable[Sample], index: ProteinIndex) -> Sample | None:
    """Give the sample that ``protein [condition]`` means, in any letter case or by gene name."""
    # A protein's or a condition's own name may hold brackets too, so each place is tried.
    text = name.removesuffix("]")
    wanted = {
        (index.find(text[: at.start()]), condition)
        for at in re.finditer(r" \[", text)
        if (condition := text[at.end() :].strip().casefold())
    }
    return next((s for s in samples if (s.protein, s.condition.casefold()) in wanted), None)


def describe_signal(name: str, dim: bool, faint: bool) -> tuple[str, ...]:
    """Say so if a query has little signal."""
    if dim:
        return (f"{name} is dim: what is compared is its cells' own glow, not a protein.",)
    return (f"{name} is faint: its signal to noise is under {FAINT:g}.",) if faint else ()


class Queries:
    """Searches and compartment scores. What is slow to prepare is prepared once.

    A profile's name is its protein's, or across conditions its `Sample.name`. The tables give
    ``protein`` and ``condition`` apart.

    Attributes
    ----------
    index
        Finds proteins, whatever their conditions.
    reference
        The condition whose samples stand for the catalog's proteins.
    """

    def __init__(
        self,
        fit: Fit,
        names: GeneNames,
        catalog: Catalog,
        settings: MapSettings,
        list_imaged: Callable[[], Iterable[Sample]],
    ) -> None:
        self._list_imaged = list_imaged
        self.fit, self.names, self.catalog, self.settings = fit, names, catalog, settings
        self._names_of: dict[str, list[str]] = defaultdict(list)
        for name, sample in fit.samples.items():
            self._names_of[sample.protein].append(name)
        self.index = ProteinIndex(list(self._names_of), names or catalog.names)
        self.reference = choose_reference(fit.samples.values()) if fit.conditions else ""
        self._metric: LocalMetric | None = None

    def take_over(self, earlier: "Queries") -> None:
        """Reuse what earlier queries prepared, so that the search after an edit is quick.

        They must have the same gene names, catalog and settings.
        """
        self._metric = earlier._metric
        if earlier.fit.samples == self.fit.samples:
            lasting = vars(earlier).keys() & {"index", "matched", "known_profiles", "completions"}
            vars(self).update({name: getattr(earlier, name) for name in lasting})

    def list_samples(self, name: str) -> list[str]:
        """Give the names of a protein's profiles, or the one profile that has this name."""
        if name in self.fit.samples:
            is_protein = self.fit.samples[name].protein == name
            return self._names_of[name] if is_protein else [name]
        if sample := find_sample(name, self.fit.samples.values(), self.index):
            return [
                one for one in self._names_of[sample.protein] if self.fit.samples[one] == sample
            ]
        if self.index.find(name) is None:
            self._refuse_without_cells(name)
        return self._names_of[self.index.require(name)]

    def _refuse_without_cells(self, name: str) -> None:
        without_cells = set(self._list_imaged()).difference(self.fit.samples.values())
        proteins = sorted({sample.protein for sample in without_cells})
        protein = ProteinIndex(proteins, self.index.names).find(name)
        if protein or name in {sample.name for sample in without_cells}:
            raise PlastError(
                f"{name} was imaged, but has no profile since none of its cells was kept; its "
                f"fields in napari, or {Remedy.EXPORT_CELLS}, show why."
            )

    def require_sample(self, name: str) -> str:
        """Give the profile that a name means. A protein alone means its reference condition."""
        found = self.list_samples(name)
        usual = [one for one in found if self.fit.samples[one].condition == self.reference]
        if len(found) > 1 and not usual:
            raise PlastError(f"{name} is in several conditions; give one of {', '.join(found)}.")
        return (usual or found)[0]

    def display_name(self, name: str) -> str:
        """Give a profile's name, with its gene's name in the place of its protein's if known."""
        protein = self.fit.samples[name].protein if name in self.fit.samples else name
        return (self.index.display_name(protein) or protein) + name.removeprefix(protein)

    @cached_property
    def matched(self) -> MatchedCatalog:
        """The catalog in terms of the project's proteins."""
        return self.catalog.match(ProteinIndex(self.index.proteins, self.names))

    @cached_property
    def in_reference(self) -> dict[str, str]:
        """The name of each protein's profile in the reference condition, where it has one."""
        return {s.protein: n for n, s in self.fit.samples.items() if s.condition == self.reference}

    @cached_property
    def known_profiles(self) -> dict[str, frozenset[str]]:
        """By compartment, the profiles of the catalog's proteins in the reference condition."""
        names, members = self.in_reference, self.matched.members.items()
        return {key: frozenset(names[p] for p in listed if p in names) for key, listed in members}

    @cached_property
    def scorer(self) -> CompartmentScorer:
        """Scores anything against the catalog's proteins in the reference condition."""
        if not self.catalog.members:
            raise PlastError(
                f"The project has no catalog of compartments; give one with {Remedy.CATALOG}."
            )
        fit = self.fit.select(self.reference) if self.fit.conditions else self.fit
        members = self.matched.members
        scorer = CompartmentScorer(fit.profiles, members, self.settings, fit.dim, self._metric)
        self._metric = scorer.metric
        return scorer

    @cached_property
    def can_score(self) -> bool:
        """Whether any compartment has a usable protein here."""
        dim = set(self.fit.dim)
        return any(members - dim for members in self.known_profiles.values())

    @cached_property
    def faint(self) -> list[str]:
        """The profiles that are not dim, but whose signal is little above the noise."""
        trust = self.fit.trust
        is_faint = trust["faint"].eq(True) if "faint" in trust else False
        return list(trust.loc[is_faint & ~trust["dim"], "protein"])

    @cached_property
    def completions(self) -> list[str]:
        """Every name that finds a profile."""
        samples = [name for name in self.fit.samples if name not in self._names_of]
        return [*self.index.completions(), *samples]

    def prepare(self) -> None:
        """Do now what would make the first question slow."""
        if self.completions and self.can_score:
            self.score(self.fit.profiles.proteins[:1])

    def compare_cells(self, name: str, cells: pd.DataFrame) -> Vector:
        """Give the dissimilarity to a profile of each row of features; NaN for a dropped cell."""
        values = cells[self.fit.recipe.features.profile_columns].to_numpy()
        own = self.fit.model.cell_profiles(ProteinCells(name, values))
        cosines = own @ self.fit.profiles.vectors[self.fit.profiles.index(name)]
        return np.where(np.isnan(values).all(axis=1), np.nan, 1 - cosines)

    def search(self, proteins: Sequence[str], top: int | None = None) -> pd.DataFrame:
        """Rank the other samples by their mean dissimilarity to these."""
        found = [self.require_sample(name) for name in proteins]
        table = self._describe(search(self.fit.profiles, found), top)
        notes: list[str] = []
        for name in found:
            notes += describe_signal(name, name in self.fit.dim, name in self.faint)
        notes += self.describe_origin()
        if len(self.fit.conditions) > 1:
            notes.append(f"The samples of all conditions are compared with {', '.join(found)}.")
        table.attrs["notes"] = tuple(notes)
        return table

    def search_vector(self, vector: Vector, top: int | None = None) -> pd.DataFrame:
        """Rank every sample by its dissimilarity to a new profile."""
        table = self._describe(search_by_vector(self.fit.profiles, vector), top)
        table.attrs["notes"] = self.describe_origin()
        return table

    def describe_origin(self) -> tuple[str, ...]:
        """Give a note if the project is so small that its own samples set the scale."""
        model, count = self.fit.model, len(self.fit.profiles)
        if (model.anchored.any() and not model.reference.size) or count >= _SMALL_SCREEN:
            return ()
        return (
            f"Dissimilarity is relative to the average of these {count} profiles: it ranks them, "
            "but even like ones can be far apart.",
        )

    def search_compartment(self, compartment: str, top: int | None = None) -> pd.DataFrame:
        """Rank every sample by its z-score for a compartment."""
        scores = self.all_scores
        scores = scores[scores["compartment"].str.casefold() == compartment.casefold()]
        if scores.empty:
            raise PlastError(f"The catalog has no compartment {compartment} with proteins here.")
        table = scores.sort_values("z", ignore_index=True)[["protein", "dissimilarity", "z"]]
        table.insert(0, "rank", np.arange(1, len(table) + 1))
        return self._describe(table, top)

    def score(self, names: Sequence[str]) -> pd.DataFrame:
        """Score some profiles, named in ``protein``, each with its own protein left out."""
        profiles = self.fit.profiles
        vectors = profiles.vectors[[profiles.index(name) for name in names]]
        table = self.scorer.score_vectors(vectors, [self.fit.samples[n].protein for n in names])
        table.insert(0, "protein", np.array(names, object)[table.pop("row")])
        table["assigned"] &= ~table["protein"].isin(self.fit.dim)
        table.attrs["notes"] = self.scorer.explain_limits()
        if len(self.fit.conditions) > 1:
            table.attrs["notes"] += (f"The catalog's proteins are taken as in {self.reference}.",)
        return table

    @cached_property
    def all_scores(self) -> pd.DataFrame:
        """What `score` gives for every profile."""
        table = self.score(self.fit.profiles.proteins)
        table.attrs["notes"] = (*self.matched.notes, *table.attrs["notes"])
        return table

    def list_assigned(self, by: str = "protein") -> dict[str, set[str]]:
        """Give each profile's assigned compartments, or each ``compartment``'s profiles."""
        rows = self.all_scores[self.all_scores["assigned"]]
        other = "compartment" if by == "protein" else "protein"
        found: dict[str, set[str]] = {name: set() for name in self.all_scores[by].unique().tolist()}
        for name, assigned in rows[[by, other]].to_numpy().tolist():
            found[name].add(assigned)
        return found

    @cached_property
    def calls(self) -> dict[str, str]:
        """By profile, the compartment that `Project.locate` calls, where it calls one."""
        calls = self.fit.trust.get("call", pd.Series()).fillna("").tolist()
        return {name: call for name, call in zip(self.fit.samples, calls, strict=False) if call}

    def add_compartments(self, table: pd.DataFrame) -> pd.DataFrame:
        """Add ``compartment`` and ``compartment_source`` to a table of profiles, if any can be had.

        It is the best one that the catalog assigns, or else the built-in call, or else empty.
        """
        table = table.drop(columns="call", errors="ignore")
        if not (self.can_score or self.fit.recipe.features.has_patterns):
            return table
        names = table["protein"].tolist()
        found = {name: (self.calls[name], BUILT_IN) for name in names if name in self.calls}
        if self.can_score and names:
            scores = self.score(names)
            best = find_best_compartments(scores[scores["assigned"]])
            found |= {row.protein: (row.compartment, CATALOG) for row in best.itertuples()}
        named = [found.get(name, ("", "")) for name in names]
        columns = ["compartment", "compartment_source"]
        return table.join(pd.DataFrame(named, table.index, columns, dtype=str))

    def _describe(self, ranking: pd.DataFrame, top: int | None) -> pd.DataFrame:
        """Cut a ranking to its ``top``, and add each sample's gene, trust and compartment."""
        table = ranking.iloc[:top].copy()
        if self.index.names:
            samples = (self.fit.samples[name] for name in table["protein"])
            table["gene"] = [self.index.display_name(sample.protein) for sample in samples]
        if self.fit.recipe.features.rows != "protein":
            trust = self.fit.trust.dropna(axis=1, how="all")
            table = table.merge(trust, on="protein", how="left")
        return self.fit.split_names(self.add_compartments(table))


def name_samples(table: pd.DataFrame) -> list[str]:
    """Give the `Sample.name` of each row of a table with ``protein`` and perhaps ``condition``."""
    conditions = table.get("condition", [""] * len(table))
    return [Sample(*pair).name for pair in zip(table["protein"], conditions, strict=True)]
