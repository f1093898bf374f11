import shutil
from pathlib import Path

import pytest
from hypothesis import settings

from napari_plast import Project, ScreenDesign, simulate_screen
from napari_plast.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")

SMALL = {"shape": (200, 208), "cells": 7, "mixed": 0, "expression": (500, 5000)}


@pytest.fixture(scope="session")
def real_data():
    """The folder of real images and tables, which is not distributed with the project."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real data folder, ../shared/data, is absent")
    return folder


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setattr("pooch.os_cache", lambda name: tmp_path / "cache" / name)
    monkeypatch.setattr(
        "napari_plast.io.outputs.user_cache_path", lambda name: tmp_path / "cache" / name
    )


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """A folder with a simulated screen of 12 proteins in 3 compartments, and its project."""
    folder = tmp_path_factory.mktemp("finished")
    compartments = ("nucleus", "mitochondrion", "cell periphery")
    simulate_screen(
        folder / "screen", ScreenDesign(proteins=12, compartments=compartments, **SMALL)
    )
    Project.run(folder / "screen/images", folder / "project", catalog=folder / "screen/catalog.csv")
    return folder


@pytest.fixture
def project(finished, tmp_path):
    """A copy of that project and its screen, free to change."""
    shutil.copytree(finished, tmp_path, dirs_exist_ok=True)
    return Project(tmp_path / "project")


@pytest.fixture(scope="session")
def wt2(real_data, tmp_path_factory):
    project = Project.import_table(
        real_data / "yeast-profiles/WT2_averaged_features.txt",
        tmp_path_factory.mktemp("wt2"),
        real_data / "annotations/SGD_features.tab.gz",
    )
    project.set_catalog(real_data / "annotations/allOrfData.txt")
    return project


@pytest.fixture
def plast(capsys):
    """Run a command, check its exit status, and give what it printed as ``out`` and ``err``."""

    def run(*arguments, status=0):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main(list(map(str, arguments)))
        printed = capsys.readouterr()
        assert stop.value.code == status, printed.err
        return printed

    return run
