"""Plain counts are of the images as they were taken, so they say where those differ."""

import numpy as np
import pytest
import tifffile
from scipy import ndimage

from napari_plast import Project
from napari_plast.report.class_plots import plan_shares
from napari_plast.report.marker_plots import plan_spot_counts

Y, X = np.indices((160, 160))
DOWN, RIGHT = Y % 40 - 20, X % 40 - 20
INSIDE = np.hypot(DOWN, RIGHT) < 12
CELLS = 300 * INSIDE + 1100 * np.exp(-(DOWN**2 + RIGHT**2) / 3) * (X < 120)
LIGHT = {
    "control": CELLS,
    "same": CELLS,
    "dim": CELLS / 10,
    "less": CELLS / 1.7,
    "soft": ndimage.gaussian_filter(CELLS, 2.5),
}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("unlike"), np.random.default_rng(0)
    tifffile.imwrite(folder / "mask.tif", ((1 + Y // 40 * 4 + X // 40) * INSIDE).astype(np.uint16))
    for name, light in LIGHT.items():
        tifffile.imwrite(folder / f"{name}.tif", rng.poisson(light + 400).astype(np.uint16))
    rows = ["protein,condition,signal,mask", *(f"P,{name},{name}.tif,mask.tif" for name in LIGHT)]
    (folder / "manifest.csv").write_text("\n".join(rows))
    settings = {"segmentation": {"diameter": 24}}
    return Project.run(folder / "manifest.csv", folder / "project", settings, workers=1)


def list_marked(plot):
    labels = (one.get_text() for one in plot.make_figure().axes[0].get_yticklabels())
    return [label for label in labels if "†" in label]


def test_spots_that_imaging_took_are_marked(project):
    counts = project.spots.counts()
    notes = counts.set_index("condition")["note"]
    assert notes[["control", "same"]].tolist() == ["", ""]
    assert notes["dim"].startswith("not comparable with P [control]")
    assert ["noise" in notes["dim"], "focus" in notes["soft"]] == [True, True]
    assert list_marked(plan_spot_counts(counts, "signal")) == [
        "† P [dim]",
        "† P [less]",
        "† P [soft]",
    ]


def test_so_are_the_bars_of_taught_classes_unless_only_somewhat_dimmer(project):
    cells = project.cells("P [control]")
    names = np.where(cells["x"] < 120, "spot", "plain")
    project.teaching.teach(cells[["field", "cell"]].assign(**{"class": names}))
    plot = plan_shares(project.teaching.shares(), project.teaching.classes)
    assert list_marked(plot) == ["† P [dim]", "† P [soft]"]
