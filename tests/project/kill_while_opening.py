"""Open copies of a project, killing the process one step later each time.

Run as a script with the project's path. Beside it, a copy named ``killed-N`` is left for each
different state in which a kill leaves the files.
"""

import hashlib
import os
import shutil
import signal
import sqlite3
import sys
from itertools import count
from pathlib import Path

from napari_plast import Project

_FILE_EVENTS = ("os.rename", "os.remove", "os.mkdir", "os.rmdir", "shutil.copyfile")
_STATEMENTS = ("COMMIT", "CREATE", "DROP", "ALTER", "VACUUM")


def open_until(path, last_step):
    steps, connect = count(), sqlite3.connect

    def step(counts):
        if counts and next(steps) == last_step:
            os.kill(os.getpid(), signal.SIGKILL)

    def connect_and_watch(*arguments, **options):
        db = connect(*arguments, **options)
        db.set_trace_callback(lambda sql: step(sql.lstrip().upper().startswith(_STATEMENTS)))
        return db

    sqlite3.connect = connect_and_watch
    sys.addaudithook(lambda event, _: step(event in _FILE_EVENTS))
    Project(path)


def describe_state(folder):
    """Drafts, whose names start with a dot, count only by their number."""
    paths = sorted(filter(Path.is_file, folder.rglob("*")))
    own = [path for path in paths if not path.name.startswith(".")]
    return len(paths), *(hashlib.sha1(path.read_bytes()).digest() for path in own)


def main(project):
    states = set()
    for last_step in count():
        copy = shutil.copytree(project, project.with_name(f"killed-{last_step}"))
        # A fork spares each try the imports.
        if not (child := os.fork()):
            open_until(copy, last_step)
            os._exit(0)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if (state := describe_state(copy)) in states:
            shutil.rmtree(copy)
        states.add(state)
        if status != -signal.SIGKILL:
            sys.exit(status)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
