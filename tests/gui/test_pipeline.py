import numpy as np
from qtpy.QtCore import QMimeData, QPointF, Qt, QUrl
from qtpy.QtGui import QDropEvent
from qtpy.QtWidgets import QDialog
from scipy import ndimage

from napari_plast import Project
from napari_plast.gui.reader import find_reader


def test_from_a_folder_through_previews_to_a_search(window, project, tmp_path):
    images, pipeline = tmp_path / "screen/images", window.pipeline
    for path in images.glob("*_DAPI.png"):
        path.rename(str(path).replace("DAPI", "405nm"))
    (images / "SIM012_ver00-A-2000ms_DIC.png").unlink()
    assert "Open a folder" in pipeline.opening.summary.text()
    window.open(images)
    assert "SIM012_ver00-A-2000ms: it has no cell image" in pipeline.opening.summary.text()
    assert "nucleus" not in pipeline.opening.table.value()
    window.type(pipeline.opening.boxes["nucleus"], "405nm")
    assert len(pipeline.opening.table.value()["nucleus"]) == 11

    shown = ["preview: after", "preview: cell", "preview: regions", "preview: values"]
    for number, role in enumerate(shown):
        pipeline.steps.step.setCurrentIndex(number)
        window.press(pipeline.steps, "Preview")
        assert np.nanmax(window.layer(role).data) > 0
    assert window.layer("preview: outlines").features["texture_cell_d1_contrast"].notna().any()
    assert list(window.layer("cell").translate) == [-2, 3]
    assert not window.bench.folder.exists()

    window.press(pipeline, "Run the screen")
    assert pipeline.fields.table.value()["cells"].gt(0).sum() == 11
    window.type(window.search.ranking.query, "sim002")
    assert set(window.search.ranking.table.value()["protein"][:3]) == {"SIM005", "SIM008", "SIM011"}
    pipeline.steps.step.setCurrentIndex(4)
    window.press(pipeline.steps, "Preview")
    assert 0 < np.nanmedian(window.layer("preview: values").data) < 1
    assert not window.faults

    by_library = Project.run(
        images, tmp_path / "again", {"input": {"channels": {"nucleus": "405nm"}}}
    )
    assert by_library.profiles().equals(Project(window.bench.folder).profiles())


def test_a_wrong_setting_is_refused_and_reset_restores_the_default(opened):
    steps = opened.pipeline.steps
    radius = steps.forms["background"].controls["ball_radius"].native
    opened.type(radius, "-1")
    assert "ball_radius" in opened.faults[-1]
    opened.type(radius, "3")
    assert opened.bench.settings.background.ball_radius == 3
    assert "Background stale" in steps.overview.text()
    opened.press(steps, "Reset")
    assert "stale" not in steps.overview.text()


def test_cancel_keeps_what_is_finished_while_the_user_goes_on_working(opened, tmp_path):
    window, images = opened, tmp_path / "screen/images"
    for path in list(images.iterdir()):
        for copy in range(1, 30):
            path.with_name(path.name.replace("ver00", f"ver{copy:02}")).hardlink_to(path)
    done = []
    window.bench.command.progressed.connect(lambda stage, count, _: done.append(count))
    window.press(window.pipeline, "Run the screen", wait=False)
    window.viewer.layers.remove(window.layer("outlines"))
    window.press(window.pipeline.fields, "Next", wait=False)
    window.qtbot.waitUntil(lambda: any(done), timeout=120_000)
    window.press(window.pipeline, "Cancel", wait=False)
    window.qtbot.waitUntil(lambda: not window.bench.command.is_running, timeout=60_000)
    window.settle()
    assert "Cancelled" in window.faults[-1]
    assert max(done) <= window.bench.fields["done"].sum() < 360
    assert window.layer("outlines").data.any()


def test_failures_are_shown_and_leave_the_field_on_view(opened, tmp_path, monkeypatch):
    window, field = opened, opened.bench.on_view.id
    shown = window.layer("outlines").data.copy()
    (tmp_path / "screen/images/SIM002_ver00-A-2000ms_GFP.png").write_bytes(b"cut")
    window.press(window.pipeline.fields, "Next")
    assert "SIM002_ver00-A-2000ms_GFP.png" in window.faults[-1]
    assert window.bench.on_view.id == field
    assert np.array_equal(window.layer("outlines").data, shown)

    window.press(window.pipeline, "Run the screen")
    window.raise_panel(window.pipeline.fields)
    window.press(window.pipeline.fields, "Doubtful first")
    assert "Cannot read" in window.pipeline.fields.table.value()["error"][0]

    def crash(*_):
        raise RuntimeError("the worker broke")

    monkeypatch.setattr(Project, "view_field", crash)
    window.click_row(window.pipeline.fields.table, 3)
    assert "the worker broke" in window.faults[-1]


def test_a_reopened_dock_has_the_project_and_the_shortcuts(opened):
    window = opened
    window.viewer.window.remove_dock_widget(window.pipeline)
    window.pipeline.deleteLater()
    window.settle()
    _, window.pipeline = window.viewer.window.add_plugin_dock_widget("napari-plast", "Pipeline")
    assert len(window.pipeline.fields.table.value()) == 12
    window.key(Qt.Key.Key_PageDown)
    window.key(Qt.Key.Key_X, Qt.KeyboardModifier.ShiftModifier)
    assert window.bench.on_view.sample == "SIM002"
    assert window.pipeline.fields.tools["Exclude"].isChecked()


def test_layers_with_a_scale_and_an_offset(window, tmp_path, monkeypatch):
    for layer in window.viewer.open_sample("napari-plast", "yeast"):
        layer.scale, layer.translate = (0.15, 0.15), (40, -7)
    monkeypatch.setattr(QDialog, "exec", lambda _: True)
    window.answer(tmp_path)
    window.press(window.pipeline.opening, "Layers…")
    window.press(window.pipeline, "Run the screen")
    outlines = window.layer("outlines")
    assert np.allclose([outlines.scale, outlines.translate], [(0.15, 0.15), (40, -7)])
    window.press(window.pipeline.fields, "Delete")
    window.drag(ndimage.center_of_mass(outlines.data == 5))
    bodies = window.bench.project.view_field("sample").outlines.bodies
    assert set(range(1, 10)) - set(np.unique(bodies)) == {5}


def test_dropping_and_the_reader(window, project, tmp_path):
    assert find_reader(str(tmp_path / "screen/images")) is None
    window.viewer.open(project.path, plugin="napari-plast")
    window.settle()
    assert window.bench.project.path == project.path

    dropped = QMimeData()
    dropped.setUrls([QUrl.fromLocalFile(str(tmp_path / "screen/manifest.csv"))])
    no_keys = Qt.KeyboardModifier.NoModifier
    event = QDropEvent(
        QPointF(), Qt.DropAction.CopyAction, dropped, Qt.MouseButton.LeftButton, no_keys
    )
    window.pipeline.dropEvent(event)
    window.settle()
    assert set(window.pipeline.opening.table.value()["plate"]) == {"P1"}
    assert not window.viewer.layers
