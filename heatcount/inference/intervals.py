"""How far to trust a count: a 90% interval by split conformal prediction."""

import math
from collections.abc import Sequence
from fractions import Fraction
from statistics import fmean
from typing import Protocol, Self

from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat

from heatcount.imaging.pixels import ModalityChoice

_LEVEL = Fraction(9, 10)
# Independent mistakes grow with the square root of a crowd, and a bias grows in proportion. Real errors lie between.
_EXPONENT = 2 / 3


class CountedImage(Protocol):
    """A model's count of one image, beside the true one."""

    @property
    def predicted(self) -> float: ...

    @property
    def actual(self) -> float: ...

    @property
    def modality(self) -> ModalityChoice | None: ...


class IntervalRule(BaseModel):
    """The interval of a count c is c ± `factor` · (c + 1) ^ `exponent`, cut off at zero."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    level: float = Field(gt=0, lt=1)
    factor: float = Field(ge=0)
    exponent: float = Field(ge=0, le=1)
    images: int
    """How many calibrated it."""
    by_modality: dict[ModalityChoice, NonNegativeFloat] = Field(default={}, exclude_if=lambda factors: not factors)
    """Takes the place of `factor` when the model is given just these images."""

    @classmethod
    def calibrated(cls, scores: Sequence[CountedImage]) -> Self | None:
        """From images that the model did not learn from. None with fewer than nine, which bound no tenth."""
        rank = math.ceil((len(scores) + 1) * _LEVEL)
        if rank > len(scores):
            return None
        errors = sorted(_scaled_error(score, _EXPONENT) for score in scores)
        return cls(level=float(_LEVEL), factor=errors[rank - 1], exponent=_EXPONENT, images=len(scores))

    @classmethod
    def estimated(cls, scores: Sequence[CountedImage]) -> Self | None:
        """As `calibrated`. From two to eight images it assumes normal errors, and uses Student's t."""
        if len(scores) < 2:
            return None
        if conformal := cls.calibrated(scores):
            return conformal
        from scipy.stats import t

        mean_square = fmean(_scaled_error(score, _EXPONENT) ** 2 for score in scores)
        factor = t.ppf(float(1 + _LEVEL) / 2, len(scores)) * math.sqrt(mean_square)
        return cls(level=float(_LEVEL), factor=factor, exponent=_EXPONENT, images=len(scores))

    def around(self, count: float, modality: ModalityChoice | None = None) -> tuple[float, float]:
        """The interval's low and high ends, in people."""
        reach = self._factor(modality) * _scale(count, self.exponent)
        return max(count - reach, 0.0), max(count + reach, 0.0)

    def coverage(self, scores: Sequence[CountedImage]) -> float:
        """The share of images whose true count lies in their interval."""
        return fmean(_scaled_error(score, self.exponent) <= self._factor(score.modality) for score in scores)

    def mean_width(self, scores: Sequence[CountedImage]) -> float:
        """In people."""
        intervals = [self.around(score.predicted, score.modality) for score in scores]
        return fmean(high - low for low, high in intervals)

    def _factor(self, modality: ModalityChoice | None) -> float:
        if modality:
            return self.by_modality.get(modality, self.factor)
        return self.factor


def describe_interval(interval: tuple[float, float]) -> str:
    """In words."""
    return f"{float(_LEVEL):.0%} interval: {interval[0]:.1f} to {interval[1]:.1f}"


def describe_coverage(coverage: float, width: float) -> str:
    """In a sentence."""
    return (
        f"The {float(_LEVEL):.0%} interval holds the true count in {coverage:.0%} of the images, "
        f"and is {width:.1f} people wide on average."
    )


def _scaled_error(score: CountedImage, exponent: float) -> float:
    return abs(score.actual - score.predicted) / _scale(score.predicted, exponent)


def _scale(count: float, exponent: float) -> float:
    return math.pow(max(count, 0) + 1, exponent)
