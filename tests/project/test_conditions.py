import re
from pathlib import Path

import pandas as pd
import pytest

import napari_plast
from napari_plast import PlastError, Project


@pytest.fixture(scope="module")
def experiment(finished, tmp_path_factory):
    """The 12 proteins untreated; and with a drug, in which SIM001 looks as SIM002 does."""
    folder = tmp_path_factory.mktemp("experiment")
    usual = pd.read_csv(finished / "screen/manifest.csv")[["protein", "signal", "cell", "nucleus"]]
    for role in ("signal", "cell", "nucleus"):
        usual[role] = f"{finished}/screen/" + usual[role]
    drug = usual.iloc[[4, 7, 8, 9]].assign(protein=["SIM001", "SIM002", "SIM003", "SIM004"])
    rows = [usual.assign(condition="untreated", dose="0"), drug.assign(condition="drug", dose="5")]
    pd.concat(rows).assign(cells="theirs").to_csv(folder / "manifest.csv", index=False)
    catalog = finished / "screen/catalog.csv"
    return Project.run(folder / "manifest.csv", folder / "project", catalog=catalog)


def test_each_sample_has_a_profile_and_its_other_columns(experiment):
    assert experiment.conditions == ["drug", "untreated"]
    for table in (experiment.profiles(), experiment.means(), experiment.proteins()):
        assert table.loc[:1, ["protein", "condition", "dose"]].to_numpy().tolist() == [
            ["SIM001", "drug", "5"],
            ["SIM001", "untreated", "0"],
        ]
        assert len(table) == 16
    assert set(experiment.fields()["cells_given"]) == {"theirs"}
    assert set(experiment.cells("sim001")["dose"]) == {"0", "5"}
    assert set(experiment.cells("SIM001 [drug]")["condition"]) == {"drug"}


def test_searching_across_conditions_and_within_one(experiment):
    across = experiment.search("SIM001 [drug]")
    assert len(across) == 15
    assert list(across.loc[0, ["protein", "condition"]]) == ["SIM005", "untreated"]
    assert "SIM001 [untreated]" in experiment.search("SIM001").attrs["notes"][-1]
    within = experiment.in_condition("DRUG").search("SIM001")
    assert within["protein"][0] == "SIM002"
    assert list(within["condition"]) == ["drug"] * 3
    with pytest.raises(PlastError, match="it has drug, untreated"):
        experiment.in_condition("drugs")


def test_the_map_judges_every_condition_by_the_untreated_markers(experiment, plast, tmp_path):
    scores = experiment.map()
    best = scores.loc[scores.groupby(["protein", "condition"])["z"].idxmin()]
    assert list(best["compartment"][:2]) == ["mitochondrion", "nucleus"]
    alone = experiment.in_condition("untreated").map()
    pd.testing.assert_frame_equal(
        scores.query("condition == 'untreated'").reset_index(drop=True), alone, atol=1e-5
    )
    plast("map", experiment.path, "--protein", "SIM001", "--out", tmp_path / "one.csv")
    one = pd.read_csv(tmp_path / "one.csv").groupby("condition").first()
    assert list(one["compartment"]) == ["mitochondrion", "nucleus"]
    assert (one["cell_share"] > 0.5).all()


def test_the_classifier_learns_from_the_untreated(experiment):
    table = experiment.classify(method="linear", repeats=1).table
    assert list(table["predicted"][:2]) == ["mitochondrion", "nucleus"]
    assert set(table.query("held_out")["condition"]) == {"untreated"}
    ranking = experiment.add_predictions(experiment.search("SIM005"))
    assert list(ranking.loc[0, ["protein", "predicted"]]) == ["SIM001", "mitochondrion"]


def test_commands_take_a_condition(experiment, plast, tmp_path):
    plast("export", experiment.path, "masks", tmp_path / "masks", "--condition", "drug")
    assert len(list((tmp_path / "masks").rglob("*.tif"))) == 4
    assert "--condition" in plast("count", experiment.path, status=1).err
    plast("count", experiment.path, "--condition", "untreated", "--out", tmp_path / "count.csv")
    assert len(pd.read_csv(tmp_path / "count.csv")) == 12
    plast("report", experiment.path, tmp_path / "report.html")
    assert "drug" in (tmp_path / "report.html").read_text()
    assert "drug, untreated" in plast("changes", experiment.path, status=1).err


def test_foxo1_wells_are_two_samples_of_one_protein(real_data, tmp_path):
    project = Project.run(real_data / "foxo1-wells/manifest.csv", tmp_path / "project")
    samples = project.proteins()
    assert (samples["protein"].nunique(), len(samples)) == (1, 2)


def test_front_ends_do_not_reach_into_the_store():
    source = Path(napari_plast.__file__).parent
    files = [path for name in ("cli", "gui", "report") for path in (source / name).rglob("*.py")]
    assert files
    assert [path.name for path in files if re.search(r"\.store\b", path.read_text("utf-8"))] == []
