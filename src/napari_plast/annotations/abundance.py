"""How many molecules of each protein a cell holds."""

from pathlib import Path

import numpy as np

from napari_plast.annotations.formats import PROTEIN_COLUMNS, open_annotations
from napari_plast.errors import PlastError
from napari_plast.io.names import is_total

_VALUE_COLUMNS = ("abundance", "expression", "molecules per cell", "copies")


def read_abundance(path: Path) -> dict[str, float]:
    """Read Ghaemmaghami's or the GFP collection's abundances, or a table of protein, abundance.

    Proteins with no positive number (``-``, ``%``, ``low signal``) are left out, and a protein
    that is listed twice gets the mean.
    """
    file = open_annotations(path, (*PROTEIN_COLUMNS, *_VALUE_COLUMNS))
    if "abundance" in file.table:
        table = file.table.rename(columns={"orf": "protein"})
    else:
        table = file.find_columns(PROTEIN_COLUMNS, _VALUE_COLUMNS)
    if table is None:
        raise file.refuse("published abundances, or a table with the columns protein and abundance")
    table = table.loc[[bool(name) and not is_total(name) for name in table["protein"]]]
    values, is_text = file.parse_numbers(table["abundance"])
    if len(garbled := table[is_text & table["abundance"].str.contains(r"\d")]):
        raise PlastError(f"'{garbled['abundance'].iloc[0]}' in {path} is not a number; correct it.")
    table = table.assign(abundance=values)[np.isfinite(values) & (values > 0)]
    if table.empty:
        raise PlastError(
            f"{path} gives no protein a positive abundance; give numbers, not their logarithms."
        )
    return dict(table.groupby("protein", sort=False)["abundance"].mean())
