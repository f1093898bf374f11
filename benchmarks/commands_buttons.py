"""Time the window from click to result: ``python -m benchmarks.commands_buttons WORK``.

It opens the projects of `benchmarks.commands`. A click has its result when no job is left, so the
times include the plots and the pictures of cells. The release's window has other tabs, and is not
timed; the functions behind both are compared by `benchmarks.commands`.
"""

import os
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.commands import SOURCE, Version, print_row
from benchmarks.commands_inputs import FEW, NoRealDataError

PROJECTS = {"small": (f"{FEW} strains", "SIM002"), "wt2": ("WT2", "NUP49")}


def list_clicks(
    docks: dict[str, Any], project: Path, protein: str
) -> Iterator[tuple[str, Callable[[], object]]]:
    pipeline, search = docks["Pipeline"], docks["Search"]

    def type_name() -> None:
        search.bring_forward(search.ranking)
        search.ranking.query.setText(protein)
        search.ranking.query.returnPressed.emit()

    pipeline.bring_forward()
    yield "Open the project", partial(pipeline.bench.open, project)
    if pipeline.bench.source is not None:
        yield "Next field", partial(pipeline.bench.step_field, 1)
        yield "Run, unchanged", pipeline.run.click
    yield "Search for a protein", type_name
    for name in ("Search", "Explore"):
        for tab in (one for one in docks[name].pages if one.can()):
            yield f"{name}: {tab.title}", partial(docks[name].bring_forward, tab.panel)


def main(work: Path) -> None:
    version = Version(SOURCE, work, "new", 0)
    os.environ.update(version.describe_environment(version.caches))
    start = time.perf_counter()
    import napari
    from qtpy.QtWidgets import QApplication

    viewer = napari.Viewer()
    viewer.window.resize(1366, 768)
    middle = time.perf_counter()
    from napari_plast.gui.launch import open_docks

    docks = open_docks(viewer)
    bench = docks["Pipeline"].bench
    print_row("Click", "input", "seconds")
    print_row("---", "---", "---:")
    print_row("napari alone", "", f"{middle - start:.2f}")
    print_row("Open the three docks", "", f"{time.perf_counter() - middle:.2f}")
    for name, (size, protein) in PROJECTS.items():
        try:
            project = Path(version.find(name))
        except NoRealDataError:
            continue
        for title, click in list_clicks(docks, project, protein):
            start, idle = time.perf_counter(), 0
            click()
            # One job's result may start the next only on a later turn of the event loop.
            while idle < 5:
                QApplication.processEvents()
                idle = 0 if bench.is_busy else idle + 1
                time.sleep(0.002)
            print_row(title, size, f"{time.perf_counter() - start:.2f}")
    viewer.close()


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
