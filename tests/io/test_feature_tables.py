import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from napari_plast import PlastError
from napari_plast.io.tables import features
from napari_plast.io.tables.features import read_feature_table

NO_FEATURES = """
ImageNumber ObjectNumber Cells_TableNumber Cells_Number_Object_Number Cells_Parent_Nuclei
Cells_Location_Center_X Location_MaxIntensity_Y_GFP Cells_AreaShape_Center_Y Metadata_Site
Cells_AreaShape_BoundingBoxMinimum_Y Cells_Neighbors_FirstClosestObjectNumber_5 Image_Metadata_Col
Image_ExecutionTime_01Images ModuleError_02Names Group_Index Height_GFP Image_Texture_Contrast_GFP
centroid-0 centroid_weighted-1 bbox-3 label CellID Rel_Cell_ID MassCenter_x x y XM Slice time
"""
FEATURES = """
Cells_AreaShape_Area Cells_AreaShape_BoundingBoxArea Cells_AreaShape_EulerNumber Width area_bbox
Cells_Children_Foci_Count Nuclei_Neighbors_NumberOfNeighbors_5 MassCenter_center_dist lipid
"""


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "a.csv").write_text(text)
        return read_feature_table(tmp_path / "a.csv", **options)

    return read


def test_places_ids_parents_and_timings_are_no_features(read):
    names = NO_FEATURES.split() + FEATURES.split()
    table = read(f"protein,{','.join(names)}\nA{',1' * len(names)}\n")
    assert table.columns == tuple(FEATURES.split())


def test_x_and_y_are_features_where_there_are_no_others(read):
    assert read("protein,x,y\nA,1,2\n").columns == ("x", "y")


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("Metadata_Plate,Metadata_Well,Metadata_Gene,f\nP1,A01,X,1\n", {}),
        ("Metadata_Source,Metadata_Gene,f\nlab,X,1\n", {}),
        ("Metadata_Compound,f\nX,1\n", {}),
        ("ImageName,gene,f\nX,other,1\n", {}),
        (",sample,f\n0,X,1\n", {}),
        ("condition,strain,f\nwt,X,1\n", {}),
        ("protein,Image_Metadata_Tag,f\nother,X,1\n", {"protein": "tag"}),
        ("Image,Image,Cells\nImageNumber,Metadata_Gene,f\n1,X,1\n", {}),
    ],
)
def test_the_proteins_column(read, text, options):
    table = read(text, **options)
    assert (list(table.labels["protein"]), table.values.tolist()) == (["X"], [[1]])


def test_plate_well_replicate_and_condition_are_kept(read):
    table = read("Plate,Row,Col,Gene,Rep,Condition,f\n001,B,3,X,2,10,1\n001,B,4,X,2,,2\n")
    assert table.labels.to_numpy().tolist() == [
        ["X", "10", "001", "B3", "2"],
        ["X", "", "001", "B4", "2"],
    ]
    assert table.columns == ("f",)


def test_a_treatment_is_a_condition(read):
    table = read("Metadata_Gene,Metadata_Treatment,f\nX,none,1\nX,HU,2\nX,none,3\n")
    assert list(table.labels["condition"]) == ["none", "HU", "none"]


def test_a_time_is_a_condition_and_a_measured_concentration_a_feature(read):
    rows = (f"X,{n % 2 * 30},{n / 7:.2f}" for n in range(40))
    table = read("\n".join(["protein,Time (min),concentration", *rows]))
    assert table.columns == ("concentration",)
    assert list(table.labels["condition"][:2]) == ["0 min", "30 min"]


@pytest.mark.parametrize("first", ["Medium", "Group"])
def test_a_first_column_that_would_pool_genes_names_no_protein(read, first):
    assert list(read(f"{first},Gene,f\nSC,X,1\nSC,Y,2\n").labels["protein"]) == ["X", "Y"]


@pytest.mark.parametrize(
    "total", ["Total", "TOTAL:", "Totals", "Grand Total", "Total (2 rows)", "MAX Total", "Mean"]
)
def test_a_total_is_no_protein(read, total):
    table = read(f"protein,f,g\nMAX,1,1\nSUM1,2,2\n{total},3,all\n")
    assert list(table.labels["protein"]) == ["MAX", "SUM1"]
    assert total in table.notes[0]


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("Metadata_Plate,f\nP1,1\n", {}, "--protein.*Metadata_Plate"),
        ("gene,f\nX,1\n", {"protein": "orf"}, "no column 'orf'; it has gene, f"),
        ("gene,f,g\nX,(1.5),1\nY,2,1\n", {}, r"'\(1.5\)' for X"),
        ("gene,f\nX,1\n", {"has_map": True}, "no column of wells"),
        ("protein,Location_Center_X\nX,1\n", {}, "no columns of measurements"),
    ],
)
def test_refusals_name_the_cause(read, text, options, cause):
    with pytest.raises(PlastError, match=cause):
        read(text, **options)


