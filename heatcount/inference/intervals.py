"""How far to trust a count: a 90% interval by split conformal prediction."""

import math
from collections.abc import Sequence
from fractions import Fraction
from statistics import NormalDist, fmean
from typing import Protocol, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat

from heatcount.imaging.pixels import ModalityChoice

_LEVEL = Fraction(9, 10)
# Independent mistakes grow with the square root of a crowd, and a bias grows in proportion. Real errors lie between.
_EXPONENT = 2 / 3
# One person's worth of doubt widens an interval as much as this many more people would.
_DOUBT_WEIGHT = 5
# In people. A few counts in whole people can all be exact by luck, and the interval would then have no width.
_LEAST_ROUNDED_ERROR = 0.5
# The image that set the factor lies on the very end of its interval.
_FLOAT_SLACK = 1e-9


class CountedImage(Protocol):
    """A model's count of one image, beside the true one."""

    @property
    def predicted(self) -> float: ...

    @property
    def actual(self) -> float: ...

    @property
    def modality(self) -> ModalityChoice | None: ...

    @property
    def doubt(self) -> float | None: ...


class IntervalRule(BaseModel):
    """The interval of a count c with doubt d is c ± `factor` · (c + 1 + `doubt_weight` · d) ^ `exponent`.

    It reaches at least `bias` · c to either side, and is cut off at zero.
    """

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    level: float = Field(gt=0, lt=1)
    factor: float = Field(ge=0)
    exponent: float = Field(ge=0, le=1)
    images: int
    """How many calibrated it."""
    by_modality: dict[ModalityChoice, NonNegativeFloat] = Field(default={}, exclude_if=lambda factors: not factors)
    """Takes the place of `factor` when the model is given just these images."""
    doubt_weight: NonNegativeFloat = Field(default=0, exclude_if=lambda weight: not weight)
    bias: NonNegativeFloat = Field(default=0, exclude_if=lambda share: not share)
    """The share by which all of a new camera's counts may be off. A larger crowd does not average that away."""

    @classmethod
    def calibrated(cls, scores: Sequence[CountedImage]) -> Self | None:
        """From images that the model did not learn from. None with fewer than nine, which bound no tenth."""
        rank = math.ceil((len(scores) + 1) * _LEVEL)
        if rank > len(scores):
            return None
        rule = cls._unscaled(scores)
        return rule.with_factor(sorted(map(rule._needed_factor, scores))[rank - 1])

    @classmethod
    def across_cameras(cls, cameras: Sequence[Sequence[CountedImage]]) -> Self | None:
        """As `calibrated`, for a camera like any of these. Each weighs the same, however many images it has."""
        if len(cameras) == 1:
            return cls.calibrated(cameras[0])
        scores = [score for camera in cameras for score in camera]
        weights = [1 / len(camera) for camera in cameras for _ in camera]
        rule = cls._unscaled(scores)
        errors = [rule._needed_factor(score) for score in scores]
        factor = np.quantile(errors, rule.level, weights=weights, method="inverted_cdf")
        # Of so few cameras, a quantile would be just the worst one's. So their biases are taken to be normal.
        bias = NormalDist().inv_cdf(float(1 + _LEVEL) / 2) * math.sqrt(fmean(_bias(each) ** 2 for each in cameras))
        return rule.model_copy(update={"factor": float(factor), "bias": bias})

    @classmethod
    def estimated(cls, scores: Sequence[CountedImage]) -> Self | None:
        """As `calibrated`. From two to eight images it assumes normal errors, and uses Student's t."""
        if len(scores) < 2:
            return None
        if conformal := cls.calibrated(scores):
            return conformal
        from scipy.stats import t

        rule = cls._unscaled(scores)
        mean_square = fmean(rule._needed_factor(score) ** 2 for score in scores)
        return rule.with_factor(float(t.ppf(float(1 + _LEVEL) / 2, len(scores))) * math.sqrt(mean_square))

    @classmethod
    def _unscaled(cls, scores: Sequence[CountedImage]) -> Self:
        doubt_weight = 0 if any(score.doubt is None for score in scores) else _DOUBT_WEIGHT
        return cls(level=float(_LEVEL), factor=1, exponent=_EXPONENT, images=len(scores), doubt_weight=doubt_weight)

    def with_factor(self, factor: float) -> Self:
        """The same rule, but wider or narrower."""
        return self.model_copy(update={"factor": factor})

    def around(
        self, count: float, modality: ModalityChoice | None = None, doubt: float | None = None
    ) -> tuple[float, float]:
        """The interval's low and high ends, in people."""
        reach = max(self._factor(modality) * self._scale(count, doubt), self.bias * count)
        return max(count - reach, 0.0), max(count + reach, 0.0)

    def coverage(self, scores: Sequence[CountedImage]) -> float:
        """The share of images whose true count lies in their interval."""
        return fmean(map(self._holds, scores))

    def mean_width(self, scores: Sequence[CountedImage]) -> float:
        """In people."""
        intervals = [self.around(score.predicted, score.modality, score.doubt) for score in scores]
        return fmean(high - low for low, high in intervals)

    def _holds(self, score: CountedImage) -> bool:
        low, high = self.around(score.predicted, score.modality, score.doubt)
        return low - _FLOAT_SLACK <= score.actual <= high + _FLOAT_SLACK

    def _needed_factor(self, score: CountedImage) -> float:
        """The least with which this image's interval would hold."""
        error = abs(score.actual - score.predicted)
        if score.doubt is not None:
            error = max(error, _LEAST_ROUNDED_ERROR)
        return error / self._scale(score.predicted, score.doubt)

    def _scale(self, count: float, doubt: float | None) -> float:
        return math.pow(max(count, 0) + 1 + self.doubt_weight * (doubt or 0), self.exponent)

    def _factor(self, modality: ModalityChoice | None) -> float:
        if modality:
            return self.by_modality.get(modality, self.factor)
        return self.factor


def _bias(camera: Sequence[CountedImage]) -> float:
    """By how much its total is off, as a share. It is at most 1, even for a camera that counts nobody."""
    counted = sum(score.predicted for score in camera)
    actual = sum(score.actual for score in camera)
    return abs(counted - actual) / max(counted, actual, 1)


def describe_interval(interval: tuple[float, float]) -> str:
    """In words."""
    return f"{float(_LEVEL):.0%} interval: {interval[0]:.1f} to {interval[1]:.1f}"


def describe_coverage(coverage: float, width: float) -> str:
    """In a sentence."""
    return (
        f"The {float(_LEVEL):.0%} interval holds the true count in {coverage:.0%} of the images, "
        f"and is {width:.1f} people wide on average."
    )
