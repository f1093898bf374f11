"""Time the workbench on what `benchmarks.scale` left: ``python -m benchmarks.window FOLDER``.

With no folder, time the editing of one large simulated field.
"""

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
from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QApplication

from napari_plast import Project
from napari_plast.gui.launch import open_docks
from napari_plast.imaging.edits import delete_labels
from napari_plast.project.previewing import save_as_screen
from napari_plast.settings.combining import combine_settings
from napari_plast.simulation.design import FieldDesign
from napari_plast.simulation.field import simulate_field


def spin(
    is_done: Callable[[], object], clock: Callable[[], float] = time.perf_counter
) -> list[float]:
    """Run the event loop until something is done, and give how long each of its steps took."""
    steps = []
    while not is_done():
        start = clock()
        QApplication.processEvents()
        steps.append(clock() - start)
        time.sleep(0.001)
    return steps


def time_until(bench: Any, action: Callable[[], object], is_done: Callable[[], object]) -> float:
    spin(lambda: not bench.is_busy)
    start = time.perf_counter()
    action()
    spin(is_done)
    QApplication.processEvents()
    return time.perf_counter() - start


def report(name: str, seconds: list[float]) -> None:
    print(
        f"{name}: median {1000 * np.median(seconds):.0f} ms, longest {1000 * max(seconds):.0f} ms",
        flush=True,
    )


def exclude(cell: int, view: Any) -> Any:
    return replace(view.outlines, verdicts={int(cell): False})


def delete(cell: int, view: Any) -> Any:
    return replace(view.outlines, bodies=delete_labels(view.outlines.bodies, [cell]))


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
    table, layer = bench.on_view.view.cells.table, bench.canvas.find("outlines")
    print(f"{layer.data.shape} px, {len(table.cell)} cells")
    for name, actions in {
        "Delete": [partial(editor.apply, partial(delete, cell)) for cell in table.kept[:3]],
        "Exclude": [partial(editor.apply, partial(exclude, cell)) for cell in table.kept[3:5]],
        "Brush": [partial(layer.paint, (100, x), table.kept[9]) for x in (100, 110)],
        "Undo": [partial(editor.step, -1)] * 2,
    }.items():
        steps = []
        for action in actions:
            QTimer.singleShot(0, action)
            end = time.monotonic() + 0.2
            steps += spin(
                lambda end=end: time.monotonic() > end and not bench.is_busy, time.thread_time
            )
        report(f"{name}: processor time of a step of the event loop", steps)
    editor.apply(lambda view: None)
    spin(lambda: not bench.is_busy)
    viewer.close()


def main(work: Path) -> None:
    viewer = napari.Viewer()
    viewer.window.resize(1366, 768)
    dock = open_docks(viewer, "Search")["Search"]
    dock.bring_forward(ranking := dock.ranking)
    bench = ranking.bench
    bench.open(work / "screen-0-4156-project")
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
    bench.run()
    end = time.monotonic() + 25
    report("A step of the event loop in a run", spin(lambda: time.monotonic() > end))
    asked = time.perf_counter()
    bench.command.cancel()
    spin(lambda: not bench.command.is_running)
    report("Cancel", [time.perf_counter() - asked])
    spin(lambda: not bench.is_busy)
    bench.project.save_settings(settings)
    viewer.close()


if __name__ == "__main__":
    if sys.argv[1:]:
        main(Path(sys.argv[1]))
    else:
        with TemporaryDirectory() as scratch:
            edit_large_field(Path(scratch))
