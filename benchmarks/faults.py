"""Kill runs, edits and workers, and compare the results: ``python -m benchmarks.faults WORK``.

A number after that gives the kills of each of the ten kinds of work, in the place of 20.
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
import pandas as pd

from benchmarks.scale import write_movies, write_stacks
from benchmarks.timing import make_screen, start_plast, watch
from napari_plast import Project

KILLS_OF_EACH = 20
FORMAT_1 = Path(__file__).parents[1] / "tests/project/format-1-reviewed.zip"
FIELD = "SIM002_ver00-A-2000ms"
SETTINGS = {"segmentation": {"diameter": 24}}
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


def run_from(stage: str, images: str = "images") -> Work:
    def work(project: Path, begin: Callable[[], None]) -> Project:
        def follow(name: str, done: int, total: int) -> None:
            if name == stage:
                begin()

        return Project.run(
            project.parent / images, project, OTHER_SETTINGS, workers=1, progress=follow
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


def toggle_spot(row: int) -> Work:
    def work(path: Path, begin: Callable[[], None]) -> None:
        project = Project(path)
        cell = project.cells().query("reason == ''").iloc[row]
        begin()
        project.spots.toggle(cell["field"], x=cell["x"], y=cell["y"])

    return work


def cut_track(frame: int) -> Work:
    def work(path: Path, begin: Callable[[], None]) -> None:
        movies = Project(path).movies
        position = movies.positions[0]
        begin()
        movies.cut(position, 1, frame)
        movies.tracks()

    return work


def change_mother(path: Path, begin: Callable[[], None]) -> None:
    movies = Project(path).movies
    position = movies.positions[0]
    bud = movies.tracks(position).dropna(subset="mother")["track"].min()
    begin()
    movies.set_mother(position, bud, 2)


def teach(row: int) -> Work:
    def work(path: Path, begin: Callable[[], None]) -> None:
        project = Project(path)
        cells = project.cells().query("reason == ''").groupby("field").nth([row, row + 2]).head(4)
        table = cells[["field", "cell"]].assign(**{"class": ["a", "b", "a", "b"]})
        begin()
        project.teaching.teach(table, add=True)

    return work


def describe(path: Path) -> tuple[object, ...]:
    """Give all that a user could lose."""
    project = Project(path)
    tables: list[pd.DataFrame] = [project.profiles(), project.cells(), project.fields()]
    tables += [project.predictions(), project.teaching.examples()]
    if not project.store.require_recipe().is_converted:
        tables.append(project.spots.table())
    if project.movies.positions:
        tables.append(project.movies.tracks())
    corrected = sorted(project.store.find_corrections())
    bodies = [project.view_field(field).outlines.bodies.tobytes() for field in corrected]
    return *(table.to_csv() for table in tables), bodies, project.queries().matched.labels()


def kill_often(name: str, work: Work, start: Path, kills: int, has_steps: bool = False) -> int:
    """Give how many kills lost something.

    After each, the project must be as it is after the work, or as it was before and then whole once
    the work is repeated. Work that ``has_steps`` saves field by field, and may also be part done.
    """
    project = start.with_name("victim")

    def reset() -> Path:
        shutil.rmtree(project, ignore_errors=True)
        return Path(shutil.copytree(start, project))

    before = describe(reset())
    work(reset(), lambda: None)
    after = describe(project)
    if before == after and work is not migrate:
        raise RuntimeError(f"{name} changes nothing, so no loss would show.")
    seconds = kill_during(work, reset(), None) or 0
    chance, found = random.Random(0), Counter()
    while found.total() < kills:
        if (ended := kill_during(work, reset(), chance.uniform(0, seconds))) is not None:
            seconds = ended
        elif (state := describe(project)) == after:
            found["whole"] += 1
        else:
            work(project, lambda: None)
            is_sound = describe(project) == after and (has_steps or state == before)
            how = "as before" if state == before else "part done"
            found[f"{how}, and whole when repeated" if is_sound else "LOST"] += 1
    print(f"{name}, {seconds:.2f} s: {dict(found)}", flush=True)
    return found["LOST"]


def kill_everywhere(folder: Path, kills: int) -> int:
    """Give how many kills lost something. Each project already holds edits that must survive."""
    with zipfile.ZipFile(FORMAT_1) as archive:
        archive.extractall(folder)
    still, stack, film = folder / "project", folder / "stack", folder / "film"
    lost = kill_often("Migrating", migrate, still, kills)
    Project.run(folder / "images", still, workers=1)
    Project.run(write_stacks(folder / "stacks", 7), stack, SETTINGS, workers=1)
    Project.run(write_movies(folder / "movies", 5, cells=4), film, SETTINGS, workers=1)
    for project, edits in ((stack, ()), (film, [cut_track(4)])):
        for edit in (toggle_spot(0), teach(0), *edits):
            edit(project, lambda: None)
    for name, work, project, has_steps in (
        ("Saving a correction", correct, still, False),
        ("Measuring", run_from("Measuring fields"), still, False),
        ("Fitting", run_from("Building profiles"), still, False),
        ("Editing a spot", toggle_spot(1), stack, False),
        ("Teaching examples", teach(1), stack, True),
        ("Running stacks", run_from("Measuring fields", "stacks/manifest.csv"), stack, False),
        ("Cutting a track", cut_track(2), film, False),
        ("Naming a mother", change_mother, film, True),
        ("Running movies", run_from("Outlining frames", "movies/manifest.csv"), film, False),
    ):
        lost += kill_often(name, work, project, kills, has_steps)
    return lost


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


def main(work: Path, kills: int) -> bool:
    """Tell whether anything was lost."""
    # A forked victim would wait for ever for OpenCV's threads, which it does not inherit.
    cv2.setNumThreads(1)
    work.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=work) as name:
        lost = kill_everywhere(Path(name), kills)
        print(f"Of {10 * kills} kills, {lost} lost something", flush=True)
        screen, unbroken, remote = make_screen(work, 120), Path(name, "a"), Path(name, "b")
        watch(start_plast("run", screen, unbroken))
        print("Fields done when a worker was killed:", lose_a_worker(screen, remote))
        is_same = Project(remote).profiles().equals(Project(unbroken).profiles())
        print(f"Profiles {'identical' if is_same else 'DIFFERENT'}")
    return bool(lost or not is_same)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else KILLS_OF_EACH))
