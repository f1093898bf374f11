import bz2

import h5py
import numpy as np
import openpyxl
import pandas as pd
import pytest

from napari_plast import PlastError
from napari_plast.io import limits
from napari_plast.io.tables import write
from napari_plast.io.tables.features import read_feature_table
from napari_plast.io.tables.read import read_table
from napari_plast.io.tables.write import write_profiles, write_table

TEXTS = pd.DataFrame({"protein": ["OCT1", "=A1", "<b>", "001", "NA"], "value": [1.5, -2, 3, 4, 5]})


@pytest.mark.parametrize("ending", [".csv", ".tsv", ".xlsx", ".parquet"])
def test_names_stay_text_through_a_file(tmp_path, ending):
    write_table(TEXTS, path := tmp_path / f"a{ending}")
    assert list(read_table(path)["protein"]) == list(TEXTS["protein"])
    assert list(read_feature_table(path).values[:, 0]) == list(TEXTS["value"])


def test_a_spreadsheet_gets_no_formula(tmp_path):
    write_table(TEXTS, tmp_path / "a.xlsx")
    write_table(TEXTS, tmp_path / "a.csv")
    heading, *cells = openpyxl.load_workbook(tmp_path / "a.xlsx").active["A"]
    assert (heading.data_type, heading.quotePrefix) == ("s", True)
    assert {(cell.data_type, cell.number_format) for cell in cells} == {("s", "@")}
    assert "\n'=A1,-2" in (tmp_path / "a.csv").read_text()


def test_a_workbook_holds_every_kind_of_value(tmp_path):
    columns = {
        "text": [" a & <b>\n", "", "ste5Δ"],
        "gaps": [np.nan, 1e-30, 2 / 3],
        "infinite": [-np.inf, None, 2],
        "mixed": ["1", 1.5, None],
        "count": pd.array([1, None, 2], "Int64"),
        "class": pd.Categorical(["a", None, "b"]),
        "kept": [True, False, True],
    }
    table = pd.DataFrame(columns | {n: np.float32([0.5, n, 0]) for n in range(30)})
    write_table([table[:0], table, table], path := tmp_path / "a.xlsx")
    header, *rows = openpyxl.load_workbook(path).active.values
    assert header == tuple(map(str, table.columns))
    assert [row[:7] + row[-1:] for row in rows] == 2 * [
        (" a & <b>\n", None, "-inf", "1", 1, "a", True, 0.5),
        (None, 1e-30, None, 1.5, None, None, False, 29),
        ("ste5Δ", 2 / 3, 2, None, 2, "b", True, 0),
    ]
    write_table(pd.DataFrame({"a": ["b\x01c", "_x0041_"]}), path)
    assert list(read_table(path)["a"]) == ["b\x01c", "_x0041_"]


@pytest.mark.parametrize("limit", ["_SHEET_ROWS", "_SHEET_COLUMNS"])
def test_a_table_too_large_for_a_sheet_is_refused(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(write, limit, 1)
    with pytest.raises(PlastError, match="A worksheet holds only"):
        write_table(TEXTS, tmp_path / "a.xlsx")
    assert not list(tmp_path.iterdir())


def test_profiles_for_other_tools(tmp_path):
    write_profiles(TEXTS, tmp_path / "a.csv", metadata_prefix=True)
    assert list(read_table(tmp_path / "a.csv")) == ["Metadata_protein", "Cells_value"]
    write_profiles(TEXTS, tmp_path / "a.h5ad")
    with h5py.File(tmp_path / "a.h5ad") as file:
        assert list(file["obs/_index"].asstr()) == list(TEXTS["protein"])
        assert np.array_equal(file["X"], TEXTS[["value"]])


def test_decimal_commas_gaps_and_dates(tmp_path):
    (path := tmp_path / "a.csv").write_text(
        "Features\n\nGene;a;b;note\n1-Oct;1,5;-inf;x\n;;;\nB;2,25;3;y\nTotal;3,75;3;\n"
    )
    table = read_feature_table(path)
    assert np.array_equal(table.values, [[1.5, np.nan], [2.25, 3]], equal_nan=True)
    assert any("dates" in note and "1-Oct" in note for note in table.notes)


def test_a_streamed_table_is_read_as_a_small_one(tmp_path, monkeypatch):
    table = pd.DataFrame(np.arange(600).reshape(200, 3) / 8, [f"P{n}" for n in range(200)])
    lines = table.add_prefix("f").to_csv(sep=";", decimal=",", index_label="protein").splitlines()
    lines[150:150] = ["", ";;;", lines[0], "# a remark", 'µ "b" ;1,5']
    (path := tmp_path / "a.csv").write_text("\n".join(lines), "cp1252")
    whole = read_feature_table(path)
    monkeypatch.setattr("napari_plast.io.tables.files._TOP_CHARACTERS", 300)
    monkeypatch.setattr("napari_plast.io.tables.features._BATCH_CELLS", 100)
    for read in (whole, read_feature_table(path)):
        assert (read.labels["protein"][149], read.values[149, 0]) == ('µ "b"', 1.5)
        assert np.array_equal(np.delete(read.values, 149, axis=0), table)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
@pytest.mark.parametrize("name", ["5 µM", "Sør – 37°C", "é"])
def test_encodings(tmp_path, encoding, name):
    (tmp_path / "a.csv").write_text(f"protein,a\n{name},1\n", encoding)
    assert list(read_table(tmp_path / "a.csv")["protein"]) == [name]


def test_a_stray_quote_swallows_no_row(tmp_path):
    (tmp_path / "a.tsv").write_text('a\tb\n1\t"x\n2\ty"\n3\t"two\nlines"\n4\t"z\n')
    assert list(read_table(tmp_path / "a.tsv")["b"]) == ['"x', 'y"', "two\nlines", '"z']


@pytest.mark.parametrize("level", [1, 9])
def test_a_bz2_of_any_level_is_a_table(tmp_path, level):
    (path := tmp_path / "a.csv.bz2").write_bytes(bz2.compress(b"protein,a\nA,1\n", level))
    assert read_table(path).to_dict("list") == {"protein": ["A"], "a": ["1"]}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("protein;a\nA;1,234\nB;2,345\n", "decimal mark or a thousands"),
        ("protein,a\nA,1\nB,2\nC,two\n", "'two' for C"),
        ("a,b\n1.5,2\n2.5,3\n", "--protein"),
        ('protein,a\n"A,1\nB,2\n', "quotation"),
    ],
)
def test_bad_tables_name_the_cause(tmp_path, text, cause):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(PlastError, match=cause):
        read_feature_table(tmp_path / "a.csv")


def test_a_table_that_unpacks_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_TABLE_BYTES", 1000)
    pd.DataFrame({"protein": ["A"] * 2000}).to_csv(tmp_path / "a.csv.gz", index=False)
    with pytest.raises(PlastError, match="limit"):
        read_table(tmp_path / "a.csv.gz")


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_chunks_make_one_table_even_if_the_first_is_empty(tmp_path, ending):
    table = pd.DataFrame({"protein": list("ABCD"), "f": [-1.5, 2, 3, 1 / 3]})
    write_table([table[:0], table[:1], table[:0], table[1:]], path := tmp_path / f"a.{ending}")
    assert getattr(pd, f"read_{ending}")(path).to_dict("list") == table.to_dict("list")
