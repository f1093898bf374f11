"""Locks between processes, which the system frees when their holder is killed."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from napari_plast.errors import PlastError

_NO_LOCKS = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP)


@contextmanager
def holding(path: Path, busy: str, seconds: float = 0) -> Iterator[None]:
    """Hold the lock file ``path``, or after waiting that long raise the message ``busy``.

    Some network shares have no locks. Work goes on there without one, since every write to a
    project is all or nothing and no correction is ever overwritten.
    """
    lock = FileLock(path, timeout=seconds)
    try:
        lock.acquire()
    except Timeout:
        raise PlastError(busy) from None
    except NotImplementedError:
        pass
    except OSError as error:
        if error.errno not in _NO_LOCKS:
            raise PlastError(f"Cannot write to {path.parent}: {error.strerror}.") from error
    try:
        yield
    finally:
        lock.release()
