"""Sharing an adaptation's time among its stages. Each run then fits its steps into its own share."""

from collections.abc import Callable
from typing import NamedTuple

MOST_UNLABELED = 150
# Of the whole time.
_FEATURES_SHARE = 0.25
_EXPORT_SHARE = 0.2
_MOST_EXPORT_SECONDS = 120
# Of a stage's time. The rest goes on loading, saving and scoring its models.
_STEPS_SHARE = 0.85
_LEAST_SECONDS = 0.1
# Of the training. Before that, the time spent is mostly that of starting, and tells little of the pace.
_TELLING_SHARE = 0.1


class AdaptationProgress(NamedTuple):
    """Given about once a second while a model trains, and at each stage."""

    activity: str
    seconds: float
    """Spent so far."""
    seconds_left: float | None
    """None until the pace is known."""


class Budget:
    """`weights` has the relative length of each stage that trains. `clock` gives the seconds spent so far."""

    def __init__(self, seconds: float, weights: list[float], clock: Callable[[], float]) -> None:
        self._seconds = seconds
        self._weights = weights
        self._clock = clock
        self._export_seconds = min(_EXPORT_SHARE * seconds, _MOST_EXPORT_SECONDS)

    def frames_for(self, seconds_each: float) -> int:
        """How many frames' features there is time for."""
        return int(_FEATURES_SHARE * self._seconds / seconds_each)

    def minutes_for(self, stage: int) -> float:
        """For its steps. A stage that ran over, or ended early, changes the share of those after it."""
        left = self._seconds - self._export_seconds - self._clock()
        share = self._weights[stage] / sum(self._weights[stage:])
        return max(_STEPS_SHARE * share * left, _LEAST_SECONDS) / 60

    def seconds_left(self, stage: int, done_share: float = 0) -> float | None:
        """When that share of the stage is done: at the pace so far, if that is known, and within the time allowed."""
        spent = self._clock()
        remaining = max(1, self._seconds - spent)
        done = sum(self._weights[:stage]) + done_share * sum(self._weights[stage : stage + 1])
        if done < _TELLING_SHARE * sum(self._weights):
            return None
        at_this_pace = spent * (sum(self._weights) - done) / done
        return min(at_this_pace + self._export_seconds / 2, remaining)
