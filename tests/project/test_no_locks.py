"""A network share without file locks, stood in for by a library that refuses them to a process."""

import errno
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

from napari_plast import Project

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or not shutil.which("cc"), reason="needs Linux and a C compiler"
)

WORK = """
from dataclasses import replace
from napari_plast import Project

project = Project.run("images", "new", {"segmentation": {"diameter": 24}}, workers=1)
view = project.view_field("YP1")
project.correct("YP1", replace(view.outlines, verdicts={int(view.cells.table.kept[0]): False}))
project.set_markers("nucleus", ["YP1"])
project.export("profiles", "profiles.h5ad")
Project.import_table("cells.db", "imported", protein="Image_Metadata_Protein")
"""

OPEN = """
import os, signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from napari_plast.project.store.database import Database, read_fact, write_facts
from napari_plast.project.store.folder import ProjectFolder

database = Database(Path("project/results.sqlite"))
"""

# The blob is too large for SQLite's cache, so that the file itself is half written.
DIE_WRITING = """
with ProjectFolder(Path("project")).lock(), database.writing() as db:
    db.execute("DELETE FROM fields")
    write_facts(db, large=bytes(10_000_000))
    os.kill(os.getpid(), signal.SIGKILL)
"""

COUNT = """
def add_one(_):
    with database.writing() as db:
        write_facts(db, count=(read_fact(db, "count") or 0) + 1)
    return database.read_fact("count")

with ProjectFolder(Path("project")).lock(), ThreadPoolExecutor(3) as threads:
    list(threads.map(add_one, range(30)))
"""


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("library") / "no_locks.so"
    source = Path(__file__).with_name("no_locks.c")
    subprocess.run(["cc", "-shared", "-fPIC", source, "-o", path, "-ldl"], check=True)
    return path


@pytest.fixture
def on_share(library, tiny):
    def run(script, error=errno.ENOLCK):
        share = {"LD_PRELOAD": library, "NO_LOCKS_IN": Path.cwd(), "NO_LOCKS_ERRNO": str(error)}
        command = [sys.executable, "-c", script]
        return subprocess.run(command, env=os.environ | share, capture_output=True, timeout=100)

    return run


def test_a_project_is_made_corrected_exported_and_imported_there(on_share):
    with closing(sqlite3.connect("cells.db")) as db:
        images = {"ImageNumber": [1, 2], "Image_Metadata_Protein": ["A", "B"]}
        cells = {"ImageNumber": [1, 1, 2, 2], "ObjectNumber": [1, 2, 1, 2]}
        cells |= {"Cells_Intensity_A": [1.0, 2, 5, 7], "Cells_Intensity_B": [4.0, 3, 1, 2]}
        pd.DataFrame(images).to_sql("Per_Image", db, index=False)
        pd.DataFrame(cells).to_sql("Per_Cells", db, index=False)
    done = on_share(WORK)
    assert (done.returncode, done.stderr.decode()) == (0, "")
    assert list(Project("new").fields()["corrected"]) == [True] + [False] * 7
    assert list(Project("imported").profiles()["protein"]) == ["A", "B"]


@pytest.mark.parametrize("error", [errno.ENOLCK, errno.ENOSYS])
def test_writers_take_turns_and_a_killed_one_leaves_no_lock(on_share, tiny, error):
    assert on_share(OPEN + DIE_WRITING, error).returncode == -9
    done = on_share(OPEN + COUNT, error)
    assert (done.returncode, done.stderr.decode()) == (0, "")
    assert tiny.store.database.read_fact("count") == 30
    assert len(Project("project").fields()) == 8
