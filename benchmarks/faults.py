"""Kill runs and workers, and compare the results: ``python -m benchmarks.faults WORK_FOLDER``.

Each victim is a fork of this process, so that kills fall in the work and not in the imports.
"""

import json
import multiprocessing
import random
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import zipfile
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from benchmarks.timing import make_screen, start_plast, watch
from napari_plast import Project

KILLS_OF_EACH = 50
FORMAT_1 = Path(__file__).parents[1] / "tests/project/format-1-reviewed.zip"
FIELD = "SIM002_ver00-A-2000ms"
OTHER_SETTINGS = {"segmentation": {"diameter": 22}}

Work = Callable[[Path, Callable[[], None]], object]
"""Takes a project, and a function to call when the part that is to be killed begins."""


def kill_during(work: Work, project: Path, delay: float | None) -> float | None:
    """Kill the work that long after it begins. Give how long it took, if it came to its end."""
    context = multiprocessing.get_context("fork")
    began = context.Event()
    victim = context.Process(target=work, args=(project, began.set))
    victim.start()
    if not began.wait(30):
        victim.kill()
        raise RuntimeError("The work never began.")
    start = time.perf_counter()
    victim.join(delay)
    victim.kill()
    victim.join()
    if victim.exitcode and victim.exitcode > 0:
        raise RuntimeError("The work failed by itself.")
    return None if victim.exitcode else time.perf_counter() - start


def run_until(stage: str) -> Work:
    def work(project: Path, begin: Callable[[], None]) -> Project:
        def follow(name: str, done: int, total: int) -> None:
            if name == stage:
                begin()

        return Project.run(
            project.parent / "images", project, OTHER_SETTINGS, workers=1, progress=follow
        )

    return work


def migrate(project: Path, begin: Callable[[], None]) -> None:
    begin()
    Project(project)


def correct(path: Path, begin: Callable[[], None]) -> None:
    project = Project(path)
    outlines = project.view_field(FIELD).outlines
    bodies = np.where(outlines.bodies == outlines.bodies.max(), 0, outlines.bodies)
    view = project.view_field(FIELD)
    begin()
    project.save_outlines(view, replace(outlines, bodies=bodies))
    project.remeasure(FIELD)


def describe(path: Path) -> tuple[object, ...]:
    """Give all that a user could lose."""
    project = Project(path)
    bodies = project.view_field(FIELD).outlines.bodies
    tables = (project.profiles(), project.cells(), project.fields(), project.predictions())
    labels = project.queries().matched.labels()
    return *(table.to_csv() for table in tables), bodies.tobytes(), labels


def kill_often(name: str, work: Work, start: Path) -> None:
    """After each kill the project must be as it was before the work, or as it is after it."""
    project = start.with_name("victim")

    def reset() -> Path:
        shutil.rmtree(project, ignore_errors=True)
        return Path(shutil.copytree(start, project))

    before = describe(reset())
    seconds = min(kill_during(work, reset(), None) or 0 for _ in range(3))
    after = describe(project)
    chance, found = random.Random(0), Counter()
    while found.total() < KILLS_OF_EACH:
        if kill_during(work, reset(), chance.uniform(0, seconds)) is not None:
            continue
        state = describe(project)
        if state == before != after:
            work(project, lambda: None)
            found[
                "as before, and whole when repeated" if describe(project) == after else "LOST"
            ] += 1
        else:
            found["whole" if state == after else "LOST"] += 1
    print(f"{name}, {seconds:.2f} s: {dict(found)}", flush=True)


def kill_everywhere(folder: Path) -> None:
    with zipfile.ZipFile(FORMAT_1) as archive:
        archive.extractall(folder)
    kill_often("Migrating", migrate, folder / "project")
    Project.run(folder / "images", folder / "project", workers=1)
    kill_often("Saving a correction", correct, folder / "project")
    kill_often("Measuring", run_until("Measuring fields"), folder / "project")
    kill_often("Fitting", run_until("Building profiles"), folder / "project")


def lose_a_worker(screen: Path, project: Path) -> int:
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    address = f"tcp://127.0.0.1:{port}"
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    commands = [
        ["scheduler", "--port", str(port)],
        *[["worker", address, "--nthreads", "1", "--no-nanny"]] * 2,
    ]
    cluster = [
        subprocess.Popen([sys.executable, "-m", "dask", *c, *local], stderr=subprocess.DEVNULL)
        for c in commands
    ]
    try:
        command = [sys.executable, "-m", "napari_plast", "run", screen, project, "--events"]
        with subprocess.Popen([*command, "--scheduler", address], stdout=subprocess.PIPE) as run:
            done = next(n for _, n, _ in map(json.loads, run.stdout) if n >= 40)
            cluster[-1].kill()
            run.communicate()
    finally:
        for process in cluster:
            process.kill()
    return done


def main(work: Path) -> None:
    # A forked victim would wait for ever for OpenCV's threads, which it does not inherit.
    cv2.setNumThreads(1)
    work.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=work) as name:
        kill_everywhere(Path(name))
        screen, unbroken, remote = make_screen(work, 120), Path(name, "a"), Path(name, "b")
        watch(start_plast("run", screen, unbroken))
        print("Fields done when a worker was killed:", lose_a_worker(screen, remote))
        is_same = Project(remote).profiles().equals(Project(unbroken).profiles())
        print(f"Profiles {'identical' if is_same else 'DIFFERENT'}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
