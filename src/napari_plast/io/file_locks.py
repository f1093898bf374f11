"""Telling whether a file can be locked. Some network shares have no locks."""

import errno
import sys
from pathlib import Path

NO_LOCKS = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP, errno.ENOTSUP)
"""The errors with which such a share refuses a lock."""


def lacks_locks(path: Path) -> bool:
    """Tell whether a file's share refuses the kind of lock that SQLite takes.

    Never ask this of a database that is open: closing the file frees the whole process's locks.
    """
    if sys.platform == "win32":
        return False
    import fcntl

    try:
        with path.open("rb") as file:
            fcntl.lockf(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return error.errno in NO_LOCKS
    return False
