"""Whether the adapted model is better than the starting one, from frames that trained neither."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from heatcount.data import Sample
from heatcount.scoring.comparison import Verdict, compare_errors
from heatcount.scoring.metrics import ImageScore, mean_game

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
    is_fair: bool = True
    """False if the starting model had learnt from these frames, and so had the trials that began as it."""
    delivered: float | None = None
    """The exported file's error on the same frames. It has learnt from them, so this can only show a failure."""

    @property
    def before(self) -> list[float]:
        """GAME(0–3)."""
        return mean_game([frame.before for frame in self.frames])

    @property
    def after(self) -> list[float]:
        return mean_game([frame.after for frame in self.frames])

    @property
    def export_failed(self) -> bool:
        """Whether the file that would be handed over does not keep the trials' promise."""
        return self.delivered is not None and self.delivered >= self.before[0]

    @property
    def improved(self) -> bool:
        """Nearer both in the count and in where people are. Only such a model is handed over."""
        return self.after[0] < self.before[0] and sum(self.after) < sum(self.before) and not self.export_failed

    @cached_property
    def verdict(self) -> Verdict:
        """By the rule of `heatcount compare`, on the mean of GAME(0–3), which is steadier than the count alone."""
        if not self.is_fair:
            return "unclear"
        before = [np.mean(frame.before.game) for frame in self.frames]
        after = [np.mean(frame.after.game) for frame in self.frames]
        verdict = compare_errors(before, after, scenes=[frame.scene for frame in self.frames]).verdict
        if verdict == "better" and self.improved:
            return "better"
        if verdict == "worse" and self.after[0] > self.before[0]:
            return "worse"
        return "unclear"

    def message(self) -> str:
        if self.export_failed:
            return (
                f"Keep the starting model: the finished one is {self.delivered:.1f} people off on frames that it "
                f"learnt from, and the starting one {self.before[0]:.1f}."
            )
        errors = f"{self.after[0]:.1f} people off on {len(self.frames)} held-out frames, and was {self.before[0]:.1f}"
        if not self.is_fair:
            return (
                f"Not verified: adapted, the count is {errors}, but the starting model had learnt from those frames. "
                "Label frames that it has not seen, and adapt again."
            )
        if self.verdict == "better":
            return f"Better: the count is {errors}."
        opening = "Worse" if self.verdict == "worse" else "Too close to tell from so few frames"
        outcome = "The adapted model is probably the better one." if self.improved else "Keep the starting model."
        hardest = sorted(self.frames, key=lambda frame: -sum(frame.after.game))[:_NAMED_FRAMES]
        return (
            f"{opening}: adapted, the count is {errors}. {outcome} Check that every head is labelled in "
            f"{', '.join(frame.sample.id for frame in hardest)}, where it errs most. Then label five or ten more "
            "frames like those, from other moments, and adapt again."
        )
