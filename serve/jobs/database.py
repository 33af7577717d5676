"""Jobs of every kind in SQLite."""

import dataclasses
import json
import secrets
import sqlite3
import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, get_args

from heatcount.serve.database import Database
from heatcount.serve.expiry import expiry_time
from heatcount.work import Work

JobStatus = Literal["queued", "running", "done", "failed", "cancelled"]

_UNFINISHED = "status IN ('queued', 'running')"
# A new file goes through every version too, so that there is one way to each schema.
_MIGRATIONS = (
    """
    CREATE TABLE jobs (
        id TEXT PRIMARY KEY, request TEXT NOT NULL, upload TEXT, total INTEGER NOT NULL,
        status TEXT NOT NULL DEFAULT 'queued', created REAL NOT NULL, finished REAL, result TEXT, error TEXT,
        owner TEXT NOT NULL, fingerprint TEXT, crashes INTEGER NOT NULL DEFAULT 0
    );
    CREATE TABLE images (job TEXT, id TEXT, predicted REAL, actual REAL, game TEXT)
    """,
    """
    ALTER TABLE jobs ADD COLUMN kind TEXT NOT NULL DEFAULT 'evaluation';
    ALTER TABLE jobs ADD COLUMN done INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE jobs ADD COLUMN activity TEXT NOT NULL DEFAULT '';
    ALTER TABLE jobs ADD COLUMN seconds_left REAL;
    ALTER TABLE jobs ADD COLUMN turn REAL NOT NULL DEFAULT 0;
    CREATE TABLE items (
        job TEXT NOT NULL REFERENCES jobs ON DELETE CASCADE, id TEXT NOT NULL, data TEXT NOT NULL, PRIMARY KEY (job, id)
    );
    INSERT INTO items
        SELECT job, id, printf('{"predicted": %!.17g, "actual": %!.17g, "game": %s}', predicted, actual, game)
        FROM images ORDER BY rowid;
    DROP TABLE images;
    UPDATE jobs SET turn = created, done = (SELECT count(*) FROM items WHERE job = jobs.id)
    """,
    """
    ALTER TABLE jobs DROP COLUMN owner;
    CREATE TABLE running_hours (start INTEGER PRIMARY KEY)
    """,
)
_HOUR_SECONDS = 3600


@dataclass(frozen=True)
class StoredJob:
    """Its `request` and `result` mean something only to its kind. Times are seconds since 1970."""

    id: str
    kind: str
    status: JobStatus
    request: dict[str, Any]
    upload: str | None
    created: float
    finished: float | None
    done: int
    total: int
    activity: str
    """What it is doing, in words."""
    seconds_left: float | None
    result: dict[str, Any] | None
    error: str | None


