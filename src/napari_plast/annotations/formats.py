"""Telling the published annotation files apart by their content."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

import pandas as pd
import pyarrow as pa

from napari_plast.arrays import Mask, Vector
from napari_plast.errors import PlastError
from napari_plast.io.names import ORF_STEM
from napari_plast.io.tables.files import TITLE_ROWS, Row, Sheet, fold_heading, read_sheets
from napari_plast.io.tables.numbers import choose_decimal_mark, parse_numbers
from napari_plast.io.tables.read import choose_sheet, split_header

YEAST_ORF = rf"{ORF_STEM}(?:-?[A-Z])?"
PROTEIN_COLUMNS = ("protein", "orf", "yorf", "systematic name", "gene", "gene name", "name")


class Format(Enum):
    """A kind of annotation file. The value is what a message calls it."""

    SGD_FEATURES = "SGD's table of gene names"
    GO_SLIM = "SGD's GO Slim mapping"
    PILLARS = "the Yeast Gene Order Browser's table of duplicates"
    YEAST_GFP = "the yeast GFP collection's table of localizations"
    CYC2008 = "the CYC2008 catalog of complexes"
    PROTEIN_ATLAS = "the Human Protein Atlas's table of locations"
    ABUNDANCE = "a table of abundances"
    PLAIN = "a table"


# Files with a header: the headings that tell them apart, and our names for those columns.
_HEADINGS = {
    Format.YEAST_GFP: {
        "yorf": "orf",
        "gene name": "gene",
        "localization summary": "terms",
        "abundance": "abundance",
    },
    Format.CYC2008: {"orf": "orf", "name": "gene", "complex": "terms"},
    Format.PROTEIN_ATLAS: {
        "gene": "orf",
        "gene name": "gene",
        "main location": "terms",
        "additional location": "more terms",
    },
    Format.ABUNDANCE: {"orf": "orf", "protein molecules/cell": "abundance"},
}

# Files with no header: by column number, the patterns that some row must match, and our names.
_LAYOUTS = {
    Format.SGD_FEATURES: (
        {0: r"S\d{9}", 1: "ORF", 3: r"\S+"},
        {1: "type", 3: "orf", 4: "gene", 5: "aliases"},
    ),
    Format.GO_SLIM: (
        {3: "[CFP]", 5: r"GO:\d+"},
        {0: "orf", 1: "gene", 3: "aspect", 4: "terms"},
    ),
    Format.PILLARS: (
        {11: YEAST_ORF, 12: r"Anc_\d.*", 21: f"---|{YEAST_ORF}"},
        {11: "protein_a", 21: "protein_b"},
    ),
}


@dataclass(frozen=True, eq=False)
class AnnotationFile:
    """A file's format and its text.

    Attributes
    ----------
    table
        The columns that matter of a published format; empty for a plain table.
    """

    path: Path
    sheet: Sheet
    format: Format
    table: pd.DataFrame

    def find_columns(self, *choices: Sequence[str]) -> pd.DataFrame | None:
        """Give the table under a header that has one of each choice of headings, if there is one.

        Each column takes the first name of its choice.
        """
        for row in self.sheet.rows[:TITLE_ROWS]:
            cells = set(map(fold_heading, row))
            found = [next((n for n in names if fold_heading(n) in cells), "") for names in choices]
            if all(found):
                return self.read_under(found)[found].set_axis([n[0] for n in choices], axis=1)
        return None

    def read_under(self, headings: Collection[str]) -> pd.DataFrame:
        """Give the whole table whose header has these headings."""
        names, rows = split_header(self.path, self.sheet, headings)
        return pd.DataFrame(rows, columns=names, dtype=str)

    def parse_numbers(self, cells: pd.Series) -> tuple[Vector, Mask]:
        """Give a column's numbers, NaN where there is none, and which cells hold other text."""
        decimal = choose_decimal_mark(self.path, cells, self.sheet.separator)
        return parse_numbers(pa.array(cells.tolist(), pa.string()), decimal)

    def refuse(self, wanted: str) -> PlastError:
        """Give the error for a file that does not hold what was asked for."""
        if self.format is Format.PLAIN:
            return PlastError(f"{self.path} lacks the columns needed; give {wanted}.")
        return PlastError(f"{self.path} is {self.format.value}; give {wanted}.")


def open_annotations(path: Path, expected: Collection[str] = ()) -> AnnotationFile:
    """Read an annotation file and recognise its format, whatever the file is called.

    Parameters
    ----------
    expected
        The headings that a plain table may have; they help to find its separator and sheet.
    """
    sheet = choose_sheet(path, read_sheets(path, expected), expected)
    plain = AnnotationFile(path, sheet, Format.PLAIN, pd.DataFrame())
    for kind, names in _HEADINGS.items():
        table = plain.find_columns(*([heading] for heading in names))
        if table is not None:
            return AnnotationFile(path, sheet, kind, table.rename(columns=names))
    for kind, (patterns, columns) in _LAYOUTS.items():
        if any(_fits(row, patterns) for row in sheet.rows if len(row) > max(patterns)):
            return AnnotationFile(path, sheet, kind, take_columns(sheet.rows, columns))
    return plain


def take_columns(rows: list[Row], names: Mapping[int, str]) -> pd.DataFrame:
    """Give the cells at these positions of ragged rows, as named columns."""
    cells = {name: [row[at] if at < len(row) else "" for row in rows] for at, name in names.items()}
    return pd.DataFrame(cells, dtype=str)


def _fits(row: Row, patterns: Mapping[int, str]) -> bool:
    return all(re.fullmatch(text, row[at], re.IGNORECASE) for at, text in patterns.items())
