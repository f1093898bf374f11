"""Teaching a project, from the command line and from Python."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile

from napari_plast import Offsets, PlastError, Project
from napari_plast.project.sorting import Sorting
from napari_plast.simulation.design import FieldDesign
from napari_plast.simulation.field import simulate_field


def list_examples(project):
    return sorted(map(tuple, project.teaching.examples().to_numpy()))


@pytest.fixture
def taught(rings):
    rings.teaching.teach("examples.csv")
    return rings


def test_a_table_of_examples_classes_every_cell(rings, plast, true_classes):
    outputs = "--out", "cells.csv", "--shares", "shares.csv", "--plot", "bars.svg"
    said = plast("teach", "project", "examples.csv", *outputs, "--suggest", "next.csv").err
    cells = pd.read_csv("cells.csv")
    assert list(cells) == ["field", "cell", "class", "confidence", "example", "protein"]
    assert (len(cells), cells["example"].sum()) == (96, 6)
    assert list(cells["class"]) == true_classes(cells)
    assert cells.loc[~cells["example"], "confidence"].between(0.5, 1, "neither").all()
    assert "accuracy 1.00 (chance is 0.50), on 6 examples held out by replicate" in said
    assert "background" not in said
    shares = pd.read_csv("shares.csv").set_index(["protein", "class"])["share"]
    assert shares.unstack()["ring"].to_dict() == {"WT": 0.25, "mutant": 0.75}
    assert "48 cells" in Path("bars.svg").read_text()
    suggested = pd.read_csv("next.csv").merge(cells, on=["field", "cell"])
    assert (len(suggested), suggested["example"].sum()) == (20, 0)
    assert "classes dot and ring by a logistic regression" in rings.methods()


def test_a_class_s_share_is_a_measure(taught):
    assert {"class_ring", "class_dot"} <= {measure.name for measure in taught.list_measures()}
    table = taught.compare("Ring")
    assert list(table["value"]) == [0.25, 0.75]
    assert (table["effect"][1], table["replicates"][1]) == (0.5, 3)
    assert any("held out by replicate" in note for note in table.attrs["notes"])


def test_a_difference_that_exclusions_could_have_made_gets_no_p(taught):
    for field in ("mutant1", "mutant2", "mutant3"):
        verdicts = dict.fromkeys(range(2, 13), False)
        taught.correct(field, replace(taught.view_field(field).outlines, verdicts=verdicts))
    note = taught.compare("ring")["note"][1]
    assert note.startswith("no P: 69% of its cells were dropped as 'excluded")


def test_a_difference_that_dark_cells_make_gets_no_p(run_rings, tmp_path):
    run_rings(tmp_path, rings={"WT": 12, "mutant": 12})
    for name in ("mutant1", "mutant2", "mutant3"):
        image = tifffile.imread(tmp_path / f"{name}.tif")
        image[:85] = np.random.default_rng(0).normal(500, 10, (85, 170))
        tifffile.imwrite(tmp_path / f"{name}.tif", image)
    project = Project.run(tmp_path / "manifest.csv", tmp_path / "project", replace=True, workers=1)
    rows = [(f"WT{n}", *one) for n in "123" for one in ((1, "ring"), (16, "dot"))]
    project.teaching.teach(pd.DataFrame(rows, columns=["field", "cell", "class"]))
    assert project.compare("ring")["note"][1].startswith("no P: some cells are far dimmer")


def test_a_new_table_replaces_the_last_but_not_cells_sorted_by_hand(taught):
    teaching, first = taught.teaching, list_examples(taught)
    teaching.sort({("WT1", 2): " RING "})
    table = pd.DataFrame({"Field": "WT2", "Cell": [9.0, 10, 11], "Class": ["spot", "Spot.", None]})
    new = [("WT1", 2, "ring"), ("WT2", 9, "spot"), ("WT2", 10, "spot")]
    teaching.teach(table)
    assert (list_examples(taught), teaching.classes) == (new, ["ring", "spot"])
    teaching.teach("examples.csv", add=True)
    assert list_examples(Project("project")) == sorted(first + new)
    teaching.rename_class("spot", "Dot")
    teaching.sort({("WT1", 2): None})
    assert list_examples(taught) == sorted([*first, ("WT2", 9, "dot"), ("WT2", 10, "dot")])


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("WT1,2,a\nWT9,1,b", "no measured field WT9"),
        ("WT1,2,a\nWT2,99,b", "WT2 has no cell 99"),
        ("WT1,2,a\nWT1,2.5,b", "whole number"),
        ("WT1,2,a\nWT1,2,b", "both a and b"),
        ("WT1,2,", "gives no cell a class"),
    ],
)
def test_a_wrong_table_changes_nothing(taught, plast, rows, message):
    before = list_examples(taught)
    Path("wrong.csv").write_text(f"field,cell,class\n{rows}")
    assert message in plast("teach", "project", "wrong.csv", status=1).err
    assert list_examples(taught) == before


def test_examples_follow_their_cells_and_wait_for_their_pixels(taught, run_rings, tmp_path):
    first = list_examples(taught)
    renumbered = run_rings(tmp_path, numbers=range(116, 100, -1))
    assert list_examples(renumbered) == [(f, 117 - cell, name) for f, cell, name in first]
    other_pixels = run_rings(tmp_path, seed=1).teaching.examples()
    assert other_pixels.empty
    assert "not in use: 6 examples" in other_pixels.attrs["notes"][0]
    (tmp_path / "project/results.sqlite").unlink()
    assert list_examples(run_rings(tmp_path)) == first


def test_an_example_rests_while_its_cell_is_excluded_or_joined_to_another_class(taught):
    taught.teaching.sort({("WT1", 1): "ring"})
    first, view = list_examples(taught), taught.view_field("WT1")
    taught.correct("WT1", replace(view.outlines, verdicts={16: False}))
    assert set(first) - set(list_examples(taught)) == {("WT1", 16, "dot")}
    taught.correct("WT1", replace(view.outlines, links={16: 1}, verdicts={1: True}))
    assert "not in use: 2 examples" in taught.teaching.examples().attrs["notes"][0]
    taught.restore("WT1", 0)
    assert list_examples(taught) == first


def test_a_class_is_left_out_of_everything_else(taught, plast, run_rings, tmp_path):
    before = taught.profiles()
    plast("teach", "project", "--leave-out", "Ring")
    for project in (taught, run_rings(tmp_path, {"quality": {"min_area": 0.01}})):
        assert project.proteins().set_index("protein")["cells"].to_dict() == {
            "WT": 36,
            "mutant": 12,
        }
        assert list(project.compare("area")["cells"]) == [36, 12]
        assert project.fields()[["cells", "dropped"]].sum().tolist() == [48, 48]
        assert (project.cells()["reason"] == "classed as ring").sum() == 48
        assert set(project.teaching.shares()["class"]) == {"dot"}
        assert len(project.teaching.cells()) == 96
    assert "classed as ring: 48" in project.methods()
    project.teaching.teach(pd.read_csv("examples.csv").replace({"ring": "dot", "dot": "ring"}))
    assert list(project.proteins()["cells"]) == [12, 36]
    with pytest.raises(PlastError, match="no cell"):
        project.teaching.leave_out("ring", "dot")
    plast("teach", "project", "--keep-all")
    pd.testing.assert_frame_equal(project.profiles(), before)


def test_a_correction_changes_only_its_own_profile_while_a_class_is_left_out(taught):
    taught.teaching.leave_out("ring")
    before, cells = taught.profiles().set_index("protein"), taught.cells()
    cell = cells.query("field == 'WT2' and reason == ''")["cell"].iloc[-1]
    taught.correct("WT2", replace(taught.view_field("WT2").outlines, verdicts={cell: False}))
    assert list(taught.proteins()["cells"]) == [35, 12]
    is_same = taught.profiles().set_index("protein").eq(before).all(axis=1)
    assert is_same.to_dict() == {"WT": False, "mutant": True}
    taught.restore("WT2", 0)
    pd.testing.assert_frame_equal(taught.profiles().set_index("protein"), before)


def test_a_saved_classifier_serves_cells_like_its_own(taught, plast, run_rings, true_classes):
    plast("teach", "project", "--save", "rings.npz")
    other = run_rings(Path("other").resolve(), seed=1)
    said = plast("teach", other.path, "--use", "rings.npz", "--out", "cells.csv").err
    cells = pd.read_csv("cells.csv")
    assert list(cells["class"]) == true_classes(cells)
    assert "cannot be tested" in said
    plast("teach", other.path, "--forget-classifier")
    assert other.teaching.classes == []

    noisy = run_rings(Path("noisy").resolve(), seed=1, noise=150)
    assert "unlike" in plast("teach", noisy.path, "--use", "rings.npz", status=1).err
    noisy.teaching.teach("examples.csv")
    assert np.mean((cells := noisy.teaching.cells())["class"] == true_classes(cells)) > 0.9

    raw = run_rings(Path("other").resolve(), {"features": {"denoise": False}}, seed=1)
    assert (
        "features that this project lacks"
        in plast("teach", raw.path, "--use", "rings.npz", status=1).err
    )


def test_whole_fields_are_taught_as_cells_are(run_rings, tmp_path):
    project = run_rings(tmp_path, {"features": {"set": "field"}})
    examples = {"field": ["WT1", "WT2", "mutant1", "mutant2"], "class": ["few"] * 2 + ["many"] * 2}
    project.teaching.teach(pd.DataFrame(examples))
    assert list(project.teaching.cells()["class"]) == ["few"] * 3 + ["many"] * 3
    project.teaching.leave_out("many")
    assert list(project.profiles()["protein"]) == ["WT"]


def test_like_cells_are_of_the_picked_one_s_kind(rings, true_classes):
    found = pd.DataFrame(
        Sorting(rings).suggest(10, [("WT1", 1)], (), False), columns=["field", "cell"]
    )
    assert true_classes(found.assign(protein=found["field"].str[:-1])) == ["ring"] * 10


def test_a_damaged_save_gives_way_to_the_one_before(taught):
    first = list_examples(taught)
    taught.teaching.sort({("WT1", 2): "ring"})
    (last,) = Path("project/corrections/classes").glob("*/0002-*.tif")
    last.write_bytes(last.read_bytes()[:-9])
    assert list_examples(reopened := Project("project")) == first
    assert "are damaged" in reopened.teaching.cells().attrs["notes"][0]


def test_classes_that_were_imaged_apart_are_withheld(rings, run_rings, tmp_path):
    project = run_rings(tmp_path, haze=60)
    project.teaching.teach("examples.csv")
    assert len(project.teaching.assess().notes) == 1
    assert project.compare("class_ring")["effect"].count() == 1
    apart = [(f"{strain}{n}", 1, strain) for strain in ("WT", "mutant") for n in "123"]
    project.teaching.teach(pd.DataFrame(apart, columns=["field", "cell", "class"]))
    teaching = project.teaching
    for ask in (teaching.shares, lambda: project.compare("mutant"), lambda: teaching.save("a.npz")):
        with pytest.raises(PlastError, match="background alone"):
            ask()
    assert Sorting(project).classify_field("WT1") == {1: "WT"}
    assert len(teaching.suggest()) == 20
    with pytest.raises(PlastError, match="Only the cells that you sorted"):
        teaching.leave_out("mutant")
    assert project.proteins()["cells"].tolist() == [48, 45]
    assert "background alone" in project.compare("area").attrs["notes"][-1]


def test_classes_that_were_imaged_apart_stand_if_noise_does_not_change_them(run_rings, tmp_path):
    project = run_rings(tmp_path, haze=60, rings={"WT": 0, "mutant": 16})
    apart = [(f"{strain}{n}", 1, strain) for strain in ("WT", "mutant") for n in "123"]
    project.teaching.teach(pd.DataFrame(apart, columns=["field", "cell", "class"]))
    assert project.teaching.assess().background > 0.9
    cells = project.teaching.cells()
    assert list(cells["class"]) == list(cells["protein"])


def test_locate_skips_those_cells_even_where_it_reads_the_images_again(rings, run_rings, tmp_path):
    yeast = {"diameter": 24, "organism": "budding-yeast"}
    project = run_rings(tmp_path, {"segmentation": yeast, "features": {"set": "plast"}})
    project.teaching.teach("examples.csv")
    project.teaching.leave_out("ring")
    assert list(project.locate()["cells"]) == [36, 12]


def test_examples_stay_on_their_cells_when_a_shifted_cell_channel_is_added(tmp_path):
    """The shift is more than a cell's radius, so a point that stayed put would miss its cell."""

    def run(**settings):
        chosen = {"segmentation": {"diameter": 24}, **settings}
        return Project.run(images, tmp_path / "project", chosen, workers=1, replace=True)

    (images := tmp_path / "images").mkdir()
    design = FieldDesign(shape=(200, 200), cells=6, diameter=24, offsets=Offsets(cell=(14, -12)))
    planes = simulate_field("cytoplasm", 1, design).images
    tifffile.imwrite(images / "A_GFP.tif", planes.signal)
    before = run().cells().query("reason == ''")
    run().teaching.sort({("A", cell): f"was {cell}" for cell in before["cell"]})
    tifffile.imwrite(images / "A_DIC.tif", planes.cell)
    project = run(alignment={"shifts": {"cell": (-14, 12)}})
    after = project.teaching.examples().merge(project.cells())
    was = before.set_index("was " + before["cell"].astype(str)).loc[after["class"]]
    assert len(after) >= 3
    assert np.abs(after[["y", "x"]].to_numpy() - was[["y", "x"]].to_numpy()).max() < 10
    for cell in after["cell"]:
        closeup = Sorting(project).picture(("A", cell))
        assert np.quantile(closeup.signal[closeup.inside], 0.2) > np.nanquantile(
            closeup.signal, 0.4
        )
