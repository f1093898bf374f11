import numpy as np
import pytest
import tifffile

from napari_plast import Project, ScreenDesign, simulate_screen
from napari_plast.gui.panel_dialog import PanelDialog
from napari_plast.simulation.design import FieldDesign
from napari_plast.simulation.field import MARKER, simulate_field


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

    marked.press(panel, "Figure of cells…")
    dialog = panel.findChild(PanelDialog)
    marked.qtbot.waitUntil(dialog.save.isEnabled, timeout=60_000)
    assert all(picture.spots["signal"] for picture in dialog.draft.rows[0].pictures)
    dialog.reject()

    marked.raise_panel(marked.explore.where)
    assert not len(marked.layer("spots").data)
    assert not marked.faults


def test_a_marker_is_shown_answered_and_plotted_cell_by_cell(marked):
    panel = marked.explore.marker
    marked.raise_panel(panel)
    assert marked.layer("marker_mCherry").colormap.name == "magenta"
    assert list(panel.table.value()["answer"]) == ["yes", "no"]

    cells = marked.bench.project.cells("SIM001").query("reason == ''")
    ranked = cells.sort_values("colocalization")
    assert panel.shown.title.endswith(f"cell {ranked['cell'].iloc[len(ranked) // 2]}")

    cell = ranked.iloc[0]
    marked.drag((cell["y"], cell["x"]), role="signal")
    dots = np.asarray(panel.axes.collections[0].get_offsets())
    assert len(dots) == cell["area"]
    assert np.corrcoef(dots.T)[0, 1] == pytest.approx(cell["pearson"], abs=1e-4)

    marked.choose(panel.shows, "peroxisome")
    assert Project(marked.bench.folder).settings.markers.shows == {"mCherry": "peroxisome"}
    assert panel.shows.currentText() == "peroxisome"

    shifts = {"marker_mcherry": (1, 2)}
    leak = {"into_marker": {"mCherry": 0.1}}
    marked.bench.change_settings({"markers": leak, "alignment": {"shifts": shifts}})
    marked.type(marked.pipeline.opening.channels.names["mCherry"], "Pex3")
    assert "marker_Pex3" in marked.bench.screen.fields[0].sources
    marked.type(marked.pipeline.opening.channels.names["mCherry"], "Pex14")
    assert [c.key for c in marked.bench.screen.fields[0].channels if c.role == "marker"] == [
        "marker_Pex14"
    ]
    known = marked.bench.settings.markers
    assert (known.shows, known.into_marker) == ({"Pex14": "peroxisome"}, {"Pex14": 0.1})
    assert marked.bench.settings.alignment.shifts == {"marker_pex14": (1, 2)}
    assert not marked.faults


def list_tabs(window):
    docks = (dock for dock in window.bench.docks if dock.has_tabs)
    return [
        d.tabs.tabText(n) for d in docks for n in range(d.tabs.count()) if d.tabs.isTabVisible(n)
    ]


def run_foci(folder, frames, cells):
    """Run a protein in foci on a marker, with so many frames in each of the named positions."""
    design = FieldDesign(shape=(128, 128), cells=cells, diameter=26, marker="peroxisome")
    (folder / "images").mkdir()
    for seed, (name, count) in enumerate(frames.items()):
        planes = simulate_field("peroxisome", seed, design).images.planes
        for key, word in {"signal": "GFP", "cell": "DIC", MARKER: "mCherry"}.items():
            if key != MARKER or cells > 1:
                pixels = np.array([planes[key]] * count, np.uint16)
                path = folder / f"images/PEX3_{name}_{word}.tif"
                tifffile.imwrite(path, pixels, imagej=True, metadata={"axes": "TYX"})
    settings = {"segmentation": {"diameter": 26}}
    return Project.run(folder / "images", folder / "project", settings, workers=1).path


@pytest.mark.parametrize(
    ("drug_frames", "front", "under_more"),
    [(2, "Over time", "Did it move?"), (1, "Did it move?", "Over time")],
)
def test_one_protein_has_at_most_seven_tabs(window, tmp_path, drug_frames, front, under_more):
    window.open(run_foci(tmp_path, {"untreated": 2, "drug": drug_frames}, 5))
    questions = {"Where is it?", "On the marker?", "How many foci?", front}
    assert set(list_tabs(window)) == {"Images", "Steps", "Outlines", *questions}
    assert window.explore.tabs.tabText(window.explore.tabs.currentIndex()) == front
    window.use_menu(window.explore.others, under_more)
    assert under_more in list_tabs(window)


def test_one_cell_opens_on_its_foci_since_it_is_too_few_to_locate(window, tmp_path):
    window.open(run_foci(tmp_path, {"untreated": 1}, 1))
    assert window.explore.tabs.tabText(window.explore.tabs.currentIndex()) == "How many foci?"
