"""Sharing items out among workers, or doing them in this process where workers would not pay."""

import math
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, wait
from functools import partial
from itertools import islice
from typing import Any, Generic, NoReturn, Self, TypeVar

from napari_plast.errors import PlastError
from napari_plast.parallel.pools import ClusterPool, Pool, ProcessPool, ThreadPool, Work

Item = TypeVar("Item")
Result = TypeVar("Result")

Progress = Callable[[str, int, int], None]
"""Takes the stage, how much of it is done, and its total; that is 0 if it is not known."""

_LARGEST_BATCH = 64
_SECONDS_FOR_A_BATCH = 0.4
_BATCHES_FOR_A_WORKER = 3
_FIELDS_FOR_A_WORKER = 24
# A worker is started for each so many seconds of work that are left. Its start takes half.
_SECONDS_FOR_A_WORKER = 2.5
_BYTES_FOR_A_WORKER = 2**30
_MOST_WORKERS = 64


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

    def start(self, warm_up: Callable[[], object], most: int = _MOST_WORKERS) -> None:
        """Start the workers now, on this computer up to ``most``. Those first call ``warm_up``."""
        if self._pool is not None:
            return
        if self._scheduler is not None:
            self._pool = ClusterPool(self._scheduler)
        elif most > 1 and (count := min(most, self._count or count_room(), _MOST_WORKERS)) > 1:
            self._pool = (ProcessPool if self._processes else ThreadPool)(count, warm_up)

    def expect(
        self, total: int, warm_up: Callable[[], object], batch: int = _LARGEST_BATCH
    ) -> None:
        """Start as many workers as so many items need."""
        if total:
            self.start(warm_up, total // min(batch * _BATCHES_FOR_A_WORKER, _FIELDS_FOR_A_WORKER))

    def call(self, work: Callable[[], Result], lost: str) -> Result:
        """Do one thing, on a worker if any has started. ``lost`` is the error if that kills it."""

        def give_up(_: object) -> NoReturn:
            raise PlastError(lost)

        (results,) = self.map(_call_each, [work], 1, give_up)
        return results[0]

    def map(
        self,
        work: Callable[[list[Item]], list[Result]],
        items: Iterable[Item],
        total: int,
        lost: Callable[[Item], Result],
        batch: int = _LARGEST_BATCH,
    ) -> Iterator[list[Result]]:
        """Give the results of batches of items as they finish, with few in flight at once.

        ``batch`` is the most items in one. ``lost`` gives the result of an item that kills its
        worker even when it is done alone.
        """
        self.expect(total, _do_nothing, batch)
        supply, timed = _Supply(items, total, batch), partial(_time_work, work)
        while self._pool is None and (part := supply.take()):
            results = supply.record(*timed(part))
            # A few large images are worth workers too. The first item's time does not show that,
            # since it includes loading the code.
            if supply.done > 1:
                worth = supply.seconds * supply.left / _SECONDS_FOR_A_WORKER
                self.start(_do_nothing, min(int(worth), supply.left))
            yield results
        if self._pool is None:
            return
        try:
            yield from _share_out(self._pool, timed, supply, lost)
        except (CancelledError, OSError) as error:
            if self._scheduler is None:
                raise
            raise PlastError(
                "The connection to the workers was lost; run again to go on from here."
            ) from error


class _Supply(Generic[Item]):
    """Cuts items into batches that each take a moment, going by how long the last one took."""

    def __init__(self, items: Iterable[Item], total: int, most: int) -> None:
        self._items, self._most = iter(items), most
        self.left, self.done, self.seconds = total, 0, math.inf

    def take(self, shares: int = 1) -> list[Item]:
        """Give the next batch, which is empty at the end, and at most a share of what is left."""
        # A batch at most doubles what is done, since the first items may be the quick ones.
        size = min(_SECONDS_FOR_A_BATCH / self.seconds, self.done, self.left / shares, self._most)
        part = list(islice(self._items, max(math.ceil(size), 1)))
        self.left -= len(part)
        return part

    def record(self, seconds: float, count: int, results: list[Result]) -> list[Result]:
        self.done, self.seconds = self.done + count, max(seconds / count, 1e-6)
        return results


def _time_work(
    work: Callable[[list[Item]], list[Result]], items: list[Item]
) -> tuple[float, int, list[Result]]:
    start = time.perf_counter()
    results = work(items)
    return time.perf_counter() - start, len(items), results


def _share_out(
    pool: Pool, timed: Work, supply: _Supply[Item], lost: Callable[[Item], Result]
) -> Iterator[list[Result]]:
    submit = pool.assign(timed)
    batches = iter(partial(supply.take, _BATCHES_FOR_A_WORKER * pool.count_workers()), [])
    flying: dict[Future[Any], list[Item]] = {}
    # Items that were under way when a worker died are done alone, to find the one to blame.
    suspects: deque[Item] = deque()
    while True:
        is_alone = bool(suspects) and not flying
        room = 0 if suspects else _BATCHES_FOR_A_WORKER * pool.count_workers() - len(flying)
        for part in [[suspects.popleft()]] if is_alone else islice(batches, max(room, 0)):
            flying[submit(part)] = part
        if not flying:
            return
        # On Windows, Ctrl-C does not end a wait.
        while not (done := wait(flying, 0.2, FIRST_COMPLETED).done):
            pass
        for future in done:
            part = flying.pop(future)
            if not isinstance(future.exception(), pool.death):
                yield supply.record(*future.result())
            elif is_alone:
                yield [lost(part[0])]
            else:
                suspects.extend(part)


def count_room() -> int:
    """How many workers this computer has cores and memory for."""
    import joblib
    import psutil

    return int(min(joblib.cpu_count(), psutil.virtual_memory().total // _BYTES_FOR_A_WORKER))


def _call_each(works: list[Callable[[], Result]]) -> list[Result]:
    return [work() for work in works]


def _do_nothing() -> None:
    pass
