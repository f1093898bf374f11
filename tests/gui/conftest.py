import numpy as np
import pytest
from qtpy.QtCore import QPoint, Qt
from qtpy.QtWidgets import QAbstractButton, QFileDialog

from napari_plast.gui.launch import open_docks

LEFT = Qt.MouseButton.LeftButton


class Window:
    """A real napari window with the three docks, worked by mouse and keyboard."""

    def __init__(self, viewer, qtbot, monkeypatch):
        self.viewer, self.qtbot, self.monkeypatch = viewer, qtbot, monkeypatch
        viewer.window.resize(1366, 768)
        self.pipeline, self.search, self.explore = open_docks(viewer).values()
        self.bench, self.faults = self.pipeline.bench, []
        self.bench.said.connect(lambda text, is_fault: is_fault and self.faults.append(text))
        self.canvas = viewer.window._qt_viewer.canvas

    def settle(self):
        for _ in range(2):
            self.qtbot.wait(15)
            self.qtbot.waitUntil(lambda: not self.bench.is_busy, timeout=180_000)

    def open(self, path):
        self.answer(path)
        self.press(self.pipeline.opening, "Folder…")

    def answer(self, path):
        self.monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(path))
        for name in ("getOpenFileName", "getSaveFileName"):
            self.monkeypatch.setattr(QFileDialog, name, lambda *_: (str(path), ""))

    def raise_panel(self, panel):
        for dock in (self.pipeline, self.search, self.explore):
            for number in range(dock.tabs.count()):
                if dock.tabs.widget(number).widget() is panel:
                    dock.parentWidget().raise_()
                    dock.tabs.setCurrentIndex(number)
        self.settle()

    def press(self, panel, text, wait=True):
        (button,) = (b for b in panel.findChildren(QAbstractButton) if b.text() == text)
        assert button.isEnabled(), button.toolTip()
        self.qtbot.mouseClick(button, LEFT, pos=QPoint(8, button.height() // 2))
        if wait:
            self.settle()

    def type(self, box, text):
        box.clear()
        self.qtbot.keyClicks(box, text)
        self.qtbot.keyClick(box, Qt.Key.Key_Return)
        self.settle()

    def click_row(self, table, row, column=0):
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


@pytest.fixture
def window(make_napari_viewer, qtbot, monkeypatch, npe2pm):
    npe2pm.register("napari-plast")
    window = Window(make_napari_viewer(show=True), qtbot, monkeypatch)
    yield window
    window.bench.command.cancel()
    window.settle()


@pytest.fixture
def opened(window, project):
    window.open(project.path)
    return window
