"""Whether the adapted model is better than the starting one, from frames that trained neither."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import stats

from heatcount.data import Sample
from heatcount.scoring.metrics import ImageScore, mean_game

Verdict = Literal["better", "unclear", "worse"]

_CONFIDENCE = 0.9
_FEWEST_SCENES = 3
_NAMED_FRAMES = 3


@dataclass(frozen=True)
class JudgedFrame:
    sample: Sample
    scene: int
    before: ImageScore
    after: ImageScore


@dataclass(frozen=True)
class Judgement:
    frames: Sequence[JudgedFrame]

    @property
    def before(self) -> list[float]:
        """GAME(0–3)."""
        return mean_game([frame.before for frame in self.frames])

    @property
    def after(self) -> list[float]:
        return mean_game([frame.after for frame in self.frames])

    @property
    def improved(self) -> bool:
        """Nearer both in the count and in where people are. Only such a model is handed over."""
        return self.after[0] < self.before[0] and sum(self.after) < sum(self.before)

    @property
    def verdict(self) -> Verdict:
        """A one-sided paired t-test over scenes, on the mean of GAME(0–3), which is steadier than the count alone."""
        gains = self._gains_by_scene()
        if len(gains) < _FEWEST_SCENES:
            return "unclear"
        margin = stats.t.ppf(_CONFIDENCE, len(gains) - 1) * stats.sem(gains)
        if self.improved and gains.mean() > margin:
            return "better"
        if self.after[0] > self.before[0] and gains.mean() < -margin:
            return "worse"
        return "unclear"

    def message(self) -> str:
        errors = f"{self.after[0]:.1f} people off on {len(self.frames)} held-out frames, and was {self.before[0]:.1f}"
        if self.verdict == "better":
            return f"Better: the count is {errors}."
        opening = "Worse" if self.verdict == "worse" else "Too close to tell from so few frames"
        outcome = "The adapted model is probably the better one." if self.improved else "Keep the starting model."
        hardest = sorted(self.frames, key=lambda frame: -sum(frame.after.game))[:_NAMED_FRAMES]
        return (
            f"{opening}: adapted, the count is {errors}. {outcome} Check that every head is labelled in "
            f"{', '.join(frame.sample.id for frame in hardest)}, where it errs most. Then label five or ten more "
            "frames like those, from other moments (`heatcount suggest` chooses them), and adapt into a new folder."
        )

    def _gains_by_scene(self) -> np.ndarray:
        gains: dict[int, list[float]] = {}
        for frame in self.frames:
            gains.setdefault(frame.scene, []).append(float(np.mean(frame.before.game) - np.mean(frame.after.game)))
        return np.array([np.mean(scene) for scene in gains.values()])
