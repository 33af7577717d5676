"""Fitting a run into a time, from the pace of its own steps."""

import time

from heatcount.training.engine import replicas
from heatcount.training.engine.run_log import Record

_FEWEST_STEPS = 5


class Deadline:
    """Keeps `record.total_steps` at as many steps as will fit. The learning rate then still ends with the run."""

    def __init__(self, minutes: float, most_steps: int, record: Record) -> None:
        self._seconds = 60 * minutes
        self._most_steps = most_steps
        self._record = record
        self._last_ended: float | None = None

    def step_ended(self) -> None:
        """Call it after `record.step` has been raised."""
        now = time.monotonic()
        previous = self._last_ended
        self._last_ended = now
        # A process's first step also sets things up, and would spoil the estimate.
        if previous is None:
            return
        record = self._record
        # All processes must end on the same step.
        record.step_seconds += max(replicas.gather(now - previous))
        seconds_each = record.step_seconds / (record.step - 1)
        steps_left = max(0, int((self._seconds - record.step_seconds) / seconds_each))
        record.total_steps = min(max(record.step + steps_left, _FEWEST_STEPS), self._most_steps)
