import sqlite3
import time
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from heatcount import HeatcountError
from heatcount.serve.live.history import History, TimedCount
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
    history.write(
        [TimedCount("gate", "", HOUR_AGO + at, people) for at, people in [(0, 1), (0.5, 3), (61, 8), (300, 0)]]
    )
    history.write([TimedCount("gate", "door", HOUR_AGO, 99), TimedCount("hall", "", HOUR_AGO, 99)])

    def points(step):
        used, _, found = history.chart("gate", "", HOUR_AGO, HOUR_AGO + 3600, step)
        assert used == step
        return [(moment - HOUR_AGO, mean, most) for moment, mean, most in found]

    assert points(1) == [(0, 2, 3), (61, 8, 8), (300, 0, 0)]
    assert points(60) == [(0, 2, 3), (60, 8, 8), (300, 0, 0)]
    assert points(120) == [(0, 4, 8), (240, 0, 0)]
    assert points(3600) == [(0, 3, 8)]


def hourly(history, start, end):
    """The camera `hall` counts once an hour, which shows that the time has passed."""
    history.write([TimedCount("hall", "", moment, 1) for moment in range(start, end + 1, 3600)])


def stored_rows(database):
    return len(database.query("SELECT * FROM buckets JOIN series ON series = id WHERE camera = 'gate'"))


@pytest.mark.parametrize(("days", "step", "rows"), [(1, 1, 5), (3, 60, 3), (6, 3600, 2), (11, 1, 0)])
def test_old_counts_are_thinned_and_then_deleted(database, days, step, rows):
    history = History(database, Retention(seconds_days=2, minutes_days=5, hours_days=10))
    then = HOUR_AGO - days * DAY
    history.write([TimedCount("gate", "", then, 2), TimedCount("gate", "", then + 1, 4)])
    hourly(history, then, HOUR_AGO)
    history.thin(time.time())
    used, _, points = history.chart("gate", "", then, then + 3600, 1)
    assert (used, stored_rows(database)) == (step, rows)
    assert [point.max for point in points[-1:]] == [4] * bool(rows)


def test_a_clock_that_has_leapt_deletes_nothing_and_thinning_goes_on_afterwards(history, database):
    history.write([TimedCount("gate", "", HOUR_AGO - DAY + second, 2) for second in range(10)])
    hourly(history, HOUR_AGO - DAY, HOUR_AGO)
    ahead = HOUR_AGO + 3 * 365 * DAY
    history.thin(ahead)
    hourly(history, ahead, ahead + 7200)
    for now in (ahead + 7200, 1000, HOUR_AGO):
        history.thin(now)
        assert stored_rows(database) == 13
    hourly(history, HOUR_AGO, HOUR_AGO + 2 * DAY)
    history.thin(HOUR_AGO + 2 * DAY)
    assert stored_rows(database) == 3


def unix(text):
    return int(datetime.fromisoformat(text).timestamp())


@pytest.mark.parametrize("thinned", [False, True])
def test_an_hour_in_a_half_hour_zone_holds_only_its_own_counts(history, database, thinned):
    people = {"08:59": 50, "09:00": 1, "09:59": 3, "10:00": 70, "10:14": 90}
    history.write([TimedCount("gate", "", unix(f"2027-01-01T{at}+10:30"), count) for at, count in people.items()])
    if thinned:
        database.query("DELETE FROM buckets WHERE step <= 60")
    nine = unix("2027-01-01T09:00+10:30")
    chart = history.chart("gate", "", nine, nine + 3600, 3600, ZoneInfo("Australia/Adelaide"))
    assert chart.points == [(nine, 2, 3)]


def test_a_point_holds_nothing_from_outside_the_time_asked_for(history):
    history.write(
        [TimedCount("gate", "", HOUR_AGO + at, people) for at, people in [(9, 50), (10, 1), (2000, 3), (2001, 70)]]
    )
    assert history.chart("gate", "", HOUR_AGO + 10, HOUR_AGO + 2001, 3600).points == [(HOUR_AGO, 2, 3)]


def test_days_and_hours_follow_the_clock_across_daylight_saving(history):
    # In Paris, 25 October 2026 has 25 hours. Each count is the number of hours since its midnight.
    midnight = unix("2026-10-25T00:00+02:00")
    history.write([TimedCount("gate", "", midnight + hour * 3600, hour) for hour in range(-1, 26)])
    paris = ZoneInfo("Europe/Paris")
    days = history.chart("gate", "", midnight - DAY, midnight + 2 * DAY, DAY, paris).points
    assert days == [(midnight - DAY, -1, -1), (midnight, 12, 24), (unix("2026-10-26T00:00+01:00"), 25, 25)]
    assert len(history.chart("gate", "", midnight, days[2].time, 3600, paris).points) == 25


def test_hours_that_were_kept_only_in_utc_are_given_in_utc(history, database):
    history.write([TimedCount("gate", "", HOUR_AGO, 2)])
    database.query("DELETE FROM buckets WHERE step < 3600")
    chart = history.chart("gate", "", HOUR_AGO - DAY, HOUR_AGO + DAY, 3600, ZoneInfo("Asia/Kolkata"))
    assert (chart.zone, chart.points) == (UTC, [(HOUR_AGO, 2, 2)])


def test_a_short_gap_is_kept_also_over_a_restart(database):
    for seconds in ([0, 1, 2, 12, 13], [40, 41]):
        history = History(database, Retention())
        history.start()
        for second in seconds:
            moment = datetime.fromtimestamp(HOUR_AGO + second, UTC)
            history.on_status(CameraStatus(name="gate", state="live", time=moment, count=7, every=1), False)
        history.close()
    gaps = history.gaps("gate", HOUR_AGO, HOUR_AGO + 3600)
    assert [(start - HOUR_AGO, end - HOUR_AGO) for start, end in gaps] == [(2, 12), (14, 40)]


def test_counts_wait_while_the_file_cannot_be_written(history, database):
    database.query("PRAGMA query_only = ON")
    history.start()
    try:
        history.on_status(CameraStatus(name="gate", state="live", time=datetime.now(UTC), count=7, every=1), False)
        until(lambda: history.problem)
        database.query("PRAGMA query_only = OFF")
    finally:
        history.close()
    assert [point.mean for point in history.chart("gate", "", HOUR_AGO, time.time() + 1, 1).points] == [7]


def test_a_later_releases_file_is_refused(tmp_path):
    sqlite3.connect(tmp_path / "cameras.sqlite").execute("PRAGMA user_version = 99").connection.close()
    with pytest.raises(HeatcountError, match="format version 99"):
        open_database(tmp_path / "cameras.sqlite")
