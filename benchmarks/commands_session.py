"""A Python session of either version, in which `benchmarks.commands` times calls.

It takes a call on each line, and answers with the seconds on the clock and of the processor.
"""

import os
import sys
import time
from contextlib import redirect_stdout
from copy import copy
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any


def read_clocks() -> tuple[float, float]:
    """Give the seconds on the clock, and of this process and its finished children."""
    times = os.times()
    return time.perf_counter(), time.process_time() + times.children_user + times.children_system


def main() -> None:
    import numpy as np
    from PIL import Image

    import napari_plast
    from napari_plast.project import studies

    @cache
    def view_fields(path: Path, count: int) -> list[Any]:
        project = napari_plast.Project(path)
        return [project.view_field(field) for field in project.fields()["field"][:count]]

    def measure_anew(path: Path, count: int) -> None:
        # A copy of the cells has no spots that were found before.
        for view in view_fields(path, count):
            replace(view, cells=copy(view.cells)).measure()

    names = {name: getattr(napari_plast, name) for name in napari_plast.__all__} | {
        "Path": Path,
        "studies": studies,
        "measure_anew": measure_anew,
        "read": lambda path: np.asarray(Image.open(path)),
        "use_pairs": lambda s: (s.summarise(), s.compare_groups(), s.fit_regressions()),
    }
    for call in sys.stdin:
        start = read_clocks()
        with redirect_stdout(sys.stderr):
            eval(call, names)
        print(*(end - begin for begin, end in zip(start, read_clocks(), strict=True)), flush=True)


if __name__ == "__main__":
    main()
