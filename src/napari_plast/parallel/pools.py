"""The places that work is sent to: this computer's threads or processes, and a dask cluster."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor
from functools import partial
from typing import Any, Protocol

from napari_plast.errors import PlastError
from napari_plast.parallel.worker_process import WorkerProcess

Work = Callable[[list[Any]], Any]
Submit = Callable[[list[Any]], Future[Any]]


class Pool(Protocol):
    """Workers. A future fails with ``death`` if the one that had its items was killed."""

    death: type[Exception]

    def count_workers(self) -> int: ...

    def assign(self, work: Work) -> Submit:
        """Give the function that sends a batch of items to be worked on."""

    def close(self) -> None: ...


class ThreadPool:
    """Threads of this process. Each runs ``warm_up``."""

    death: type[Exception] = BrokenExecutor

    def __init__(self, count: int, warm_up: Callable[[], object]) -> None:
        self._count, self._threads = count, ThreadPoolExecutor(count)
        self._ready = [self._threads.submit(self._call, warm_up) for _ in range(count)]

    def count_workers(self) -> int:
        return self._count

    def assign(self, work: Work) -> Submit:
        return lambda items: self._threads.submit(self._call, partial(work, items))

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)

    def _call(self, task: Callable[[], Any]) -> Any:
        return task()


class ProcessPool(ThreadPool):
    """Each thread hands its work to a process."""

    def __init__(self, count: int, warm_up: Callable[[], object]) -> None:
        self._processes = [WorkerProcess() for _ in range(count)]
        self._idle = deque(self._processes)
        super().__init__(count, warm_up)

    def assign(self, work: Work) -> Submit:
        if isinstance(self._ready[0].exception(), BrokenExecutor):
            raise PlastError(
                "The workers could not start. Use one worker or, in a script, put the call under "
                '`if __name__ == "__main__":`.'
            )
        return super().assign(work)

    def close(self) -> None:
        for process in self._processes:
            process.close()
        super().close()

    def _call(self, task: Callable[[], Any]) -> Any:
        process = self._idle.popleft()
        try:
            return process.call(task)
        finally:
            self._idle.append(process)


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
        # The work, with its data, is sent as a task's result, so that each worker fetches it once.
        # It is wrapped in a partial, or dask would search all of that data for tasks.
        shared = self._client.submit(partial(_hold, work), pure=False)
        executor = self._client.get_executor(pure=False)
        return lambda items: executor.submit(partial(_apply, items), shared)

    def close(self) -> None:
        self._client.close()


def _hold(work: Work) -> Work:
    return work


def _apply(items: list[Any], work: Work) -> Any:
    return work(items)
