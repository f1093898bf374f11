import signal
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from napari.layers._layer_actions import _duplicate_layer
from PIL import Image
from qtpy.QtCore import QPoint, Qt
from qtpy.QtWidgets import QMessageBox, QWidget
from scipy import ndimage

from napari_plast import Project
from napari_plast.errors import PlastError
from napari_plast.project.store.outline_files import encode_outlines

SHIFT, CONTROL = Qt.KeyboardModifier.ShiftModifier, Qt.KeyboardModifier.ControlModifier


def middle(labels, label):
    return np.array(ndimage.center_of_mass(labels == label))


def stored(window):
    """The outlines as another process would find them."""
    return Project(window.bench.folder).view_field(window.bench.on_view.id).outlines


def check_undo_and_redo(window, before):
    after = encode_outlines(stored(window))
    assert after != encode_outlines(before)
    window.key(Qt.Key.Key_Z, CONTROL)
    assert encode_outlines(stored(window)) == encode_outlines(before)
    assert np.array_equal(window.layer("outlines").data, before.bodies)
    window.press(window.pipeline.fields, "Redo")
    assert encode_outlines(stored(window)) == after
    window.press(window.pipeline.fields, "Undo")
    assert not window.faults


def test_every_edit_is_saved_and_is_one_undo_step(opened, project):
    window, tools = opened, opened.pipeline.fields
    window.raise_panel(tools)
    before = stored(window)
    bodies, kept = before.bodies, window.bench.on_view.view.cells.table.kept
    bud, mother = next(iter(before.links.items()))
    other = next(cell for cell in kept if cell != mother)
    at = {label: middle(bodies, label) for label in (bud, mother, other)}
    empty = np.unravel_index(
        ndimage.distance_transform_edt(np.pad(bodies == 0, 1)).argmax(), np.add(bodies.shape, 2)
    )

    window.key(Qt.Key.Key_J, SHIFT)
    lines, bar = len(window.layer("links").data), tools.toolbar.mapToGlobal(QPoint())
    window.drag(at[bud])
    assert len(window.layer("links").data) > lines + 4
    window.drag(empty)
    assert "background" in window.pipeline.messages.toPlainText()
    assert tools.toolbar.mapToGlobal(QPoint()) == bar
    window.drag(at[bud])
    window.drag(at[mother])
    assert set(np.unique(stored(window).bodies)) == set(np.unique(bodies)) - {bud}
    check_undo_and_redo(window, before)

    window.press(tools, "Split")
    window.drag(at[other] - (0, 24), at[other], at[other] + (0, 24))
    assert len(np.unique(stored(window).bodies[bodies == other])) == 2
    check_undo_and_redo(window, before)

    window.press(tools, "Link bud")
    window.drag(at[mother])
    window.drag(at[bud])
    assert bud not in stored(window).links
    assert bud in window.bench.on_view.view.cells.table.cell
    check_undo_and_redo(window, before)

    window.press(tools, "Exclude")
    window.drag(at[bud])
    assert (
        project.cells()
        .query(f"field == '{window.bench.on_view.id}' and cell == {mother}")["reason"]
        .item()
        == "excluded by the user"
    )
    assert "excluded by the user" in set(window.layer("reasons").features["reason"])
    features = window.layer("outlines").features.set_index("index")
    assert features["reason"][bud] == "excluded by the user"
    check_undo_and_redo(window, before)

    window.press(tools, "Region")
    window.drag(
        *(at[other] + 17 * np.array(corner) for corner in [(-1, -1), (-1, 1), (1, 1), (1, -1)])
    )
    assert other not in stored(window).bodies
    check_undo_and_redo(window, before)

    window.press(tools, "Delete")
    window.drag(at[other])
    assert np.array_equal(stored(window).bodies, np.where(bodies == other, 0, bodies))
    deleted = stored(window)
    window.press(tools, "Add")
    window.drag(empty)
    assert "noise" in window.pipeline.messages.toPlainText()
    window.drag(at[other])
    added = stored(window).bodies > bodies.max()
    assert (added & (bodies == other)).sum() / (added | (bodies == other)).sum() > 0.75
    check_undo_and_redo(window, deleted)
    window.press(tools, "Automatic")
    assert not project.fields()["corrected"].any()
    check_undo_and_redo(window, deleted)
    window.press(tools, "Undo")

    window.press(tools, "Eraser")
    window.drag(at[other], at[other] + 4)
    assert 0 < (stored(window).bodies == other).sum() < (bodies == other).sum()
    check_undo_and_redo(window, before)

    window.press(tools, "Region")
    window.key(Qt.Key.Key_2)
    assert [name for name, b in tools.toolbar.buttons.items() if b.isChecked()] == ["Brush"]
    window.drag(at[other], empty)
    assert stored(window).bodies[empty] == other
    check_undo_and_redo(window, before)
    window.drag(empty)
    assert stored(window).bodies[empty] > bodies.max()
    check_undo_and_redo(window, before)
    window.key(Qt.Key.Key_6)
    assert not any(button.isChecked() for button in tools.toolbar.buttons.values())

    window.viewer.layers.selection.active = window.layer("nuclei")
    window.layer("nuclei").visible = True
    window.press(tools, "Delete")
    window.drag(middle(before.nuclei, 1), role="nuclei")
    assert 1 not in stored(window).nuclei
    assert np.array_equal(stored(window).bodies, bodies)
    check_undo_and_redo(window, before)


