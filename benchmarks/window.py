"""Time the window.

``python -m benchmarks.window WORK`` makes a project of 4,156 simulated fields in that folder,
unless one is there, and times the window on it. With ``--against RELEASE``, a checkout of a release
does the same with its own benchmark. With no folder, one large simulated field is edited; with
``--sliders``, a stack and a movie are scrolled.
"""

import argparse
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import napari
import numpy as np
import tifffile
from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QApplication, QOpenGLWidget

from benchmarks.scale import PROTEOME
from benchmarks.timing import make_screen
from napari_plast import Project
from napari_plast.gui.launch import open_docks
from napari_plast.gui.runs import Runs
from napari_plast.gui.viewer.tools import make_edit
from napari_plast.project.previewing import save_as_screen
from napari_plast.settings.combining import combine_settings
from napari_plast.simulation.design import FieldDesign
from napari_plast.simulation.field import simulate_field

SCREEN = f"screen-0-{PROTEOME}"
_LINE = re.compile(r"(.+): median (\d+) ms, longest (\d+) ms")


def spin(is_done: Callable[[], object]) -> list[tuple[float, float]]:
    """Run the event loop until something is done; give each step's seconds and processor time."""
    steps = []
    while not is_done():
        start, used = time.perf_counter(), time.thread_time()
        QApplication.processEvents()
        steps.append((time.perf_counter() - start, time.thread_time() - used))
        time.sleep(0.001)
    return steps


def time_until(bench: Any, action: Callable[[], object], is_done: Callable[[], object]) -> float:
    spin(lambda: not bench.is_busy)
    start = time.perf_counter()
    action()
    spin(is_done)
    QApplication.processEvents()
    return time.perf_counter() - start


def exclude(cell: int, view: Any) -> Any:
    return replace(view.outlines, verdicts={int(cell): False})


def edit_large_field(work: Path) -> None:
    """A simulated field is tiled, since simulating one this large takes long."""
    if not (work / "project").exists():
        images = simulate_field("mitochondrion", 0, FieldDesign(shape=(512, 512), cells=60)).images
        roles = ("signal", "cell", "nucleus")
        save_as_screen({r: np.tile(getattr(images, r), (4, 4)) for r in roles}, work / "images")
        Project.run(work / "images", work / "project", workers=1)
    viewer = napari.Viewer()
    viewer.window.resize(1366, 768)
    dock = open_docks(viewer)["Pipeline"]
    dock.bring_forward(dock.fields)
    bench, editor = dock.bench, dock.bench.on_view.editor
    bench.open(work / "project")
    spin(lambda: bench.on_view.id and not bench.is_busy)
    end = time.monotonic() + 1
    spin(lambda: time.monotonic() > end)
    table, layer = bench.on_view.view.cells.table, bench.canvas.find("outlines")
    print(f"{layer.data.shape} px, {len(table.cell)} cells")
    # Cells with buds, whose links must be drawn again too.
    pairs = [pair for pair in editor.outlines.links.items() if pair[1] in table.kept]
    at = [np.array([np.argwhere(layer.data == n).mean(axis=0) for n in pair]) for pair in pairs[:9]]
    square = 60 * np.array([(-1, -1), (-1, 1), (1, 1), (1, -1)])

    def use(tool: str, points: Any) -> Callable[[], None]:
        return partial(editor.apply, partial(make_edit, tool, points, False))

    for name, actions in {
        "Delete": [use("Delete", at[n][1:]) for n in (0, 1)],
        "Add": [use("Add", at[n][1:]) for n in (0, 1)],
        "Exclude": [use("Exclude", at[n][1:]) for n in (2, 3)],
        "Merge": [use("Merge", at[4])],
        "Split": [use("Split", at[5][1] + np.array([(0, -20), (0, 20)]))],
        "Link bud": [use("Link bud", at[6])],
        "Region": [use("Delete region", at[7][1] + square)],
        "Brush": [partial(layer.paint, at[8][1] + (0, x), pairs[8][1]) for x in (16, 300)],
        "Undo": [partial(editor.step, -1)] * 3,
    }.items():
        steps, waits = [], []
        for action in actions:
            view, start = editor.view, time.perf_counter()
            QTimer.singleShot(0, action)
            steps += spin(lambda view=view: editor.view is not view)
            waits.append(time.perf_counter() - start)
            steps += spin(lambda: not bench.is_busy)
        longest, used = 1000 * np.max(steps, axis=0)
        print(
            f"{name:9} longest step of the event loop {longest:4.0f} ms, in processor time "
            f"{used:4.0f} ms; shown after {1000 * max(waits):5.0f} ms",
            flush=True,
        )
    editor.apply(lambda view: None)
    spin(lambda: not bench.is_busy)
    viewer.close()


