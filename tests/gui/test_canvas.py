"""A field as it was recorded, and the user's own layers beside it."""

import shutil

import numpy as np
import pytest
import tifffile
from qtpy.QtGui import QOpenGLContext
from vispy.gloo.glir import GlirProgram

from benchmarks.walk import Walk
from napari_plast.gui.reader import find_reader
from napari_plast.gui.viewer.colours import choose_looks
from napari_plast.gui.viewer.planes import LazyPlanes
from napari_plast.project.demo import run_demo
from napari_plast.simulation.field import simulate_field


@pytest.fixture(scope="session")
def finished_demo(tmp_path_factory):
    return run_demo(tmp_path_factory.mktemp("demo"), lambda *_: None).path.parent


@pytest.fixture
def demo(finished_demo, tmp_path):
    return shutil.copytree(finished_demo, tmp_path / "demo")


def list_tabs(window):
    docks = [dock for dock in window.bench.docks if not dock.parentWidget().isHidden()]
    return [t.title for d in docks for n, t in enumerate(d.pages) if d.tabs.isTabVisible(n)]


def test_lazy_planes_are_indexed_as_an_array_is():
    whole, asked = np.arange(2 * 3 * 4 * 5).reshape(2, 3, 4, 5), []
    lazy = LazyPlanes(whole.shape, whole.dtype, lambda *at: asked.append(at) or whole[at])
    assert np.array_equal(lazy[1, 2], whole[1, 2])
    assert asked == [(1, 2)]
    for key in (np.s_[1], np.s_[:, 1:2], np.s_[0, :, 2], np.s_[:, 0, 1:3, 4], np.s_[1, 2, 3, 4]):
        assert np.array_equal(lazy[key], whole[key])


def test_a_channel_has_the_colour_of_its_dye_and_no_two_the_same():
    names = {"signal": "mCherry", "marker_a": "GFP", "marker_b": "RFP", "cell": "", "nucleus": ""}
    colours = {key: look["colormap"] for key, look in choose_looks(names).items()}
    assert (colours["signal"], colours["marker_a"], colours["cell"]) == ("magenta", "green", "gray")
    assert len(set(colours.values())) == len(names)


def test_stacks_movies_and_shifts_in_the_demo(window, demo):
    window.open(demo / "project")
    bench, viewer, corner = window.bench, window.viewer, window.bench.canvas.corner
    assert window.explore.stage.currentWidget() is window.explore.compare.page
    assert "Next, try" in window.explore.guide.text()
    assert {"On the marker?", "How many foci?"} <= set(list_tabs(window))

    window.raise_panel(opening := window.pipeline.opening)
    bench.show_field("Spots_drug_day1")
    window.settle()
    names = ["DIC (cells)", "DAPI (nuclei)", "mCherry (marker)", "GFP (protein)"]
    assert [layer.name for layer in viewer.layers[:4]] == names
    stack = tifffile.imread(demo / "images/Spots_drug_day1_GFP.tif")
    assert np.array_equal(stack_on_view(window), bench.on_view.view.prepared.raw.signal)
    viewer.dims.set_current_step(0, 5)
    assert np.array_equal(stack_on_view(window), stack[4])
    assert "Plane 5 of 5" in corner.text()
    dark = take_middle(window)
    viewer.theme = "light"
    assert np.array_equal(take_middle(window), dark)
    words, width = bench.canvas.scale_bar.choose_length()
    assert width == round(float(words.removesuffix(" µm")) / 0.16 * viewer.scene.camera.zoom)
    viewer.window.resize(1200, 640)
    window.settle()
    assert 224 * viewer.scene.camera.zoom == pytest.approx(min(viewer.canvas.size), rel=0.03)

    window.choose(opening.planes.menu, "Maximum projection")
    assert np.array_equal(stack_on_view(window), stack.max(axis=0))
    assert (bench.settings.read.z, "not run yet" in corner.text()) == ("max", True)
    window.choose(opening.planes.menu, "Each cell's sharpest plane")
    assert bench.on_view.id == "Spots_drug_day1"

    window.raise_panel(steps := window.pipeline.steps)
    window.press(steps, "2   Align the channels")
    window.choose(steps.shifts.channel, "DAPI (nuclei)")
    down, right = bench.on_view.view.prepared.shifts.nucleus
    for arrow in "→→↑":
        window.press(steps, arrow)
    assert bench.settings.alignment.shifts == {"nucleus": (down - 1, right + 2)}
    assert list(window.layer("preview step: nucleus").translate) == [down - 1, right + 2]
    window.press(steps, "Automatic")
    assert bench.settings.alignment.shifts == {}

    window.raise_panel(opening)
    bench.show_field("Pulse_drug_day1#frame0001")
    window.settle()
    assert (viewer.dims.current_step[0], opening.planes.isVisible()) == (1, False)
    viewer.dims.set_current_step(0, 4)
    movie = tifffile.imread(demo / "images/Pulse_drug_day1_GFP.tif")
    assert np.array_equal(stack_on_view(window), movie[4])
    assert "Frame 4, at 16 min" in corner.text()
    assert not window.layer("outlines").visible
    window.settle()
    assert (bench.on_view.id, window.layer("outlines").visible) == (
        "Pulse_drug_day1#frame0004",
        True,
    )
    assert np.array_equal(window.layer("outlines").data, bench.on_view.view.outlines.bodies)
    viewer.layers.clear()
    window.settle()
    assert len(viewer.layers) == 0
    assert not window.faults


