"""Tables of protein pairs: interactions, duplicates, or the user's own."""

import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from napari_plast.annotations.formats import (
    YEAST_ORF,
    AnnotationFile,
    Format,
    open_annotations,
    take_columns,
)
from napari_plast.annotations.index import ProteinIndex
from napari_plast.errors import PlastError
from napari_plast.io.tables.files import TITLE_ROWS, Row, fold_heading
from napari_plast.phrases import list_some

_SIDES = ["protein_a", "protein_b"]
_SIDE_HEADING = re.compile(
    r"(?:protein|orf|gene|interactor|partner|paralogu?e?|name)[ab12]?|[ab]|bait|prey|source|target"
)
_GROUP_COLUMNS = ("group", "wgd")


def read_pairs(
    path: Path, group: str | None = None, covariates: Sequence[str] = ()
) -> pd.DataFrame:
    """Read pairs from a published set, two columns without a header, or a table.

    A table's proteins are in its first two columns headed like ``protein_a``, ``ORF B``,
    ``gene1`` or ``bait``.

    Parameters
    ----------
    group
        The column that divides the pairs. By default it is the one headed ``group`` or ``WGD``;
        with none, the group is the file's name.
    covariates
        Numeric columns to keep.

    Returns
    -------
    The columns ``protein_a``, ``protein_b``, ``group`` and the covariates.
    """
    asked = [*covariates, *([group] if group else [])]
    file = open_annotations(path, asked)
    table = _read_rows(file, asked)
    headings = {fold_heading(name): name for name in table.columns}
    if missing := [name for name in asked if fold_heading(name) not in headings]:
        known = list_some(table.columns[2:], 20) or "only the two proteins"
        raise PlastError(f"{path} has no column {missing[0]}; it has {known}.")
    table = table[(table[_SIDES] != "").all(axis=1)]
    if table.empty:
        raise PlastError(f"{path} holds no pair of proteins; check that it is the right file.")
    group = group or next((name for name in _GROUP_COLUMNS if name in headings), None)
    pairs = table[_SIDES].copy()
    if group:
        pairs["group"] = _name_groups(table[headings[fold_heading(group)]])
    else:
        pairs["group"] = Path(path.name.removesuffix(".gz")).stem
    for name in covariates:
        cells = table[headings[fold_heading(name)]]
        pairs[name], is_text = file.parse_numbers(cells)
        if is_text.any():
            raise PlastError(
                f"The column {name} of {path} holds '{cells[is_text].iloc[0]}', which is no "
                "number; a covariate must be numeric, so use that column as the group instead."
            )
    return pairs.reset_index(drop=True)


def match_pairs(pairs: pd.DataFrame, index: ProteinIndex) -> pd.DataFrame:
    """Keep each group's distinct pairs of two different proteins of a project, under its names.

    What was left out is said in ``attrs["notes"]``.
    """
    match = index.match(pairs[_SIDES].to_numpy().ravel())
    names = {name: index.find(name) or found[0] for name, found in match.proteins.items()}
    found = pairs.assign(**{side: pairs[side].map(names) for side in _SIDES}).dropna(subset=_SIDES)
    different = found[found["protein_a"] != found["protein_b"]]
    keys = [(group, *sorted(pair)) for group, *pair in different[["group", *_SIDES]].to_numpy()]
    kept = different[~pd.Series(keys, different.index, object).duplicated()].reset_index(drop=True)
    summary = (
        f"Kept {len(kept):,} of {len(pairs):,} pairs: {len(pairs) - len(found):,} have a protein "
        f"that is not in the project, {len(found) - len(different):,} pair a protein with itself "
        f"and {len(different) - len(kept):,} are repeats."
    )
    kept.attrs["notes"] = (summary, *match.notes)
    return kept


def _read_rows(file: AnnotationFile, asked: Sequence[str]) -> pd.DataFrame:
    """Give all the file's columns, the two proteins first."""
    if file.format is Format.PILLARS:
        is_orf = [file.table[side].str.fullmatch(YEAST_ORF, case=False) for side in _SIDES]
        return file.table[is_orf[0] & is_orf[1]]
    wanted = "two columns of proteins, or a table with the columns protein_a and protein_b"
    if file.format is not Format.PLAIN:
        raise file.refuse(wanted)
    for row in file.sheet.rows[:TITLE_ROWS]:
        if sides := _find_sides(row):
            table = file.read_under([*sides, *asked])
            rest = table.drop(columns=[*sides, *_SIDES], errors="ignore")
            return pd.concat([table[sides].set_axis(_SIDES, axis=1), rest], axis=1)
    rows = [[cell for cell in row if cell] for row in file.sheet.rows]
    if any(len(row) > 2 for row in rows):
        raise file.refuse(wanted)
    return take_columns(rows, dict(enumerate(_SIDES)))


def _find_sides(row: Row) -> list[str]:
    """Give the headings of a row's two protein columns: ``ORF A`` goes with ``ORF B``."""
    sides = [cell for cell in row if _SIDE_HEADING.fullmatch(fold_heading(cell))]
    if len(sides) < 2:
        return []
    stems = [fold_heading(side)[:-1] for side in sides]
    return [sides[0], sides[stems.index(stems[0], 1) if stems[0] in stems[1:] else 1]]


def _name_groups(cells: pd.Series) -> pd.Series:
    """Give one spelling to each group, and turn TRUE and FALSE under WGD into WGD and not WGD."""
    folded = cells.str.casefold()
    truth = {"true": cells.name, "false": f"not {cells.name}", "": f"no {cells.name} given"}
    return folded.map(truth).fillna(cells.groupby(folded).transform("first"))
