"""A seeded random walk over the real window: ``python -m benchmarks.walk [ACTIONS] [SEED]``.

It presses whatever can be pressed, edits outlines and opens files and projects, often without
waiting for the window. Nothing may raise, and no body that it deleted may come back.
"""

import gc
import logging
import random
import sys
import time
import traceback
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import numpy as np
from qtpy.QtCore import QPoint, Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import (
    QAbstractButton,
    QComboBox,
    QDialog,
    QFileDialog,
    QInputDialog,
    QMessageBox,
    QOpenGLWidget,
    QSlider,
    QTableView,
    QWidget,
)
from skimage.io import imread

from napari_plast import Project
from napari_plast.gui.launch import open_docks
from napari_plast.gui.widgets.controls import is_seen
from napari_plast.gui.widgets.plots import PlotPanel

LEFT = Qt.MouseButton.LeftButton
# Downloads need the network, and the walk keeps its own account of what takes an edit back.
_NOT_PRESSED = ("Download", "Try the demo", "Undo", "Redo", "Automatic", "Discard", "Carry")
_KEYS = (Qt.Key.Key_PageDown, Qt.Key.Key_PageUp, Qt.Key.Key_N)
_SHARE_OF_RUNS_LEFT_TO_END = 0.1


class Walk:
    """``faults`` gathers what was raised or lost, each with the actions that led to it."""

    def __init__(
        self, viewer: Any, projects: Sequence[Path], files: Sequence[Path], seed: int
    ) -> None:
        self.viewer, self.projects, self.files = viewer, projects, files
        self.bench = open_docks(viewer)["Pipeline"].bench
        self.surface = viewer.window.main_menu.window().findChild(QOpenGLWidget)
        self.random = random.Random(seed)
        self.done: list[str] = []
        self.faults: list[str] = []
        self.deleted: dict[tuple[Path, str], list[tuple[int, int]]] = defaultdict(list)
        self.checked = 0

    def go(self, count: int, scratch: Path) -> None:
        weights: dict[Callable[[], object], int] = {
            self.turn_to_tab: 18,
            self.press: 18,
            self.choose: 9,
            self.click_row: 9,
            self.click_plot: 4,
            self.slide: 8,
            self.type_key: 7,
            self.delete_body: 12,
            self.draw: 4,
            self.take_back: 2,
            self.export: 1,
            self.open_file: 2,
            self.open_project: 3,
            self.remove_layer: 2,
            self.turn_viewer: 1,
        }
        with self._watching(scratch):
            self.open_project()
            self.settle()
            while len(self.done) < count:
                (action,) = self.random.choices(list(weights), list(weights.values()))
                before = len(self.done)
                action()
                if len(self.done) // 100 > before // 100:
                    print(f"{len(self.done)} actions, {time.process_time():.0f} s", flush=True)
                command = self.bench.command
                if command.is_running and self.random.random() > _SHARE_OF_RUNS_LEFT_TO_END:
                    command.cancel()
                self.settle() if self.random.random() < 0.6 else QTest.qWait(1)
            for place in list(self.deleted):
                self.check(place)

    def settle(self) -> None:
        end = time.monotonic() + 300
        QTest.qWait(10)
        while self.bench.is_busy:
            QTest.qWait(10)
            if time.monotonic() > end:
                raise TimeoutError(f"The window is still busy after {self.done[-5:]}.")

    def check(self, place: tuple[Path, str]) -> None:
        """See that the project on disk lacks the bodies that were deleted in a field."""
        self.settle()
        points, project = self.deleted.pop(place, []), Project(place[0])
        # A run on other images or channels sets a correction aside, and says so.
        if points and place[1] not in set(project.corrections().query("not in_use")["field"]):
            bodies = project.view_field(place[1]).outlines.bodies
            self.checked += len(points)
            if lost := [point for point in points if bodies[point]]:
                self._note(f"The bodies at {lost} of {place} are back.")

    def turn_to_tab(self) -> None:
        tabs = [(dock, tab) for dock in self.bench.docks for tab in dock.pages if tab.can()]
        dock, tab = self.random.choice(tabs)
        self.done.append(f"tab {tab.title}")
        dock.bring_forward(tab.panel)

    def press(self) -> None:
        button = self._pick(
            QAbstractButton,
            lambda one: (
                one.text()
                and not one.text().startswith(_NOT_PRESSED)
                and not (hasattr(one, "menu") and one.menu())
            ),
        )
        if button is not None:
            self.done.append(f"press {button.text()}")
            QTest.mouseClick(button, LEFT, pos=QPoint(8, button.height() // 2))

    def choose(self) -> None:
        if (box := self._pick(QComboBox, lambda one: one.count() > 1)) is not None:
            box.setCurrentIndex(number := self.random.randrange(box.count()))
            self.done.append(f"choose {box.currentText()}")
            box.activated.emit(number)

    def click_row(self) -> None:
        if (table := self._pick(QTableView, lambda one: one.model().rowCount())) is not None:
            self.done.append(f"row of {type(table.parentWidget()).__name__}")
            QTest.mouseClick(table.viewport(), LEFT, pos=self._pick_point(table.viewport()))

    def click_plot(self) -> None:
        if (panel := self._pick(PlotPanel, lambda one: is_seen(one.plot))) is not None:
            self.done.append(f"plot of {type(panel).__name__}")
            QTest.mouseClick(panel.plot, LEFT, pos=self._pick_point(panel.plot))

    def slide(self) -> None:
        dims = self.viewer.dims
        if dims.not_displayed and self.random.random() < 0.8:
            axis = self.random.choice(dims.not_displayed)
            self.done.append(f"slide {dims.axis_labels[axis]}")
            dims.set_current_step(axis, self.random.randrange(dims.nsteps[axis]))
        elif (slider := self._pick(QSlider, lambda _: True)) is not None:
            self.done.append("slide a control")
            slider.setValue(self.random.randint(slider.minimum(), slider.maximum()))

    def type_key(self) -> None:
        self.done.append(f"key {(key := self.random.choice(_KEYS)).name}")
        QTest.keyClick(self.surface, key)

    def delete_body(self) -> None:
        """Click with the tool in hand, and go on at once."""
        from scipy.ndimage import distance_transform_edt

        on_view, layer = self.bench.on_view, self.bench.canvas.find("outlines")
        is_flat = tuple(self.viewer.dims.displayed) == tuple(range(self.viewer.dims.ndim))[-2:]
        if not on_view.id or layer is None or not layer.visible or not is_flat:
            return
        if len(bodies := np.unique(layer.data)[1:]) < 4:
            return
        depth = distance_transform_edt(layer.data == self.random.choice(bodies))
        if depth.max() < 3:
            return
        y, x = (int(at) for at in np.unravel_index(depth.argmax(), depth.shape))
        self.done.append(f"delete in {on_view.id}")
        self.viewer.layers.selection.active = layer
        on_view.tools.choose("")
        on_view.tools.choose("Delete")
        on_view.look_at(tuple(layer.data_to_world((y, x))))
        QTest.mouseClick(self.surface, LEFT, pos=self.surface.rect().center())
        self.deleted[self.bench.folder, on_view.id].append((y, x))

    def draw(self) -> None:
        """Drag with whichever tool is in hand."""
        self._close_account()
        self.done.append(f"drag with {self.bench.on_view.tools.name or 'no tool'}")
        points = [self._pick_point(self.surface) for _ in range(self.random.choice((1, 1, 4)))]
        QTest.mousePress(self.surface, LEFT, pos=points[0])
        for point in points[1:]:
            QTest.mouseMove(self.surface, point)
        QTest.mouseRelease(self.surface, LEFT, pos=points[-1])

    def take_back(self) -> None:
        self._close_account()
        self.done.append("undo or redo")
        self.bench.on_view.editor.step(self.random.choice((-1, -1, 1)))

    def export(self) -> None:
        menu = self.bench.docks[0].export.menu()
        menu.aboutToShow.emit()
        if items := [one for one in menu.actions() if one.text()]:
            self.done.append(f"export {(item := self.random.choice(items)).text()}")
            item.trigger()

    def open_file(self) -> None:
        self.done.append(f"open {(path := self.random.choice(self.files)).name}")
        self.viewer.add_image(imread(path), name=path.stem, rgb=False)

    def open_project(self) -> None:
        self.done.append(f"open {(path := self.random.choice(self.projects)).name}")
        self.bench.docks[0].guard(lambda: self.bench.open(path))()

    def remove_layer(self) -> None:
        if layers := list(self.viewer.layers):
            self.done.append(f"remove {(layer := self.random.choice(layers)).name}")
            self.viewer.layers.remove(layer)

    def turn_viewer(self) -> None:
        self.done.append(how := self.random.choice(("roll axes", "transpose axes")))
        self.viewer.dims.roll() if how == "roll axes" else self.viewer.dims.transpose()

    def _close_account(self) -> None:
        self.settle()
        if self.bench.on_view.id:
            self.check((self.bench.folder, self.bench.on_view.id))

    def _pick(self, kind: type, is_fit: Callable[[Any], object]) -> Any:
        homes = [*self.bench.docks, *(d.stage for d in self.bench.docks if hasattr(d, "stage"))]
        found = [one for home in homes for one in home.findChildren(kind)]
        found = [one for one in found if one.isEnabled() and is_seen(one) and is_fit(one)]
        return self.random.choice(found) if found else None

    def _pick_point(self, widget: QWidget) -> QPoint:
        width, height = (max(side, 1) for side in (widget.width(), widget.height()))
        return QPoint(self.random.randrange(width), int(height * self.random.random() ** 1.5))

    def _note(self, fault: str) -> None:
        self.faults.append(f"At action {len(self.done)}, after {self.done[-8:]}:\n{fault}")
        print(self.faults[-1], flush=True)

    @contextmanager
    def _watching(self, scratch: Path) -> Iterator[None]:
        """Catch what slots and jobs raise. Files are saved in ``scratch``; all else is declined."""
        handler = logging.Handler(logging.ERROR)
        handler.emit = lambda record: self._note(logging.Formatter().format(record))
        answers = {
            (sys, "excepthook"): lambda *why: self._note("".join(traceback.format_exception(*why))),
            (QFileDialog, "getSaveFileName"): lambda *_: (str(scratch / str(len(self.done))), ""),
            (QFileDialog, "getOpenFileName"): lambda *_: ("", ""),
            (QFileDialog, "getExistingDirectory"): lambda *_: "",
            (QInputDialog, "getText"): lambda *_, **__: ("", False),
            (QMessageBox, "question"): lambda *_, **__: QMessageBox.StandardButton.No,
            (QDialog, "exec"): lambda _: False,
            (QDialog, "open"): lambda dialog: dialog.reject(),
        }
        with ExitStack() as stack:
            for (owner, name), answer in answers.items():
                stack.enter_context(patch.object(owner, name, answer))
            logging.getLogger().addHandler(handler)
            stack.callback(logging.getLogger().removeHandler, handler)
            yield


def main(count: int = 2000, seed: int = 0) -> int:
    import napari

    from napari_plast import ScreenDesign, simulate_screen
    from napari_plast.project.demo import run_demo

    with TemporaryDirectory() as name, patch("napari_plast.gui.folders.remember"):
        scratch = Path(name)
        demo = run_demo(scratch / "demo", lambda *_: None).path
        design = ScreenDesign(proteins=9, compartments=("nucleus", "ER"), shape=(200, 208), cells=7)
        simulate_screen(screen := scratch / "screen", design)
        Project.run(screen / "manifest.csv", screen / "project", catalog=screen / "catalog.csv")
        files = [*sorted(scratch.glob("demo/images/*drug_day1_GFP.tif")), *screen.glob("*/SIM001*")]
        viewer = napari.Viewer()
        viewer.window.resize(1366, 768)
        walk = Walk(viewer, [demo, screen / "project"], sorted(files), seed)
        # napari collects all garbage whenever a layer is removed.
        gc.freeze()
        walk.go(count, scratch)
        viewer.close()
    print(dict(Counter(one.split()[0] for one in walk.done)))
    print(f"{len(walk.done)} actions, {walk.checked} deletions checked, {len(walk.faults)} faults")
    return bool(walk.faults)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
