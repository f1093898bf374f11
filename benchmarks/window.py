"""Time the workbench on what `benchmarks.scale` left: ``python -m benchmarks.window FOLDER``."""

import sys
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import napari
import numpy as np
from qtpy.QtWidgets import QApplication

from napari_plast.gui.launch import open_docks
from napari_plast.settings.combining import combine_settings


def spin(is_done: Callable[[], object]) -> list[float]:
    """Run the event loop until something is done, and give how long each of its steps took."""
    steps = []
    while not is_done():
        start = time.perf_counter()
        QApplication.processEvents()
        steps.append(time.perf_counter() - start)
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


def main(work: Path) -> None:
    viewer = napari.Viewer()
    viewer.window.resize(1366, 768)
    ranking = open_docks(viewer, "Search")["Search"].ranking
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
    edits = [
        replace(bench.on_view.editor.outlines, verdicts={int(cell): False})
        for cell in bench.on_view.view.cells.table.kept[:4]
    ]
    report(
        "The search follows an edit",
        [time_refill(partial(bench.on_view.editor.apply, edit)) for edit in [*edits, None]],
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
    main(Path(sys.argv[1]))
