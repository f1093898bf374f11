"""Release 0.2.0 wrote format-2.zip, with its own answers in ``expected``. It is never made again.

The images are simulated. ``project`` has the folder ``monday``, with a plate map, and a manifest in
``tuesday`` that was added to it. ``signal-only`` has five of their signals, and ``imported``
was made from a table.
"""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
from filelock import FileLock

from napari_plast import PlastError, Project

PROJECTS = ("project", "signal-only", "imported")
# A02 and A05 are Z-stacks. In A05 a bright speck made the release take a plane out of focus.
DRAWN = {
    "bodies": ("A01", "A02", "A05", "A06", "tuesday/image1"),
    "nuclei": ("A03", "A05"),
}
# The images' time when the release read them, which a zip file does not keep exactly.
MODIFIED = 1_700_000_000
SAMPLE = ["protein", "condition"]


@pytest.fixture(autouse=True)
def lab(tmp_path, monkeypatch):
    with zipfile.ZipFile(Path(__file__).with_name("format-2.zip")) as archive:
        archive.extractall(lab := tmp_path / "lab")
    for path in lab.rglob("*"):
        os.utime(path, (MODIFIED, MODIFIED))
    monkeypatch.chdir(lab)
    return lab


def read_expected(name):
    return pd.read_csv(f"expected/{name}.csv")


def assert_same(found, name, columns=None):
    """Tables may gain columns. Both pass through CSV, so that their types are alike."""
    expected = read_expected(name)
    # The time of a correction is shown in the reader's zone.
    columns = columns or [column for column in expected if column != "time"]
    found[columns].to_csv("../found.csv", index=False)
    pd.testing.assert_frame_equal(
        pd.read_csv("../found.csv"), expected[columns], rtol=1e-4, atol=1e-6, check_dtype=False
    )


def assert_stored_answers(project, name):
    """What the project answers from its database alone."""
    for table in ("cells", "fields", "profiles"):
        assert_same(getattr(project, table)(), f"{name}/{table}")
    assert_same(project.proteins(), f"{name}/proteins", [*SAMPLE, "cells", "agreement", "dim"])
    assert_same(project.search("RIM1 [drug]"), f"{name}/search", [*SAMPLE, "dissimilarity"])
    if name == "signal-only":
        return
    assert_same(project.map(), f"{name}/map")
    compared = project.compare("nuclear_ratio" if name == "project" else "Cells_f0")
    assert_same(compared, f"{name}/compare", [*SAMPLE, "cells", "replicates", "mean"])
    if name == "project":
        assert_same(project.compare("area_um2"), "project/areas", [*SAMPLE, "cells", "mean"])
        assert_same(project.locate(), "project/locate", [*SAMPLE, "compartment", "call", "cells"])
        assert_same(project.predictions(), "project/predictions")
        assert_same(project.corrections(), "project/corrections")
        assert project.notes == ()


def assert_same_masks(project):
    project.export("masks", "../masks", overwrite=True)
    expected = Path("expected/project/masks")
    for path in expected.rglob("*.tif"):
        found = tifffile.imread(Path("../masks", path.relative_to(expected)))
        assert np.array_equal(found, tifffile.imread(path))


def assert_work_is_kept(project):
    """All that the user drew, decided or entered, which no run may change."""
    fields = project.fields()
    about = ["field", *SAMPLE, "well", "replicate", "medium", "OD", "dose", "corrected", "checked"]
    assert_same(fields, "project/fields", about)
    assert_same(project.corrections(), "project/corrections")
    history = pd.concat([project.history(field).assign(field=field) for field in fields["field"]])
    assert_same(history, "project/history")
    assert project.settings.profiles.method == "mean"
    members = project.catalog.members
    assert set(members["nucleus"]) == {"NUC1", "NUC2", "NUC3", "NUC4"}
    assert set(members["cell periphery"]) == {"RIM1", "RIM2", "RIM3", "RIM4", "PMA1"}
    assert_outlines_are_kept(project)

    places = ["y", "x"]
    found, expected = (
        cells.query("reason == 'excluded by the user'")
        for cells in (project.cells(), read_expected("project/cells"))
    )
    assert list(found["field"]) == list(expected["field"])
    assert found[places].to_numpy() == pytest.approx(expected[places].to_numpy(), abs=4)

    # Monday's files say 0.2 µm, and Tuesday's nothing. Theirs and that of NUC3 were entered.
    areas = project.comparison("area_um2").cells.merge(project.cells(), on=["field", "cell"])
    entered = np.where(areas["field"] == "A03", 0.25, 0.2)
    assert list(areas["value"] / areas["area"]) == pytest.approx(entered**2)
    assert areas["field"].nunique() == len(fields)


def assert_outlines_are_kept(project):
    listed = json.loads(Path("expected/project/outlines.json").read_text())
    with np.load("expected/project/outlines.npz") as expected:
        for part, fields in DRAWN.items():
            for field in fields:
                outlines = project.view_field(field).outlines
                assert np.array_equal(getattr(outlines, part), expected[f"{field} {part}"]), field
                if part == "bodies":
                    assert outlines.links == dict(listed[field]["links"])
                    assert outlines.by_hand == set(listed[field]["by_hand"])


def assert_whole(path):
    project = Project(path)
    assert_stored_answers(project, "project")
    assert_same_masks(project)
    assert_work_is_kept(project)


@pytest.mark.parametrize("name", PROJECTS)
def test_it_gives_the_answers_of_the_release(name):
    project = Project(name)
    assert_stored_answers(project, name)
    changes = project.changes("untreated", "drug").set_index("protein")
    expected = read_expected(f"{name}/changes").fillna("").set_index("protein")
    assert dict(changes["call"]) == dict(expected["call"])
    if name != "imported":
        assert list(changes.loc["RIM1", ["from", "to"]]) == ["cell periphery", "nucleus"]
        assert_same(project.locate(), f"{name}/locate", [*SAMPLE, "compartment"])


