import numpy as np
import pytest
import tifffile

from napari_plast import Project

Y, X = np.indices((120, 120))
INSIDE = np.hypot(Y % 40 - 20, X % 40 - 20) < 12
# A letter stands for an image, and is saved anew each time that it occurs.
SAMPLES = {"control": "abc", "repeated": "def", "copied": "ggh", "chained": ["i", "ij", "j"]}


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    folder = tmp_path_factory.mktemp("repeats")
    tifffile.imwrite(folder / "mask.tif", ((1 + Y // 40 * 3 + X // 40) * INSIDE).astype(np.uint16))
    rows = ["protein,condition,plate,well,replicate,signal,mask"]
    for condition, replicates in SAMPLES.items():
        for replicate, images in enumerate(replicates, 1):
            for image in images:
                light = 400 + INSIDE * (300 if condition == "control" else 600)
                pixels = np.random.default_rng(ord(image)).poisson(light).astype(np.uint16)
                tifffile.imwrite(folder / f"{len(rows)}.tif", pixels, description=str(len(rows)))
                rows.append(f"P,{condition},{condition},A01,{replicate},{len(rows)}.tif,mask.tif")
    (folder / "manifest.csv").write_text("\n".join(rows))
    settings = {"segmentation": {"diameter": 24}}
    project = Project.run(folder / "manifest.csv", folder / "project", settings, workers=1)
    return project.compare("brightness").set_index("condition")


def test_replicates_that_share_an_image_count_as_one(table):
    assert table.loc[["copied", "chained"], "replicates"].tolist() == [2, 1]
    assert table.loc["chained", "note"] == "no P: one replicate"
    assert "1 = 2 of P [copied]" in " ".join(table.attrs["notes"])


def test_replicates_that_share_only_the_name_of_a_well_stay_apart(table):
    assert table.loc["repeated", "replicates"] == 3
    assert table.loc["repeated", "p"] < 0.01
