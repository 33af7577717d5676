"""Jobs and their rows in SQLite. Several servers may share the file; each runs only the jobs that it owns."""

import json
import secrets
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import RLock
from typing import Any, get_args

from heatcount.errors import HeatcountError
from heatcount.metadata import check_format_version
from heatcount.metrics import ImageScore
from heatcount.serve.jobs.records import ImageRow, Job, JobRequest, JobStatus, Progress, Scores

FORMAT_VERSION = 1
_WORST = 10
_UNFINISHED = "status IN ('queued', 'running')"
_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS jobs (
    id TEXT PRIMARY KEY, request TEXT NOT NULL, upload TEXT, total INTEGER NOT NULL,
    status TEXT NOT NULL DEFAULT 'queued', created REAL NOT NULL, finished REAL, result TEXT, error TEXT,
    owner TEXT NOT NULL, fingerprint TEXT, crashes INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE IF NOT EXISTS images (
    job TEXT NOT NULL REFERENCES jobs ON DELETE CASCADE, id TEXT NOT NULL,
    predicted REAL NOT NULL, actual REAL NOT NULL, game TEXT NOT NULL, PRIMARY KEY (job, id)
);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


class JobStore:
    def __init__(self, path: Path, owner: str) -> None:
        self._owner, self._lock = owner, RLock()
        try:
            self._db = sqlite3.connect(path, timeout=30, isolation_level=None, check_same_thread=False)
            self._db.row_factory = sqlite3.Row
            check_format_version(self._query("PRAGMA user_version")[0][0], FORMAT_VERSION, path)
            self._db.executescript(f"PRAGMA journal_mode = WAL; PRAGMA foreign_keys = ON; {_SCHEMA}")
        except sqlite3.DatabaseError as error:
            raise HeatcountError(f"{path} cannot hold the evaluations: {error}. Change --state-dir.") from error

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Keeps out every other writer, in this process or another."""
        with self._lock, self._db:
            self._db.execute("BEGIN IMMEDIATE")
            yield

    def add(self, request: JobRequest, total: int) -> str:
        job_id = secrets.token_hex(8)
        values = (job_id, request.model_dump_json(), request.upload, total, time.time(), self._owner)
        self._query("INSERT INTO jobs (id, request, upload, total, created, owner) VALUES (?, ?, ?, ?, ?, ?)", *values)
        return job_id

    def get(self, job_id: str) -> Job | None:
        return next(map(self._job, self._query("SELECT * FROM jobs WHERE id = ?", job_id)), None)

    def newest(self, limit: int, offset: int = 0, upload: str | None = None) -> list[Job]:
        sql = "SELECT * FROM jobs WHERE upload IS coalesce(?, upload) ORDER BY rowid DESC LIMIT ? OFFSET ?"
        return list(map(self._job, self._query(sql, upload, limit, offset)))

    def rows(self, job_id: str) -> list[ImageRow]:
        return self._rows("SELECT * FROM images WHERE job = ? ORDER BY rowid", job_id)

    def totals(self) -> dict[str, int]:
        found = self._query("SELECT status, count(*) FROM jobs GROUP BY status")
        return dict.fromkeys(get_args(JobStatus), 0) | {row[0]: row[1] for row in found}

    def uploads(self) -> set[str]:
        return {row[0] for row in self._query("SELECT DISTINCT upload FROM jobs WHERE upload IS NOT NULL")}

    def start_next(self) -> Job | None:
        with self.transaction():
            for row in self._query(
                f"SELECT id FROM jobs WHERE owner = ? AND {_UNFINISHED} ORDER BY rowid", self._owner
            ):
                self._query("UPDATE jobs SET status = 'running' WHERE id = ?", row[0])
                return self.get(row[0])
        return None

    def resume(self, job_id: str, fingerprint: str, total: int) -> set[str]:
        """The images that are scored already: none, if the model or the data is no longer the same."""
        with self.transaction():
            if self._query("SELECT 1 FROM jobs WHERE id = ? AND fingerprint IS NOT ?", job_id, fingerprint):
                self._query("DELETE FROM images WHERE job = ?", job_id)
                self._query("UPDATE jobs SET fingerprint = ?, total = ? WHERE id = ?", fingerprint, total, job_id)
            return {row[0] for row in self._query("SELECT id FROM images WHERE job = ?", job_id)}

    def record(self, job_id: str, sample_id: str, score: ImageScore) -> bool:
        """False if the job has been cancelled or deleted."""
        with self.transaction():
            if not self._query("SELECT 1 FROM jobs WHERE id = ? AND status = 'running'", job_id):
                return False
            values = (job_id, sample_id, score.predicted, score.actual, json.dumps(score.game))
            self._query("INSERT INTO images VALUES (?, ?, ?, ?, ?)", *values)
            self._query("UPDATE jobs SET crashes = 0 WHERE id = ?", job_id)
        return True

    def finish(self, job_id: str, status: JobStatus, result: Scores | None = None, error: str | None = None) -> None:
        """The first ending stands."""
        sql = f"UPDATE jobs SET status = ?, finished = ?, result = ?, error = ? WHERE id = ? AND {_UNFINISHED}"
        self._query(sql, status, time.time(), result and result.model_dump_json(), error, job_id)

    def requeue(self, job_id: str) -> None:
        self._query("UPDATE jobs SET status = 'queued' WHERE id = ? AND status = 'running'", job_id)

    def adopt(self, living: set[str]) -> dict[str, int]:
        """Take over the jobs of servers that have gone. Returns how often each has died without progress."""
        with self.transaction():
            unfinished = self._query(f"SELECT id, owner, crashes + (status = 'running') FROM jobs WHERE {_UNFINISHED}")
            crashes = {row[0]: row[2] for row in unfinished if row[1] not in living}
            for job_id, count in crashes.items():
                sql = "UPDATE jobs SET owner = ?, status = 'queued', crashes = ? WHERE id = ?"
                self._query(sql, self._owner, count, job_id)
        return crashes

    def delete(self, job_id: str) -> None:
        self._query("DELETE FROM jobs WHERE id = ?", job_id)

    def expire(self, seconds: float) -> None:
        self._query("DELETE FROM jobs WHERE finished < ?", time.time() - seconds)

    def close(self) -> None:
        with self._lock:
            self._db.close()

    def _query(self, sql: str, *values: Any) -> list[sqlite3.Row]:
        with self._lock:
            return self._db.execute(sql, values).fetchall()

    def _rows(self, sql: str, job_id: str) -> list[ImageRow]:
        return [ImageRow(**dict(row) | {"game": json.loads(row["game"])}) for row in self._query(sql, job_id)]

    def _job(self, row: sqlite3.Row) -> Job:
        done = self._query("SELECT count(*) FROM images WHERE job = ?", row["id"])[0][0]
        worst = f"SELECT * FROM images WHERE job = ? ORDER BY abs(predicted - actual) DESC LIMIT {_WORST}"
        return Job(
            **json.loads(row["request"]),
            **{name: row[name] for name in ("id", "status", "created", "finished", "error")},
            progress=Progress(done=done, total=row["total"]),
            result=row["result"] and json.loads(row["result"]),
            worst=self._rows(worst, row["id"]) if row["status"] == "done" else [],
        )
