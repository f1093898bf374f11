"""Reading columns of numbers, with either decimal mark."""

import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from napari_plast.arrays import Mask, Vector
from napari_plast.errors import PlastError

_MISSING = pa.array(
    [
        *("", "na", "n/a", "n.a.", "nan", "-nan", "nd", "n.d.", "null", "none", "<na>"),
        *("-", "--", "–", "\N{EM DASH}", ".", "?", "#n/a", "#div/0!", "#num!", "#value!"),
    ]
)
_SPACES = "\\s'\u2019\u00a0\u202f"
_EITHER_WAY = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")
_FRACTION = re.compile(rf"[-+−]?[\d.,{_SPACES}]*([.,])\d+(?:[eE][-+]?\d+)?")


def choose_decimal_mark(path: Path, cells: Iterable[str], separator: str) -> str:
    """Tell from a table's cells whether its decimal mark is a point or a comma."""
    marks = {".": 0, ",": 0}
    doubtful = ""
    for cell in cells:
        if _EITHER_WAY.fullmatch(cell):
            if "," in cell or separator == ";":
                doubtful = cell
        elif (match := _FRACTION.fullmatch(cell)) and cell.count(match[1]) == 1:
            marks[match[1]] += 1
    if doubtful and not any(marks.values()):
        raise PlastError(
            f"In {path}, '{doubtful}' may have a decimal mark or a thousands separator: "
            "save the table as xlsx, or with commas between cells and decimal points."
        )
    return max(marks, key=marks.__getitem__)


def parse_numbers(column: pa.Array, decimal: str) -> tuple[Vector, Mask]:
    """Give a column's values, NaN where there is none, and which cells hold other text."""
    no_text = np.zeros(len(column), bool)
    if _is_numeric(column.type):
        return _to_floats(column), no_text
    if pa.types.is_nested(column.type) or pa.types.is_binary(column.type):
        return np.full(len(column), np.nan), ~no_text
    column = column.cast(pa.string())
    try:
        if decimal == ".":
            return _to_floats(column), no_text
        if not pc.any(pc.match_substring(column, ".")).as_py():
            return _to_floats(pc.replace_substring(column, ",", ".")), no_text
    except pa.ArrowInvalid:
        pass  # Gaps, words or grouped digits: look at each cell.

    cells = pc.utf8_lower(pc.utf8_trim_whitespace(column.fill_null("")))
    missing = pc.is_in(cells, _MISSING)
    cells = pc.replace_substring(cells, "−", "-")
    group = f"[{',' if decimal == '.' else '.'}{_SPACES}]"
    whole = rf"(\d+|[1-9]\d{{0,2}}({group}\d{{3}})+)"
    number = rf"^[-+]?(({whole}([{decimal}]\d*)?|[{decimal}]\d+)(e[-+]?\d+)?|inf|infinity)$"
    valid = pc.match_substring_regex(cells, number)
    plain = pc.replace_substring(pc.replace_substring_regex(cells, group, ""), decimal, ".")
    other = pc.invert(pc.or_(valid, missing))
    return _to_floats(pc.if_else(valid, plain, None)), other.to_numpy(zero_copy_only=False)


def _is_numeric(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_null(kind))


def _to_floats(column: pa.Array) -> Vector:
    return np.asarray(column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))
