"""No command costs the user a file, a result or a catalog, and none shows what is stale."""

import io
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from napari_plast import PlastError, Project


def move_proteins(numbers, folder):
    Path(folder).mkdir()
    for number in numbers:
        for path in Path("images").glob(f"YP{number}_*"):
            path.rename(Path(folder, path.name))


def write_features(path, proteins):
    values = np.random.default_rng(len(path)).normal(size=(len(proteins), 3))
    pd.DataFrame(values, pd.Index(proteins, name="protein"), list("abc")).to_csv(path)


def interrupt(stage, done, total):
    if stage == "Measuring fields" and done:
        raise KeyboardInterrupt


@pytest.mark.parametrize(
    "command",
    [
        "search project YP1 --out manifest.csv",
        "count project --out catalog.csv",
        "export project fields catalog.csv",
        "search imported A --out table.csv",
        "classify project --method linear --repeats 1 --labels confusion.csv --details .",
    ],
)
def test_no_output_replaces_what_a_project_was_made_from(tiny, plast, command):
    Project.run("manifest.csv", "project")
    write_features("table.csv", list("ABC"))
    Project.import_table("table.csv", "imported")
    shutil.copy("catalog.csv", "confusion.csv")
    before = {path: path.read_bytes() for path in Path().glob("*.csv")}
    assert "would be lost" in plast(*command.split(), status=1).err
    assert {path: path.read_bytes() for path in before} == before


def test_python_protects_them_too(tiny):
    with pytest.raises(PlastError, match="would be lost"):
        tiny.export("proteins", "catalog.csv")


@pytest.mark.parametrize(
    "command",
    ["search project YP1 --out a.xlsx", "map project --plot a.pdf", "report project a.html"],
)
def test_an_unrelated_file_is_kept_and_our_own_replaced(tiny, plast, command):
    path = Path(command.split()[-1])
    path.write_text("years of work")
    for _ in range(2):
        plast(*command.split())
    assert [kept.read_text() for kept in Path().glob("a.kept*")] == ["years of work"]


def test_rois_that_were_added_to_are_kept(tiny, plast):
    plast("export", "project", "rois", "rois")
    with zipfile.ZipFile("rois/YP1_rois.zip", "a") as archive:
        archive.writestr("mine.roi", "drawn later")
    plast("export", "project", "rois", "rois")
    (kept,) = Path("rois").glob("*.kept*")
    with zipfile.ZipFile(kept) as archive:
        assert "mine.roi" in archive.namelist()


def test_a_second_folder_is_refused_then_added_or_put_in_place(tiny, plast, snapshot):
    whole = tiny.profiles()
    move_proteins([7, 8], "batch2")
    assert "left out: YP7, YP8" in plast("run", "images", "project").err
    before = snapshot(tiny.path)
    assert "--add" in plast("run", "batch2", "project", status=1).err
    assert snapshot(tiny.path) == before
    plast("run", "batch2", "project", "--add")
    assert list(tiny.fields()["field"][-2:]) == ["batch2/YP7", "batch2/YP8"]
    assert list(tiny.profiles()["protein"]) == list(whole["protein"])
    assert Project.run("images", "project").measured == 0
    assert len(tiny.view_field("batch2/YP7").cells.table.cell)
    shutil.move("batch2", "away")
    assert "keep their earlier results: batch2/YP7" in plast("run", "images", "project").err
    assert len(tiny.profiles()) == 8
    plast("run", "away", "project", "--replace")
    assert list(tiny.profiles()["protein"]) == ["YP7", "YP8"]


