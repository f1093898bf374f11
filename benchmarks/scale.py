"""Time whole runs, and take their memory: ``python -m benchmarks.scale NEW_WORK_FOLDER``.

With ``tenfold`` after that, only ten times the planes, frames and cells are set against the usual.
"""

import multiprocessing
import resource
import sys
import time
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import psutil
import tifffile

from benchmarks.timing import make_screen, start_plast, watch
from napari_plast import Project
from napari_plast.simulation.design import FieldDesign
from napari_plast.simulation.field import simulate_field
from napari_plast.simulation.movie import MovieDesign, simulate_movie

PROTEOME = 4156


def run(screen: Path, workers: int = 2) -> object:
    return start_plast("run", screen, f"{screen}-project", "--workers", workers)


def report(
    name: str, outcome: tuple[float, float], against: tuple[float, float] | None = None
) -> tuple[float, float]:
    ratio = f"{outcome[0] / against[0]:8.3f}×" if against else ""
    print(f"{name:46}{outcome[0]:8.1f} s{outcome[1]:6.2f} GB{ratio}", flush=True)
    return outcome


def time_screens(work: Path) -> None:
    watch(run(make_screen(work, 8)))
    small = report("400 fields", watch(run(make_screen(work, 400))))
    screen = make_screen(work, PROTEOME)
    whole = report("4,156 fields, against 400", watch(run(screen)), small)
    report("the same again, against the first run", watch(run(screen)), whole)
    catalog = ("--catalog", screen / "catalog.csv", "--out", work / "map.csv")
    report("its map", watch(start_plast("map", f"{screen}-project", *catalog)))
    halves = [make_screen(work, 600, start) for start in (0, 600)]
    apart = report(
        "two one-worker runs of 600 fields, at once", watch(*(run(half, 1) for half in halves))
    )
    report("two workers on all 1,200, against that", watch(run(make_screen(work, 1200))), apart)


def time_large_table(work: Path) -> None:
    rng, classes = np.random.default_rng(0), np.arange(40_000) % 25
    names = pd.Index([f"P{number}" for number in range(len(classes))], name="protein")
    values = rng.normal(size=(25, 200))[classes] + rng.normal(size=(len(classes), 200))
    pd.DataFrame(values, names).add_prefix("f").to_parquet(work / "large.parquet")
    pd.DataFrame({"compartment": classes}, names).to_csv(work / "large-catalog.csv")
    project = work / "large-project"
    report(
        "import 40,000 proteins × 200 features",
        watch(start_plast("import", work / "large.parquet", project)),
    )
    report("search them", watch(start_plast("search", project, "P1")))
    catalog = ("--catalog", work / "large-catalog.csv", "--out", work / "map.parquet")
    report("map them", watch(start_plast("map", project, *catalog)))


def write_pair(folder: Path, channels: Mapping[str, np.ndarray], axes: str) -> Path:
    """Write some images as two conditions, one of them mirrored, and give their manifest."""
    folder.mkdir(parents=True)
    rows = []
    for condition, step in {"untreated": 1, "treated": -1}.items():
        rows.append({"protein": "P", "condition": condition})
        for role, planes in channels.items():
            rows[-1][role] = name = f"{condition}_{role}.tif"
            pixels, about = planes[..., ::step].astype(np.uint16), {"axes": axes[-planes.ndim :]}
            tifffile.imwrite(folder / name, pixels, imagej=True, metadata=about)
    pd.DataFrame(rows).to_csv(folder / "manifest.csv", index=False)
    return folder / "manifest.csv"


def write_stacks(folder: Path, planes: int) -> Path:
    """Write stacks that go through the same depth in so many planes, each with its own noise."""
    design = FieldDesign(shape=(192, 192), cells=10, diameter=24)
    rng, blurs = np.random.default_rng(0), np.abs(np.linspace(-4, 4, planes)) + 0.1
    channels = {
        key: rng.normal([cv2.GaussianBlur(plane, (0, 0), blur) for blur in blurs], 6).clip(0)
        for key, plane in simulate_field("peroxisome", 0, design).images.planes.items()
    }
    return write_pair(folder, channels, "ZYX")