def test_an_edit_updates_the_search_and_survives_other_fields_and_settings(opened, project):
    window, bench = opened, opened.bench
    window.type(window.search.ranking.query, "SIM001")
    field, ranking = bench.on_view.id, window.search.ranking.table.value()
    cell = bench.on_view.view.cells.table.kept[0]
    window.key(Qt.Key.Key_D, SHIFT)
    window.drag(middle(bench.on_view.editor.outlines.bodies, cell))
    now, afresh = window.search.ranking.table.value(), Project(project.path)
    assert not now["dissimilarity"].equals(ranking["dissimilarity"])
    expected = afresh.search("SIM001")
    assert now["dissimilarity"].equals(expected["dissimilarity"].round(3))
    assert now[["protein", "cells", "compartment"]].equals(
        expected[["protein", "cells", "compartment"]]
    )
    pd.testing.assert_frame_equal(bench.fields, afresh.fields(), check_like=True)

    window.key(Qt.Key.Key_PageDown)
    untouched = window.layer("outlines").data.copy()
    window.layer("outlines").undo()
    window.settle()
    assert bench.on_view.id != field
    assert np.array_equal(window.layer("outlines").data, untouched)
    assert list(project.fields().query("corrected")["field"]) == [field]

    assert not window.pipeline.fields.toolbar.buttons["Undo"].isEnabled()

    steps = window.pipeline.steps
    window.type(window.find_setting("diameter"), "34")
    assert [state.text() for state in steps.states.values()][1:3] == ["✓ done", "↻ run again"]
    window.press(window.pipeline, "Run")
    assert {state.text() for state in steps.states.values()} == {"✓ done"}
    window.key(Qt.Key.Key_PageUp)
    assert (bench.on_view.id, bench.on_view.view.prepared.diameter) == (field, 34)
    assert cell not in window.layer("outlines").data


def test_undo_outlasts_the_field_and_the_window_and_yields_to_another(opened, project):
    window, tools = opened, opened.pipeline.fields
    field, before = window.bench.on_view.id, stored(window)
    first, second, third = window.bench.on_view.view.cells.table.kept[:3]
    window.key(Qt.Key.Key_D, SHIFT)
    window.drag(middle(before.bodies, first))
    assert tools.table.value()["doubt"][0] > 0
    window.key(Qt.Key.Key_PageDown)
    window.key(Qt.Key.Key_PageUp)
    window.press(tools, "Undo")
    assert first in stored(window).bodies
    window.press(tools, "Redo")

    # This window has not seen what another one saves.
    theirs = stored(window)
    other = Project(project.path)
    other.correct(
        field, replace(theirs, bodies=np.where(theirs.bodies == second, 0, theirs.bodies))
    )
    window.drag(middle(before.bodies, third))
    assert "another window" in window.faults.pop()
    assert {first, second, third} & set(window.layer("outlines").data.flat) == {third}
    window.press(tools, "Undo")
    assert {first, second, third} & set(stored(window).bodies.flat) == {second, third}
    assert not window.faults


