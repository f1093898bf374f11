"""Time every command and its Python call, beside a release's.

``python -m benchmarks.commands WORK --against RELEASE/src``. Both versions run in this environment,
with their bytecode compiled. A command is timed from start to exit; a call is timed in a session
that has imported the package, unless its command took over 8 s and so is nearly all that call.
Inputs and projects are kept in WORK; making them is not timed.
"""

import argparse
import compileall
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import psutil

from benchmarks.commands_inputs import FEW, LONG, NoRealDataError, find_input
from benchmarks.commands_rows import OTHERS, PROJECTS, TARGETS, Row
from benchmarks.commands_session import read_clocks
from benchmarks.timing import time_in_alternation

SOURCE = Path(__file__).resolve().parents[1] / "src"
_NAME_IN_BRACES = re.compile(r"(?<!{){(\w+)}")
_PLAST = (sys.executable, "-P", "-m", "napari_plast")
_TURNS, _TURNS_OF_A_CALL = 3, 30
_LONG_SECONDS = 8


class Version:
    """One version of the source, with its own projects and caches."""

    def __init__(self, source: Path, work: Path, name: str, clock: int) -> None:
        self.source, self.work, self.folder, self.clock = source, work, work / name, clock
        self.caches, self.scratch = self.folder / "caches", self.folder / "scratch"
        self.caches.mkdir(parents=True, exist_ok=True)
        compileall.compile_dir(source, quiet=1)
        self._edited = max(path.stat().st_mtime for path in source.rglob("*.py"))

    def describe_environment(self, caches: Path) -> dict[str, str]:
        return os.environ | {
            "PYTHONPATH": str(self.source),
            "NUMBA_CACHE_DIR": str(caches / "numba"),
            "XDG_CACHE_HOME": str(caches),
        }

    def find(self, name: str) -> Path | str:
        """Give a project or an input by a row's name for it."""
        if name not in PROJECTS:
            return find_input(self.work / "inputs", name)
        project = self.folder / name
        # What other code stored may have to be measured again, which would then be timed.
        if project.exists() and project.stat().st_mtime < self._edited:
            shutil.rmtree(project)
        if not project.exists():
            draft = self.folder / f"{name}-unfinished"
            shutil.rmtree(draft, ignore_errors=True)
            for command in PROJECTS[name]:
                self._run(self._split(command, draft), self.caches)
            draft.rename(project)
        return project

    def time_command(self, command: str, is_first: bool = False) -> float:
        arguments = self._split(command, self.scratch / "out")
        caches = self.scratch / "caches" if is_first else self.caches
        return self._time_warm(partial(self._run, arguments, caches))

    def prepare_on_one_core(self, command: str) -> Callable[[], psutil.Popen]:
        """Give what starts a command. Its inputs are made now, before any clock runs."""
        shutil.rmtree(self.scratch / "out", ignore_errors=True)
        return partial(
            psutil.Popen,
            [*_PLAST, *self._split(command, self.scratch / "out")],
            env=self.describe_environment(self.caches),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            preexec_fn=_keep_to_one_core if hasattr(os, "sched_setaffinity") else None,
        )

    def time_call(self, call: str) -> float:
        paths = self._find_all(call, self.scratch / "out")
        line = call.format_map({name: f"Path({str(path)!r})" for name, path in paths.items()})

        def ask() -> float:
            print(line, file=self._session.stdin, flush=True)
            if not (answer := self._session.stdout.readline()):
                del self._session
                raise RuntimeError(f"{line} failed.")
            return float(answer.split()[self.clock])

        return self._time_warm(ask)

    @cached_property
    def _session(self) -> subprocess.Popen:
        return subprocess.Popen(
            [sys.executable, "-P", Path(__file__).with_name("commands_session.py")],
            env=self.describe_environment(self.caches),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def _find_all(self, text: str, out: Path) -> dict[str, Path | str]:
        names = set(_NAME_IN_BRACES.findall(text)) - {"out"}
        return {"out": out} | {name: self.find(name) for name in names}

    def _split(self, command: str, out: Path) -> list[str]:
        paths = self._find_all(command, out)
        return [word.format_map(paths) for word in command.split()]

    def _time_warm(self, measure: Callable[[], float]) -> float:
        """Time it again if it had to compile, or to list the fonts, which a user does only once."""
        for _ in range(2):
            shutil.rmtree(self.scratch, ignore_errors=True)
            self.scratch.mkdir()
            before = self._list_compiled()
            seconds = measure()
            if self._list_compiled() == before:
                break
        return seconds

    def _list_compiled(self) -> dict[Path, int]:
        paths = (
            path for name in ("numba", "matplotlib") for path in (self.caches / name).rglob("*")
        )
        return {path: path.stat().st_mtime_ns for path in paths if path.is_file()}

    def _run(self, arguments: list[str], caches: Path) -> float:
        start = read_clocks()[self.clock]
        done = subprocess.run(
            [*_PLAST, *arguments],
            env=self.describe_environment(caches),
            capture_output=True,
            text=True,
            check=False,
        )
        if done.returncode:
            raise RuntimeError(f"plast {' '.join(arguments)} failed:\n{done.stderr}")
        return read_clocks()[self.clock] - start


def _keep_to_one_core() -> None:
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})


