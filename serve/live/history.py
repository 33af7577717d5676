"""Past counts. Each is added to its second, its minute and its hour, and the finer ones are deleted sooner."""

import math
import sqlite3
import time
from collections import deque
from threading import Event, Thread
from typing import NamedTuple

from heatcount.errors import HeatcountError
from heatcount.serve.database import Database
from heatcount.serve.live.site_schema import Retention
from heatcount.serve.live.status import AlertEvent, CameraStatus
from heatcount.serve.logs import log

MAX_POINTS = 100_000
WHOLE_FRAME = ""
"""In place of a region's name."""

SECOND = 1
MINUTE = 60
HOUR = 3600
_DAY = 86400
_WRITE_SECONDS = 1
_THIN_SECONDS = 600
# While the disk is full, this many counts wait in memory.
_MOST_UNWRITTEN = 100_000

_ADD = """
INSERT INTO buckets VALUES (?, ?, ?, 1, ?, ?) ON CONFLICT DO UPDATE
SET counts = counts + 1, total = total + excluded.total, peak = max(peak, excluded.peak)
"""
_POINTS = """
SELECT time / ?1 * ?1 AS start, sum(total) / sum(counts), max(peak) FROM buckets
WHERE series = ?2 AND step = ?3 AND time >= ?4 AND time < ?5 GROUP BY start ORDER BY start LIMIT ?6
"""


class Sample(NamedTuple):
    """One count."""

    camera: str
    region: str
    time: float
    """Unix time, in seconds."""
    people: float


class Point(NamedTuple):
    """The counts of one step."""

    time: int
    """Of the step's start: Unix time, in seconds."""
    mean: float
    max: float


class History:
    """A `Listener`. Its own thread writes once a second, so that a slow disk delays no count."""

    def __init__(self, database: Database, retention: Retention) -> None:
        self.problem: str | None = None
        """Why counts cannot be written just now."""
        self._database = database
        self._kept_seconds = {
            SECOND: retention.seconds_days * _DAY,
            MINUTE: retention.minutes_days * _DAY,
            HOUR: retention.hours_days * _DAY,
        }
        self._unwritten: deque[Sample] = deque(maxlen=_MOST_UNWRITTEN)
        self._stopping = Event()
        self._thread = Thread(target=self._keep_writing, name="history")

    def start(self) -> None:
        """Begin to write what comes."""
        self._thread.start()

    def close(self) -> None:
        """Write what is left."""
        self._stopping.set()
        if self._thread.is_alive():
            self._thread.join()

    def on_status(self, status: CameraStatus, is_new_state: bool) -> None:
        """Only counts are kept, so a camera that is not live leaves a gap."""
        if status.count is None:
            return
        moment = status.time.timestamp()
        self._unwritten.append(Sample(status.name, WHOLE_FRAME, moment, status.count))
        for region, people in status.regions.items():
            if people.count is not None:
                self._unwritten.append(Sample(status.name, region, moment, people.count))

    def on_alert(self, event: AlertEvent) -> None:
        """Alerts are no part of the history."""

    def write(self, samples: list[Sample]) -> None:
        """In one transaction."""
        with self._database.transaction():
            for camera, region, moment, people in samples:
                self._database.query("INSERT OR IGNORE INTO series (camera, region) VALUES (?, ?)", camera, region)
                series = self._series(camera, region)
                for step in self._kept_seconds:
                    self._database.query(_ADD, series, step, int(moment // step) * step, people, people)

    def thin(self, now: float) -> None:
        """Delete what is past its retention at that Unix time."""
        for (series,) in self._database.query("SELECT id FROM series"):
            for step, kept in self._kept_seconds.items():
                sql = "DELETE FROM buckets WHERE series = ? AND step = ? AND time < ?"
                self._database.query(sql, series, step, now - kept - step)

    def regions(self, camera: str) -> list[str]:
        """The names of those that have ever been counted."""
        rows = self._database.query("SELECT region FROM series WHERE camera = ? AND region != ?", camera, WHOLE_FRAME)
        return [row["region"] for row in rows]

    def points(self, camera: str, region: str, start: float, end: float, step: int) -> tuple[int, list[Point]]:
        """The step that was used, in seconds, and a point for each step that holds a count.

        `start` and `end` are Unix times. Steps begin at multiples of their length. Where the history has been
        thinned, `step` is rounded up to whole minutes or hours.
        """
        series = self._series(camera, region)
        if series is None:
            return step, []
        for finer, coarser in ((SECOND, MINUTE), (MINUTE, HOUR)):
            if self._is_thinned(series, finer, start, end):
                step = math.ceil(step / coarser) * coarser
        stored_step = max(each for each in self._kept_seconds if step % each == 0)
        first = int(start // step) * step
        rows = self._database.query(_POINTS, step, series, stored_step, first, end, MAX_POINTS + 1)
        if len(rows) > MAX_POINTS:
            raise HeatcountError(f"That is over {MAX_POINTS} points. Ask for a longer step or a shorter time.")
        return step, [Point(*row) for row in rows]

    def _series(self, camera: str, region: str) -> int | None:
        rows = self._database.query("SELECT id FROM series WHERE camera = ? AND region = ?", camera, region)
        return rows[0]["id"] if rows else None

    def _is_thinned(self, series: int, step: int, start: float, end: float) -> bool:
        """Whether the range may hold counts that are no longer kept at that step."""
        oldest_kept = time.time() - self._kept_seconds[step]
        if start >= oldest_kept:
            return False
        sql = "SELECT 1 FROM buckets WHERE series = ? AND step = ? AND time > ? AND time < ? LIMIT 1"
        return bool(self._database.query(sql, series, HOUR, start - HOUR, min(end, oldest_kept)))

    def _keep_writing(self) -> None:
        thinned = -math.inf
        stopping = False
        while not stopping:
            stopping = self._stopping.wait(_WRITE_SECONDS)
            samples = [self._unwritten.popleft() for _ in range(len(self._unwritten))]
            try:
                if time.monotonic() - thinned >= _THIN_SECONDS:
                    thinned = time.monotonic()
                    self.thin(time.time())
                if samples:
                    self.write(samples)
                    self.problem = None
            except sqlite3.Error as error:
                self._unwritten.extendleft(reversed(samples))
                if self.problem is None:
                    log.error("The history cannot be written: %s. Counts wait in memory.", error)
                self.problem = str(error)
