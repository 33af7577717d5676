"""A SQLite file that threads and servers share, with numbered migrations."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from threading import RLock
from typing import Any

from heatcount.errors import HeatcountError
from heatcount.files import check_format_version


class Database:
    """The file's `user_version` is its format's version: the number of migrations that it has had."""

    def __init__(self, path: Path, migrations: Sequence[str], content: str) -> None:
        """Each migration is SQL statements between semicolons. `content` says in messages what the file holds."""
        self._lock = RLock()
        try:
            self._connection = sqlite3.connect(path, timeout=30, isolation_level=None, check_same_thread=False)
            self._connection.row_factory = sqlite3.Row
            check_format_version(self._version(), len(migrations), path)
            self._connection.executescript("PRAGMA journal_mode = WAL; PRAGMA foreign_keys = ON")
            self._migrate(migrations)
        except sqlite3.DatabaseError as error:
            raise HeatcountError(f"{path} cannot hold {content}: {error}. Change --state-dir.") from error

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Keeps out every other writer, in this process or another."""
        with self._lock, self._connection:
            self._connection.execute("BEGIN IMMEDIATE")
            yield

    def query(self, sql: str, *values: Any) -> list[sqlite3.Row]:
        """One statement, with a value for each `?`."""
        with self._lock:
            return self._connection.execute(sql, values).fetchall()

    def close(self) -> None:
        """After any statement that has begun."""
        with self._lock:
            self._connection.close()

    def _version(self) -> int:
        return self.query("PRAGMA user_version")[0][0]

    def _migrate(self, migrations: Sequence[str]) -> None:
        """In one transaction, so that a crash leaves the file as it was."""
        if self._version() == len(migrations):
            return
        with self.transaction():
            for migration in migrations[self._version() :]:
                for statement in migration.split(";"):
                    self.query(statement)
            self.query(f"PRAGMA user_version = {len(migrations)}")
