"""What the columns of a manifest, plate map or feature table say about a sample."""

from collections.abc import Iterable, Mapping, Sequence

from napari_plast.io.tables.files import fold_heading

Record = dict[str, str]

HEADINGS = {
    "protein": ("protein", "orf", "gene", "genename", "genesymbol", "proteinname", "strain"),
    "plate": (
        *("plate", "plateid", "platename", "platenumber", "plateno", "platenr", "platenum"),
        *("platebarcode", "assayplatebarcode"),
    ),
    "barcode": ("barcode",),
    "well": ("well", "wellid", "wellname", "wellposition"),
    "row": ("row",),
    "column": ("column", "col"),
    # Beside a biological replicate, a plain one is a technical repeat.
    "replicate": tuple(
        f"{kind}{word}{number}"
        for kind in ("biological", "biol", "bio", "")
        for word in ("replicate", "rep", "repeat")
        for number in ("", "number", "no", "nr", "id")
    ),
    "condition": ("condition", "conditions"),
}
"""How each column may be headed, the plainest first. Case, punctuation and a leading
``Metadata_`` do not count."""


def fold_column(heading: str) -> str:
    """Reduce ``Metadata_Plate`` or ``Image_Metadata_Plate`` to ``plate``."""
    return fold_heading(heading).removeprefix("imagemetadata").removeprefix("metadata")


def find_columns(headings: Iterable[str], meanings: Mapping[str, Sequence[str]]) -> dict[str, str]:
    """Map each meaning, such as ``plate``, to the heading that the table has for it."""
    # Of two spellings, the shorter is the plainer: plate, and not Metadata_Plate.
    folded = {fold_column(h): h for h in sorted(headings, key=len, reverse=True)}
    found = {
        meaning: next((folded[word] for word in words if word in folded), None)
        for meaning, words in meanings.items()
    }
    return {meaning: heading for meaning, heading in found.items() if heading}


def name_well(row: str, column: str) -> str:
    """Name a well by its row, as a letter or number, and its column."""
    return f"r{row}c{column}" if row.isdigit() else f"{row}{column}"


def find_well(record: Record, columns: Mapping[str, str]) -> str:
    """Name the well in a table's row, which gives it whole or as a row and a column."""
    if "well" in columns:
        return record[columns["well"]]
    if {"row", "column"} <= columns.keys():
        return name_well(*(record[columns[axis]].removesuffix(".0") for axis in ("row", "column")))
    return ""


def settle_barcodes(
    records: Sequence[Record], columns: Mapping[str, str], are_plates: bool = False
) -> dict[str, str]:
    """Take a column of barcodes for the plates, unless each well or protein has its own.

    They then name strains. With ``are_plates`` they are known to be the plates, even beside a
    ``plate`` column.
    """
    settled = {meaning: heading for meaning, heading in columns.items() if meaning != "barcode"}
    if (heading := columns.get("barcode")) is None:
        return settled
    pairs = {
        (r[heading], find_well(r, columns) or r.get(columns.get("protein", ""))) for r in records
    }
    barcodes, owners = {pair[0] for pair in pairs}, {pair[1] for pair in pairs}
    name_strains = len(barcodes) == len(owners) == len(pairs) > 1
    if are_plates or not (name_strains or "plate" in columns):
        settled["plate"] = heading
    return settled
