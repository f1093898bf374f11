"""Teaching classes in the window."""

import pytest
from qtpy.QtCore import Qt

from napari_plast import PlastError, Project
from napari_plast.features.dinov2.weights import require_weights
from napari_plast.report.class_plots import colour_class

CONTROL = Qt.KeyboardModifier.ControlModifier


def press_key(window, key, modifier=Qt.KeyboardModifier.NoModifier):
    """The key goes to whatever has the keyboard."""
    window.actions += 1
    window.qtbot.keyClick(window.search.focusWidget(), key, modifier)
    window.settle()


def pause(window, panel):
    window.qtbot.waitUntil(lambda: not panel.sort._pause.isActive())
    window.settle()


def test_two_classes_are_taught_and_counted(window, shuttling, tmp_path):
    def list_examples():
        examples = Project(shuttling.path).teaching.examples()
        return {(field, cell): name for field, cell, name in examples.to_numpy()}

    window.open(shuttling.path)
    window.use_menu(window.search.others, "Sort cells")
    panel, text = window.search.classes, window.bench.canvas.corner
    window.settle()
    gallery, given = panel.sort.gallery, {}
    is_treated = shuttling.fields().set_index("field")["condition"] == "drug"
    assert text.isHidden()
    for name in ("in", "out & <b>"):
        window.type(panel.sort.name, name)
    while len({field for field, _ in given}) < 4:
        (cell,) = gallery.chosen
        given[cell] = "in" if is_treated[cell[0]] else "out & <b>"
        press_key(window, "1" if is_treated[cell[0]] else "2")
    assert list_examples() == given
    assert len(set(gallery.cells) - set(given)) == len(gallery.closeups) == 12

    press_key(window, Qt.Key.Key_Z, CONTROL)
    assert (gallery.chosen, list_examples().keys()) == ([cell], given.keys() - {cell})
    press_key(window, Qt.Key.Key_Z, CONTROL | Qt.KeyboardModifier.ShiftModifier)
    assert list_examples() == given

    field, table = window.bench.on_view.id, window.bench.on_view.view.cells.table
    name = "in" if is_treated[field] else "out & <b>"
    for row in (0, 4):
        window.drag((table.y[row], table.x[row]))
    assert gallery.chosen == [(field, 1), (field, 5)]
    press_key(window, "1" if is_treated[field] else "2")
    assert list_examples() == given | {(field, 1): name, (field, 5): name}
    pause(window, panel)
    colours = window.layer("classes").colormap
    wanted = type(colours)(color_dict={None: colour_class(int(not is_treated[field]))}).map(1)
    assert all(colours.map(number) == pytest.approx(wanted) for number in range(1, 10))
    assert "accuracy 1.00" in panel.sort.note.text()

    panel.pages.setCurrentWidget(panel.shares)
    window.settle()
    assert (text.isHidden(), window.layer("classes")) == (False, None)
    window.answer(tmp_path / "bars.svg")
    window.press(panel.shares, "Save plot…")
    assert "MSN2 [drug]" in (tmp_path / "bars.svg").read_text()

    window.use_menu(panel.menu, "Leave out")
    pause(window, panel)
    assert window.bench.fields["cells"].sum() == 18

    panel.pages.setCurrentWidget(panel.sort)
    window.settle()
    window.raise_panel(window.explore.compare)
    assert not text.isHidden()
    assert window.explore.compare.measure.findText("Share of cells taught as out & <b>") >= 0
    window.raise_panel(panel)
    assert text.isHidden()
    with window.qtbot.waitSignal(window.search.destroyed, timeout=60_000):
        window.search.parentWidget().destroyOnClose()
    assert (text.isHidden(), window.layer("classes")) == (False, None)
    window.drag((table.y[0], table.x[0]))
    window.bench.show_field(window.bench.order[-1])
    window.settle()
    assert window.faults == []


def test_dinov2_is_fetched_by_a_button_and_the_run_goes_on(window, tmp_path, monkeypatch):
    done = []
    monkeypatch.setattr("napari_plast.gui.runs.fetch_dinov2", done.append)
    monkeypatch.setattr("napari_plast.gui.runs.Runs.start", lambda runs: done.append("run"))
    with pytest.raises(PlastError) as refusal:
        require_weights()
    window.answer(tmp_path)
    for button in ("Download DINOv2", "It is in a folder…"):
        window.bench.command.ended.emit(False, str(refusal.value))
        window.press(window.pipeline.choices, button)
    assert done == [None, "run", str(tmp_path), "run"]
