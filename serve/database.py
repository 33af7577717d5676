"""A SQLite file that threads share, with numbered migrations. A damaged one is named, and never changed."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from threading import RLock
from typing import Any

from heatcount.errors import HeatcountError
from heatcount.files import atomic_path, check_format_version
from heatcount.serve.problems import DamagedFileError, is_disk_full

# The first with RETURNING and DROP COLUMN.
_OLDEST_SQLITE = (3, 35)
_DAMAGE_CODES = ("SQLITE_CORRUPT", "SQLITE_NOTADB")


class Database:
    """The file's `user_version` is its format's version: the number of migrations that it has had."""

    def __init__(self, path: Path, migrations: Sequence[str], content: str, describes: Iterable[Path] = ()) -> None:
        """Each migration is SQL statements between semicolons. `content` says in messages what the file holds.

        `describes` are the folders whose files it lists. While they hold any, a missing database is a lost one.
        """
        _check_sqlite_version()
        self._path = path
        self._content = content
        self._describes = list(describes)
        self._lock = RLock()
        try:
            if not path.exists():
                self._create(migrations)
            # SQLite would take an empty file for a new one, and delete its write-ahead log.
            if not path.stat().st_size:
                raise self._damaged("it is empty")
            self._connect()
            self._check(len(migrations))
            self._migrate(migrations)
        except DamagedFileError:
            raise
        except sqlite3.DatabaseError as error:
            if _is_damage(error):
                raise self._damaged(str(error)) from error
            fix = "Make room on its disk." if is_disk_full(error) else "Change --state-dir."
            raise HeatcountError(f"{path} cannot hold {content}: {error}. {fix}") from error

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Keeps out every other writer. The block's changes are on disk when it ends without an error."""
        with self._lock, self._connection:
            self.query("BEGIN IMMEDIATE")
            yield

    def query(self, sql: str, *values: Any) -> list[sqlite3.Row]:
        """One statement, with a value for each `?`."""
        with self._lock:
            try:
                return self._connection.execute(sql, values).fetchall()
            except sqlite3.DatabaseError as error:
                if _is_damage(error):
                    raise self._damaged(str(error)) from error
                raise

    def close(self) -> None:
        """After any statement that has begun."""
        with self._lock:
            self._connection.close()

    def _create(self, migrations: Sequence[str]) -> None:
        """Whole or not at all, so that a file without tables is always a damaged one."""
        for folder in self._describes:
            if any(folder.glob("*")):
                raise self._damaged(f"it is missing, though {folder} holds files")
        with atomic_path(self._path) as partial, closing(sqlite3.connect(partial)) as connection:
            script = ["PRAGMA journal_mode = OFF", "BEGIN", *migrations, f"PRAGMA user_version = {len(migrations)}"]
            connection.executescript(";".join([*script, "COMMIT"]))

    def _connect(self, locking_mode: str = "NORMAL") -> None:
        self._connection = sqlite3.connect(self._path, timeout=30, isolation_level=None, check_same_thread=False)
        self._connection.row_factory = sqlite3.Row
        try:
            self.query(f"PRAGMA locking_mode = {locking_mode}")
            self.query("PRAGMA journal_mode = WAL")
            self.query("PRAGMA foreign_keys = ON")
            self._version()
        except sqlite3.DatabaseError as error:
            self._connection.close()
            if not is_disk_full(error) or locking_mode == "EXCLUSIVE":
                raise
            # Sharing the file with other programs takes 32 KB of disk. Reading it alone takes none.
            self._connect("EXCLUSIVE")

    def _check(self, newest_version: int) -> None:
        check_format_version(self._version(), newest_version, self._path)
        if self._version() == 0:
            raise self._damaged("it is empty")
        if self.query("PRAGMA quick_check(1)")[0][0] != "ok":
            raise self._damaged("it fails SQLite's check")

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

    def _damaged(self, cause: str) -> DamagedFileError:
        names = " and ".join([self._path.name, *(f"{folder.name}/" for folder in self._describes)])
        return DamagedFileError(
            f"{self._path}, which holds {self._content}, is damaged: {cause}. Nothing was deleted. "
            f"Restore the state folder from a backup, or move {names} out of it to start without them."
        )


def _is_damage(error: sqlite3.DatabaseError) -> bool:
    return getattr(error, "sqlite_errorname", "").startswith(_DAMAGE_CODES)


def _check_sqlite_version() -> None:
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        raise HeatcountError(
            f"This Python has SQLite {sqlite3.sqlite_version}, and the server needs 3.35 or later. "
            "Use a Python from python.org, uv or conda-forge, or the Docker image."
        )
