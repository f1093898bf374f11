"""Reading a table of example cells: field, cell and class."""

import re
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from napari_plast.errors import PlastError
from napari_plast.io.names import fold_name
from napari_plast.io.tables.columns import find_columns
from napari_plast.io.tables.read import read_table
from napari_plast.phrases import join_words

_HEADINGS = {
    "field": ("field", "fieldid"),
    "cell": ("cell", "cellid", "cellnumber"),
    "class": ("class", "classname", "phenotype", "label"),
}
_WHOLE_NUMBER = re.compile(r"(\d+)(?:[.,]0{0,2})?")


def read_examples(
    source: Path | pd.DataFrame, has_cells: bool = True
) -> dict[tuple[str, int], str]:
    """Give the class of each field and cell. Rows with no class are passed over.

    Without ``has_cells`` the examples are whole fields, each as its cell 0.
    """
    if isinstance(source, Path):
        name, table = str(source), read_table(source, [*_HEADINGS])
    else:
        name = "The table of examples"
        table = source.astype("string").fillna("").rename(columns=str)
    columns = find_columns(table.columns, _HEADINGS)
    needed = [meaning for meaning in _HEADINGS if has_cells or meaning != "cell"]
    if lacking := [meaning for meaning in needed if meaning not in columns]:
        raise PlastError(
            f"{name} has no column {join_words(lacking)}; head its columns {join_words(needed)}."
        )
    numbers = table[columns["cell"]] if has_cells else ["0"] * len(table)
    examples, classes = dict[tuple[str, int], str](), set[str]()
    for field, number, given in zip(
        table[columns["field"]], numbers, table[columns["class"]], strict=True
    ):
        if not (given := spell_class(given, classes)):
            continue
        classes.add(given)
        if not field or not (whole := _WHOLE_NUMBER.fullmatch(number.strip())):
            raise PlastError(
                f"{name} has a row '{field}, {number}, {given}'; give each example its field, and "
                "its cell as a whole number."
            )
        if (first := examples.setdefault((field.strip(), int(whole[1])), given)) != given:
            raise PlastError(
                f"{name} calls cell {whole[1]} of {field} both {first} and {given}; keep one."
            )
    if not examples:
        raise PlastError(f"{name} gives no cell a class; fill in its column {columns['class']}.")
    return examples


def spell_class(name: str, known: Iterable[str]) -> str:
    """Give a class's name as it is known already, if it differs only in how it was typed."""
    name = " ".join(name.split())
    return next((one for one in known if fold_name(one) == fold_name(name)), name)
