"""Running batches of work on dask, or in this process where starting workers would not pay."""

import logging
import uuid
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Self, TypeVar

from napari_plast.errors import PlastError

if TYPE_CHECKING:
    from distributed import Client

Item = TypeVar("Item")
Result = TypeVar("Result")

_BATCH = 8
_BATCHES_FOR_A_WORKER = 3
_BYTES_FOR_A_WORKER = 2**30
_LOOPBACK = "127.0.0.1"
# By default dask has every freed image returned to the system, which slows a field by half.
_MEMORY_REUSE = {
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": 2**27,
    "distributed.nanny.pre-spawn-environ.MALLOC_MMAP_THRESHOLD_": 2**25,
}


class Workers:
    """Where fields are processed. Nothing is started before there is enough work for it.

    Parameters
    ----------
    count
        How many work at once on this computer; by default one a core.
    scheduler
        The address of a dask.distributed scheduler, whose workers are then used instead.
    processes
        Processes scale to more cores than threads, but a script that starts them needs
        ``if __name__ == "__main__"``.
    """

    def __init__(
        self, count: int | None = 1, scheduler: str | None = None, processes: bool = False
    ) -> None:
        if count is not None and count < 1:
            raise PlastError(f"The number of workers must be at least 1, not {count}.")
        self._count = count
        self._scheduler = scheduler
        self._processes = processes
        self._client: Client | None = None
        self._started = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._started.close()

    def map(
        self,
        work: Callable[[list[Item]], list[Result]],
        items: Iterable[Item],
        total: int,
        lost: Callable[[Item], Result],
        batch: int = _BATCH,
    ) -> Iterator[list[Result]]:
        """Give the results of batches of items as they finish, with few in flight at once.

        ``lost`` gives the result of an item that kills every worker that tries it.
        """
        client = self._connect(total, batch)
        stream = iter(items)
        batches = iter(lambda: list(islice(stream, batch)), [])
        if client is None:
            yield from map(work, batches)
            return

        from distributed import KilledWorker, as_completed

        flying = {}
        finished = as_completed(loop=client.loop)

        def submit(part: list[Item]) -> None:
            # A partial hides the batch from dask, which would otherwise search all through it.
            future = client.submit(partial(work, part), key=f"plast-{uuid.uuid4().hex}")
            flying[future] = part
            finished.add(future)

        def top_up() -> None:
            room = 3 * max(1, sum(client.nthreads().values())) - len(flying)
            for part in islice(batches, max(0, room)):
                submit(part)

        try:
            top_up()
            for future in finished:
                part = flying.pop(future)
                try:
                    yield future.result()
                except KilledWorker:
                    if len(part) == 1:
                        yield [lost(part[0])]
                    else:
                        for item in part:
                            submit([item])
                top_up()
        except (CancelledError, OSError) as error:
            raise PlastError(
                "The connection to the workers was lost; run again to go on from here."
            ) from error

    def _connect(self, total: int, batch: int) -> "Client | None":
        if self._client is not None or not total:
            return self._client
        if self._scheduler is not None:
            self._client = self._started.enter_context(_join_cluster(self._scheduler))
        elif self._count != 1 and (most := total // (batch * _BATCHES_FOR_A_WORKER)) > 1:
            self._client = self._start_cluster(most)
        return self._client

    def _start_cluster(self, most: int) -> "Client | None":
        import dask
        from dask.system import CPU_COUNT
        from distributed import Client, LocalCluster
        from distributed.system import MEMORY_LIMIT

        count = min(most, self._count or min(CPU_COUNT, MEMORY_LIMIT // _BYTES_FOR_A_WORKER))
        if count < 2:
            return None
        self._started.enter_context(dask.config.set(_MEMORY_REUSE))
        cluster = LocalCluster(
            n_workers=count if self._processes else 1,
            threads_per_worker=1 if self._processes else count,
            processes=self._processes,
            host=_LOOPBACK,
            # With keys made for this run, other users of the computer cannot send it code.
            protocol="tls://",
            security=True,
            dashboard_address=f"{_LOOPBACK}:0",
            worker_dashboard_address=f"{_LOOPBACK}:0",
            scheduler_kwargs={"dashboard": False},
            memory_limit=None,
            silence_logs=logging.CRITICAL,
        )
        self._started.enter_context(cluster)
        client = Client(cluster, set_as_default=False)
        self._started.enter_context(client)
        return client


def _join_cluster(address: str) -> "Client":
    from distributed import Client

    try:
        return Client(address, set_as_default=False, timeout=20)
    except (OSError, ValueError) as error:
        raise PlastError(f"Cannot reach a dask scheduler at {address}: {error}.") from error
