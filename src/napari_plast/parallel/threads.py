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
    """Find the loaded libraries. That is slow, so it is cached by the number of modules."""
    return ThreadpoolController()


@contextmanager
def one_thread() -> Iterator[None]:
    """Keep numerical libraries to one thread, so that sums do not depend on the core count.

    The limits hold for the whole process, which may be the user's napari. So the last thread to
    leave this block puts them back.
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
