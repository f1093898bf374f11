"""The two kinds of place that work is sent to: this computer's cores, and a dask cluster."""

import gc
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import (
    BrokenExecutor,
    Executor,
    Future,
    ProcessPoolExecutor,
    ThreadPoolExecutor,
)
from functools import partial
from typing import Any, Protocol

from napari_plast.errors import PlastError

Work = Callable[[list[Any]], list[Any]]
Submit = Callable[[list[Any]], Future[list[Any]]]

_interrupted = threading.Event()


class Pool(Protocol):
    """Workers. A future fails with ``death`` if the one that had its items was killed."""

    death: type[Exception]

    def count_workers(self) -> int: ...

    def assign(self, work: Work) -> Submit:
        """Give the function that sends a batch of items to be worked on."""

    def close(self) -> None: ...


class LocalPool:
    """Threads, or processes that are joined to this one by pipes alone. Each runs ``warm_up``."""

    death: type[Exception] = BrokenExecutor

    def __init__(self, count: int, processes: bool, warm_up: Callable[[], object]) -> None:
        self._count, self._processes, self._warm_up = count, processes, warm_up
        self._start()

    def count_workers(self) -> int:
        return self._count

    def assign(self, work: Work) -> Submit:
        if isinstance(self._ready[0].exception(), BrokenExecutor):
            raise PlastError(
                "The workers could not start. Use one worker or, in a script, put the call under "
                '`if __name__ == "__main__":`.'
            )
        return partial(self._submit, partial(_heed_ctrl_c, work) if self._processes else work)

    def close(self) -> None:
        self._executor.shutdown(cancel_futures=True)

    def _start(self) -> None:
        self._executor: Executor = (
            ProcessPoolExecutor(self._count, multiprocessing.get_context("spawn"), _become_worker)
            if self._processes
            else ThreadPoolExecutor(self._count)
        )
        self._ready = [self._executor.submit(self._warm_up) for _ in range(self._count)]

    def _submit(self, work: Work, items: list[Any]) -> Future[list[Any]]:
        try:
            return self._executor.submit(work, items)
        except BrokenExecutor:
            # When one process is killed, the executor ends the others.
            self.close()
            self._start()
            return self._executor.submit(work, items)


def _become_worker() -> None:
    def end_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()
    signal.signal(signal.SIGINT, _note_ctrl_c)
    # Or the libraries' many objects are searched for garbage again and again.
    gc.set_threshold(20_000)


def _note_ctrl_c(*_: object) -> None:
    """Between batches a worker must live: one that dies as it sends a result hangs the pool."""
    _interrupted.set()


def _heed_ctrl_c(work: Work, items: list[Any]) -> list[Any]:
    """Give up this batch and those queued behind it, or closing would wait for them all."""
    try:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        if _interrupted.is_set():
            raise KeyboardInterrupt
        return work(items)
    except KeyboardInterrupt:
        _interrupted.set()
        raise
    finally:
        signal.signal(signal.SIGINT, _note_ctrl_c)


class ClusterPool:
    """The workers of a dask.distributed scheduler."""

    def __init__(self, address: str) -> None:
        from distributed import Client, KilledWorker

        self.death: type[Exception] = KilledWorker
        try:
            self._client = Client(address, set_as_default=False, timeout=20)
        except (OSError, ValueError) as error:
            raise PlastError(f"Cannot reach a dask scheduler at {address}: {error}.") from error

    def count_workers(self) -> int:
        return max(1, sum(self._client.nthreads().values()))

    def assign(self, work: Work) -> Submit:
        # The work, with whatever data it holds, is a task's result: each worker fetches it once.
        # Partials hide their contents from dask, which would otherwise search all through them.
        shared = self._client.submit(partial(_hold, work), pure=False)
        executor = self._client.get_executor(pure=False)
        return lambda items: executor.submit(partial(_apply, items), shared)

    def close(self) -> None:
        self._client.close()


def _hold(work: Work) -> Work:
    return work


def _apply(items: list[Any], work: Work) -> list[Any]:
    return work(items)
