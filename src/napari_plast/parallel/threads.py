"""Keeping numerical libraries to one thread for a while."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from threading import Lock

from threadpoolctl import ThreadpoolController

_lock = Lock()
_restore = ExitStack()
_users = 0


@lru_cache(1)
def _find_libraries(imported: int) -> ThreadpoolController:
    """Looking takes milliseconds, so it is done again only when more has been imported."""
    return ThreadpoolController()


@contextmanager
def one_thread() -> Iterator[None]:
    """Workers already fill the cores, and sums must not depend on how many there are.

    The limits are the whole process's, which may be the user's napari, so the last of the threads
    that need them puts them back.
    """
    global _users
    with _lock:
        _users += 1
        _restore.enter_context(_find_libraries(len(sys.modules)).limit(limits=1))
        if cv2 := sys.modules.get("cv2"):
            _restore.callback(cv2.setNumThreads, cv2.getNumThreads())
            cv2.setNumThreads(1)
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _restore.close()
