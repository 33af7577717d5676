import sqlite3
import time
from datetime import UTC, datetime

import pytest

from heatcount import HeatcountError
from heatcount.serve.live.history import History, Sample
from heatcount.serve.live.site_schema import Retention
from heatcount.serve.live.status import CameraStatus
from heatcount.serve.live.store import open_database
from tests.live_support import until

DAY = 86400
HOUR_AGO = int(time.time()) // 3600 * 3600 - 3600


@pytest.fixture
def database(tmp_path):
    database = open_database(tmp_path / "cameras.sqlite")
    yield database
    database.close()


@pytest.fixture
def history(database):
    return History(database, Retention())


def test_steps_have_their_mean_and_max_and_gaps_are_gaps(history):
    history.write([Sample("gate", "", HOUR_AGO + at, people) for at, people in [(0, 1), (0.5, 3), (61, 8), (300, 0)]])
    history.write([Sample("gate", "door", HOUR_AGO, 99), Sample("hall", "", HOUR_AGO, 99)])

    def points(step):
        used, found = history.points("gate", "", HOUR_AGO, HOUR_AGO + 3600, step)
        assert used == step
        return [(moment - HOUR_AGO, mean, most) for moment, mean, most in found]

    assert points(1) == [(0, 2, 3), (61, 8, 8), (300, 0, 0)]
    assert points(60) == [(0, 2, 3), (60, 8, 8), (300, 0, 0)]
    assert points(120) == [(0, 4, 8), (240, 0, 0)]
    assert points(3600) == [(0, 3, 8)]


@pytest.mark.parametrize(("days", "step", "rows"), [(1, 1, 4), (3, 60, 2), (36, 3600, 1), (731, 1, 0)])
def test_old_counts_are_thinned_and_then_deleted(history, database, days, step, rows):
    then = HOUR_AGO - days * DAY
    history.write([Sample("gate", "", then, 2), Sample("gate", "", then + 1, 4)])
    history.thin(time.time())
    used, points = history.points("gate", "", then, then + 3600, 1)
    assert (used, len(database.query("SELECT * FROM buckets"))) == (step, rows)
    assert [point.max for point in points[-1:]] == [4] * bool(rows)


def test_counts_wait_while_the_file_cannot_be_written(history, database):
    database.query("PRAGMA query_only = ON")
    history.start()
    try:
        history.on_status(CameraStatus(name="gate", state="live", time=datetime.now(UTC), count=7, every=1), False)
        until(lambda: history.problem)
        database.query("PRAGMA query_only = OFF")
    finally:
        history.close()
    assert [point.mean for point in history.points("gate", "", HOUR_AGO, time.time() + 1, 1)[1]] == [7]


def test_a_later_releases_file_is_refused(tmp_path):
    sqlite3.connect(tmp_path / "cameras.sqlite").execute("PRAGMA user_version = 99").connection.close()
    with pytest.raises(HeatcountError, match="format version 99"):
        open_database(tmp_path / "cameras.sqlite")
