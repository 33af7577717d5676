"""A count that stands still while the crowd does, and follows at once when it changes.

It is the mean of the counts since the last change that their noise cannot explain.
`benchmarks/live_steady.py` measures it.
"""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from heatcount.geometry.ground_map import GroundMap
from heatcount.inference.regions import Region
from heatcount.pipeline.moment import Moment

# In seconds. The shortest mean keeps one odd frame from passing for a change.
_LONGEST_MEAN = 60
_SHORTEST_MEAN = 2.5
_MOST_COUNTS = 500
# Fewer counts say too little about their noise.
_FEWEST_COUNTS = 8
# In standard errors. A crowd that has just changed is likely to change again, so that takes less proof.
_LEAST_CHANGE = 3.5
_LEAST_FURTHER_CHANGE = 2.0
# The median distance between two draws of normal noise, in standard deviations.
_MEDIAN_DISTANCE = 0.954
# In people. A count that has stood quite still may yet waver.
_LEAST_NOISE = 0.15
# As in a table, so that a run that goes on from its rows gives what an unbroken one does.
_DECIMALS = 3
# In place of a region's name, which is never empty.
_DENSEST = ""


class SteadyMean:
    """Follows one series of counts.

    >>> mean = SteadyMean()
    >>> counts = [19, 21] * 10 + [39, 41] * 3
    >>> steady = [mean.update(seconds, count) for seconds, count in enumerate(counts)]
    >>> steady[19], steady[-1]
    (20.0, 40.0)
    """

    def __init__(self) -> None:
        self._recent: deque[tuple[float, float]] = deque(maxlen=_MOST_COUNTS)

    def update(self, seconds: float, count: float) -> float:
        """The steady count, with this one taken in."""
        seconds = round(seconds, _DECIMALS)
        self._recent.appendleft((seconds, round(count, _DECIMALS)))
        while seconds - self._recent[-1][0] >= _LONGEST_MEAN:
            self._recent.pop()
        times, counts = np.array(self._recent).T
        fewest = int(np.count_nonzero(seconds - times < _SHORTEST_MEAN))
        if len(counts) < _FEWEST_COUNTS:
            return float(counts[:fewest].mean())
        noise = _noise_of(counts)
        least_change = _LEAST_CHANGE
        while since_change := _counts_since_change(counts, least_change * noise, fewest):
            counts = counts[:since_change]
            least_change = _LEAST_FURTHER_CHANGE
        return float(counts.mean())


def _noise_of(counts: np.ndarray) -> float:
    """Their standard deviation, without the crowd's own changes."""
    steps = np.abs(np.diff(counts))
    usual = float(np.median(steps)) / _MEDIAN_DISTANCE
    # A count in whole people is mostly still, so the median misses that one person is found and lost again and again.
    flicker = float(np.sqrt(np.mean(steps.clip(max=1) ** 2) / 2))
    return max(usual, flicker, _LEAST_NOISE)


def _counts_since_change(counts: np.ndarray, least_strength: float, fewest: int) -> int | None:
    """Of `counts`, newest first: how many came after their clearest change. None if there is no change."""
    newer = np.arange(fewest, len(counts))
    if not len(newer):
        return None
    older = len(counts) - newer
    newer_sums = counts.cumsum()[newer - 1]
    differences = newer_sums / newer - (counts.sum() - newer_sums) / older
    strengths = np.abs(differences) / np.sqrt(1 / newer + 1 / older)
    if strengths.max() <= least_strength:
        return None
    return int(newer[strengths.argmax()])


class SteadyCount:
    """A `Step`, after the count and its impairment. An impaired count has no part in a later sound one."""

    def __init__(self) -> None:
        self._regions: Sequence[Region] | None = None
        self._ground: GroundMap | None = None
        self.begin_again()

    def begin_again(self) -> None:
        """For when the counts so far no longer mean what later ones will."""
        # By region's name, and under None for the whole frame.
        self._of_all: dict[str | None, SteadyMean] = {}
        self._of_sound: dict[str | None, SteadyMean] = {}

    def update(self, moment: Moment) -> Moment:
        """With `steady`, `steady_regions` and `steady_densest`."""
        region_counts = {name: people["count"] for name, people in moment.result.regions.items()}
        moment = self.take_in(moment, moment.result.count, region_counts)
        if densest := moment.result.densest:
            return replace(moment, steady_densest=self._steady(moment, _DENSEST, densest["per_m2"] or 0))
        return moment

    def take_in(self, moment: Moment, count: float, region_counts: dict[str, float]) -> Moment:
        """As `update`, for counts that are known without a result."""
        if (moment.regions, moment.ground) != (self._regions, self._ground):
            self._regions = moment.regions
            self._ground = moment.ground
            self.begin_again()
        steady_regions = {name: self._steady(moment, name, people) for name, people in region_counts.items()}
        return replace(moment, steady=self._steady(moment, None, count), steady_regions=steady_regions)

    def _steady(self, moment: Moment, region: str | None, count: float) -> float:
        of_all = self._of_all.setdefault(region, SteadyMean()).update(moment.seconds, count)
        if moment.impaired:
            return of_all
        return self._of_sound.setdefault(region, SteadyMean()).update(moment.seconds, count)
