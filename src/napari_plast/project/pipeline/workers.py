"""Sharing items out among workers, or doing them in this process where workers would not pay."""

import math
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, wait
from itertools import islice
from typing import Self, TypeVar

from napari_plast.errors import PlastError
from napari_plast.project.pipeline.pools import ClusterPool, LocalPool, Pool

Item = TypeVar("Item")
Result = TypeVar("Result")

Progress = Callable[[str, int, int], None]
"""Takes the stage, how much of it is done, and its total; that is 0 if it is not known."""

_BATCH = 8
_BATCHES_FOR_A_WORKER = 3
# Starting a worker takes about half this long.
_SECONDS_FOR_A_WORKER = 2.5
_BYTES_FOR_A_WORKER = 2**30
# As many as Windows can wait for.
_MOST_WORKERS = 61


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
        self._pool: Pool | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._pool is not None:
            self._pool.close()
            self._pool = None

    def expect(self, total: int, warm_up: Callable[[], object], batch: int = _BATCH) -> None:
        """Start the workers now if so many items need them, and have each call ``warm_up``."""
        if self._scheduler is not None and self._pool is None and total:
            self._pool = ClusterPool(self._scheduler)
        self._start_local(total // (batch * _BATCHES_FOR_A_WORKER), warm_up)

    def map(
        self,
        work: Callable[[list[Item]], list[Result]],
        items: Iterable[Item],
        total: int,
        lost: Callable[[Item], Result],
        batch: int = _BATCH,
    ) -> Iterator[list[Result]]:
        """Give the results of batches of items as they finish, with few in flight at once.

        ``lost`` gives the result of an item that kills its worker even when it is done alone.
        """
        self.expect(total, _do_nothing, batch)
        stream, left = iter(items), total
        while self._pool is None and (part := list(islice(stream, 1))):
            start = time.monotonic()
            results = work(part)
            left -= 1
            # Large images need workers however few they are. The first also loads the code.
            if left < total - 1:
                worth = (time.monotonic() - start) * left / _SECONDS_FOR_A_WORKER
                self._start_local(min(int(worth), left), _do_nothing)
            yield results
        if self._pool is None:
            return
        try:
            shares = _BATCHES_FOR_A_WORKER * self._pool.count_workers()
            size = max(1, min(batch, math.ceil(left / shares)))
            batches = iter(lambda: list(islice(stream, size)), [])
            yield from _share_out(self._pool, work, batches, lost)
        except (CancelledError, OSError) as error:
            if self._scheduler is None:
                raise
            raise PlastError(
                "The connection to the workers was lost; run again to go on from here."
            ) from error

    def _start_local(self, most: int, warm_up: Callable[[], object]) -> None:
        if (
            self._pool is None
            and most > 1
            and (count := min(most, self._count or _count_room())) > 1
        ):
            self._pool = LocalPool(min(count, _MOST_WORKERS), self._processes, warm_up)


def _share_out(
    pool: Pool,
    work: Callable[[list[Item]], list[Result]],
    batches: Iterator[list[Item]],
    lost: Callable[[Item], Result],
) -> Iterator[list[Result]]:
    submit = pool.assign(work)
    flying: dict[Future[list[Result]], list[Item]] = {}
    # Items that were under way when a worker died are done alone, to find the one to blame.
    suspects: deque[Item] = deque()
    while True:
        is_alone = bool(suspects) and not flying
        room = 0 if suspects else _BATCHES_FOR_A_WORKER * pool.count_workers() - len(flying)
        for part in [[suspects.popleft()]] if is_alone else islice(batches, max(room, 0)):
            flying[submit(part)] = part
        if not flying:
            return
        for future in wait(flying, return_when=FIRST_COMPLETED).done:
            part = flying.pop(future)
            if not isinstance(future.exception(), pool.death):
                yield future.result()
            elif is_alone:
                yield [lost(part[0])]
            else:
                suspects.extend(part)


def _count_room() -> int:
    """How many workers this computer has cores and memory for."""
    import psutil
    from dask.system import CPU_COUNT

    return int(min(CPU_COUNT, psutil.virtual_memory().total // _BYTES_FOR_A_WORKER))


def _do_nothing() -> None:
    pass
