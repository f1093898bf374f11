"""Locating in projects and folders, and what the built-in reference does for profiles."""

import shutil

import numpy as np
import pandas as pd
import pytest
import tifffile
from skimage.io import imread

from napari_plast import PlastError, Project, ScreenDesign, locate, simulate_screen
from napari_plast.annotations.catalog import Catalog
from napari_plast.patterns.compartments import COMPARTMENTS
from napari_plast.simulation.strains import CONTROL

COLUMNS = ["protein", "compartment", "confidence", "call", "reason", "second", "cells"]


def read_truth(folder):
    return pd.read_csv(folder / "truth/proteins.csv", index_col="protein")


def write_manifest(screen, name, proteins, columns=("protein", "signal"), **more):
    table = pd.read_csv(screen / "manifest.csv")
    table = table.loc[table["protein"].isin(proteins), list(columns)].assign(**more)
    table.to_csv(screen / name, index=False)
    return screen / name


def test_a_project_is_located_without_its_images(project, tmp_path):
    truth = read_truth(tmp_path / "screen")["compartment"]
    shutil.rmtree(tmp_path / "screen")
    table = project.locate().set_index("protein")
    assert list(table.reset_index().columns[:7]) == COLUMNS
    assert table["compartment"].to_dict() == truth.to_dict()
    assert (table["call"] == table["compartment"]).mean() > 0.7
    assert table.filter(like="share_").sum(axis=1).to_numpy() == pytest.approx(1)
    cells = project.locate_sample("sim001").cells
    kept = project.cells("SIM001").query("reason == ''")
    assert list(cells["cell"]) == list(kept["cell"])
    assert list(cells["nucleus"]) == list(kept["probability_nucleus"])


def test_search_and_exports_show_a_compartment_only_with_its_source(project):
    calls = project.locate().set_index("protein")["call"]
    assert not project.map()["assigned"].any()
    for table in (project.search("SIM001"), project.proteins()):
        table = table.set_index("protein")
        assert table["compartment"].to_dict() == calls[table.index].to_dict()
        sources = np.where(table["compartment"] == "", "", "built-in reference")
        assert list(table["compartment_source"]) == list(sources)
    lenient = project.settings.map.model_copy(update={"threshold": 0.2})
    project.save_settings(project.settings.model_copy(update={"map": lenient}))
    assert set(project.search("SIM001")["compartment_source"]) == {"catalog"}
    project.set_catalog(Catalog({}))
    assert "catalog" not in set(project.search("SIM001")["compartment_source"])


def test_like_proteins_are_as_near_alone_as_in_a_varied_screen(project, tmp_path):
    truth = read_truth(tmp_path / "screen")
    nuclear = list(truth.index[truth["compartment"] == "nucleus"])
    columns = ("protein", "signal", "cell", "nucleus")
    alone = Project.run(
        write_manifest(tmp_path / "screen", "few.csv", nuclear, columns), tmp_path / "few"
    )
    among = project.search(nuclear[0]).set_index("protein")["dissimilarity"]
    apart = alone.search(nuclear[0]).set_index("protein")["dissimilarity"]
    assert apart.max() < 0.4 < among.drop(nuclear[1:]).min()
    assert (apart - among[apart.index]).abs().max() < 0.2


def test_a_project_without_patterns_is_read_again_and_says_what_its_numbers_mean(project, tmp_path):
    manifest = write_manifest(tmp_path / "screen", "two.csv", ["SIM001", "SIM002"])
    whole_fields = Project.run(manifest, tmp_path / "fields", {"features": {"set": "field"}})
    truth = read_truth(tmp_path / "screen")["compartment"]
    assert list(whole_fields.locate()["compartment"]) == list(truth[["SIM001", "SIM002"]])
    hits = whole_fields.search("SIM001")
    assert "compartment" not in hits
    assert "relative to the average of these 2" in " ".join(hits.attrs["notes"])


def test_the_paper_preset_has_no_patterns(finished, tmp_path, plast):
    screen = shutil.copytree(finished / "screen", tmp_path / "screen")
    manifest = write_manifest(
        screen, "two.csv", ["SIM001", "SIM002"], ("protein", "signal", "cell", "nucleus")
    )
    plast("run", manifest, tmp_path / "paper", "--preset", "paper", "--workers", 1)
    assert Project(tmp_path / "paper").cells().filter(regex="^pattern|^probability").empty


def test_the_command_writes_samples_cells_and_a_plot(project, tmp_path, plast):
    manifest = write_manifest(
        tmp_path / "screen", "two.csv", ["SIM001", "SIM002"], condition="rapa"
    )
    out, cells, plot = (tmp_path / name for name in ("out.csv", "cells.csv", "plot.svg"))
    printed = plast(
        "locate", manifest, "--out", out, "--cells", cells, "--plot", plot, "--workers", 1
    )
    table, each = pd.read_csv(out), pd.read_csv(cells)
    truth = read_truth(tmp_path / "screen")["compartment"]
    assert list(table.columns[:8]) == ["protein", "condition", *COLUMNS[1:]]
    assert list(table["compartment"]) == list(truth[table["protein"]])
    assert list(each.groupby("protein").size()) == list(table["cells"])
    assert each[[*COMPARTMENTS, "not yeast"]].sum(axis=1).to_numpy() == pytest.approx(1, abs=1e-3)
    assert "built-in reference" in printed.err
    assert "SIM002 [rapa]" in plot.read_text()
    assert "keeps its own settings" in plast("locate", project.path, "--diameter", 30, status=1).err
    assert "input" in plast("locate", manifest, "--cells", manifest, status=1).err