def take_middle(window):
    picture = window.viewer.screenshot(flash=False)
    y, x = np.array(picture.shape[:2]) // 2
    return picture[y - 50 : y + 50, x - 50 : x + 50, :3]


def stack_on_view(window):
    return window.layer("signal").data[window.viewer.dims.current_step[0]]


def test_a_small_experiment_has_few_tabs_and_few_measures(window, shuttling):
    window.open(shuttling.path)
    assert list_tabs(window) == ["Images", "Steps", "Outlines", "Did it move?"]
    window.raise_panel(window.explore.compare)
    box = window.explore.compare.measure
    assert box.count() < 10 < len(shuttling.list_measures())
    window.type(box.lineEdit(), "SIGNAL IN SP")
    assert window.explore.compare.comparison.measure.name == "spot_share"
    window.type(box.lineEdit(), "nothing of the kind")
    assert box.currentText() == "Share of the signal in spots"
    window.use_menu(window.explore.others, "What is like it?")
    assert window.search.is_in_front


def test_a_lone_image_is_drawn_after_our_layers_have_gone(opened, shuttling, monkeypatch):
    """Mesa crashes on that if their shaders were deleted in another OpenGL context."""
    contexts, delete = [], GlirProgram.delete

    def note_context(program):
        contexts.append(QOpenGLContext.currentContext() is opened.canvas.native.context())
        delete(program)

    monkeypatch.setattr(GlirProgram, "delete", note_context)
    opened.viewer.add_image(np.random.default_rng(0).random((3, 50, 50)))
    opened.qtbot.wait(100)
    opened.viewer.window.main_menu.window().repaint()
    opened.bench.open(shuttling.path)
    assert set(contexts) == {True}
    opened.settle()


@pytest.mark.filterwarnings("ignore:Non-orthogonal slicing")
def test_rings_lie_on_the_cells_of_a_layer_that_is_turned_and_rolled(plain):
    signal = simulate_field("nucleus", 0).images.signal[:256, :300]
    stack = np.stack([0 * signal, signal, 0 * signal], axis=-1)
    affine = [[0.9, 0.3, 0, 40], [-0.3, 0.9, 0, -7], [0, 0, 1, 0], [0, 0, 0, 1]]
    layer = plain.viewer.add_image(stack, rgb=False, scale=(2, 2, 1))
    plain.viewer.dims.order = (2, 0, 1)
    plain.viewer.dims.set_point(2, 1)
    layer.affine = affine
    plain.use_menu("Layers", "Where is this protein?")
    answer, rings = plain.explore.where.compartments.answer, plain.layer("compartment")
    assert answer.said.startswith("stack: nucleus")
    assert rings.data.shape == (256, 300, 1)
    assert np.allclose(rings.data_to_world((70, 200, 0)), layer.data_to_world((70, 200, 1)))


def test_unrelated_files_are_not_laid_over_each_other(window, tmp_path):
    (folder := tmp_path / "several").mkdir()
    for name, side in {"a_ch1": 40, "a_ch2": 40, "b_ch3": 60}.items():
        tifffile.imwrite(folder / f"{name}.tif", np.arange(side**2, dtype="u2").reshape(side, side))
    window.open(folder)
    assert {layer.name for layer in window.viewer.layers} == {"ch1", "ch2"}


def test_file_open_reads_a_microscopes_own_format(real_data):
    path = str(real_data / "microscope-files/nd2/example-cerevisiae.nd2")
    layers = find_reader(path)(path)
    assert len({about["name"] for _, about, _ in layers}) == len(layers) > 1
    assert all(np.ptp(data[(0,) * (data.ndim - 2)]) > 0 for data, _, _ in layers)
    assert find_reader("image.tif") is None


def test_a_random_walk_raises_nothing_and_loses_no_edit(plain, demo, shuttling, tmp_path):
    files = sorted(demo.glob("images/*drug_day1_GFP.tif"))
    walk = Walk(plain.viewer, [demo / "project", shuttling.path], files, seed=1)
    walk.go(50, tmp_path)
    assert walk.faults == []
    assert walk.checked
