import shutil

import numpy as np
import pandas as pd
import pytest
import tifffile

from napari_plast import Project

SETTINGS = {"segmentation": {"diameter": 24, "organism": "animal"}}
RINGS = {"WT": 4, "mutant": 12}
"""Of the sixteen cells of each field, the first so many show a ring, and the others a dot."""


def write_screen(folder, seed=0, noise=10, haze=0, numbers=range(1, 17), rings=RINGS):
    """Two strains of three replicates, with a mask whose cells have these numbers.

    The mutant's background is brighter by ``haze``, and its noise grows with that.
    """
    folder.mkdir(exist_ok=True)
    rng, (y, x) = np.random.default_rng(seed), np.indices((170, 170)) - 5
    radius, place = np.hypot(y % 40 - 20, x % 40 - 20), (y // 40 * 4 + x // 40).clip(0, 15)
    rows = ["protein,replicate,field,signal,mask"]
    for strain, count in rings.items():
        for replicate in "123":
            size = radius / rng.uniform(0.9, 1.1, 16)[place]
            pattern = np.where(place < count, size > 9, size < 4) * rng.uniform(500, 900, 16)[place]
            name, image = f"{strain}{replicate}", 500 + (200 + pattern) * (size < 12)
            own = haze * (strain == "mutant")
            image = rng.normal(image + own, noise + own / 2)
            tifffile.imwrite(folder / f"{name}.tif", image.astype(np.float32))
            mask = np.array(numbers, np.uint16)[place] * (size < 12)
            tifffile.imwrite(folder / f"{name}_mask.tif", mask)
            rows.append(f"{strain},{replicate},{name},{name}.tif,{name}_mask.tif")
    (folder / "manifest.csv").write_text("\n".join(rows))
    return folder / "manifest.csv"


@pytest.fixture(scope="session")
def run_rings():
    """Write those images to a folder, and run them as its ``project``."""
    return lambda folder, settings=None, **options: Project.run(
        write_screen(folder, **options),
        folder / "project",
        SETTINGS | (settings or {}),
        replace=True,
        workers=1,
    )


@pytest.fixture(scope="session")
def finished_rings(tmp_path_factory, run_rings):
    return run_rings(tmp_path_factory.mktemp("rings")).path.parent


@pytest.fixture
def rings(finished_rings, tmp_path, monkeypatch):
    """A copy of that project in the working folder, with a table of six examples beside it."""
    shutil.copytree(finished_rings, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    fields = Project("project").fields()["field"]
    rows = [(f, 1, "ring") if n % 2 else (f, 16, "dot") for n, f in enumerate(fields)]
    pd.DataFrame(rows, columns=["field", "cell", "class"]).to_csv("examples.csv", index=False)
    return Project("project")


@pytest.fixture
def true_classes():
    """Give the right class of each row of a table of cells."""
    return lambda cells: list(np.where(cells["cell"] <= cells["protein"].map(RINGS), "ring", "dot"))
