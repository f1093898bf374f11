"""Compiling kernels in other processes, so that the first run ever need not wait for them all.

The processes only fill numba's cache on disk, and nothing depends on them. If their parent is
killed they run to their end, which takes seconds.
"""

import atexit
import gc
import subprocess
import sys
from collections.abc import Callable
from functools import cache, partial

from napari_plast.parallel.workers import count_room

_MOST_PROCESSES = 3


@cache
def compile_everything() -> None:
    """Start to compile what a run needs, for a window that has time before it is asked to run."""
    _start()


@cache
def share_compiling() -> None:
    """If this process turns out to have to compile, let the other cores do the features."""
    from numba.core import event

    class OnCompiling(event.Listener):
        def on_start(self, event: object) -> None:
            _start_on_features()

        def on_end(self, event: object) -> None:
            pass

    event.register("numba:compile", OnCompiling())


@cache
def _start_on_features() -> None:
    count = min(count_room() - 1, _MOST_PROCESSES)
    for first in range(count):
        _start(str(first), str(count))


def _start(*arguments: str) -> None:
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, *arguments],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )
    atexit.register(process.wait)
    atexit.register(process.kill)


def compile_features(first: int, step: int) -> None:
    """Compile every ``step``-th kernel, last first, while the run compiles from the first on."""
    import numpy as np

    from napari_plast.features.measure import PLAST_FAMILIES
    from napari_plast.features.patches import make_patches
    from napari_plast.features.spots import find_spots

    patches, cell = make_patches(np.array([[3, 3]])), np.ones((3, 3), np.int32)
    patches.mask[4] = True
    calls: list[Callable[[], object]] = [partial(measure, patches) for measure in PLAST_FAMILIES]
    calls.append(partial(find_spots, cell[None].astype(np.float32), cell, 30))
    with np.errstate(all="ignore"):
        for call in calls[::-1][first::step]:
            call()


def measure_small_field() -> None:
    """Take a simulated field through every step that has a kernel."""
    from napari_plast.features.measure import measure_cells
    from napari_plast.features.natural import measure_natural
    from napari_plast.features.sets import describe_published
    from napari_plast.imaging import steps
    from napari_plast.imaging.outlines import Shifts
    from napari_plast.settings import Settings
    from napari_plast.simulation.design import FieldDesign
    from napari_plast.simulation.field import simulate_field

    settings = Settings()
    images = simulate_field("nucleus", 0, FieldDesign(shape=(160, 160), cells=4)).images
    steps.measure_alignment(images, settings, 30)
    field = steps.prepare_field(images, settings, 30, Shifts())
    cells = steps.find_cells(field, steps.outline_field(field, settings), settings)
    measure_cells([cells], describe_published("plast"))
    measure_natural(field, cells)


if __name__ == "__main__":
    gc.disable()
    if sys.argv[1:]:
        compile_features(*map(int, sys.argv[1:]))
    else:
        measure_small_field()
