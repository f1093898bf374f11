"""Kill runs and workers, and compare the results: ``python -m benchmarks.faults WORK_FOLDER``."""

import random
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.timing import make_screen, start_plast, watch
from napari_plast import Project
from napari_plast.project.store.folder import is_project

KILLS = 20


def count_done(project: Path) -> int:
    return int(Project(project).fields()["done"].sum()) if is_project(project) else 0


def kill_and_resume(screen: Path, project: Path) -> list[int]:
    """Kill at random moments: by turns early on, and within a second of the next write."""
    chance, done = random.Random(0), [0]
    for number in range(KILLS):
        run = start_plast("run", screen, project)
        while number % 4 == 3 and run.poll() is None and count_done(project) == done[-1]:
            time.sleep(0.1)
        time.sleep(chance.uniform(0, 1 if number % 4 == 3 else 4))
        if run.poll() is not None:
            raise RuntimeError("The run ended before it could be killed; use more fields.")
        run.kill()
        run.wait()
        done.append(count_done(project))
    watch(start_plast("run", screen, project))
    return done[1:]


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
        run = start_plast("run", screen, project, "--scheduler", address)
        while (done := count_done(project)) < 100 and run.poll() is None:
            time.sleep(0.3)
        cluster[-1].kill()
        watch(run)
    finally:
        for process in cluster:
            process.kill()
    return done


def main(work: Path) -> None:
    screen = make_screen(work, 240)
    with tempfile.TemporaryDirectory(dir=work) as name:
        unbroken, killed, remote = (Path(name, part) for part in ("unbroken", "killed", "remote"))
        watch(start_plast("run", screen, unbroken))
        print("Fields done at each kill:", kill_and_resume(screen, killed))
        print("Fields done when a worker was killed:", lose_a_worker(screen, remote))
        for project in (killed, remote):
            is_same = Project(project).profiles().equals(Project(unbroken).profiles())
            print(f"{project.name}: profiles {'identical' if is_same else 'DIFFERENT'}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
