"""Gene names: from an ORF, a standard name or an alias to the ORF."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

from napari_plast.annotations.formats import AnnotationFile, Format, open_annotations
from napari_plast.io.names import ORF_STEM

# Tagged collections hold strains of genes that SGD has since reclassified.
_GENE_TYPES = ("orf", "blocked_reading_frame", "pseudogene", "transposable_element_gene")
_ORF_COLUMNS = ("orf", "systematic name")
_GENE_COLUMNS = ("gene", "gene name", "standard name", "name")
_ORF_WITHOUT_HYPHEN = re.compile(rf"({ORF_STEM})([A-Z])")


class GeneNames:
    """The names of an organism's genes.

    Parameters
    ----------
    genes
        For each ORF (or other systematic name), its standard name followed by its aliases. The
        standard name may be empty.
    """

    def __init__(self, genes: Mapping[str, Sequence[str]]) -> None:
        self.genes = {orf: tuple(names) for orf, names in genes.items()}

    def __len__(self) -> int:
        return len(self.genes)

    def candidates(self, name: str) -> tuple[str, ...]:
        """Give the ORFs that a name may mean: as an ORF, else a standard name, else an alias."""
        return tuple(self._orfs.get(normalise_name(name), ()))

    def resolve(self, name: str) -> str | None:
        """Give the ORF, or None for a name that is unknown or that several ORFs share."""
        orfs = self.candidates(name)
        return orfs[0] if len(orfs) == 1 else None

    def standard_name(self, orf: str) -> str:
        """Give an ORF's gene name; empty if it has none."""
        return next(iter(self.genes.get(orf, ())), "")

    @cached_property
    def _orfs(self) -> dict[str, list[str]]:
        aliases = _group((alias, orf) for orf, names in self.genes.items() for alias in names[1:])
        standard = _group((self.standard_name(orf), orf) for orf in self.genes)
        return aliases | standard | _group((orf, orf) for orf in self.genes)


def read_gene_names(path: Path) -> GeneNames:
    """Read SGD_features.tab, a catalog that names its genes, or a table of orf, gene, aliases."""
    file = open_annotations(path, (*_ORF_COLUMNS, *_GENE_COLUMNS))
    names = extract_gene_names(file)
    if not names:
        raise file.refuse("SGD_features.tab, or a table with the columns orf and gene")
    return names


def extract_gene_names(file: AnnotationFile) -> GeneNames:
    """Give the gene names that a file holds, which may be none."""
    if file.format is Format.SGD_FEATURES:
        rows = file.table[file.table["type"].str.lower().isin(_GENE_TYPES)].drop(columns="type")
    elif "gene" in file.table:
        rows = file.table[["orf", "gene"]]
    else:
        rows = file.find_columns(_ORF_COLUMNS, _GENE_COLUMNS, ("aliases", "alias", "synonyms"))
        if rows is None:
            rows = file.find_columns(_ORF_COLUMNS, _GENE_COLUMNS)
        if rows is None:
            return GeneNames({})
    return collect_gene_names(
        (orf, [gene, *(alias.strip() for text in aliases for alias in re.split("[|;]", text))])
        for orf, gene, *aliases in rows.drop_duplicates().to_numpy().tolist()
    )


def collect_gene_names(rows: Iterable[tuple[str, Sequence[str]]]) -> GeneNames:
    """Pool ORFs with their names. Of several standard names the first stays; others are aliases."""
    spellings: dict[str, str] = {}
    genes: dict[str, list[str]] = {}
    for orf, (standard, *aliases) in rows:
        if orf:
            known = genes.setdefault(spellings.setdefault(normalise_name(orf), orf), [""])
            known[0] = known[0] or standard
            known += [name for name in (standard, *aliases) if name and name not in known]
    return GeneNames(genes)


def normalise_name(name: str) -> str:
    """Give one spelling for ``yal034wa`` and ``YAL034W-A``, or ``ARG5%2C6`` and ``arg5,6``."""
    name = unquote(name).strip().upper()
    parts = _ORF_WITHOUT_HYPHEN.fullmatch(name)
    return f"{parts[1]}-{parts[2]}" if parts else name


def _group(pairs: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    orfs: dict[str, list[str]] = defaultdict(list)
    for name, orf in pairs:
        if name and orf not in (known := orfs[normalise_name(name)]):
            known.append(orf)
    return orfs
