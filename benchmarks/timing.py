"""Timing functions and whole commands, and making screens to time them on."""

import subprocess
import sys
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from statistics import median

import psutil

from napari_plast import ScreenDesign, simulate_screen

DISTINCT_FIELDS = 400
_SECONDS_AT_A_STRETCH = 0.2


def time_call(function: Callable[[], object], repeats: int = 7) -> float:
    """Give the median processor seconds of a call, after one to warm up."""
    function()
    times = []
    for _ in range(repeats):
        start = time.process_time()
        function()
        times.append(time.process_time() - start)
    return median(times)


def start_plast(*arguments: object) -> psutil.Popen:
    command = [sys.executable, "-m", "napari_plast", *map(str, arguments)]
    return psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def watch(*processes: psutil.Popen) -> tuple[float, float]:
    """Wait for commands; give the seconds, and the peak GB resident in all their processes."""
    start, peak = time.perf_counter(), 0
    while running := [process for process in processes if process.poll() is None]:
        with suppress(psutil.Error):
            family = [
                p for process in running for p in (process, *process.children(recursive=True))
            ]
            peak = max(peak, sum(member.memory_info().rss for member in family))
            psutil.wait_procs(running[:1], timeout=0.2)
    if any(process.returncode for process in processes):
        raise RuntimeError("A command failed.")
    return time.perf_counter() - start, peak / 1e9


def make_screen(work: Path, count: int, start: int = 0) -> Path:
    """Give a folder of ``count`` simulated proteins, a field each, with a catalog.

    Simulating is slower than running, so beyond 400 the images repeat under new names.
    """
    original, folder = work / "original", work / f"screen-{start}-{count}"
    if not original.exists():
        simulate_screen(original, ScreenDesign(proteins=DISTINCT_FIELDS))
    if not folder.exists():
        folder.mkdir()
        entries = [line.split(",") for line in (original / "catalog.csv").read_text().splitlines()]
        catalog = ["protein,compartment"]
        for number in range(start, start + count):
            source = f"SIM{number % DISTINCT_FIELDS + 1:03}"
            catalog += [
                f"ORF{number:05},{compartment}" for name, compartment in entries if name == source
            ]
            for word in ("GFP", "DIC", "DAPI"):
                image = original / f"images/{source}_ver00-A-2000ms_{word}.png"
                (folder / f"ORF{number:05}_{word}.png").hardlink_to(image)
        (folder / "catalog.csv").write_text("\n".join(catalog))
    return folder


def time_in_alternation(starts: Sequence[Callable[[], psutil.Popen]]) -> list[float]:
    """Give each process's wall seconds. They alternate, so all meet the same drifts of the host."""
    seconds = [0.0] * len(starts)
    processes: dict[int, psutil.Popen] = {}
    waiting = deque(range(len(starts)))
    while waiting:
        at, begun = waiting.popleft(), time.perf_counter()
        if at in processes:
            processes[at].resume()
        else:
            processes[at] = starts[at]()
        try:
            if processes[at].wait(_SECONDS_AT_A_STRETCH):
                for process in (processes[other] for other in waiting if other in processes):
                    process.kill()
                raise RuntimeError(f"{processes[at].args} failed.")
        except psutil.TimeoutExpired:
            processes[at].suspend()
            waiting.append(at)
        seconds[at] += time.perf_counter() - begun
    return seconds
