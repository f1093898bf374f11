"""The places of wells on plates."""

import re
from string import ascii_uppercase

from napari_plast.io.names import fold_name

ROWS = [*ascii_uppercase, *(f"A{letter}" for letter in "ABCDEF")]
PLATE_FORMATS = ((8, 12), (16, 24), (32, 48))
Place = tuple[int, int]


def locate_well(well: str) -> Place | None:
    """Give the row and column, from 0, of a well named like ``B07`` or ``r02c07``."""
    well = fold_name(well).upper()
    if parts := re.fullmatch(r"R(\d+)[-_ ]?C(\d+)", well):
        row, column = int(parts[1]) - 1, int(parts[2]) - 1
    elif parts := re.fullmatch(r"([A-Z]|A[A-F])[-_ ]*(\d+)", well):
        row, column = ROWS.index(parts[1]), int(parts[2]) - 1
    else:
        return None
    rows, columns = PLATE_FORMATS[-1]
    return (row, column) if 0 <= row < rows and 0 <= column < columns else None
