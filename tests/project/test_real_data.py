import numpy as np
import pandas as pd
import pytest

from napari_plast import PlastError, Project
from napari_plast.annotations.catalog import Catalog
from napari_plast.profiles.compartments import find_best_compartments
from napari_plast.project import studies

CROPS = "{protein}/*_{replicate}_rfp_{field}_{channel}.tif"


def test_yeast_crops(real_data, tmp_path, plast):
    words = ("--channel", "signal=gfp", "--channel", "cell=rfp")
    plast("run", real_data / "yeast-crops", tmp_path / "crops", "--pattern", CROPS, *words)
    assert Project(tmp_path / "crops").search("AAC1")["protein"][0] == "AAC3"

    cells = Project(tmp_path / "crops").cells().query("reason == ''")
    features = cells.filter(regex="^(morphology|intensity|ratio|texture|moment|structure)_")
    features = features.drop(columns=features.filter(regex="morphology_cell|brightness"))
    features.set_index((cells["protein"] + "_" + cells["replicate"]).rename("protein")).to_parquet(
        tmp_path / "apart.parquet"
    )
    apart = Project.import_table(tmp_path / "apart.parquet", tmp_path / "apart")
    names = apart.profiles()["protein"]
    assert len(names) == 20
    for name in names:
        assert apart.search(name)["protein"][0].startswith("AAC") == name.startswith("AAC")


def test_opera_fields(real_data, tmp_path):
    channels = {"signal": "ch1", "nucleus": "ch2", "cell": "ch3"}
    project = Project.run(real_data / "opera-fields", tmp_path, {"input": {"channels": channels}})
    fields = project.fields().set_index("field")
    assert list(fields["protein"]) == ["r01c01", "r01c01", "r02c01"]
    assert any("budding yeast" in line for line in project.summary())
    assert fields["cells"]["r01c01f01"] > 400
    assert fields["cells"]["r02c01f03"] == fields["dropped"]["r02c01f03"] == 0
    assert "No cells in 1 field: r02c01f03." in project.summary()
    assert not any("no outline" in line and "r02c01f03" in line for line in project.summary())


def test_yeast_with_a_signal_alone_gets_single_cells(real_data, tmp_path):
    project = Project.run(real_data / "ucsf-gfp-fields", tmp_path)
    # The field of SNF7 shows two cells.
    assert project.fields()["cells"].min() >= 2
    first, second = (name for name in project.profiles()["protein"] if "HTB2" in name)
    assert second in set(project.search(first, top=3)["protein"])
    assert first in set(project.search(second, top=3)["protein"])


@pytest.mark.parametrize("folder", ["human-fields", "brightfield-stacks", "phase-colony"])
def test_folders_that_run_as_they_lie(real_data, tmp_path, folder):
    assert Project.run(real_data / folder, tmp_path).fields()["cells"].all()


@pytest.mark.parametrize(
    "folder",
    ["brightfield-centres", "brightfield-traps", "phase-nuclear", "ucsf-dic-sample", "dic-mito"],
)
def test_folders_with_no_file_named_as_the_signal(real_data, tmp_path, folder):
    with pytest.raises(PlastError, match="the signal, which shows the tagged protein"):
        Project.run(real_data / folder, tmp_path / "project")
    assert not (tmp_path / "project").exists()


def test_search_and_map_on_imported_profiles(wt2):
    catalog = wt2.queries().matched
    assert (
        wt2.search("NUP49", top=10)["protein"].isin(catalog.members["nuclear periphery"]).sum() >= 7
    )
    scores, labels = wt2.map(), pd.Series(catalog.labels())
    assert (
        find_best_compartments(scores).set_index("protein")["compartment"][labels.index] == labels
    ).mean() >= 0.74
    is_known = np.array(
        [
            p in catalog.members[c]
            for p, c in zip(scores["protein"], scores["compartment"], strict=True)
        ]
    )
    assert is_known[scores["assigned"]].mean() >= 0.78
    assert scores["assigned"][is_known].mean() >= 0.54

    proteins = wt2.profiles()["protein"]
    swap = dict(zip(proteins, np.random.default_rng(0).permutation(proteins), strict=True))
    shuffled = Catalog(
        {name: frozenset(map(swap.get, members)) for name, members in catalog.members.items()}
    )
    assert wt2.map(shuffled).groupby("protein")["assigned"].any().mean() <= 0.002


def test_the_papers_findings_on_pairs(wt2, real_data):
    names = ("Yeast_Combined_APMS.txt", "Y2H_union.txt", "Pillars.tab.gz")
    summary = studies.study_pairs(
        wt2, [real_data / "annotations" / name for name in names]
    ).summarise()
    assert list(summary["median_dissimilarity"]) == pytest.approx(
        [0.25, 0.71, 0.28, 0.95], abs=0.03
    )
    assert summary["dissimilar_share"][2] == pytest.approx(0.62, abs=0.03)


def test_mating_proteins_change_with_pheromone(wt2, real_data, tmp_path):
    treated = Project.import_table(
        real_data / "yeast-profiles/ALP3_averaged_features.txt", tmp_path
    )
    changes = studies.find_changes(wt2, treated)
    assert {"FUS1", "KAR4"} <= set(changes["gene"][: len(changes) // 100])
