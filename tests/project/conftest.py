import shutil
from dataclasses import replace

import numpy as np
import pytest

from napari_plast import Project, ScreenDesign, simulate_screen

SIZED = {"segmentation": {"diameter": 24}}


@pytest.fixture(scope="session")
def tiny_screen(tmp_path_factory):
    """Eight small fields, named like ``YP1_GFP.png``, with a manifest and a catalog."""
    folder = tmp_path_factory.mktemp("tiny")
    design = ScreenDesign(
        proteins=8, compartments=("nucleus", "cell periphery"), shape=(112, 112), cells=3,
        mixed=0, expression=(2000, 5000), diameter=24,
    )  # fmt: skip
    simulate_screen(folder / "made", design)
    (images := folder / "work/images").mkdir(parents=True)
    for path in folder.glob("made/images/*"):
        shutil.copy(path, images / f"YP{path.name[5]}_{path.name.rpartition('_')[2]}")
    catalog = (folder / "made/catalog.csv").read_text().replace("SIM00", "YP")
    (folder / "work/catalog.csv").write_text(catalog)
    rows = (
        f"YP{n},images/YP{n}_GFP.png,images/YP{n}_DIC.png,images/YP{n}_DAPI.png"
        for n in range(1, 9)
    )
    (folder / "work/manifest.csv").write_text("\n".join(["protein,signal,cell,nucleus", *rows]))
    Project.run(images, folder / "work/project", SIZED, catalog=folder / "work/catalog.csv")
    return folder / "work"


@pytest.fixture
def tiny(tiny_screen, tmp_path, monkeypatch):
    """The project of a copy of those, which is the working folder."""
    shutil.copytree(tiny_screen, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return Project("project")


@pytest.fixture
def delete_cell():
    """Delete a field's first kept cell, and give the bodies that are left."""

    def delete(project, field="YP1"):
        view = project.view_field(field)
        bodies = view.outlines.bodies
        bodies = np.where(bodies == view.cells.table.kept[0], 0, bodies)
        project.correct(field, replace(view.outlines, bodies=bodies))
        return bodies

    return delete


@pytest.fixture
def snapshot():
    """Give the content of a folder's files, but for locks."""
    return lambda folder: {
        path: path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file() and path.suffix != ".lock" and path.name != ".lock"
    }
