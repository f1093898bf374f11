"""Locks between processes, which are free again once their holder is killed."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from napari_plast.errors import PlastError
from napari_plast.io.file_locks import NO_LOCKS


@contextmanager
def holding(path: Path, busy: str, seconds: float = 0) -> Iterator[None]:
    """Hold the lock file ``path``, or after waiting that long raise the message ``busy``."""
    from filelock import FileLock, Timeout

    with ExitStack() as held:
        try:
            try:
                held.enter_context(FileLock(path, fallback_to_soft=False).acquire(seconds))
            except Timeout:
                raise PlastError(busy) from None
            except OSError as error:
                if error.errno not in NO_LOCKS:
                    raise
                held.enter_context(holding_by_name(path, busy, seconds))
        except OSError as error:
            raise PlastError(f"Cannot write to {path.parent}: {error.strerror}.") from error
        yield


@contextmanager
def holding_by_name(path: Path, busy: str, seconds: float) -> Iterator[None]:
    """On a share with no locks, hold ``path`` by a file beside it that names this process.

    A file that names a dead process is taken over, but only on the computer where that ran.
    """
    from filelock import SoftFileLock, Timeout

    name = path.with_name(f".{path.name.lstrip('.')}.holder")
    # There is one such object for each file, so a thread does not wait for itself.
    lock = SoftFileLock(name, is_singleton=True)
    try:
        lock.acquire(seconds)
    except Timeout:
        raise PlastError(f"{busy} If another computer was stopped at it, delete {name}.") from None
    try:
        yield
    finally:
        lock.release()
