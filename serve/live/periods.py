"""The periods of a history's points, on the clock of a time zone."""

from datetime import datetime, timedelta, tzinfo

_HOUR = 3600
_HALF_YEAR = 182 * 86_400
_EPOCH = datetime(1970, 1, 1)


def period_start(moment: int, step: int, zone: tzinfo) -> int:
    """The Unix time at which the zone's clock last showed a multiple of `step` seconds.

    Where the clock is put back, an hour comes twice, and the day that holds it has 25.
    """
    on_the_clock = moment + _offset(moment, zone)
    if step <= _HOUR:
        return moment - on_the_clock % step
    start = _EPOCH + timedelta(seconds=on_the_clock // step * step)
    return int(start.replace(tzinfo=zone).timestamp())


def offsets(start: float, end: float, zone: tzinfo) -> set[int]:
    """The zone's offsets from UTC in that time, in seconds: at both ends, and in the other season."""
    return {_offset(moment, zone) for moment in (start, min(start + _HALF_YEAR, end), end)}


def _offset(moment: float, zone: tzinfo) -> int:
    offset = datetime.fromtimestamp(moment, zone).utcoffset() or timedelta()
    return int(offset.total_seconds())