@pytest.mark.parametrize("source", ["monday", "tuesday/manifest.csv"])
def test_its_work_is_kept_through_a_run_of_either_folder(source):
    assert_whole("project")
    assert_work_is_kept(Project.run(source, "project", workers=1))
    assert Project.run(source, "project", workers=1).measured == 0


def test_its_work_is_kept_when_all_is_outlined_anew():
    project = Project.run("monday", "project", {"segmentation": {"diameter": 24}}, workers=1)
    assert project.measured >= 9
    assert_work_is_kept(project)


def test_its_work_is_kept_without_the_database():
    Path("project/results.sqlite").unlink()
    assert_work_is_kept(Project.run("monday", "project", workers=1))


def test_it_can_be_corrected_and_taken_back_before_it_is_run_again(delete_cell):
    project = Project("project")
    before = project.profiles()
    delete_cell(project, "A02")
    assert list(before["protein"][(project.profiles() != before).any(axis=1)]) == ["NUC2"]
    project.restore("A02", 2)
    assert_outlines_are_kept(Project("project"))
    assert list(project.history("A02")["step"]) == [1, 2, 3, 4]


def test_a_correction_mixes_no_new_measurement_with_the_old_ones():
    project = Project("project")
    before, view = project.cells().set_index(["field", "cell"]), project.view_field("A09")
    reshaped, excluded = view.cells.table.kept[:2].tolist()
    bodies = view.outlines.bodies.copy()
    bodies[tuple(np.argwhere(bodies == reshaped)[0])] = 0
    project.correct("A09", replace(view.outlines, bodies=bodies, verdicts={excluded: False}))
    after = project.cells().set_index(["field", "cell"])
    edited = [("A09", reshaped), ("A09", excluded)]
    assert list(after["reason"][edited]) == ["awaiting a run", "excluded by the user"]
    pd.testing.assert_frame_equal(after.drop(edited), before.drop(edited))
    assert "changed in A09 do not count yet" in project.notes[0]
    project.restore("A09", 0)
    pd.testing.assert_frame_equal(project.cells().set_index(["field", "cell"]), before)
    project.restore("A09", 1)
    again = Project.run("monday", "project", workers=1)
    assert "awaiting a run" not in set(again.cells()["reason"])
    assert again.notes == ()


def test_the_signals_can_be_run_again_and_the_table_added_to():
    again = Project.run("signals.csv", "signal-only", workers=1)
    assert_same(again.fields(), "signal-only/fields", ["field", *SAMPLE, "done"])
    other = shutil.copy("table.csv", "other.csv")
    added = Project.import_table(other, "imported", condition="again", add=True)
    assert len(added.cells()) == 2 * len(read_expected("imported/cells"))
    assert set(added.catalog.members) == {"nucleus", "cell periphery"}


def test_it_opens_while_its_images_are_away():
    for folder in ("monday", "tuesday"):
        shutil.move(folder, f"../{folder}")
    for name in PROJECTS:
        assert_stored_answers(Project(name), name)
    assert_same_masks(Project("project"))
    for folder in ("monday", "tuesday"):
        shutil.move(f"../{folder}", folder)
    assert_whole("project")
    assert_work_is_kept(Project.run("monday", "project", workers=1))


def test_it_follows_a_copy_that_gave_the_images_new_times(lab, monkeypatch):
    copy = shutil.copytree(lab, lab.with_name("copy"), copy_function=shutil.copyfile)
    monkeypatch.chdir(copy)
    shutil.rmtree(lab)
    assert_whole("project")
    assert_work_is_kept(Project.run("monday", "project", workers=1))


def test_it_is_told_where_its_images_are_after_it_moved_alone(lab):
    path = shutil.move("project", lab.parent / "project")
    project = Project(path)
    assert_stored_answers(project, "project")
    for source in ("monday", "tuesday/manifest.csv"):
        project.relocate(source)
    assert_whole(path)
    assert_work_is_kept(Project.run("monday", path, workers=1))


def test_a_read_only_one_is_read_and_left_alone(lab, snapshot, monkeypatch, delete_cell):
    """An administrator may write anywhere, so taking a lock is refused in place of a write."""
    acquire = FileLock.acquire

    def refuse_in_lab(lock, *arguments, **options):
        if Path(lock.lock_file).resolve().is_relative_to(lab):
            raise PermissionError(13, "Permission denied")
        return acquire(lock, *arguments, **options)

    monkeypatch.setattr(FileLock, "acquire", refuse_in_lab)
    before = snapshot(lab)
    for name in PROJECTS:
        assert_stored_answers(Project(name), name)
    assert_whole("project")
    with pytest.raises(PlastError, match=r"read-only|Cannot write"):
        delete_cell(Project("project"), "A02")
    assert snapshot(lab) == before


@pytest.mark.skipif(not hasattr(os, "fork"), reason="the script forks")
def test_a_kill_at_any_step_of_opening_leaves_it_whole(lab):
    script = Path(__file__).with_name("kill_while_opening.py")
    subprocess.run([sys.executable, script, lab / "project"], check=True)
    copies = sorted(lab.glob("killed-*"))
    assert copies
    for copy in copies:
        project = Project(copy)
        assert_same(project.cells(), "project/cells")
        assert_same(project.profiles(), "project/profiles")
        assert_same(project.predictions(), "project/predictions")
        assert_work_is_kept(project)
