import shutil
from pathlib import Path

import numpy as np
import pytest
import tifffile
from hypothesis import settings

from napari_plast import Project, ScreenDesign, simulate_screen
from napari_plast.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")

SMALL = {"shape": (200, 208), "cells": 7, "mixed": 0, "expression": (500, 5000)}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A file's tests share fixtures, and all windows the keyboard, so each stay in one process."""
    for item in items:
        group = "window" if item.path.parent.name == "gui" else item.path.stem
        item.add_marker(pytest.mark.xdist_group(group))


@pytest.fixture(scope="session")
def real_data():
    """The folder of real images and tables, which is not distributed with the project."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real data folder, ../shared/data, is absent")
    return folder


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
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
def finished_shuttling(tmp_path_factory):
    """One protein that a drug sends from the cytoplasm to the nucleus, in pixels of 0.1 µm.

    Each of two replicates has nine round cells. The nuclear ratio is 0.5 untreated, and else 4.
    """
    folder, rng = tmp_path_factory.mktemp("shuttling"), np.random.default_rng(0)
    y, x = np.indices((190, 190)) - 5
    radius = np.hypot(y % 60 - 30, x % 60 - 30)
    mask = np.where(radius < 15, y // 60 * 3 + x // 60 + 1, 0).astype(np.uint16)
    rows = ["protein,condition,replicate,well,signal,nucleus,mask"]
    for number, (condition, ratio) in enumerate([("untreated", 0.5), ("drug", 4)] * 2, 1):
        level = np.where(radius < 6, ratio, 1) * rng.uniform(900, 1100, 10)[mask] * (mask > 0)
        for name, image in (("gfp", level), ("dna", 2000 * (radius < 6))):
            noisy = rng.normal(200 + image, 10).astype(np.uint16)
            about = {"imagej": True, "resolution": (10, 10), "metadata": {"unit": "um"}}
            tifffile.imwrite(folder / f"{number}_{name}.tif", noisy, **about)
        tifffile.imwrite(folder / f"{number}_mask.tif", mask)
        files = ",".join(f"{number}_{name}.tif" for name in ("gfp", "dna", "mask"))
        rows.append(f"MSN2,{condition},{(number + 1) // 2},A0{number},{files}")
    (folder / "manifest.csv").write_text("\n".join(rows))
    Project.run(folder / "manifest.csv", folder / "project")
    return folder


@pytest.fixture
def shuttling(finished_shuttling, tmp_path):
    """A copy of that project and its images, free to change."""
    return Project(shutil.copytree(finished_shuttling, tmp_path / "shuttling") / "project")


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
