"""Whether one model counts better than another: a paired bootstrap over the images that both counted."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from heatcount.errors import HeatcountError
from heatcount.scoring.metrics import ImageScore

Verdict = Literal["better", "worse", "unclear"]

CONFIDENCE = 0.95
FEWEST_IMAGES = 5
"""Resampling fewer images, or scenes, says too little about the others for any verdict."""

_RESAMPLES = 10_000
_RESAMPLES_AT_ONCE = 500
# Two runtimes' rounding differs steadily by about this many people, which makes neither the better model.
_NEGLIGIBLE = 1e-3


@dataclass(frozen=True)
class Comparison:
    """Model B against model A on the same images. Errors are in people, so a negative difference favours B."""

    error_a: float
    error_b: float
    interval: tuple[float, float]
    """Holds the difference with 95% confidence."""
    images: int
    scenes: int
    """How many independent units were resampled: the images, unless they were grouped."""

    @property
    def difference(self) -> float:
        """B's mean error minus A's."""
        return self.error_b - self.error_a

    @property
    def verdict(self) -> Verdict:
        """`better` or `worse` if the whole interval lies on one side of zero."""
        if self.scenes < FEWEST_IMAGES:
            return "unclear"
        if self.interval[1] < -_NEGLIGIBLE:
            return "better"
        if self.interval[0] > _NEGLIGIBLE:
            return "worse"
        return "unclear"

    @property
    def message(self) -> str:
        """The verdict in plain words, such as `Better: 2.1 people off, was 4.7.`"""
        decimals = 1
        if abs(self.difference) < 0.1:
            decimals = 2
        errors = f"{self.error_b:.{decimals}f} people off, was {self.error_a:.{decimals}f}"
        if self.verdict != "unclear":
            return f"{self.verdict.capitalize()}: {errors}."
        if self.scenes < FEWEST_IMAGES:
            return f"Too few frames to tell: {errors}. It takes at least {FEWEST_IMAGES}, from different moments."
        return f"Too close to tell from {self.images} frames: {errors}."

    def as_json(self) -> dict[str, Any]:
        """The keys that `heatcount compare` prints beside its models."""
        return {
            "samples": self.images,
            "difference": self.difference,
            "interval": list(self.interval),
            "confidence": CONFIDENCE,
            "verdict": self.verdict,
            "message": self.message,
        }


def compare_scores(
    a: Sequence[ImageScore], b: Sequence[ImageScore], *, level: int = 0, scenes: Sequence[Hashable] | None = None
) -> Comparison:
    """Compare B's GAME(`level`) with A's. Both lists hold the same images in the same order.

    `scenes` gives each image a key. Images with the same key, such as frames a second apart, are resampled together.
    """
    return compare_errors([score.game[level] for score in a], [score.game[level] for score in b], scenes=scenes)


def compare_errors(a: ArrayLike, b: ArrayLike, *, scenes: Sequence[Hashable] | None = None) -> Comparison:
    """As `compare_scores`, for errors of shape `[images]`, or `[seeds, images]` from several training runs.

    Each model's seeds are resampled too, so the interval covers the luck of training as well as that of the images.
    """
    errors_a = np.atleast_2d(np.asarray(a, dtype=float))
    errors_b = np.atleast_2d(np.asarray(b, dtype=float))
    images = errors_a.shape[1]
    if images == 0 or images != errors_b.shape[1]:
        raise HeatcountError(f"A paired test needs the same images twice, and got {images} and {errors_b.shape[1]}.")
    if not (np.isfinite(errors_a).all() and np.isfinite(errors_b).all()):
        raise HeatcountError("A model gave a count that is not a number, so it cannot be compared.")
    scene_of_image = _number_scenes(scenes, images)
    scene_count = int(scene_of_image.max()) + 1
    # A fixed seed, so that the same scores always get the same verdict.
    generator = np.random.default_rng(0)
    differences = []
    for _ in range(_RESAMPLES // _RESAMPLES_AT_ONCE):
        image_weights = _resampling_weights(generator, scene_count)[:, scene_of_image]
        resampled_a = _resampling_weights(generator, len(errors_a)) @ errors_a
        resampled_b = _resampling_weights(generator, len(errors_b)) @ errors_b
        differences.append(np.average(resampled_b - resampled_a, axis=1, weights=image_weights))
    tail = _expanded_tail(scene_count)
    low, high = np.quantile(np.concatenate(differences), [tail, 1 - tail])
    return Comparison(float(errors_a.mean()), float(errors_b.mean()), (float(low), float(high)), images, scene_count)


def _number_scenes(scenes: Sequence[Hashable] | None, images: int) -> np.ndarray:
    """`[images]`: each image's scene, counted from zero."""
    if scenes is None:
        return np.arange(images)
    if len(scenes) != images:
        raise HeatcountError(f"There are {len(scenes)} scene keys for {images} images. Give one for each image.")
    numbers = {key: number for number, key in enumerate(dict.fromkeys(scenes))}
    return np.array([numbers[key] for key in scenes])


def _resampling_weights(generator: np.random.Generator, size: int) -> np.ndarray:
    """`[resamples, size]`: the share of each resample that each item makes up."""
    return generator.multinomial(size, np.full(size, 1 / size), _RESAMPLES_AT_ONCE) / size


def _expanded_tail(size: int) -> float:
    """The share to cut from each end. Plain percentiles are too narrow for few images; this widens them as t does."""
    if size < 2:
        return 0.0
    t_quantile = stats.t.ppf((1 - CONFIDENCE) / 2, size - 1)
    return float(stats.norm.cdf(t_quantile * np.sqrt(size / (size - 1))))