def test_the_plot_has_a_scale_bar_where_the_pixel_size_is_known(project, tmp_path, plast):
    sample = project.list_samples("SIM001")[0]
    assert set(project.locations("SIM001").measure_examples(sample, 6)) == {None}
    project.set_pixel_size(0.15)
    found = project.locations("SIM001")
    diameter = found.samples[sample].cells["diameter"].iloc[0]
    assert found.measure_examples(sample, 6)[0] == pytest.approx(0.15 * diameter * 48 / 28)

    signal = found.read_signal(found.samples[sample].cells["field"].iloc[0])
    scale = {"imagej": True, "resolution": (1 / 0.15,) * 2, "metadata": {"unit": "um"}}
    tifffile.imwrite(tmp_path / "a.tif", signal.astype("u2"), **scale)
    plast("locate", tmp_path / "a.tif", "--plot", tmp_path / "a.svg")
    assert (tmp_path / "a.svg").read_text(encoding="utf-8").count(" µm<") == 1


def test_one_image_and_an_empty_one(tmp_path, finished, plast):
    image = next((finished / "screen/images").glob("SIM001*GFP.png"))
    truth = read_truth(finished / "screen")["compartment"]
    assert truth["SIM001"] in plast("locate", shutil.copy(image, tmp_path / "a.png")).out
    tifffile.imwrite(tmp_path / "b.tif", np.random.default_rng(0).poisson(9, (99, 99)).astype("u2"))
    assert "no cells found" in plast("locate", tmp_path / "b.tif", "--plot", tmp_path / "b.png").out


def test_strains_as_dim_as_the_control_get_no_call(tmp_path, plast):
    design = ScreenDesign(
        proteins=4, control=True, faint=0.5, mixed=0, shape=(200, 208), cells=8,
        compartments=("nucleus",), expression=(2000, 5000),
    )  # fmt: skip
    simulate_screen(tmp_path / "screen", design)
    kinds = read_truth(tmp_path / "screen")["kind"]
    kinds[CONTROL] = "untagged"
    manifest = tmp_path / "screen/manifest.csv"
    plast("locate", manifest, "--control", CONTROL, "--out", tmp_path / "out.csv", "--workers", 1)
    project = Project.run(manifest, tmp_path / "project", {"profiles": {"control": CONTROL}})
    for table in (pd.read_csv(tmp_path / "out.csv").fillna(""), project.locate()):
        table = table.set_index("protein").loc[kinds.index]
        assert set(table["call"][kinds == "single"]) == {"nucleus"}
        assert set(table["reason"][kinds != "single"]) == {"no brighter than the untagged control"}
    faint = project.proteins().set_index("protein")["faint"]
    assert faint.to_dict() == (kinds != "single").to_dict()


def test_an_imported_table_cannot_be_located(tmp_path):
    (tmp_path / "table.csv").write_text("protein,a,b\nA,1,2\nB,2,1\nC,0,5\n")
    with pytest.raises(PlastError, match="needs images"):
        Project.import_table(tmp_path / "table.csv", tmp_path / "project").locate()


def test_a_run_without_patterns_is_located_in_its_own_cells(project, tmp_path):
    expected = project.locate_sample("SIM002").cells
    plain = Project.run(tmp_path / "screen/images", project.path, {"features": {"set": "plast"}})
    assert "probability_nucleus" not in plain.cells("SIM002")
    pd.testing.assert_frame_equal(plain.locate_sample("SIM002").cells, expected)


def test_another_organism_gets_no_compartment(finished, tmp_path):
    screen = shutil.copytree(finished / "screen", tmp_path / "screen")
    manifest = write_manifest(screen, "one.csv", ["SIM001"], ("protein", "signal", "cell"))
    rods = Project.run(manifest, tmp_path / "rods", {"segmentation": {"organism": "fission-yeast"}})
    (row,) = rods.locate().itertuples()
    assert (row.compartment, row.reason) == ("", "does not look like fluorescent budding yeast")


def test_files_that_are_not_read_are_named(project, tmp_path, plast):
    (new := tmp_path / "new").mkdir()
    for path in tmp_path.glob("screen/images/SIM001_*"):
        (new / path.name).write_bytes(path.read_bytes())
    (new / "SEC7.oib").touch()
    for command in (("locate", new), ("search", project.path, "--images", new)):
        assert "Left out: SEC7.oib" in plast(*command).err


@pytest.mark.parametrize("white", [1, 0.9])
def test_an_array_and_its_file_get_one_answer(tmp_path, finished, plast, white):
    image = imread(next((finished / "screen/images").glob("SIM002*GFP.png")))
    image = np.minimum(image, np.quantile(image, white)).astype(np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", image)
    plast("locate", tmp_path / "a.tif", "--out", tmp_path / "out.csv", "--workers", 1)
    (row,), found = pd.read_csv(tmp_path / "out.csv").fillna("").itertuples(), locate(image)
    assert (row.call, row.reason, row.cells) == (found.call, found.reason, len(found.cells))
    assert row.confidence == pytest.approx(found.confidence, abs=1e-3)


def test_a_cell_channel_that_shows_nothing_costs_no_answer(tmp_path, finished, plast):
    signal = next((finished / "screen/images").glob("SIM001*GFP.png"))
    blank = np.random.default_rng(0).poisson(900, imread(signal).shape).astype(np.uint16)
    tifffile.imwrite(tmp_path / "blank.tif", blank)
    (tmp_path / "manifest.csv").write_text(f"protein,signal,cell\nA,{signal},blank.tif\n")
    printed = plast("locate", tmp_path / "manifest.csv", "--workers", 1)
    assert read_truth(finished / "screen")["compartment"]["SIM001"] in printed.out
    assert "signal alone" in printed.err