class JobDatabase(Database):
    """A job's items are the parts of its work that are done, such as scored images. It resumes from them."""

    def __init__(self, path: Path, describes: Iterable[Path] = ()) -> None:
        super().__init__(path, _MIGRATIONS, "the jobs", describes)

    def add(self, kind: str, request: dict[str, Any], total: int, upload: str | None = None) -> str:
        """Queue a job, and return its id."""
        job_id = secrets.token_hex(8)
        now = time.time()
        self.query(
            "INSERT INTO jobs (id, kind, request, upload, total, created, turn) VALUES (?, ?, ?, ?, ?, ?, ?)",
            *(job_id, kind, json.dumps(request), upload, total, now, now),
        )
        return job_id

    def get(self, job_id: str) -> StoredJob | None:
        """None if it never was, or has been deleted."""
        rows = self.query("SELECT * FROM jobs WHERE id = ?", job_id)
        return _job(rows[0]) if rows else None

    def newest(
        self, limit: int, offset: int = 0, kind: str | None = None, upload: str | None = None
    ) -> list[StoredJob]:
        """Of any kind and upload, unless one is given."""
        rows = self.query(
            "SELECT * FROM jobs WHERE kind = coalesce(?, kind) AND upload IS coalesce(?, upload) "
            "ORDER BY rowid DESC LIMIT ? OFFSET ?",
            *(kind, upload, limit, offset),
        )
        return [_job(row) for row in rows]

    def unfinished(self) -> list[StoredJob]:
        """In the order of their turns."""
        return [_job(row) for row in self.query(f"SELECT * FROM jobs WHERE {_UNFINISHED} ORDER BY turn, rowid")]

    def totals(self, kind: str | None = None) -> dict[str, int]:
        """How many jobs have each status."""
        rows = self.query("SELECT status, count(*) FROM jobs WHERE kind = coalesce(?, kind) GROUP BY status", kind)
        return dict.fromkeys(get_args(JobStatus), 0) | {row[0]: row[1] for row in rows}

    def ids(self) -> set[str]:
        """Of every job."""
        return {row[0] for row in self.query("SELECT id FROM jobs")}

    def uploads(self) -> set[str]:
        """Those that a job refers to."""
        return {row[0] for row in self.query("SELECT DISTINCT upload FROM jobs WHERE upload IS NOT NULL")}

    def waiting(self, kind: str) -> list[StoredJob]:
        """The unfinished jobs of one kind."""
        return [job for job in self.unfinished() if job.kind == kind]

    def start_next(self, kind: str) -> StoredJob | None:
        """Mark the job whose turn it is as running."""
        for job in self.waiting(kind):
            if self.query(f"UPDATE jobs SET status = 'running' WHERE id = ? AND {_UNFINISHED} RETURNING id", job.id):
                return self.get(job.id)
        return None

    def resume(self, job_id: str, work: Work, total: int) -> set[str]:
        """The items that are done: none, if they were done for other `work`."""
        with self.transaction():
            rows = self.query("SELECT fingerprint FROM jobs WHERE id = ?", job_id)
            stored = rows[0][0] if rows else None
            # Version 0.1 stored a hash, or nothing at all where no input mattered.
            is_record = stored is not None and (stored == "" or stored.startswith("{"))
            if not is_record or work.differences(json.loads(stored or "{}")):
                self.query("DELETE FROM items WHERE job = ?", job_id)
                record = json.dumps(dict(work.settings))
                self.query("UPDATE jobs SET fingerprint = ?, total = ?, done = 0 WHERE id = ?", record, total, job_id)
            return {row[0] for row in self.query("SELECT id FROM items WHERE job = ?", job_id)}

    def add_item(self, job_id: str, item_id: str, data: dict[str, Any]) -> bool:
        """False if the job has been cancelled or deleted."""
        with self.transaction():
            sql = "UPDATE jobs SET done = done + 1, crashes = 0 WHERE id = ? AND status = 'running' RETURNING id"
            if not self.query(sql, job_id):
                return False
            self.query("INSERT INTO items VALUES (?, ?, ?)", job_id, item_id, json.dumps(data))
        return True

    def items(self, job_id: str, order: str = "rowid", limit: int = -1) -> dict[str, dict[str, Any]]:
        """By id. `order` is SQL, and never a user's text."""
        rows = self.query(f"SELECT id, data FROM items WHERE job = ? ORDER BY {order} LIMIT ?", job_id, limit)
        return {item_id: json.loads(data) for item_id, data in rows}

    def set_progress(self, job_id: str, done: int, total: int, activity: str, seconds_left: float | None) -> None:
        """For a job whose work is not in items."""
        self.query(
            "UPDATE jobs SET crashes = crashes * (done >= ?), done = ?, total = ?, activity = ?, seconds_left = ? "
            "WHERE id = ? AND status = 'running'",
            *(done, done, total, activity, seconds_left, job_id),
        )

    def finish(
        self, job_id: str, status: JobStatus, result: dict[str, Any] | None = None, error: str | None = None
    ) -> None:
        """The first ending stands."""
        self.query(
            f"UPDATE jobs SET status = ?, finished = ?, result = ?, error = ?, seconds_left = NULL "
            f"WHERE id = ? AND {_UNFINISHED}",
            *(status, time.time(), result and json.dumps(result), error, job_id),
        )

    def requeue(self, job_id: str, last: bool = False) -> None:
        """It keeps its place in the queue, unless it is to be `last`."""
        turn = time.time() if last else None
        sql = "UPDATE jobs SET status = 'queued', turn = coalesce(?, turn) WHERE id = ? AND status = 'running'"
        self.query(sql, turn, job_id)

    def recover(self) -> dict[str, int]:
        """Queue the jobs that were running when a server died. Returns how often each has without progress."""
        sql = "UPDATE jobs SET crashes = crashes + 1, status = 'queued' WHERE status = 'running' RETURNING id, crashes"
        return {row["id"]: row["crashes"] for row in self.query(sql)}

    def delete(self, job_id: str) -> None:
        """With its items."""
        self.query("DELETE FROM jobs WHERE id = ?", job_id)

    def expire(self, seconds: float) -> None:
        """Delete the jobs that ended longer ago. A leap of the clock ages none."""
        now = time.time()
        rows = self.query("SELECT start FROM running_hours UNION SELECT finished FROM jobs WHERE finished")
        expired = expiry_time(seconds, now, [row[0] for row in rows])
        self.query("DELETE FROM jobs WHERE finished <= ?", expired)
        self.query("DELETE FROM running_hours WHERE start < ?", expired - _HOUR_SECONDS)
        self.query("INSERT OR IGNORE INTO running_hours VALUES (?)", int(now // _HOUR_SECONDS) * _HOUR_SECONDS)


def _job(row: sqlite3.Row) -> StoredJob:
    values = {each.name: row[each.name] for each in dataclasses.fields(StoredJob)}
    values["request"] = json.loads(row["request"])
    values["result"] = row["result"] and json.loads(row["result"])
    return StoredJob(**values)
