"""Each way of typing a number, a well, a plate, a replicate or a heading."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

from napari_plast import PlastError
from napari_plast.io.names import fold_replicate
from napari_plast.io.screen.samples.plate_maps import fold_plate
from napari_plast.io.screen.wells import locate_well
from napari_plast.io.tables.columns import HEADINGS, find_columns, find_well, settle_barcodes
from napari_plast.io.tables.numbers import choose_decimal_mark, parse_numbers

NUMBERS = {
    **dict.fromkeys(("1234.5", " +1234.5 ", "1,234.5", "1 234.5", "1'234.5", "1.2345E+3"), 1234.5),
    **dict.fromkeys(("1\u2019234.5", "1\u00a0234.5", "1\u202f234.5"), 1234.5),
    **dict.fromkeys(("-0.25", "−.25", "−2.5e−1"), -0.25),
    **{"7.": 7, "1,234,567": 1234567, "Inf": np.inf, "-infinity": -np.inf},
}
MISSING = ["", None, "NA", "n/a", "N.A.", "NaN", "-nan", "nd", "n.d.", "NULL", "None", "<NA>", "-"]
MISSING += ["--", "–", "\N{EM DASH}", ".", "?", "#N/A", "#DIV/0!", "#NUM!", "#VALUE!"]
TEXT = ["high", "12,34", "0,123", "1234,567", "1.2.3", "5 mM", "<5", "1e"]


@pytest.mark.parametrize("decimal", ".,")
def test_numbers_with_either_decimal_mark(decimal):
    marks = str.maketrans(".,", ",." if decimal == "," else ".,")
    numbers, text = ([cell.translate(marks) for cell in cells] for cells in (NUMBERS, TEXT))
    values, is_text = parse_numbers(pa.array(numbers + MISSING + text), decimal)
    np.testing.assert_array_equal(values, [*NUMBERS.values(), *[np.nan] * len(MISSING + text)])
    assert list(is_text) == [False] * len(numbers + MISSING) + [True] * len(text)
    # A column of plain numbers takes a shorter way, which must agree.
    for cell, value in zip(numbers, NUMBERS.values(), strict=True):
        assert parse_numbers(pa.array([cell]), decimal)[0] == [value], cell


@pytest.mark.parametrize(
    ("cells", "separator", "mark"),
    [
        (["1,234", "0,5"], ";", ","),
        (["1,234", "0.5"], "\t", "."),
        (["1.234", "−1.234,5"], ";", ","),
        (["0,123"], ";", ","),
        (["1234,567"], ";", ","),
        (["1,5e-3", "1.2.2024", "3.4.2024"], ";", ","),
        (["1.234"], "\t", "."),
        (["12", "GFP"], ";", "."),
    ],
)
def test_the_decimal_mark_is_told_by_the_cells_that_leave_no_doubt(cells, separator, mark):
    assert choose_decimal_mark(Path("a.csv"), cells, separator) == mark


@pytest.mark.parametrize(("cell", "separator"), [("1,234", "\t"), ("−12.345", ";")])
def test_a_mark_that_may_group_thousands_is_refused(cell, separator):
    with pytest.raises(PlastError, match="thousands separator"):
        choose_decimal_mark(Path("a.csv"), [cell, "12"], separator)


def test_wells():
    wells = dict.fromkeys(("B7", "b07", "B-7", "B_007", " B 7 ", "r02c07", "R2-C7"), (1, 6))
    wells |= {"A1": (0, 0), "R2": (17, 1), "AA3": (26, 2), "AF48": (31, 47)}
    wells |= dict.fromkeys(("A0", "A49", "AG1", "r33c1", "r0c1", "7B", "B", "SEC7"))
    assert {name: locate_well(name) for name in wells} == wells
    for row, column in (("B", "7"), ("2", "7"), ("2.0", "7.0")):
        assert locate_well(find_well({"y": row, "x": column}, {"row": "y", "column": "x"})) == (
            1,
            6,
        )


@pytest.mark.parametrize(
    ("fold", "groups"),
    [
        (fold_plate, ["1|01|Plate 01|plate_1|P001|1.0|1,00", "10", "12", "1-2|01_02", "A|Plate a"]),
        (fold_plate, ["1200000|1.2E+06|1,2e+6", "P1a", "1a", "plate"]),
        (fold_replicate, ["1|01|R1|rep1|Rep 1|replicate-01|1.0|1,0", "10", "1.1", "A|a", "day1"]),
    ],
)
def test_names_fold_alike_only_where_they_mean_the_same(fold, groups):
    folded = [set(map(fold, group.split("|"))) for group in groups]
    assert list(map(len, folded)) == [1] * len(groups)
    assert len(set.union(*folded)) == len(groups)


def test_the_plainest_heading_is_taken():
    headings = ["Strain", "Gene name", "Metadata_Plate", "PLATE", "Image_Metadata_Well", "Bio. rep"]
    found = {"protein": "Gene name", "plate": "PLATE", "well": headings[4], "replicate": "Bio. rep"}
    assert find_columns(headings, HEADINGS) == found


@pytest.mark.parametrize(("barcodes", "are_plates"), [("xyz", False), ("xxy", True), ("x", True)])
def test_barcodes_are_plates_unless_each_well_has_its_own(barcodes, are_plates):
    records = [{"code": code, "well": f"A{n}"} for n, code in enumerate(barcodes, 1)]
    settled = settle_barcodes(records, {"barcode": "code", "well": "well"})
    assert settled.get("plate") == ("code" if are_plates else None)