def write_fields(folder: Path, cells: int) -> Path:
    """Write still fields whose area grows with their cells."""
    design = FieldDesign(shape=(round(50 * cells**0.5),) * 2, cells=cells, diameter=24)
    return write_pair(folder, simulate_field("nucleus", 0, design).images.planes, "YX")


def write_movies(folder: Path, frames: int, cells: int = 6) -> Path:
    """Write movies. Beyond 30 frames they play back and forth, so that their cells do not grow."""
    shape, minutes = (round(52 * cells**0.5),) * 2, 40 / min(frames, 30)
    design = MovieDesign(
        shape=shape, frames=min(frames, 30), cells=cells, diameter=24, minutes=minutes, bleaching=0
    )
    taken = [frame.images.planes for frame in simulate_movie(design, 0)]
    order = np.pad(np.arange(len(taken)), (0, frames - len(taken)), "reflect")
    channels = {key: np.array([taken[at][key] for at in order]) for key in taken[0]}
    return write_pair(folder, channels, "TYX")


def measure_apart(work: Callable[[], object]) -> tuple[float, float]:
    """Give the processor seconds of some work in a fork, and the most MB that it added to that."""
    context = multiprocessing.get_context("fork")
    answers = context.SimpleQueue()

    def measure() -> None:
        held = psutil.Process().memory_info().rss
        work()
        # Linux gives the peak in kB.
        peak = 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        answers.put((time.process_time(), (peak - held) / 1e6))

    (fork := context.Process(target=measure)).start()
    fork.join()
    if fork.exitcode:
        raise RuntimeError("The work failed.")
    return answers.get()


def list_tasks(folder: Path, is_movie: bool) -> dict[str, Callable[[], object]]:
    path, settings = folder / "project", {"segmentation": {"diameter": 24}}
    tasks = {"run": lambda: Project.run(folder / "manifest.csv", path, settings, workers=1)}
    if not is_movie:
        return tasks
    return tasks | {
        "export tracks": lambda: Project(path).export("tracks", folder / "tracks.csv"),
        "traces": lambda: Project(path).movies.traces("nuclear_ratio"),
        "compare": lambda: Project(path).compare("nuclear_ratio:peak"),
    }


def time_tenfold(work: Path) -> None:
    """Each task is done once on a small input first, so that loading code counts for neither."""
    # A fork would wait for ever for OpenCV's threads, which it does not inherit.
    cv2.setNumThreads(1)
    for name, write, usual, is_movie in (
        ("planes", write_stacks, 20, False),
        ("cells", write_fields, 25, False),
        ("frames", write_movies, 30, True),
        ("cells in a movie", lambda folder, cells: write_movies(folder, 4, cells), 25, True),
    ):
        folders = {size: work / f"{size} {name}" for size in (5, usual, 10 * usual)}
        for size, folder in folders.items():
            measure_apart(partial(write, folder, size))
        first, small, large = (list_tasks(folder, is_movie) for folder in folders.values())
        for task, warm_up in first.items():
            warm_up()
            (seconds, size), (longer, larger) = map(measure_apart, (small[task], large[task]))
            print(
                f"{f'{usual} to {10 * usual} {name}':28}{task:14}"
                f"{seconds:6.2f} to {longer:5.2f} s, {longer / seconds:4.1f}×"
                f"{size:6.0f} to {larger:4.0f} MB, {larger / size:4.1f}×",
                flush=True,
            )


if __name__ == "__main__":
    time_tenfold(Path(sys.argv[1]))
    if sys.argv[2:] != ["tenfold"]:
        time_screens(Path(sys.argv[1]))
        time_large_table(Path(sys.argv[1]))
