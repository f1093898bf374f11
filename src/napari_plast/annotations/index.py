"""Finding a project's proteins by any of their names."""

import difflib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from napari_plast.annotations.names import GeneNames, normalise_name
from napari_plast.errors import PlastError
from napari_plast.io.names import is_date_like
from napari_plast.phrases import list_some


@dataclass(frozen=True)
class NameMatch:
    """How a file's names relate to a project's proteins.

    Attributes
    ----------
    proteins
        For each name that was found, the project's proteins of that gene; nearly always one.
    notes
        Notes for the user on the names that matched nothing: unknown ones, and those that several
        genes share.
    """

    proteins: dict[str, tuple[str, ...]]
    notes: tuple[str, ...]


class ProteinIndex:
    """A project's proteins, found exactly, then whatever the case, then through gene names."""

    def __init__(self, proteins: Sequence[str], names: GeneNames | None = None) -> None:
        self.proteins = tuple(proteins)
        self.names = GeneNames({}) if names is None else names
        self._exact = frozenset(self.proteins)

    def find(self, name: str) -> str | None:
        """Give the one protein that a name means, or None."""
        found = (name,) if name in self._exact else self._find_spelled(name) or self.find_all(name)
        return found[0] if len(found) == 1 else None

    def find_all(self, name: str) -> tuple[str, ...]:
        """Give every protein of the gene that a name means, as when a screen has it twice."""
        orf = self.names.resolve(name)
        if orf is not None:
            return tuple(self._by_orf.get(orf, ()))
        return (name,) if name in self._exact else self._find_spelled(name)

    def require(self, name: str) -> str:
        """Give the one protein that a name means, or say why there is none."""
        protein = self.find(name)
        if protein is not None:
            return protein
        orfs = self.names.candidates(name)
        if several := self.find_all(name) or (orfs if len(orfs) > 1 else ()):
            choices = list_some([self._describe(choice) for choice in several])
            raise PlastError(f"{name} is ambiguous: it may mean {choices}; give one of those.")
        if orfs:
            raise PlastError(
                f"{name} is a known gene, {self._describe(orfs[0])}, "
                "but this project has no profile of it."
            )
        if is_date_like(name):
            raise PlastError(
                f"{name} looks like a gene name that a spreadsheet turned into a date; "
                "give the name or the ORF."
            )
        spellings = {normalise_name(known): known for known in self.completions()}
        near = [
            spellings[key] for key in difflib.get_close_matches(normalise_name(name), spellings)
        ]
        advice = f"did you mean {' or '.join(near)}?" if near else "check its spelling."
        raise PlastError(f"There is no protein {name} in this project; {advice}")

    def display_name(self, protein: str) -> str:
        """Give a protein's gene name; empty if it has none."""
        return self.names.standard_name(self.names.resolve(protein) or "")

    def completions(self) -> list[str]:
        """Give every name that finds a protein, in alphabetical order."""
        others = {name for orf in self._by_orf for name in (orf, *self.names.genes[orf])}
        usable = {name for name in others - self._exact if name and self.find(name)}
        return sorted(self._exact | usable, key=lambda name: (name.casefold(), name))

    def match(self, names: Iterable[str], own_names: GeneNames | None = None) -> NameMatch:
        """Look up all the names of a file.

        Parameters
        ----------
        own_names
            The gene names that the file itself gives. They may be out of date, so they serve
            only for what this index's names do not know.
        """
        fallback = ProteinIndex(self.proteins, own_names)
        found: dict[str, tuple[str, ...]] = {}
        unresolved: list[str] = []
        ambiguous: list[str] = []
        for name in dict.fromkeys(names):
            index = self if self.names.candidates(name) else fallback
            orfs = index.names.candidates(name)
            if proteins := index.find_all(name):
                found[name] = proteins
            elif len(orfs) > 1:
                ambiguous.append(name)
            elif orfs:
                ambiguous += index._ambiguous_by_orf.get(orfs[0], ())
            else:
                unresolved.append(name)
        return NameMatch(found, self._write_notes(unresolved, list(dict.fromkeys(ambiguous))))

    def _write_notes(self, unresolved: list[str], ambiguous: list[str]) -> tuple[str, ...]:
        dates = [name for name in unresolved if is_date_like(name)]
        unknown = "neither in the project nor known genes" if self.names else "not in the project"
        lists = {
            f"Names that are {unknown}": unresolved,
            "Names left out because several genes share them": ambiguous,
            "Names that a spreadsheet seems to have turned into dates, to be retyped": dates,
        }
        return tuple(
            f"{title} ({len(names):,}): {list_some(names)}."
            for title, names in lists.items()
            if names
        )

    def _describe(self, protein: str) -> str:
        gene = self.display_name(protein)
        return f"{protein} ({gene})" if gene not in ("", protein) else protein

    def _find_spelled(self, name: str) -> tuple[str, ...]:
        return tuple(self._by_spelling.get(normalise_name(name), ()))

    @cached_property
    def _by_spelling(self) -> dict[str, list[str]]:
        proteins = defaultdict(list)
        for protein in self.proteins:
            proteins[normalise_name(protein)].append(protein)
        return proteins

    @cached_property
    def _by_orf(self) -> dict[str, list[str]]:
        return self._group_by_orf(ambiguous=False)

    @cached_property
    def _ambiguous_by_orf(self) -> dict[str, list[str]]:
        return self._group_by_orf(ambiguous=True)

    def _group_by_orf(self, ambiguous: bool) -> dict[str, list[str]]:
        proteins = defaultdict(list)
        for protein in self.proteins:
            orfs = self.names.candidates(protein)
            if (len(orfs) > 1) == ambiguous:
                for orf in orfs:
                    proteins[orf].append(protein)
        return proteins