def time_commands(versions: list[Version | None], row: Row) -> list[float | None]:
    if row.less:
        return time_long_run(versions, row)
    measure = partial(Version.time_command, is_first=row.is_first)
    return time_by_turns(versions, row.command, measure, _TURNS if row.target else 1)


def time_long_run(versions: list[Version | None], row: Row) -> list[float | None]:
    """Give a field's seconds, from all turns. Runs this long never find a busy host quiet."""
    present = [version for version in versions if version]
    for version in present:
        version.time_command(row.less)
    seconds = np.zeros(len(present))
    for _ in range(_TURNS):
        for sign, command in ((1, row.command), (-1, row.less)):
            starts = [version.prepare_on_one_core(command) for version in present]
            seconds += sign * np.array(time_in_alternation(starts))
    return [None] * versions.count(None) + (seconds / _TURNS / (LONG - FEW)).tolist()


def time_by_turns(
    versions: list[Version | None], text: str, measure: Callable[[Version, str], float], turns: int
) -> list[float | None]:
    """Give each version's best seconds, since a busy host only ever slows a turn."""
    times = [[one and text and measure(one, text) for one in versions] for _ in range(turns)]
    return [min(own) if own[0] else None for own in zip(*times, strict=True)]


def format_times(old: float | None, new: float | None) -> list[str]:
    """Give the table's cells for the old seconds, the new and their ratio."""
    seconds = [f"{one:.3g}" if one else "" for one in (old, new)]
    return [*seconds, f"{new / old:.2f}" if old and new else ""]


def print_row(name: str, *cells: str) -> None:
    print(f"| {name:36} |", *(f"{cell:>10} |" for cell in cells), flush=True)


def time_row(versions: list[Version | None], row: Row, with_calls: bool) -> list[str]:
    versions = [None, versions[1]] if row.is_new else versions
    if row.command:
        old, new = time_commands(versions, row)
    else:
        old, new = time_by_turns(versions, row.call, Version.time_call, _TURNS_OF_A_CALL)
    is_missed = old and row.target and new / old > row.target
    cells = [*format_times(old, new), f"{row.target or ''}{' MISS' if is_missed else ''}"]
    if with_calls:
        call = row.call if row.command and max(old or 0, new) <= _LONG_SECONDS else ""
        cells += format_times(*time_by_turns(versions, call, Version.time_call, 1))
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, metavar="WORK")
    parser.add_argument("--against", type=Path, metavar="SRC", help="a release's src folder")
    parser.add_argument(
        "--only", nargs="+", metavar="WORDS", help="'targets', or words in the names of rows"
    )
    parser.add_argument("--no-calls", action="store_true", help="leave out the Python calls")
    parser.add_argument(
        "--processor", action="store_true", help="processor seconds, for a busy computer"
    )
    given = parser.parse_args()
    versions = [
        source and Version(source.resolve(), given.work.resolve(), name, int(given.processor))
        for name, source in (("old", given.against), ("new", SOURCE))
    ]
    with_calls = not given.no_calls and given.only != ["targets"]
    headings = ["old", "new", "ratio", "target"]
    headings += ["old call", "new call", "ratio"] if with_calls else []
    print_row("Processor seconds" if given.processor else "Seconds", *headings)
    print_row("---", *["---:"] * len(headings))
    failures = []
    for row in TARGETS + OTHERS:
        words = f"{row.name} targets" if row.target else row.name
        if given.only is None or any(word in words for word in given.only):
            try:
                print_row(row.name, *time_row(versions, row, with_calls))
            except NoRealDataError:
                print_row(row.name, "no data", *[""] * (len(headings) - 1))
            except RuntimeError as error:
                print_row(row.name, "FAILED", *[""] * (len(headings) - 1))
                failures.append(str(error))
    sys.exit("\n".join(failures) or None)


if __name__ == "__main__":
    main()
