import numpy as np
import pytest

from napari_plast import Project, ScreenDesign, simulate_screen


@pytest.fixture
def marked(window, tmp_path):
    design = ScreenDesign(
        proteins=2, compartments=("peroxisome", "nucleus"), marker="peroxisome", mixed=0,
        shape=(160, 160), cells=7, diameter=26, expression=(1000, 2000),
    )  # fmt: skip
    simulate_screen(tmp_path / "made", design)
    settings = {"segmentation": {"diameter": 26}}
    Project.run(tmp_path / "made/images", tmp_path / "project", settings, workers=1)
    window.open(tmp_path / "project")
    return window


def test_spots_are_ringed_tuned_and_corrected(marked):
    panel, project = marked.explore.spots, marked.bench.project
    marked.raise_panel(panel)
    stored = project.spots.table("SIM001")[["y", "x"]].to_numpy()
    assert marked.layer("spots").data == pytest.approx(stored, abs=0.01)
    assert not panel.apply.isEnabled()

    panel.sliders["threshold"].setValue(panel.sliders["threshold"].maximum())
    marked.settle()
    assert len(marked.layer("spots").data) < len(stored)
    assert panel.apply.isEnabled()
    marked.press(panel, "Reset")

    marked.press(panel, "Add or remove")
    marked.drag(stored[0], role="spots")
    assert marked.layer("spots").data == pytest.approx(stored[1:], abs=0.01)
    assert len(project.spots.table("SIM001")) == len(stored) - 1
    marked.press(panel, "Undo")
    assert len(marked.layer("spots").data) == len(project.spots.table("SIM001")) == len(stored)

    marked.raise_panel(marked.explore.where)
    assert not len(marked.layer("spots").data)
    assert not marked.faults


def test_a_marker_is_shown_answered_and_plotted_cell_by_cell(marked):
    panel = marked.explore.marker
    marked.raise_panel(panel)
    assert marked.layer("marker_mCherry").colormap.name == "magenta"
    assert list(panel.table.value()["answer"]) == ["yes", "no"]

    cell = marked.bench.project.cells("SIM001").query("reason == ''").iloc[0]
    marked.drag((cell["y"], cell["x"]), role="signal")
    dots = np.asarray(panel.axes.collections[0].get_offsets())
    assert len(dots) == cell["area"]
    assert np.corrcoef(dots.T)[0, 1] == pytest.approx(cell["pearson"], abs=1e-4)

    marked.choose(panel.shows, "peroxisome")
    assert Project(marked.bench.folder).settings.markers.shows == {"mCherry": "peroxisome"}
    assert panel.shows.currentText() == "peroxisome"
    assert not marked.faults