def test_a_database_is_refused_with_the_way_out(tmp_path):
    with closing(sqlite3.connect(tmp_path / "a.sqlite")) as database:
        pd.DataFrame({"a": [1]}).to_sql("Cells", database)
    with pytest.raises(PlastError, match="CytoTable"):
        read_feature_table(tmp_path / "a.sqlite")


@pytest.mark.parametrize(
    ("name", "protein", "shape", "well"),
    [
        ("Cells.csv", "ImageNumber", (289, 79), ""),
        ("test_SQ00014613.csv.gz", None, (2, 1699), "A01"),
        ("profiles.parquet", None, (4, 3), "A01"),
        ("BR00117006_shrunken.parquet", None, (5, 5610), "A01"),
    ],
)
def test_real_tables(real_data, name, protein, shape, well):
    table = read_feature_table(real_data / "microscope-files/tables" / name, protein)
    assert (table.values.shape, table.labels["well"][0]) == (shape, well)
    assert set(table.labels["protein"]) == {"1" if protein else ""}


def test_a_database_joins_each_object_with_its_own_parents(tmp_path):
    tables = {
        "Image": {"ImageNumber": [1, 2], "Image_Metadata_Gene": ["SEC7", "VPH1"]},
        "Nuclei": {
            "ImageNumber": [1, 1, 2],
            "Nuclei_Number_Object_Number": [1, 2, 1],
            "Nuclei_Area": [10, 20, 30],
        },
        "Cells": {
            "ImageNumber": [1, 1, 2],
            "Cells_Number_Object_Number": [1, 2, 1],
            "Cells_Parent_Nuclei": [2, 1, 1],
            "Cells_Area": [200, 100, 300],
        },
    }
    with closing(sqlite3.connect(path := tmp_path / "run #1.db")) as database:
        for name, columns in tables.items():
            pd.DataFrame(columns).to_sql(f"MyExpt_Per_{name}", database, index=False)
        table = read_feature_table(path)
        assert table.columns == ("Cells_Area", "Nuclei_Area")
        assert table.values.tolist() == [[200, 20], [100, 10], [300, 30]]
        assert table.labels["protein"].tolist() == ["SEC7", "SEC7", "VPH1"]
        database.execute("ALTER TABLE MyExpt_Per_Cells DROP COLUMN Cells_Parent_Nuclei")
    with pytest.raises(PlastError, match="which tables"):
        read_feature_table(path)


def test_a_typographic_minus_is_a_minus(tmp_path):
    (tmp_path / "a.csv").write_text("protein,f\nA,−1.5\nB,2.5\nC,2.5e−1\n", encoding="utf-8")
    assert read_feature_table(tmp_path / "a.csv").values.tolist() == [[-1.5], [2.5], [0.25]]


def test_rows_keep_their_names_across_batches_when_others_are_left_out(read, monkeypatch):
    monkeypatch.setattr(features, "_BATCH_CELLS", 4)
    rows = "B,A01,1,2\n,A02,3,4\nA,A03,inf,6\nC,A04,,NA\nB,A01,7,8\nMean,,9,9\n'=D,A05,-1,\n"
    table = read(f"protein,well,f,g\n{rows}")
    assert list(table.labels.protein + table.labels.well) == ["BA01", "AA03", "BA01", "=DA05"]
    np.testing.assert_array_equal(table.values, [[1, 2], [np.nan, 6], [7, 8], [-1, np.nan]])
    counts = ["1 rows name no protein", "1 rows with no value", "2 values are missing"]
    assert all(count in " ".join(table.notes) for count in counts)


@pytest.mark.parametrize(
    "text",
    [
        'protein,f\nA,"1,234"\nB,0.5\nC,"-1,000,000.25"\nD,1.5e3\n',
        "protein;f\nA;1.234\nB;0,5\nC;-1.000.000,25\nD;1,5E3\n",
        "protein;f\nA;1 234\nB;,5\nC;-1'000'000,25\nD;1500\n",
    ],
)
def test_thousands_are_told_from_decimals_by_the_other_cells(read, text):
    assert read(text).values[:, 0].tolist() == [1234, 0.5, -1_000_000.25, 1500]
