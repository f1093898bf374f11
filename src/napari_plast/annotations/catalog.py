"""Catalogs: compartments, complexes or GO terms, each with its known proteins."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from napari_plast.annotations.formats import (
    PROTEIN_COLUMNS,
    AnnotationFile,
    Format,
    open_annotations,
)
from napari_plast.annotations.index import ProteinIndex
from napari_plast.annotations.names import GeneNames, collect_gene_names, extract_gene_names
from napari_plast.errors import PlastError
from napari_plast.io.names import fold_name

Aspect = Literal["component", "process", "function"]

_CATEGORY_COLUMNS = (
    "compartment", "compartments", "label", "localization", "localisation", "location",
    "complex", "term", "go term", "category", "class",
)  # fmt: skip
_GO_CATCH_ALLS = (
    "cellular component", "biological process", "molecular function", "other", "not yet annotated",
    "unknown", "organelle", "intracellular anatomical structure", "protein-containing complex",
)  # fmt: skip
# How people write that a protein's place is not known, as `fold_name` spells it.
_NO_COMPARTMENT = {
    "", "-", "–", "—", "?", "??", "???", "na", "n.a", "n/a", "#n/a", "nan", "nd", "n.d", "none",
    "tbd", "ambiguous", "unknown", "unassigned", "unclear", "not determined", "not known",
}  # fmt: skip
# The papers train on no protein with one of these marks.
_NO_LABEL = {"ambiguous", "punctate composite"}


@dataclass(frozen=True)
class MatchedCatalog:
    """A catalog in terms of one project's proteins.

    Attributes
    ----------
    members
        The proteins of each compartment that has any in the project.
    notes
        What could not be matched; see `NameMatch`.
    unsure
        Proteins whose pattern the catalog calls ambiguous or composite.
    """

    members: dict[str, frozenset[str]]
    notes: tuple[str, ...] = ()
    unsure: frozenset[str] = frozenset()

    def labels(self) -> dict[str, str]:
        """Give the compartment of each protein that has exactly one, and a clear one."""
        counts = Counter(protein for members in self.members.values() for protein in members)
        return {
            protein: compartment
            for compartment, members in self.members.items()
            for protein in sorted(members - self.unsure)
            if counts[protein] == 1
        }


@dataclass(frozen=True, eq=False)
class Catalog:
    """Compartments and their proteins, named as the files name them.

    Attributes
    ----------
    names
        The gene names that the files give.
    unsure
        Proteins whose pattern the files call ambiguous or composite.
    """

    members: dict[str, frozenset[str]]
    names: GeneNames = field(default_factory=lambda: GeneNames({}))
    unsure: frozenset[str] = frozenset()

    def join(self, other: "Catalog") -> "Catalog":
        """Give the compartments of both catalogs."""
        members = self.members | {
            name: listed | self.members.get(name, frozenset())
            for name, listed in other.members.items()
        }
        names = collect_gene_names([*self.names.genes.items(), *other.names.genes.items()])
        return Catalog(members, names, self.unsure | other.unsure)

    def match(self, index: ProteinIndex) -> MatchedCatalog:
        """Keep the proteins that a project has, under the project's names for them."""
        listed = sorted(frozenset().union(*self.members.values()))
        match = index.match([*listed, *sorted(self.unsure)], self.names)

        def translate(names: Iterable[str]) -> frozenset[str]:
            return frozenset(protein for name in names for protein in match.proteins.get(name, ()))

        members = {
            name: found for name, names in self.members.items() if (found := translate(names))
        }
        summary = (
            f"The project has {len(translate(listed)):,} of the catalog's {len(listed):,} "
            f"proteins, in {len(members):,} of its {len(self.members):,} categories."
        )
        notes = (summary, *match.notes)
        return MatchedCatalog(members, notes, translate(self.unsure))


def read_catalog(
    paths: Sequence[Path], aspect: Aspect = "component", min_members: int = 1
) -> Catalog:
    """Read catalogs in any published form, or tables of protein and compartment, as one.

    Parameters
    ----------
    aspect
        Which part of a GO Slim mapping to read.
    min_members
        Leave out compartments that list fewer proteins. The paper keeps complexes of 15 or more.
    """
    spellings: dict[str, str] = {}
    members: dict[str, set[str]] = defaultdict(set)
    unsure: set[str] = set()
    files = [open_annotations(path, (*PROTEIN_COLUMNS, *_CATEGORY_COLUMNS)) for path in paths]
    for file in files:
        entries = [(name, part) for name, part in _list_entries(file, aspect) if name]
        if all(fold_name(part) in _NO_COMPARTMENT for _, part in entries):
            raise PlastError(
                f"{file.path} puts no protein in any category; check that it is the right file."
            )
        for protein, compartment in entries:
            key = fold_name(compartment)
            if key in _NO_LABEL:
                unsure.add(protein)
            if key not in _NO_COMPARTMENT:
                members[spellings.setdefault(key, " ".join(compartment.split()))].add(protein)
    kept = sorted((name for name in members if len(members[name]) >= min_members), key=str.casefold)
    names = collect_gene_names(
        row for file in files for row in extract_gene_names(file).genes.items()
    )
    return Catalog({name: frozenset(members[name]) for name in kept}, names, frozenset(unsure))


def _list_entries(file: AnnotationFile, aspect: Aspect) -> list[tuple[str, str]]:
    table = file.table
    match file.format:
        case Format.YEAST_GFP:
            return _split(table["orf"], table["terms"], ",")
        case Format.PROTEIN_ATLAS:
            return _split(table["orf"], table["terms"] + ";" + table["more terms"], ";")
        case Format.CYC2008:
            return list(zip(table["orf"], table["terms"], strict=True))
        case Format.GO_SLIM:
            is_vague = table["terms"].str.lower().str.replace("_", " ").isin(_GO_CATCH_ALLS)
            is_complex = table["orf"].str.upper().str.startswith("CPX-")
            table = table[
                (table["aspect"].str.upper() == aspect[0].upper()) & ~is_vague & ~is_complex
            ]
            return list(zip(table["orf"].tolist(), table["terms"].tolist(), strict=True))
    table = file.find_columns(PROTEIN_COLUMNS, _CATEGORY_COLUMNS)
    if table is None:
        raise file.refuse(
            "a published catalog, or a table with the columns protein and compartment"
        )
    entries = _split(table["protein"], table["compartment"], "[;|]")
    alone = {compartment.casefold() for _, compartment in entries}
    return [(protein, part) for protein, text in entries for part in _split_known(text, alone)]


def _split_known(text: str, known: set[str]) -> list[str]:
    # A comma may belong to a name ("preribosome, large subunit precursor"). It separates names
    # where no space follows it, as in the GFP collection, or where each part also occurs alone.
    parts = [part.strip() for part in text.split(",")]
    if all(part.casefold() in known for part in parts):
        return parts
    return re.split(r"(?<=[^\W\d]),(?=[^\W\d])", text)


def _split(proteins: Iterable[str], lists: Iterable[str], separator: str) -> list[tuple[str, str]]:
    return [
        (protein, part.strip())
        for protein, text in zip(proteins, lists, strict=True)
        for part in re.split(separator, text)
    ]
