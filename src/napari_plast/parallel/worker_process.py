"""A worker process with a pipe of its own.

The pools of `concurrent.futures` and of joblib's loky hang for good if a worker is killed as it
sends its answer, as when memory runs out. Loky's workers also outlive a run that is killed.
"""

import gc
import multiprocessing
import os
import pickle
import signal
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import BrokenExecutor
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import Any


class WorkerProcess:
    """Does one task at a time, and starts again if it has died."""

    def __init__(self) -> None:
        self._lock, self._is_closed = threading.Lock(), False
        self._is_ready: bool
        self._start()

    def call(self, task: Callable[[], Any]) -> Any:
        """Give what the task gives or raises; `BrokenExecutor` if the process died over it."""
        with self._lock:
            if not self._is_closed and wait([self._process.sentinel], 0):
                self._start()
        try:
            if not self._is_ready:
                # On Windows, the pipe of a process that dies as it starts never closes.
                if self._pipe not in wait([self._pipe, self._process.sentinel]):
                    raise EOFError
                self._is_ready = self._pipe.recv()
            # If `send` fails, its traceback keeps a view of a buffer, and Python 3.14 then prints
            # an error as it collects that.
            self._pipe.send_bytes(pickle.dumps(task))
            error, result = self._pipe.recv()
        except (EOFError, OSError) as cause:
            self._kill()
            raise BrokenExecutor from cause
        if error is not None:
            raise error
        return result

    def close(self) -> None:
        """End it at once, with any call that is under way. It holds nothing that would be lost."""
        self._is_closed = True
        self._kill()

    def _start(self) -> None:
        context = multiprocessing.get_context("spawn")
        pipe, far_end = context.Pipe()
        process = context.Process(target=_serve, args=(far_end,), daemon=True)
        with far_end:
            process.start()
        self._pipe, self._process, self._is_ready = pipe, process, False

    def _kill(self) -> None:
        with self._lock:
            self._process.kill()
            self._process.join()


def _serve(pipe: Connection) -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    # A daemon may not start processes, and a plugin's segmenter may need to.
    multiprocessing.current_process().daemon = False
    # Ctrl-C reaches all processes, and is the parent's to act on.
    signal.signal(signal.SIGINT, lambda *_: None)
    # At the usual threshold, the libraries' many objects are searched for garbage again and again.
    gc.set_threshold(100_000)
    with suppress(EOFError, ConnectionError):
        pipe.send(True)
        while True:
            task = pipe.recv()
            try:
                pipe.send((None, task()))
            except Exception as error:  # noqa: BLE001 - the parent raises it
                error.add_note(f"In a worker: {traceback.format_exc()}")
                pipe.send((error, None))


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