def test_a_second_table_is_refused_then_added(tmp_path, plast, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_features("a.csv", list("ABCD"))
    write_features("more.csv", list("EF"))
    for _ in range(2):
        plast("import", "a.csv", "project")
    write_features("drug.csv", list("ABCD"))
    for table in ("more.csv", "drug.csv"):
        assert "--add" in plast("import", table, "project", status=1).err
    assert len(Project("project").profiles()) == 4
    for _ in range(2):
        plast("import", "more.csv", "project", "--add")
    assert list(Project("project").cells()["protein"]) == list("ABCDEF")


def test_images_that_are_away_leave_their_results(tiny, plast):
    before = Project.run("manifest.csv", "project").profiles()
    shutil.move("images", "away")
    assert "images are away" in plast("run", "manifest.csv", "project").err
    assert (
        "keeps its earlier"
        in plast("run", "manifest.csv", "project", "--diameter", 30, status=1).err
    )
    assert Project("project").profiles().equals(before)
    shutil.move("away", "images")
    assert Project.run("manifest.csv", "project").measured == 0


def test_a_run_that_keeps_no_cells_is_refused(tiny):
    before = tiny.profiles()
    with pytest.raises(PlastError, match="keeps no cells"):
        Project.run("images", "project", {"quality": {"min_area": 9, "max_area": 10}})
    assert Project("project").profiles().equals(before)
    assert (tiny.settings.quality.min_area, tiny.notes) == (0.25, ())


def test_a_refused_run_changes_nothing(tiny, plast, snapshot):
    Path("other.csv").write_text("protein,compartment\nP1,bud\n")
    before = snapshot(tiny.path)
    plast("run", "images", "project", "--catalog", "other.csv", "--control", "TYPO", status=1)
    assert snapshot(tiny.path) == before
    plast("run", "images", "new", "--segmenter", "magic", status=1)
    assert not Path("new").exists()


def test_a_download_leaves_the_projects_own_catalog(tiny, plast, monkeypatch):
    Path("names.tab").write_text("orf,gene\nYAL001C,TFC3\n")
    Path("theirs.csv").write_text("protein,compartment\nP1,bud\n")
    files = tuple(map(Path, ("names.tab", "theirs.csv", "go.tab")))
    monkeypatch.setattr("napari_plast.annotations.download.download_annotations", lambda *_: files)
    before = Path("project/catalog.json").read_text()
    assert "keeps its own catalog" in plast("download", "project").err
    assert Path("project/catalog.json").read_text() == before


def test_reviews_and_markers_outlast_a_catalog_given_again(tiny):
    from napari_plast.project.search.reviewing import save_predictions

    tiny.set_markers("mine", ["YP8"])
    call = {"label": "nucleus", "predicted": "cell periphery", "confidence": 1.0, "held_out": True}
    save_predictions(tiny.store, pd.DataFrame([{"protein": "YP1"} | call]))
    tiny.review("YP1", accept=True)
    again = Project.run("images", "project", catalog="catalog.csv")
    members = again.queries().matched.members
    assert ("YP1" in members["cell periphery"], "YP1" in members["nucleus"]) == (True, False)
    assert members["mine"] == {"YP8"}
    again.set_markers("nucleus", ["YP1", "YP3"])
    assert again.queries().matched.labels()["YP1"] == "nucleus"


def test_every_replaced_catalog_is_kept(tiny):
    first = Path("project/catalog.json").read_text()
    for compartment in ("bud", "ER"):
        Path("other.csv").write_text(f"protein,compartment\nP1,{compartment}\n")
        tiny.set_catalog("other.csv")
    assert first in [path.read_text() for path in tiny.path.rglob("*.json")]


def test_a_moved_project_does_not_take_another_experiments_images(tiny, plast, tmp_path):
    Project.run("images", "project")
    Path("drug/images").mkdir(parents=True)
    for path in Path("images").iterdir():
        shutil.copy(path, f"drug/images/YP{9 - int(path.name[2])}{path.name[3:]}")
    signal = tiny.view_field("YP1").prepared.raw.signal
    moved = Project(shutil.move("project", "drug"))
    assert np.array_equal(moved.view_field("YP1").prepared.raw.signal, signal)
    shutil.move("images", "away")
    with pytest.raises(PlastError, match="no longer at"):
        moved.view_field("YP1")
    with pytest.raises(PlastError, match="not at"):
        moved.relocate("drug/images")
    moved.relocate("away")
    assert moved.sources == [tmp_path / "away"]


def test_an_interrupted_run_is_never_exported(tiny, plast):
    before = tiny.cells()
    for folder in ("project", "new"):
        with pytest.raises(KeyboardInterrupt):
            Project.run("images", folder, {"segmentation": {"diameter": 20}}, progress=interrupt)
    assert Project("project").cells().equals(before)
    assert "from the one before" in plast("export", "project", "cells", "out.csv").err
    for part in ("cells", "means", "fields", "masks"):
        assert "has finished" in plast("export", "new", part, f"{part}.csv", status=1).err
    # The one field that was done is kept.
    assert Project.run("images", "new").measured == 7


def test_a_reused_project_equals_a_fresh_one(tiny, plast):
    plast("run", "images", "fresh")
    found = float(next(s for s in Project("fresh").summary() if "diameter:" in s).split()[2])
    plast("run", "images", "project", "--diameter", found * 0.95)
    plast("run", "images", "project", "--preset", "default")
    assert Project("project").profiles().equals(Project("fresh").profiles())


def test_swapped_files_of_one_size_and_time_are_measured_again(tiny):
    paths = [Path("images/YP1_GFP.png"), Path("images/YP2_GFP.png")]
    contents = [path.read_bytes().ljust(50_000, b"\0") for path in paths]
    for order in (contents, contents[::-1]):
        for path, content in zip(paths, order, strict=True):
            path.write_bytes(content)
            os.utime(path, (1e9, 1e9))
        assert Project.run("images", "project").measured == 2


def test_predictions_go_when_their_catalog_or_images_change(tiny, plast):
    def shows_predictions():
        return "predicted" in plast("search", "project", "YP1").out

    classify = ("classify", "project", "--method", "linear", "--repeats", 1, "--workers", 1)
    plast(*classify)
    plast("run", "images", "project", "--catalog", "catalog.csv")
    assert shows_predictions()
    shutil.copy("images/YP2_GFP.png", "images/YP1_GFP.png")
    plast("run", "images", "project")
    assert not shows_predictions()
    plast(*classify)
    Path("other.csv").write_text("protein,compartment\nP1,bud\n")
    plast("run", "images", "project", "--catalog", "other.csv")
    assert not shows_predictions()


def test_masks_exported_beside_the_images_are_no_input(tiny, plast):
    Project.run("images", "project")
    plast("export", "project", "masks", "images")
    assert Project.run("images", "project").measured == 0


def test_a_remembered_list_outlives_its_file_and_can_be_cleared(tiny, plast):
    Path("skip.txt").write_text("YP8\n")
    plast("run", "images", "project", "--exclude", "skip.txt")
    Path("skip.txt").unlink()
    assert "copy of it is used" in plast("run", "images", "project").err
    assert len(tiny.profiles()) == 7
    plast("run", "images", "project", "--exclude", "")
    assert len(tiny.profiles()) == 8


def test_every_remembered_option_can_be_cleared(tiny, plast):
    from napari_plast import Settings

    options = {
        "pattern": "{protein}_{channel}.png", "channel": "signal=GFP", "control": "YP1", "z": "max",
        "time": 1, "axes": "ZYX", "segmenter": "network", "features": "plast", "profile": "mean",
        "condition": "treated",
    }  # fmt: skip
    plast("run", "images", "project", *(f"--{name}={value}" for name, value in options.items()))
    assert tiny.conditions == ["treated"]
    plast("run", "images", "project", *(f"--forget={n}" for n in (*options, "diameter", "catalog")))
    assert (tiny.settings, tiny.conditions, tiny.catalog.members) == (Settings(), [], {})
    assert "no option" in plast("run", "images", "project", "--forget", "it", status=1).err


def test_settings_that_only_profiles_use_measure_nothing(tiny):
    before = Project.run("images", "project").profiles()
    for changes in ({"features": {"profile_shape": True}}, {"profiles": {"scaling": "standard"}}):
        project = Project.run("images", "project", changes)
        assert project.measured == 0
        assert not project.profiles().equals(before)
        before = project.profiles()


def test_an_added_feature_set_does_not_measure_the_others_again(tiny, monkeypatch):
    from napari_plast.features import measure
    from napari_plast.features.columns import CHEN

    Project.run("images", "project")
    monkeypatch.setattr(measure, "PLAST_FAMILIES", None)
    project = Project.run("images", "project", {"features": {"set": "both"}})
    assert set(project.fields()["error"]) == {""}
    assert set(CHEN) < set(project.cells())


def test_opening_a_project_measures_nothing(tiny, monkeypatch):
    view = tiny.view_field("YP1")
    tiny.save_outlines(view, view.outlines)
    with monkeypatch.context() as patch:
        patch.delattr("napari_plast.project.pipeline.field.process_images")
        project = Project("project")
    assert project.fields()["corrected"][0]


def test_a_run_leaves_opencvs_threads_as_they_were(tiny):
    import cv2

    before = cv2.getNumThreads()
    cv2.setNumThreads(3)
    try:
        assert Project.run("images", "project", {"quality": {"drop_edge": False}}).measured
        assert cv2.getNumThreads() == 3
    finally:
        cv2.setNumThreads(before)


# Windows and macOS are stood in for by mocks.


def test_a_name_that_the_terminal_cannot_show_is_still_written(tmp_path, monkeypatch):
    from napari_plast.cli import main

    monkeypatch.chdir(tmp_path)
    write_features("table.csv", ["A", "B", "ste12Δ"])
    Project.import_table("table.csv", "project")
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "cp1252"))
    with pytest.raises(SystemExit, match="0"):
        main(["search", "project", "A", "--out", "out.csv"])
    assert "ste12Δ" in Path("out.csv").read_text("utf-8")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_latin_1_file_name_is_run(tiny, plast):
    for path in Path("images").glob("YP1_*"):
        path.rename(os.fsdecode(os.fsencode(path).replace(b"YP1", b"S\xf8ren")))
    assert "8 of 8 fields measured" in plast("run", "images", "project", "--out", "out.csv").err
    assert len(pd.read_csv("out.csv")) == 8


