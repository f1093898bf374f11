"""The project's SQLite file: its tables, its transactions, and what its errors mean."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from napari_plast.errors import PlastError

_WAIT_SECONDS = 120
_TABLES = (
    "facts (name TEXT PRIMARY KEY, value)",
    """fields (id TEXT PRIMARY KEY, protein TEXT, plate TEXT, well TEXT, replicate TEXT,
        sources TEXT)""",
    """results (revision INTEGER PRIMARY KEY AUTOINCREMENT, field TEXT UNIQUE, outline_key TEXT,
        key TEXT, correction TEXT, feature_set TEXT, error TEXT, notes TEXT, shifts TEXT,
        kept INTEGER, dropped TEXT, confidence REAL)""",
    "measurements (field TEXT PRIMARY KEY, cells TEXT, outlines BLOB, features BLOB)",
    """profiles (protein TEXT PRIMARY KEY, revision INTEGER, cells INTEGER, brightness REAL,
        agreement REAL, dim INTEGER, vector BLOB)""",
)


class Database:
    """Each use is one short transaction on its own connection, so any thread may call.

    The rollback journal is used, not WAL, which fails on network and read-only folders.
    """

    def __init__(self, project: Path) -> None:
        self.path = project / "results.sqlite"

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """Give one consistent view. A project that has not been run reads as empty."""
        if self.path.is_file():
            with self._connect(self.path, "BEGIN") as connection:
                if connection.execute("SELECT 1 FROM sqlite_master").fetchone():
                    yield connection
                    return
        with self._connect(":memory:", "BEGIN") as connection:
            _create_tables(connection)
            yield connection

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """Give a transaction, of which all or nothing is kept."""
        with self._connect(self.path, "BEGIN IMMEDIATE") as connection:
            _create_tables(connection)
            yield connection

    @contextmanager
    def _connect(self, path: Path | str, begin: str) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(path, _WAIT_SECONDS, isolation_level=None)) as connection:
                connection.execute("PRAGMA trusted_schema = OFF")
                connection.execute(begin)
                yield connection
                connection.execute("COMMIT")
        except sqlite3.OperationalError as error:
            raise PlastError(
                f"Cannot use {self.path} ({error}); check that its disk has room and that you may "
                "write there, then try again: what was finished is kept."
            ) from error
        except sqlite3.DatabaseError as error:
            raise PlastError(
                f"{self.path} is damaged ({error}); delete that one file and run again: "
                "corrections and settings are stored apart from it."
            ) from error


def _create_tables(connection: sqlite3.Connection) -> None:
    for table in _TABLES:
        connection.execute(f"CREATE TABLE IF NOT EXISTS {table}")
    connection.execute("CREATE INDEX IF NOT EXISTS fields_by_protein ON fields (protein)")
