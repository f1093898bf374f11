"""Work that must not freeze the window: functions on threads, and commands in a process."""

import json
import logging
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

from qtpy.QtCore import QObject, QProcess, QProcessEnvironment, Qt, QTimer, Signal

from napari_plast.errors import PlastError

Result = TypeVar("Result")


def explain(error: Exception) -> str:
    """Give the sentence to show for an error, and log one that is our fault."""
    if isinstance(error, PlastError | OSError):
        return str(error)
    logging.getLogger(__name__).error("A job failed.", exc_info=error)
    return f"Unexpected {type(error).__name__}: {error}"


def attempt(work: Callable[[], Result]) -> Result | PlastError:
    """Give the result of some work, or its `PlastError`, which a panel shows in that place."""
    try:
        return work()
    except PlastError as error:
        return error


def make_delay(parent: QObject, action: Callable[[], object]) -> QTimer:
    """Make a timer that acts once, however often it was started meanwhile."""
    timer = QTimer(parent)
    timer.setSingleShot(True)
    timer.timeout.connect(action)
    return timer


class Jobs(QObject):
    """Runs functions one after another on a thread, and hands their results to the window's.

    Starting a job cancels an earlier one of the same name, so only the latest answer is shown.
    """

    failed = Signal(str)
    _finished = Signal(object)

    def __init__(self) -> None:
        # With a parent, Qt could delete this while its thread is sending a result.
        super().__init__()
        self._thread = ThreadPoolExecutor(1, "plast")
        self._latest: dict[str, object] = {}
        self._finished.connect(self._deliver, Qt.ConnectionType.QueuedConnection)

    @property
    def is_busy(self) -> bool:
        """Whether any result is awaited."""
        return bool(self._latest)

    def start(
        self,
        name: str,
        work: Callable[[], Result],
        then: Callable[[Result], object],
        otherwise: Callable[[str], object] | None = None,
    ) -> None:
        """Call ``work`` on the thread, and ``then`` with its result here.

        If it fails, ``otherwise`` gets the reason, or else `failed` does.
        """
        ticket = self._latest[name] = object()

        def run() -> None:
            if self._latest.get(name) is not ticket:
                return
            try:
                outcome: tuple[Any, Any] = then, work()
            except Exception as error:  # noqa: BLE001 - whatever it is, the user must hear of it
                outcome = otherwise or self.failed.emit, explain(error)
            # The window may have been closed meanwhile.
            with suppress(RuntimeError):
                self._finished.emit((name, ticket, *outcome))

        self._thread.submit(run)

    def awaits(self, name: str) -> bool:
        """Tell whether a job of this name is unfinished."""
        return name in self._latest

    def drop(self, name: str) -> None:
        """Forget a job."""
        self._latest.pop(name, None)

    def drop_all(self, but: tuple[str, ...] = ()) -> None:
        """Forget every job, except those whose names begin with one of ``but``."""
        self._latest = {name: job for name, job in self._latest.items() if name.startswith(but)}

    def _deliver(self, parcel: tuple[str, object, Callable[[Any], object], Any]) -> None:
        name, ticket, then, result = parcel
        if self._latest.get(name) is ticket:
            del self._latest[name]
            try:
                then(result)
            except (PlastError, OSError) as error:
                self.failed.emit(str(error))


class Command(QObject):
    """One ``plast`` command at a time, in its own process, so that it can be stopped at once.

    Attributes
    ----------
    name
        The last command's first word.
    """

    progressed = Signal(str, int, int)
    started = Signal()
    ended = Signal(bool, str)
    """Whether it succeeded, and what it said."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._process = QProcess(self)
        self._is_cancelled, self.name = False, ""
        environment = QProcessEnvironment.systemEnvironment()
        environment.insert("PYTHONIOENCODING", "utf-8")
        self._process.setProcessEnvironment(environment)
        self._process.readyReadStandardOutput.connect(self._read_progress)
        self._process.finished.connect(self._finish)
        self._process.errorOccurred.connect(self._fail_to_start)

    @property
    def is_running(self) -> bool:
        """Whether a command is under way."""
        return bool(self._process.state() != QProcess.ProcessState.NotRunning)

    def require_idle(self) -> None:
        """Refuse what must not happen during a run."""
        if self.is_running:
            raise PlastError("A run is under way; let it finish, or cancel it.")

    def start(self, arguments: Sequence[object]) -> None:
        """Start a command that takes ``--events``."""
        self.require_idle()
        self._is_cancelled, self.name = False, str(arguments[0])
        # -P: a folder named like a package, where napari was started, must not be imported.
        self._process.start(
            sys.executable, ["-P", "-m", "napari_plast", *map(str, arguments), "--events"]
        )
        self.started.emit()

    def cancel(self) -> None:
        """Stop it. A project is safe to kill at any moment."""
        self._is_cancelled = True
        self._process.kill()

    def _read_progress(self) -> None:
        while self._process.canReadLine():
            line = bytes(self._process.readLine().data())
            # Other lines are not progress: a library may print to the same stream.
            with suppress(ValueError):
                match json.loads(line):
                    case [str(stage), int(done), int(total)]:
                        self.progressed.emit(stage, done, total)

    def _finish(self, code: int, status: QProcess.ExitStatus) -> None:
        self._read_progress()
        said = bytes(self._process.readAllStandardError().data()).decode(errors="replace").strip()
        if self._is_cancelled:
            self.ended.emit(
                False, "Cancelled. The results are as they were; run again to go on from here."
            )
        elif status == QProcess.ExitStatus.CrashExit:
            self.ended.emit(
                False, "The run was killed, perhaps for lack of memory; run again to go on."
            )
        else:
            self.ended.emit(code == 0, said)

    def _fail_to_start(self, error: QProcess.ProcessError) -> None:
        if error == QProcess.ProcessError.FailedToStart:
            self.ended.emit(False, f"Cannot start {sys.executable}.")
