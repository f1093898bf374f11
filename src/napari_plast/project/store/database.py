"""The project's SQLite file: its tables, its transactions, and what its errors mean."""

import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import Any

from napari_plast.errors import PlastError
from napari_plast.io.file_locks import lacks_locks
from napari_plast.model import PROJECT_FILE
from napari_plast.project.store.folder import FORMAT
from napari_plast.project.store.locks import holding_by_name

DATABASE_FILE = "results.sqlite"
AMONG = "IN (SELECT value FROM json_each(?))"
"""Tests a column against a list of any length, given as JSON."""

_WAIT_SECONDS = 120
_SCHEMA = (
    "TABLE facts (name TEXT PRIMARY KEY, value)",
    """TABLE fields (id TEXT PRIMARY KEY, protein TEXT, condition TEXT, plate TEXT, well TEXT,
        replicate TEXT, metadata TEXT, spacing TEXT, position TEXT, frame INTEGER, seconds REAL,
        folder INTEGER, files TEXT, stamps TEXT, image TEXT, result TEXT, feature_keys TEXT,
        error TEXT)""",
    "INDEX fields_by_protein ON fields (protein)",
    "TABLE outlines (key TEXT PRIMARY KEY, pixels TEXT, data BLOB)",
    """TABLE results (key TEXT PRIMARY KEY, field TEXT, outline_key TEXT, correction TEXT,
        checked INTEGER, notes TEXT, kept INTEGER, dropped TEXT, confidence REAL, missed INTEGER,
        acquisition TEXT, corrected BLOB)""",
    """TABLE cells (result TEXT, cell INTEGER, y REAL, x REAL, area INTEGER, bud_share REAL,
        confidence REAL, brightness REAL, peak REAL, noise REAL, plane REAL, reason TEXT,
        PRIMARY KEY (result, cell)) WITHOUT ROWID""",
    """TABLE spots (result TEXT, feature_set TEXT, channel TEXT, cell INTEGER, x REAL, y REAL,
        z REAL, size REAL, intensity REAL, by_hand INTEGER)""",
    "INDEX spots_by_result ON spots (result, feature_set)",
    "TABLE mended (found TEXT PRIMARY KEY, movie TEXT, key TEXT)",
    "TABLE bodies (result TEXT PRIMARY KEY, data BLOB)",
    "TABLE tracks (position TEXT PRIMARY KEY, key TEXT, data BLOB)",
    # This holds only the cells that are left out for their taught class. Any other cell's class
    # is worked out when it is asked for.
    """TABLE classes (result TEXT, cell INTEGER, class TEXT,
        PRIMARY KEY (result, cell)) WITHOUT ROWID""",
    "TABLE features (result TEXT, feature_set TEXT, data BLOB, PRIMARY KEY (result, feature_set))",
    """TABLE profiles (protein TEXT, condition TEXT, trust TEXT, vector BLOB,
        PRIMARY KEY (protein, condition))""",
)


class Database:
    """Each use is one short transaction on its own connection, so any thread may call.

    The rollback journal is used, not WAL, which fails on network and read-only folders.
    """

    def __init__(self, path: Path) -> None:
        self.path = path

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """Give one consistent view. A project that has not been run reads as empty."""
        if self.path.is_file():
            with self._connect(self.path, "BEGIN") as db:
                if _has_tables(db):
                    yield db
                    return
        with self._connect(":memory:", "BEGIN") as db:
            _create_tables(db)
            yield db

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """Give a transaction, of which all or nothing is kept."""
        with self._connect(self.path, "BEGIN IMMEDIATE") as db:
            if not _has_tables(db):
                _create_tables(db)
            yield db

    def read_format(self) -> int:
        """Give the format of the tables. Format 1 did not mark itself."""
        with self.reading() as db:
            return int(db.execute("PRAGMA user_version").fetchone()[0]) or 1

    def read_fact(self, name: str) -> Any:
        """Give a named text or blob; None if it was never stored."""
        with self.reading() as db:
            return read_fact(db, name)

    def write_facts(self, **facts: str | bytes | None) -> None:
        """Store named texts or blobs."""
        with self.writing() as db:
            write_facts(db, **facts)

    @contextmanager
    def _connect(self, path: Path | str, begin: str) -> Iterator[sqlite3.Connection]:
        try:
            with (
                _taking_turns(path) as address,
                closing(
                    sqlite3.connect(address, timeout=_WAIT_SECONDS, isolation_level=None, uri=True)
                ) as db,
            ):
                db.row_factory = sqlite3.Row
                db.execute("PRAGMA trusted_schema = OFF")
                db.execute(begin)
                yield db
                db.execute("COMMIT")
        except sqlite3.OperationalError as error:
            raise PlastError(
                f"Cannot use {self.path} ({error}); check that its disk has room and that you may "
                "write there, then try again: what was finished is kept."
            ) from error
        except sqlite3.DatabaseError as error:
            raise PlastError(
                f"{self.path} is damaged ({error}); move that one file away and run again: "
                "corrections and settings are stored apart from it."
            ) from error


def put_rows(db: sqlite3.Connection, table: str, rows: Iterable[Mapping[str, Any]]) -> None:
    """Insert or replace rows, which name their columns."""
    rest = iter(rows)
    if first := next(rest, None):
        columns, values = ", ".join(first), ", ".join(f":{name}" for name in first)
        db.executemany(f"REPLACE INTO {table} ({columns}) VALUES ({values})", chain([first], rest))


def read_fact(db: sqlite3.Connection, name: str) -> Any:
    """Give a named text or blob; None if it was never stored."""
    row = db.execute("SELECT value FROM facts WHERE name = ?", [name]).fetchone()
    return row["value"] if row else None


def write_facts(db: sqlite3.Connection, **facts: str | bytes | None) -> None:
    """Store named texts or blobs."""
    put_rows(db, "facts", ({"name": name, "value": value} for name, value in facts.items()))


@contextmanager
def _taking_turns(path: Path | str) -> Iterator[str]:
    """Give the address to connect to. On a share with no locks, one connection is open at a time.

    Even a reader must wait there, or it would take a writer's journal for a dead one's and undo it.
    """
    if isinstance(path, str) or not lacks_locks(path.with_name(PROJECT_FILE)):
        yield str(path)
        return
    with ExitStack() as turn:
        # A reader who may not write to the folder cannot undo a journal, and so needs no turn.
        with suppress(OSError):
            turn.enter_context(holding_by_name(path, f"{path} is in use.", _WAIT_SECONDS))
        yield f"{path.absolute().as_uri()}?vfs=unix-none"


def _has_tables(db: sqlite3.Connection) -> bool:
    return db.execute("SELECT 1 FROM sqlite_master").fetchone() is not None


def _create_tables(db: sqlite3.Connection) -> None:
    for statement in _SCHEMA:
        db.execute(f"CREATE {statement}")
    db.execute(f"PRAGMA user_version = {FORMAT}")
