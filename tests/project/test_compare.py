import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import tifffile

from napari_plast import PlastError, Project
from napari_plast.project.studies import find_changes, search_complexes
from napari_plast.settings import MapSettings

NUCLEAR, MITOCHONDRIAL, PERIPHERAL = (
    [f"SIM{n:03}" for n in range(first, 13, 3)] for first in (1, 2, 3)
)


@pytest.fixture(scope="module")
def treated(finished, tmp_path_factory):
    """TF is peripheral and then nuclear, in three replicates. MITO has one, and stays."""
    folder = tmp_path_factory.mktemp("treated")
    shutil.copytree(finished / "screen", folder, dirs_exist_ok=True)
    table = pd.read_csv(folder / "manifest.csv", index_col="protein")
    strains = [*PERIPHERAL[:3], *NUCLEAR[:3], *MITOCHONDRIAL[:2]]
    table = table.loc[strains, ["signal", "cell", "nucleus"]].assign(
        protein=["TF"] * 6 + ["MITO"] * 2,
        condition=["untreated"] * 3 + ["drug"] * 3 + ["untreated", "drug"],
        replicate=list("12312311"),
    )
    table.to_csv(folder / "manifest.csv", index=False)
    return Project.run(folder / "manifest.csv", folder / "project", workers=1)


def test_the_command_gives_values_effects_and_what_they_rest_on(treated, plast, tmp_path):
    out, plot = tmp_path / "out.csv", tmp_path / "plot.svg"
    files = "--out", out, "--plot", plot, "--details", tmp_path / "more"
    printed = plast("compare", treated.path, "--measure", "Nuclear ratio", *files)
    assert "The reference is untreated" in printed.err
    table = pd.read_csv(out, index_col=["protein", "condition"])
    cells = treated.cells("TF [drug]").query("reason == ''")
    moved, stayed = table.loc["TF", "drug"], table.loc["MITO", "drug"]
    assert moved["value"] == pytest.approx(cells["nuclear_ratio"].median())
    assert list(moved[["replicates", "test"]]) == [3, "paired t"]
    assert 3 < moved["low"] < moved["effect"]
    assert moved["p"] < 0.05
    assert stayed["effect"] == pytest.approx(stayed["value"] / table["value"]["MITO", "untreated"])
    assert np.isnan(stayed["p"])
    assert stayed["note"] == "no P: one replicate"
    replicates = pd.read_csv(tmp_path / "more/replicates.csv").query("protein == 'TF'")
    assert list(replicates["value"][:3]) == pytest.approx(
        list(cells.groupby("replicate")["nuclear_ratio"].median())
    )
    assert "nuclear / cytoplasmic signal" in plot.read_text()


def test_filters_choose_the_cells(treated):
    cells = treated.cells("TF [drug]").query("reason == ''")
    area, brightness = cells["area"].median(), cells["brightness"].quantile(0.31)
    for options, expected in [
        ({"budded": True}, cells["bud_share"] > 0),
        ({"budded": False, "max_area": area}, (cells["bud_share"] == 0) & (cells["area"] <= area)),
        ({"min_area": area, "expressing": True}, cells["area"] >= area),
        ({"min_brightness": brightness}, cells["brightness"] >= brightness),
    ]:
        found = treated.comparison("area", proteins=["TF [drug]"], **options).cells
        assert 0 < len(found) < len(cells)
        assert found[["field", "cell", "value"]].to_numpy().tolist() == (
            cells.loc[expected, ["field", "cell", "area"]].to_numpy().tolist()
        )


def test_strains_are_compared_with_a_reference_strain(project):
    table = project.compare("periphery_ratio", "sim001", proteins=PERIPHERAL[:1])
    assert list(table["protein"]) == ["SIM001", "SIM003"]
    assert "condition" not in table
    assert table["effect"][1] == pytest.approx(table["value"][1] / table["value"][0])
    assert table["effect"][1] > 3
    feature = project.compare("moment_offset").set_index("protein")["value"]
    assert feature["SIM002"] == pytest.approx(project.cells("SIM002")["moment_offset"].median())


def test_a_measure_that_cannot_be_had_says_why(project, tmp_path):
    with pytest.raises(PlastError, match="try nuclear_ratio"):
        project.compare("nuclear_rato")
    with pytest.raises(PlastError, match="size of a pixel"):
        project.compare("area_um2")
    rows = {"protein": list("AAABBB"), "size": [1, 2, 9, 4, 5, 6], "shape": [1, 0, 1, 0, 2, 0]}
    pd.DataFrame(rows).to_csv(tmp_path / "table.csv", index=False)
    imported = Project.import_table(tmp_path / "table.csv", tmp_path / "imported")
    assert list(imported.compare("size", "A")["effect"][1:]) == [3]
    with pytest.raises(PlastError, match="imported from a table"):
        imported.compare("spots")


def test_a_protein_that_is_gone_has_lost_brightness_and_has_not_moved(shuttling):
    for number in (2, 4):
        path = shuttling.sources[0].with_name(f"{number}_gfp.tif")
        noise = np.random.default_rng(number).normal(200, 10, (190, 190))
        tifffile.imwrite(path, noise.astype(np.uint16))
    project = Project.run(shuttling.sources[0], shuttling.path, replace=True, workers=1)
    ratio, brightness = (project.compare(name).iloc[0] for name in ("nuclear_ratio", "brightness"))
    assert ratio["note"] == "not compared: it is too dim"
    assert np.isnan(ratio["p"])
    assert brightness["effect"] < 0.01
    assert project.clusters(1).clusters["name"].iloc[-1] == "too dim"