def test_kernels_compile_with_nowhere_to_cache_them():
    script = (
        "from numba.core import caching; caching.CacheImpl._locator_classes = []\n"
        "import napari_plast.imaging.steps, napari_plast.features.measure"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


@pytest.fixture
def two_folders(tiny, plast):
    """The project with its images as untreated, and a copy of half of them as drug."""
    shutil.copytree("images", "drug", ignore=shutil.ignore_patterns("YP[5-8]_*"))
    plast("run", "images", "project", "--condition", "untreated")
    plast("run", "drug", "project", "--condition", "drug", "--add")
    return tiny


def count_fields(project):
    return project.fields().query("cells > 0")["condition"].value_counts().to_dict()


def test_replacing_or_dropping_one_folder_leaves_the_others(two_folders, plast):
    for path in Path("drug").glob("YP[234]_*"):
        path.unlink()
    assert "--add" not in plast("run", "drug", "project", status=1).err
    plast("run", "drug", "project", "--replace")
    assert count_fields(two_folders) == {"untreated": 8, "drug": 1}
    plast("run", "drug", "project", "--drop", "images")
    assert count_fields(two_folders) == {"drug": 1}


def test_a_folder_that_is_away_is_not_lost_to_new_settings(two_folders, plast):
    shutil.move("drug", "away")
    assert "earlier results" in plast("run", "images", "project", "--diameter", 22, status=1).err
    assert count_fields(two_folders) == {"untreated": 8, "drug": 4}


def test_the_next_experiment_in_the_same_folder_is_not_taken_for_the_last(two_folders, plast):
    for path in Path("drug").iterdir():
        shutil.copy(f"images/YP{int(path.name[2]) + 4}{path.name[3:]}", path)
        with path.open("ab") as file:
            file.write(b"\0")
    plast("run", "drug", "project", "--condition", "heat", "--add", status=1)
    assert count_fields(two_folders) == {"untreated": 8, "drug": 4}


@pytest.mark.parametrize(
    ("first", "second", "conditions"),
    [
        ("dry", "wet", ["dry", "wet"]),
        ("dry/images", "wet/images", ["dry", "wet"]),
        ("data", "drug", ["", "drug"]),
        ("rep1", "rep2", []),
    ],
)
def test_an_added_folder_of_the_same_strains_is_not_pooled(tiny, first, second, conditions):
    Path(first).parent.mkdir(exist_ok=True)
    tiny.relocate(shutil.move("images", first))
    shutil.copytree(first, second, ignore=shutil.ignore_patterns("YP[2-8]_*"))
    assert Project.run(second, "project", add=True).conditions == conditions
    assert Project.run(first, "project").conditions == conditions


def test_a_folders_condition_is_not_given_to_the_folders_beside_it(tiny):
    Path("both").mkdir()
    shutil.copytree("images", "both/drug", ignore=shutil.ignore_patterns("YP[2-8]_*"))
    Project.run(shutil.move("images", "both/mock"), "project", condition="mock")
    assert set(Project.dry_run("both", "project")["condition"]) == {"drug", "mock"}


def test_an_added_table_of_the_same_strains_needs_a_condition(tmp_path, plast, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("a.csv", "drug.csv"):
        write_features(name, list("ABCD"))
    plast("import", "a.csv", "project")
    assert "--condition" in plast("import", "drug.csv", "project", "--add", status=1).err
    plast("import", "drug.csv", "project", "--add", "--condition", "")
    assert list(Project("project").cells()["protein"]) == list("AABBCCDD")


def test_images_saved_over_the_projects_replace_its_results_only_if_asked(tiny, plast, snapshot):
    from PIL import Image

    def save_again(change):
        for path in Path("images").glob("YP[1-5]_*"):
            with Image.open(path) as image:
                change(image.copy()).save(path, compress_level=1)

    save_again(lambda image: image)
    plast("run", "images", "project")
    save_again(lambda image: image.rotate(180))
    before = snapshot(tiny.path)
    assert "now hold other images" in plast("run", "images", "project", status=1).err
    assert snapshot(tiny.path) == before
    assert Project.run("images", "project", replace=True).measured >= 5


def test_names_typed_for_one_experiment_do_not_label_the_next(tiny, plast):
    Project.run("images", "project", {"input": {"renamed": {"YP1": ["SEC7", ""]}}})
    shutil.copytree("images", "next", ignore=shutil.ignore_patterns("YP[2-8]_*"))
    plast("run", "next", "project", "--replace")
    assert list(Project("project").fields()["protein"]) == ["YP1"]


def test_a_whole_condition_is_not_dropped_unasked(tiny, plast):
    Path("both").mkdir()
    move_proteins([1, 2, 3, 4], "both/untreated")
    move_proteins([5, 6, 7, 8], "both/drug")
    pattern = ("--pattern", "{condition}/{protein}_{channel}.png")
    plast("run", "both", "project", *pattern)
    shutil.rmtree("both/drug")
    assert "lacks 4" in plast("run", "both", "project", status=1).err


def test_two_manifests_of_one_folder_are_two_conditions_spelt_alike(tiny, plast):
    header, *rows = Path("manifest.csv").read_text().splitlines()
    Path("drug.csv").write_text("\n".join([f"{header},condition", f"yp1{rows[7][3:]},60min"]))
    Path("manifest.csv").write_text("\n".join([header, *rows[:7]]))
    plast("run", "manifest.csv", "project")
    plast("run", "drug.csv", "project", "--add", "--condition", "rapa ")
    assert list(tiny.search("yp1 [RAPA 60min]")["condition"]) == [""] * 7
    assert list(tiny.cells("yp1 [rapa 60min]")["protein"].unique()) == ["YP1"]


def test_manifests_of_two_genotypes_are_not_pooled(tiny, plast):
    table = pd.read_csv("manifest.csv").assign(condition="DMSO")
    table[:7].assign(genotype="WT", replicate=1).to_csv("manifest.csv", index=False)
    added = table[7:].assign(protein=table["protein"][0], Genotype="atg1Δ", replicate=2)
    added.to_csv("more.csv", index=False)
    plast("run", "manifest.csv", "project")
    assert "differ in genotype" in plast("run", "more.csv", "project", "--add", status=1).err
    plast("run", "more.csv", "project", "--add", "--condition", "atg1Δ")
    assert set(tiny.cells()["condition"]) == {"DMSO", "atg1Δ DMSO"}


@pytest.mark.parametrize(("dose", "status"), [("0,50", 0), ("5", 1)])
def test_tables_of_two_doses_are_not_pooled(tmp_path, plast, monkeypatch, dose, status):
    monkeypatch.chdir(tmp_path)
    for name, own in (("a.csv", "0.5"), ("bb.csv", dose)):
        write_features(name, list("ABCD"))
        pd.read_csv(name).assign(replicate=name, dose=own).to_csv(name, index=False)
    plast("import", "a.csv", "project")
    said = plast("import", "bb.csv", "project", "--add", status=status).err
    assert ("differ in dose" in said) == bool(status)


@pytest.mark.parametrize("more", [[], ["--add"]])
def test_a_table_saved_over_another_does_not_take_its_conditions_place(
    tmp_path, plast, monkeypatch, more
):
    monkeypatch.chdir(tmp_path)
    write_features("Cells.csv", list("ABCD"))
    plast("import", "Cells.csv", "project", "--condition", "DSMO")
    plast("import", "Cells.csv", "project", "--condition", "DMSO", *more)
    before = Project("project").cells()
    assert set(before["condition"]) == {"DMSO"}
    (pd.read_csv("Cells.csv", index_col=0) + 1).to_csv("Cells.csv")
    again = "import", "Cells.csv", "project", "--condition", "rapa", *more
    assert "under another name" in plast(*again, status=1).err
    assert Project("project").cells().equals(before)


def test_a_table_imported_again_replaces_only_its_own_rows(tmp_path, plast, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_features("a.csv", list("ABCD"))
    write_features("bb.csv", list("abcd"))
    plast("import", "a.csv", "project", "--condition", "untreated")
    plast("import", "bb.csv", "project", "--condition", "drug", "--add")
    for more in ([], ["--add"]):
        (pd.read_csv("bb.csv", index_col=0) + 1).to_csv("bb.csv")
        plast("import", "bb.csv", "project", "--condition", "drug", *more)
        cells = Project("project").cells()
        assert list(cells["protein"]) == list("AABBCCDD")
        assert np.allclose(cells.query("condition == 'drug'")["a"], pd.read_csv("bb.csv")["a"])