def test_doubtful_cells_checked_fields_and_corrections_set_aside(opened, project, monkeypatch):
    window, tools, on_view = opened, opened.pipeline.fields, opened.bench.on_view
    window.raise_panel(tools)
    monkeypatch.setattr("napari_plast.gui.viewer.judgements._SURE", 1.1)
    field, table = on_view.id, on_view.view.cells.table
    window.key(Qt.Key.Key_N)
    least = np.where(table.reason == "", table.confidence, 2).argmin()
    assert np.allclose(window.viewer.scene.camera.center[-2:], (table.y[least], table.x[least]))
    window.key(Qt.Key.Key_C, SHIFT)
    assert list(project.fields().query("checked")["field"]) == [field]
    assert tools.checked.isChecked()
    window.key(Qt.Key.Key_N)
    assert on_view.id != field
    assert "Unsure outline 1 of" in window.pipeline.messages.toPlainText()
    close = window.viewer.scene.camera.zoom
    window.key(Qt.Key.Key_PageDown)
    assert window.viewer.scene.camera.zoom < close

    path = project.view_field(field).field.cell.path
    Image.fromarray(np.asarray(Image.open(path)) // 2).save(path)
    Project.run(project.sources[0], project.path, workers=1)
    window.bench.open(project.path)
    window.settle()
    window.raise_panel(tools)
    assert tools.aside.isVisible()
    window.press(tools, "Reattach")
    assert (on_view.id, on_view.view.corrected, tools.aside.isVisible()) == (field, True, False)


def test_an_edit_that_cannot_be_saved_is_loud_and_stays_on_screen(opened, monkeypatch):
    def fail(*_):
        raise PlastError("The disk is full.")

    field = opened.bench.on_view.id
    with monkeypatch.context() as patch:
        patch.setattr("napari_plast.project.store.corrections.write_bytes", fail)
        opened.layer("outlines").paint((5, 5), 77)
        opened.key(Qt.Key.Key_PageDown)
        assert "NOT SAVED" in opened.faults[-1]
        assert opened.bench.on_view.id == field
        patch.setattr(QMessageBox, "question", lambda *_, **__: QMessageBox.StandardButton.No)
        frame = opened.pipeline.window()
        assert not QWidget.close(frame)
        assert frame.isVisible()
    assert list(opened.bench.choices) == ["Try again", "Discard the edit"]
    opened.key(Qt.Key.Key_PageDown)
    assert opened.bench.on_view.id != field
    assert opened.bench.project.view_field(field).outlines.bodies[5, 5] == 77


def test_a_gesture_never_lands_on_the_next_field(opened, project):
    window, on_view, canvas = opened, opened.bench.on_view, opened.canvas.native
    corners = [canvas.rect().adjusted(9, 9, -9, -9).topLeft(), canvas.rect().topRight()]
    corners += [canvas.rect().bottomRight(), canvas.rect().bottomLeft()]
    stroke = [canvas.rect().center() + QPoint(across, 0) for across in (0, 100, 200)]
    for tool, points in (("Delete region", corners), ("Brush", stroke)):
        field = on_view.id
        on_view.tools.choose(tool)
        window.qtbot.mousePress(canvas, Qt.MouseButton.LeftButton, pos=points[0])
        window.bench.step_field(1)
        window.settle()
        for point in points[1:]:
            window.qtbot.mouseMove(canvas, point + QPoint(1, 1))
            window.qtbot.wait(20)
        window.qtbot.mouseRelease(canvas, Qt.MouseButton.LeftButton, pos=points[-1])
        window.settle()
        assert on_view.id != field
        corrected = list(project.fields().query("corrected")["field"])
        assert corrected == ([field] if tool == "Brush" else [])


def test_a_stroke_is_kept_as_its_field_goes_and_so_is_a_copy_of_a_layer(opened, project):
    bench, editor, layer = opened.bench, opened.bench.on_view.editor, opened.layer("outlines")
    field = bench.on_view.id
    opened.viewer.layers.selection.active = opened.layer("signal")
    _duplicate_layer(opened.viewer.layers)
    (copy,) = (one for one in opened.viewer.layers if one.name.endswith(" copy"))
    layer.paint((5, 5), 77)
    editor.after_saving(editor.close)
    # The second stroke ends just as the first one's save does.
    editor.saved.connect(lambda: layer.paint((5, 25), 78))
    opened.settle()
    assert project.view_field(field).outlines.bodies[5, [5, 25]].tolist() == [77, 78]
    bench.on_view.clear()
    assert list(opened.viewer.layers) == [copy]


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_an_edit_survives_the_process_being_killed(project):
    script = f"""
import os, signal, time, pathlib
import napari
from qtpy.QtWidgets import QApplication
from napari_plast.gui.benches import find_workbench
bench = find_workbench(napari.Viewer(show=False))
app = QApplication.instance()
bench.open(pathlib.Path({str(project.path)!r}))
while bench.is_busy:
    app.processEvents()
bench.canvas.find("outlines").paint((5, 5), 77)
end = time.monotonic() + 0.3
while time.monotonic() < end:
    app.processEvents()
os.kill(os.getpid(), signal.SIGKILL)
"""
    assert subprocess.run([sys.executable, "-c", script], timeout=120).returncode == -signal.SIGKILL
    assert 77 in set(Project(project.path).cells("SIM001")["cell"])
