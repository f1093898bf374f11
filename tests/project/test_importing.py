import numpy as np
import pandas as pd
import pytest

from napari_plast import Project

WELLS = [(plate, f"A0{n}") for plate in ("P1", "P2") for n in (1, 2, 3, 4)]


@pytest.fixture
def table(tmp_path):
    """Ten cells in each well, as CytoTable heads them. Feature n is high in well n."""
    rng = np.random.default_rng(0)
    cells = pd.DataFrame(np.repeat(WELLS, 10, axis=0), columns=["Metadata_Plate", "Metadata_Well"])
    cells["Image_Metadata_Tag"] = "tag" + cells["Metadata_Well"].str[-1]
    for n in "1234":
        cells[f"Cells_f{n}"] = rng.normal(size=80) + 10 * cells["Metadata_Well"].str.endswith(n)
    cells["Cells_Location_Center_X"] = rng.uniform(0, 900, 80)
    cells.to_parquet(tmp_path / "cells.parquet")
    return tmp_path / "cells.parquet"


def test_a_column_or_else_the_well_names_the_protein(table, plast, tmp_path):
    assert "--plate-map" in plast("import", table, tmp_path / "a").err
    assert list(Project(tmp_path / "a").proteins()["protein"]) == list(map("_".join, WELLS))
    plast("import", table, tmp_path / "b", "--protein", "Image_Metadata_Tag")
    means = Project(tmp_path / "b").means().set_index("protein")
    assert means.idxmax(axis=1).to_dict() == {f"tag{n}": f"Cells_f{n}" for n in "1234"}


def test_a_plate_map_gives_samples_and_they_survive_an_export(table, plast, tmp_path):
    samples = ["X,wt", "X,HU", "Y,wt", "Y,HU"] * 2
    rows = [f"{p},{w},{s},{p[1]},0.5" for (p, w), s in zip(WELLS, samples, strict=True)]
    (tmp_path / "map.csv").write_text("\n".join(["plate,well,gene,condition,replicate,OD", *rows]))
    plast("import", table, tmp_path / "a", "--plate-map", tmp_path / "map.csv")
    cells = Project(tmp_path / "a").cells()
    about = ["plate", "well", "protein", "condition", "replicate"]
    assert sorted(set(cells[[*about, "OD"]].agg(",".join, axis=1))) == rows
    assert cells.query("protein == 'X' and condition == 'HU'")["Cells_f2"].min() > 5

    plast("export", tmp_path / "a", "cells", tmp_path / "out.csv", "--metadata-prefix")
    again = Project.import_table(tmp_path / "out.csv", tmp_path / "b").cells()
    pd.testing.assert_frame_equal(again, cells.drop(columns="OD"))


def test_a_row_for_each_protein_and_condition_is_no_cell(tmp_path):
    (tmp_path / "a.csv").write_text("protein,condition,a,b\nX,u,1,2\nX,v,2,1\nY,u,3,5\nY,v,4,0\n")
    project = Project.import_table(tmp_path / "a.csv", tmp_path / "a")
    assert project.summary()[0].startswith("Results for 4 samples, from 4 proteins")
    assert project.means().to_numpy().tolist()[1] == ["X", "v", 2, 1]


@pytest.mark.parametrize("for_pycytominer", [False, True])
def test_our_own_cells_import_with_only_their_features(finished, tmp_path, for_pycytominer):
    project = Project(finished / "project")
    project.export("cells", path := tmp_path / "cells.parquet", metadata_prefix=for_pycytominer)
    if for_pycytominer:
        table = pd.read_parquet(path)
        assert {name.split("_")[0] for name in table} == {"Metadata", "Cells"}
        assert {"Metadata_Plate", "Metadata_Well", "Metadata_x"} < set(table)
        assert len(table) == project.proteins()["cells"].sum()
    again = Project.import_table(path, tmp_path / "again")
    means = again.means().rename(columns=lambda name: name.removeprefix("Cells_"))
    pd.testing.assert_frame_equal(means, project.means())


def test_only_escaped_punctuation_in_a_name_is_decoded(tmp_path):
    (tmp_path / "a.csv").write_text("protein,a,b\nARG5%2C6,1,2\nX 2%DEX,2,1\nX 2%ACE,3,5\n")
    proteins = Project.import_table(tmp_path / "a.csv", tmp_path / "a").means()["protein"]
    assert list(proteins) == ["ARG5,6", "X 2%ACE", "X 2%DEX"]
