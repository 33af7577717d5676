"""How far to trust a count: a 90% interval by split conformal prediction."""

import math
from collections.abc import Sequence
from fractions import Fraction
from statistics import fmean
from typing import Self

from pydantic import BaseModel, ConfigDict, Field

from heatcount.metrics import ImageScore

_LEVEL = Fraction(9, 10)
# Independent mistakes grow with the square root of a crowd, and a bias grows in proportion. Real errors lie between.
_EXPONENT = 2 / 3


class IntervalRule(BaseModel):
    """The interval of a count c is c ± `factor` · (c + 1) ^ `exponent`, cut off at zero."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    level: float = Field(gt=0, lt=1)
    factor: float = Field(ge=0)
    exponent: float = Field(ge=0, le=1)
    images: int
    """How many calibrated it."""

    @classmethod
    def calibrated(cls, scores: Sequence[ImageScore]) -> Self | None:
        """From images that the model did not learn from. None with fewer than nine, which bound no tenth."""
        rank = math.ceil((len(scores) + 1) * _LEVEL)
        if rank > len(scores):
            return None
        errors = sorted(_scaled_error(each, _EXPONENT) for each in scores)
        return cls(level=float(_LEVEL), factor=errors[rank - 1], exponent=_EXPONENT, images=len(scores))

    @classmethod
    def estimated(cls, scores: Sequence[ImageScore]) -> Self | None:
        """As `calibrated`. From two to eight images it assumes normal errors, and uses Student's t."""
        if len(scores) < 2:
            return None
        if conformal := cls.calibrated(scores):
            return conformal
        from scipy.stats import t

        mean_square = fmean(_scaled_error(each, _EXPONENT) ** 2 for each in scores)
        factor = t.ppf(float(1 + _LEVEL) / 2, len(scores)) * math.sqrt(mean_square)
        return cls(level=float(_LEVEL), factor=factor, exponent=_EXPONENT, images=len(scores))

    def around(self, count: float) -> tuple[float, float]:
        reach = self.factor * _scale(count, self.exponent)
        return max(count - reach, 0.0), max(count + reach, 0.0)

    def coverage(self, scores: Sequence[ImageScore]) -> float:
        """The share of images whose true count lies in their interval."""
        return sum(_scaled_error(each, self.exponent) <= self.factor for each in scores) / len(scores)

    def mean_width(self, scores: Sequence[ImageScore]) -> float:
        return sum(high - low for low, high in (self.around(each.predicted) for each in scores)) / len(scores)


def describe_interval(interval: tuple[float, float]) -> str:
    return f"{float(_LEVEL):.0%} interval: {interval[0]:.1f} to {interval[1]:.1f}"


def describe_coverage(coverage: float, width: float) -> str:
    return (
        f"The {float(_LEVEL):.0%} interval holds the true count in {coverage:.0%} of the images, "
        f"and is {width:.1f} people wide on average."
    )


def _scaled_error(score: ImageScore, exponent: float) -> float:
    return abs(score.actual - score.predicted) / _scale(score.predicted, exponent)


def _scale(count: float, exponent: float) -> float:
    return math.pow(max(count, 0) + 1, exponent)
