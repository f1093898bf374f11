import gc

import numpy as np
import pytest
from qtpy.QtCore import QPoint, Qt
from qtpy.QtWidgets import QAbstractButton, QFileDialog, QMenu

from napari_plast.gui.benches import find_workbench
from napari_plast.gui.launch import open_docks

LEFT = Qt.MouseButton.LeftButton


class Window:
    """A real napari window, worked by mouse and keyboard.

    ``actions`` counts presses, choices from a menu, answered dialogs and typed entries.
    """

    def __init__(self, viewer, qtbot, monkeypatch):
        self.viewer, self.qtbot, self.monkeypatch = viewer, qtbot, monkeypatch
        viewer.window.resize(1366, 768)
        self.bench, self.faults, self.actions = find_workbench(viewer), [], 0
        self.bench.said.connect(lambda text, is_fault: is_fault and self.faults.append(text))
        self.canvas = viewer.window._qt_viewer.canvas

    def __getattr__(self, name):
        """``pipeline``, ``search`` and ``explore`` are the docks."""
        return self.viewer.window.dock_widgets[f"{name.capitalize()} (PLAST)"]

    def use_menu(self, menu, text):
        """Choose from a menu or its submenus, given as a button's or by its title in napari's."""
        if isinstance(menu, str):
            bar = self.viewer.window.main_menu
            menu = next(item.menu() for item in bar.actions() if item.text().strip("&") == menu)
        menu.aboutToShow.emit()
        menus = (menu, *menu.findChildren(QMenu))
        next(item for m in menus for item in m.actions() if item.text().startswith(text)).trigger()
        self.actions += 1
        self.settle()

    def find_name_menu(self, word):
        example = self.bench.preview.example
        menus = self.pipeline.opening.names.menus
        return next(menu for at, menu in menus.items() if example[at].text == word)

    def find_setting(self, name):
        """Give the control of a setting under Steps."""
        (form,) = (form for _, form in self.pipeline.steps.forms if name in form.controls)
        return form.controls[name].native

    def choose(self, box, text):
        box.showPopup()
        view = box.view()
        view.setCurrentIndex(box.model().index(box.findText(text), 0))
        self.qtbot.keyClick(view, Qt.Key.Key_Return)
        self.actions += 1
        self.settle()

    def settle(self):
        for _ in range(2):
            self.qtbot.wait(15)
            self.qtbot.waitUntil(lambda: not self.bench.is_busy, timeout=180_000)

    def open(self, path):
        self.answer(path)
        self.press(self.pipeline.opening, "Open a folder…")

    def answer(self, path):
        self.actions += 1
        self.monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(path))
        for name in ("getOpenFileName", "getSaveFileName"):
            self.monkeypatch.setattr(QFileDialog, name, lambda *_: (str(path), ""))

    def raise_panel(self, panel):
        (dock,) = (dock for dock in self.bench.docks if dock.isAncestorOf(panel))
        page = dock.tabs.currentIndex()
        self.actions += not dock.is_in_front
        dock.bring_forward(panel)
        self.actions += dock.tabs.currentIndex() != page
        self.settle()

    def press(self, panel, text, wait=True):
        buttons = [b for b in panel.findChildren(QAbstractButton) if b.text() == text]
        (button,) = [b for b in buttons if b.isVisibleTo(panel)] or buttons
        self.actions += 1
        assert button.isEnabled(), button.toolTip()
        self.qtbot.mouseClick(button, LEFT, pos=QPoint(8, button.height() // 2))
        if wait:
            self.settle()

    def type(self, box, text):
        self.actions += 1
        box.clear()
        self.qtbot.keyClicks(box, text)
        self.qtbot.keyClick(box, Qt.Key.Key_Return)
        self.settle()

    def click_row(self, table, row, column=0):
        self.actions += 1
        middle = table.visualRect(table.model().index(row, column)).center()
        self.qtbot.mouseClick(table.viewport(), LEFT, pos=middle)
        self.settle()

    def key(self, key, modifier=Qt.KeyboardModifier.NoModifier):
        self.qtbot.keyClick(self.canvas.native, key, modifier)
        self.settle()

    def layer(self, role):
        return self.bench.canvas.find(role)

    def drag(self, *points, role="outlines"):
        """Press at the first of these pixels of a layer, move through the others, and release."""
        camera, size = self.viewer.scene.camera, self.canvas.native.size()
        world = np.array([self.layer(role).data_to_world(point) for point in points])
        offsets = np.rint((world - camera.center[-2:]) * camera.zoom).astype(int).tolist()
        spots = [QPoint(size.width() // 2 + x, size.height() // 2 + y) for y, x in offsets]
        self.qtbot.mousePress(self.canvas.native, LEFT, pos=spots[0])
        for spot in spots[1:]:
            self.qtbot.mouseMove(self.canvas.native, spot)
            self.qtbot.wait(20)
        self.qtbot.mouseRelease(self.canvas.native, LEFT, pos=spots[-1])
        self.settle()

    def click_plot(self, panel, *points):
        pixels = panel.axes.transData.transform(points)
        spots = [QPoint(round(x), round(panel.plot.height() - y)) for x, y in pixels]
        self.qtbot.mousePress(panel.plot, LEFT, pos=spots[0])
        for spot in spots[1:]:
            self.qtbot.mouseMove(panel.plot, spot)
        self.qtbot.mouseRelease(panel.plot, LEFT, pos=spots[-1])
        self.settle()


@pytest.fixture(autouse=True)
def _spare_the_collector():
    """napari collects all garbage around each test and layer, and would go through every module."""
    gc.freeze()
    yield
    gc.unfreeze()


@pytest.fixture
def plain(make_napari_viewer, qtbot, monkeypatch, npe2pm, tmp_path):
    """napari as it starts, with no dock open."""
    npe2pm.register("napari-plast")
    monkeypatch.setattr("napari_plast.gui.folders.user_state_path", lambda name: tmp_path / "state")
    monkeypatch.setattr("napari_plast.project.pipeline.compiling.compile_everything", lambda: None)
    window = Window(make_napari_viewer(show=True), qtbot, monkeypatch)
    yield window
    window.bench.command.cancel()
    window.settle()


@pytest.fixture
def window(plain):
    open_docks(plain.viewer)
    return plain


@pytest.fixture
def opened(window, project):
    window.open(project.path)
    return window
