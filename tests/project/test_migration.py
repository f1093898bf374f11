"""The zip files were written by release 0.1.0, with what it exported. They are never made again."""

import json
import shutil
import sqlite3
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile

from napari_plast import PlastError, Project

FIELD = "SIM002_ver00-A-2000ms"


def unpack(name, folder):
    with zipfile.ZipFile(Path(__file__).with_name(name)) as archive:
        archive.extractall(folder)


@pytest.fixture
def old(tmp_path, monkeypatch):
    """A project with a correction, a catalog, names, predictions and an accepted review."""
    unpack("format-1-reviewed.zip", tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path / "project"


def assert_same_table(found, name, but=()):
    expected = pd.read_csv(f"expected/{name}.csv").drop(columns=list(but))
    pd.testing.assert_frame_equal(pd.read_csv(found)[expected.columns], expected, rtol=1e-4)


def assert_whole(plast):
    plast("search", "project", "ABC2", "--out", "out.csv")
    # The release also named compartments that were not assigned.
    assert_same_table("out.csv", "search", but=["compartment"])
    plast("map", "project", "--out", "out.csv")
    assert_same_table("out.csv", "map")
    for part in ("cells", "fields", "proteins"):
        plast("export", "project", part, "out.csv")
        assert_same_table("out.csv", part)
    plast("export", "project", "masks", "masks")
    for path in Path("expected/masks").iterdir():
        assert np.array_equal(tifffile.imread(path), tifffile.imread(f"masks/{path.name}"))
    project = Project("project")
    assert project.notes == ()
    assert project.queries().matched.labels()["SIM001"] == "nucleus"
    assert project.unreviewed().empty


def assert_corrected(project):
    view = project.view_field(FIELD)
    assert np.array_equal(view.outlines.bodies, tifffile.imread(f"expected/masks/{FIELD}_mask.tif"))
    assert list(view.cells.table.reason).count("excluded by the user") == 1


def test_it_opens_whole_and_keeps_its_correction_through_a_run(old, plast):
    assert_whole(plast)
    assert json.loads((old / "project.json").read_text())["plast_format"] == 3
    project = Project(old)
    assert_corrected(project)
    assert len(project.history(FIELD)) == 2
    again = Project.run("images", old)
    assert_corrected(again)
    assert "excluded by the user" in set(again.cells("SIM002")["reason"])
    assert again.queries().matched.labels()["SIM001"] == "nucleus"


def test_it_can_be_corrected_before_it_is_run_again(old, delete_cell):
    project = Project(old)
    first = project.cells("SIM003").query("reason == ''")["cell"].iloc[0]
    before = project.profiles()
    delete_cell(project, "SIM003_ver00-A-2000ms")
    assert first not in set(Project(old).cells("SIM003")["cell"])
    assert list(before["protein"][(project.profiles() != before).any(axis=1)]) == ["SIM003"]


def test_an_imported_project_opens_whole(old, plast):
    plast("search", "imported", "P0", "--out", "out.csv")
    assert_same_table("out.csv", "imported-search")
    plast("export", "imported", "cells", "out.csv")
    assert Path("out.csv").read_text() == Path("expected/imported-cells.csv").read_text()


def test_it_opens_while_its_images_are_away(old, plast):
    shutil.move("images", "away")
    assert_whole(plast)
    shutil.move("away", "images")
    assert_corrected(Project(old))


def test_its_correction_follows_renamed_images_without_the_database(old):
    (old / "results.sqlite").unlink()
    for path in Path("images").glob("SIM002*"):
        path.rename(str(path).replace("SIM002", "NEW2"))
    assert "excluded by the user" in set(Project.run("images", old).cells("NEW2")["reason"])


def test_a_read_only_one_is_read_and_left_alone(old, plast, snapshot, monkeypatch, delete_cell):
    from filelock import FileLock

    acquire = FileLock.acquire

    def refuse_in_project(lock, *arguments, **options):
        if Path(lock.lock_file).is_relative_to(old):
            raise PermissionError(13, "Permission denied")
        return acquire(lock, *arguments, **options)

    monkeypatch.setattr(FileLock, "acquire", refuse_in_project)
    before = snapshot(old)
    assert_whole(plast)
    assert_corrected(project := Project(old))
    with pytest.raises(PlastError, match="read-only"):
        delete_cell(project, FIELD)
    assert snapshot(old) == before


@pytest.mark.parametrize(
    "step",
    [
        "format_1.write_records",
        "migrations.move_file",
        "format_1_corrections._split",
        "format_1_corrections.move_file",
    ],
)
def test_a_migration_that_is_stopped_leaves_it_usable(old, plast, monkeypatch, step):
    def stop(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(f"napari_plast.project.store.{step}", stop)
        with pytest.raises(KeyboardInterrupt):
            Project(old)
    assert_whole(plast)
    assert_corrected(Project(old))


def test_its_interrupted_run_is_not_exported(old, plast):
    with sqlite3.connect(old / "results.sqlite") as db:
        db.execute("UPDATE facts SET value = NULL WHERE name = 'finished'")
    db.close()
    assert "did not finish" in plast("export", old, "cells", "out.csv", status=1).err
    assert "from the one before" in plast("search", old, "SIM001").err


def test_the_first_project_of_all_opens(tmp_path):
    unpack("format-1.zip", tmp_path)
    project = Project(tmp_path / "project")
    assert project.notes == ()
    assert project.settings.segmentation.diameter == 30
    assert project.search("ABC1")["protein"][0] == "SIM003"
    assert project.cells().shape[1] > 623
    assert list(project.fields()["corrected"]) == [True, False, False, False]
    again = Project.run(tmp_path / "images", project.path)
    assert "excluded by the user" in set(again.cells("SIM001")["reason"])


def test_its_outlines_are_not_laid_over_an_image_that_was_replaced(old):
    for path in Path("images").glob("SIM004*"):
        shutil.copy(path, str(path).replace("SIM004", "SIM003"))
    bodies = Project(old).view_field("SIM003_ver00-A-2000ms").outlines.bodies
    theirs = tifffile.imread("expected/masks/SIM004_ver00-A-2000ms_mask.tif")
    assert ((bodies > 0) == (theirs > 0)).mean() > 0.95


def test_a_correction_whose_adoption_was_stopped_is_adopted_once(old, monkeypatch):
    whole = Project(shutil.copytree(old, "whole"))

    def stop(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr("napari_plast.project.store.format_1_corrections.move_file", stop)
        with pytest.raises(KeyboardInterrupt):
            Project(old)
    project = Project(old)
    assert len(project.corrections()) == len(whole.corrections())
    assert project.cells().equals(whole.cells())