def time_sliders(work: Path) -> None:
    """Step through three channels of 1024 px, which are a small simulated field tiled."""
    images = simulate_field("nucleus", 0, FieldDesign(shape=(256, 256), cells=6)).images
    viewer = napari.Viewer()
    viewer.window.resize(1366, 768)
    bench = open_docks(viewer)["Pipeline"].bench
    surface = viewer.window.main_menu.window().findChild(QOpenGLWidget)
    for name, axes in {"stack": "ZYX", "movie": "TYX"}.items():
        (folder := work / name).mkdir()
        for key, word in {"signal": "GFP", "cell": "DIC", "nucleus": "DAPI"}.items():
            planes = [np.roll(np.tile(images.planes[key], (4, 4)), n, 1) for n in range(6)]
            about = {"imagej": True, "metadata": {"axes": axes}}
            tifffile.imwrite(folder / f"A_{word}.tif", np.array(planes, np.uint16), **about)
        settings = {"segmentation": {"diameter": 30}}
        bench.open(Project.run(folder, work / f"{name}-plast", settings, workers=1).path)
        spin(lambda: bench.on_view.id and not bench.is_busy)
        steps = []
        for place in (1, 2, 3, 4, 5) * 3:
            # Qt skips a repaint that follows the last within one frame of the display.
            time.sleep(0.03)
            start = time.process_time()
            viewer.dims.set_current_step(0, place)
            sliced = time.process_time()
            surface.repaint()
            steps.append((sliced - start, time.process_time() - start))
        sliced, drawn = 1000 * np.median(steps, axis=0)
        print(f"A step in a {name}, in processor time: {sliced:.0f} ms; {drawn:.0f} ms when drawn")
        spin(lambda: not bench.is_busy)
    viewer.close()


def time_screen(work: Path) -> dict[str, tuple[float, float]]:
    """Give the median and the longest milliseconds of each thing."""
    times = {}

    def report(name: str, seconds: list[float]) -> None:
        times[name] = 1000 * float(np.median(seconds)), 1000 * max(seconds)

    viewer = napari.Viewer()
    viewer.window.resize(1366, 768)
    dock = open_docks(viewer, "Search")["Search"]
    dock.bring_forward(ranking := dock.ranking)
    bench = ranking.bench
    bench.open(work / f"{SCREEN}-project")
    spin(lambda: bench.on_view.id)

    def time_refill(action: Callable[[], object]) -> float:
        spin(lambda: not bench.is_busy)
        shown = ranking.table.value()
        return time_until(bench, action, lambda: ranking.table.value() is not shown)

    def search(name: str) -> None:
        ranking.query.setText(name)
        ranking.query.returnPressed.emit()

    def time_next() -> float:
        spin(lambda: not bench.is_busy)
        field = bench.on_view.id
        return time_until(bench, partial(bench.step_field, 1), lambda: bench.on_view.id != field)

    report(
        "A search fills its table",
        [time_refill(partial(search, f"ORF{n:05}")) for n in range(7, 4000, 400)],
    )
    report("The next field shows", [time_next() for _ in range(10)])
    edits = [partial(exclude, cell) for cell in bench.on_view.view.cells.table.kept[:4]]
    report(
        "The search follows an edit",
        [
            time_refill(partial(bench.on_view.editor.apply, edit))
            for edit in [*edits, lambda view: None]
        ],
    )

    settings = bench.settings
    bench.set_settings(combine_settings(settings, {"quality": {"min_area": 0.3}}))
    bench.get_part(Runs).start()
    end = time.monotonic() + 25
    report(
        "A step of the event loop in a run",
        [step for step, _ in spin(lambda: time.monotonic() > end)],
    )
    asked = time.perf_counter()
    bench.command.cancel()
    spin(lambda: not bench.command.is_running)
    report("Cancel", [time.perf_counter() - asked])
    spin(lambda: not bench.is_busy)
    bench.project.save_settings(settings)
    viewer.close()
    return times


def run_python(checkout: Path, *arguments: object) -> str:
    """Run a module of a checkout, and give what it prints."""
    command = [sys.executable, "-m", *map(str, arguments)]
    source = {**os.environ, "PYTHONPATH": str(checkout / "src")}
    return subprocess.check_output(command, cwd=checkout, env=source, text=True)


def make_project(checkout: Path, screen: Path, work: Path) -> None:
    """Have a checkout run a screen, or finish the run that its last benchmark cancelled."""
    project, catalog = work / f"{SCREEN}-project", screen / "catalog.csv"
    run_python(checkout, "napari_plast", "run", screen, project, "--catalog", catalog)


def time_release(release: Path, screen: Path, work: Path) -> dict[str, tuple[float, float]]:
    """Run a release's own benchmark, on a project that it has made of the same images."""
    make_project(release, screen, work)
    said = run_python(release, "benchmarks.window", work)
    return {name: (float(median), float(longest)) for name, median, longest in _LINE.findall(said)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, nargs="?")
    parser.add_argument("--against", type=Path, metavar="RELEASE", help="a release's checkout")
    parser.add_argument("--sliders", action="store_true", help="scroll a stack and a movie")
    given = parser.parse_args()
    if given.work is None:
        with TemporaryDirectory() as scratch:
            (time_sliders if given.sliders else edit_large_field)(Path(scratch))
        return
    work = given.work.resolve()
    work.mkdir(parents=True, exist_ok=True)
    make_project(Path(__file__).parents[1], screen := make_screen(work, PROTEOME), work)
    before = {}
    if given.against:
        before = time_release(given.against.resolve(), screen, work / "release")
    for name, (median, longest) in time_screen(work).items():
        line = f"{name}: median {median:.0f} ms, longest {longest:.0f} ms"
        if name in before:
            line += "; the release {:.0f} and {:.0f} ms".format(*before[name])
            line += f"; {median / before[name][0]:.2f}×" if before[name][0] else ""
        print(line)


if __name__ == "__main__":
    main()
