"""When stored things have grown old, on a machine whose clock may leap."""

import math
from collections.abc import Iterable

DAY_SECONDS = 86_400


def expiry_time(kept_seconds: float, now: float, running_times: Iterable[float]) -> float:
    """What dates from before this Unix time is older than `kept_seconds`.

    `running_times` are moments at which the server is known to have run. A pause of over a day between them adds
    nothing to an age, for a clock that has leapt looks just the same.

    >>> expiry_time(100, now=5000, running_times=[4000, 4500])
    4900
    >>> expiry_time(100, now=10**8, running_times=[4000, 4500])
    4400
    """
    remaining = kept_seconds
    later = now
    for earlier in sorted((moment for moment in running_times if moment <= now), reverse=True):
        elapsed = later - earlier
        if elapsed <= DAY_SECONDS:
            if elapsed >= remaining:
                return later - remaining
            remaining -= elapsed
        later = earlier
    return -math.inf