def test_a_sample_that_lost_its_brightest_cells_gets_no_verdict(shuttling):
    for number in (2, 4):
        path = shuttling.sources[0].with_name(f"{number}_gfp.tif")
        signal = tifffile.imread(path)
        signal[:125][signal[:125] > 3000] = 2**16 - 1
        tifffile.imwrite(path, signal)
    project = Project.run(shuttling.sources[0], shuttling.path, replace=True, workers=1)
    ratio, change = project.compare("nuclear_ratio").iloc[0], project.changes("untreated", "drug")
    assert ratio["note"] == "not compared: 67% of its cells were dropped as 'saturated'"
    assert change["reason"].item() == "withheld: 67% of the cells after were dropped as 'saturated'"
    assert np.isnan(
        [ratio["effect"], ratio["p"], *change[["effect", "p", "abundance"]].iloc[0]]
    ).all()
    assert project.compare("area")["effect"].notna().any()


def test_changes_of_two_strains(treated):
    table = treated.changes("untreated", "drug")
    assert table[["protein", "call"]].to_numpy().tolist() == [["TF", "relocalized"], ["MITO", ""]]
    assert table["fdr"][0] < 0.01
    assert list(table.loc[0, ["from", "to"]]) == ["cell periphery", "nucleus"]
    shares = treated.compare("nucleus", proteins=["TF"])
    assert list(shares["value"]) == pytest.approx([1, 0], abs=0.25)


def test_foxo1_enters_the_nucleus(real_data, tmp_path):
    project = Project.run(real_data / "foxo1-wells/manifest.csv", tmp_path / "project", workers=1)
    table = project.compare("nuclear_ratio").set_index("condition")
    assert 0.6 < table["value"]["untreated"] < 1.1
    assert 4.5 < table["value"]["wortmannin"] < 8
    assert table["p"]["wortmannin"] < 0.05
    assert any("cells were left out" in note for note in table.attrs["notes"])
    with pytest.raises(PlastError, match="needs budding yeast"):
        project.compare("bud_ratio")
    assert list(project.changes("untreated", "wortmannin")["call"]) == ["relocalized"]


def test_a_protein_whose_cells_were_all_dropped_is_said_to_have_none(project):
    field = project.fields().set_index("protein")["field"]["SIM004"]
    view = project.view_field(field)
    verdicts = dict.fromkeys(view.cells.table.cell.tolist(), False)
    project.correct(field, replace(view.outlines, verdicts=verdicts))
    with pytest.raises(PlastError, match="none of its cells was kept"):
        project.search("sim004")
    assert list(project.compare("area").loc[3, ["cells", "note"]]) == [0, "no cells"]
    last = find_changes(project, project).iloc[-1]
    assert list(last[["protein", "reason"]]) == ["SIM004", "no cells before"]


def test_one_proteins_cell_shares_follow_the_method_of_its_map(project):
    paper = MapSettings(method="paper")
    scores = project.score_cells("SIM001", settings=paper)
    assert not np.allclose(scores["z"], project.score_cells("SIM001")["z"])
    best = scores.loc[scores.groupby("row")["z"].idxmin(), "compartment"]
    table = project.map_protein("SIM001", settings=paper)
    assert list(table["cell_share"]) == [(best == name).mean() for name in table["compartment"]]


def test_enrichment_takes_its_own_threshold(project, finished):
    terms = finished / "screen/catalog.csv"
    assert set(project.enrich(terms, threshold=1e-12)["members"]) == {"known"}
    assert set(project.enrich(terms, threshold=1)["members"]) == {"known", "new"}


def test_a_dim_protein_is_left_out_of_the_studies(project, finished, tmp_path):
    dimmest = project.proteins().nsmallest(1, "brightness")["protein"].item()
    Project.run(project.sources[0], project.path, {"profiles": {"control": dimmest}}, workers=1)
    dim, catalog = set(project.queries().fit.dim), finished / "screen/catalog.csv"
    bright = sorted(set(project.proteins()["protein"]) - dim)
    (tmp_path / "pairs.csv").write_text(f"{dimmest},{bright[0]}\n{bright[0]},{bright[1]}")
    pairs = project.pairs(tmp_path / "pairs.csv")
    assert len(pairs.given) == 1
    assert project.map_protein(dimmest)["cell_share"].isna().all()
    assert {*pairs.pairs["protein_a"], *pairs.pairs["protein_b"]} == set(bright)
    complexes, counts = search_complexes([project], catalog), project.count_compartments()
    assert complexes.groupby("complex")["subunits"].first().sum() <= len(bright)
    assert sorted(counts["protein"]) == bright
    enriched = [project.enrich(catalog, clusters) for clusters in (None, 3)]
    for table in enriched:
        background = table.eval("fold * group_size * term_size / overlap")
        assert set(background.round()) == {len(bright)}
    for table in (pairs.given, complexes, counts, *enriched):
        assert f"too dim: {len(dim)} " in table.attrs["notes"][-1]


def test_a_dim_protein_is_neither_classified_nor_assigned(project):
    dimmest = project.proteins().nsmallest(1, "brightness")["protein"].item()
    Project.run(project.sources[0], project.path, {"profiles": {"control": dimmest}}, workers=1)
    table = project.classify(method="linear", repeats=1).table.set_index("protein")
    assert set(table.index[table["predicted"] == ""]) == set(project.queries().fit.dim) >= {dimmest}
    assert np.isnan(table["confidence"][dimmest])
    scores = project.map(settings=MapSettings(threshold=1))
    assert set(scores.query("not assigned")["protein"]) == set(project.queries().fit.dim)
