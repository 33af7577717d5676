"""The RGB-T benchmark's training samples: greyscale, rescale, crop, point weights, mirror."""

import numpy as np
from PIL import Image as Pillow
from pydantic import BaseModel, ConfigDict, Field
from scipy.spatial import KDTree

from heatcount.pairs import Pair
from heatcount.training.augment.pixels import cut_window, luma, mirror, three_channels
from heatcount.training.batches import Crop

_GREY_CHANCE = 0.12
_SCALES = (0.75, 1.25)
_LEAST_SQUARE, _LARGEST_SQUARE = 4.0, 40.0


class BenchmarkAugmentation(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    largest_square: float = Field(_LARGEST_SQUARE, ge=_LEAST_SQUARE)
    least_weight: float = Field(0.5, gt=0, le=1)
    """A person is kept if this much of a square around them, as wide as their spacing, lies in the crop."""

    def __call__(self, pair: Pair, points: np.ndarray, side: int, rng: np.random.Generator) -> Crop:
        images, spacing = list(pair.filled()), neighbour_distances(points)
        if rng.random() < _GREY_CHANCE:
            images = [three_channels(luma(image)) for image in images]
        scale, (width, height) = rng.uniform(*_SCALES), pair.size
        if int(min(width, height) * scale) >= side:
            width, height = int(width * scale), int(height * scale)
            resample = Pillow.Resampling.BICUBIC
            images = [np.asarray(Pillow.fromarray(image).resize((width, height), resample)) for image in images]
            points, spacing = points * scale, spacing * scale
        left, top = (int(rng.integers(max(length - side, 0) + 1)) for length in (width, height))
        images = [cut_window(image, left, top, side, side) for image in images]
        points = points - (left, top)
        weights = share_inside(points, spacing, side, self.largest_square)
        points, weights = points[weights >= self.least_weight], weights[weights >= self.least_weight]
        if rng.random() < 0.5:
            images, points = [mirror(image) for image in images], points * (-1, 1) + (side, 0)
        return Crop(images[0], images[1], points, weights, min(width, height))


def neighbour_distances(points: np.ndarray) -> np.ndarray:
    """Mean distance to the three nearest others, or to as many as there are; infinite for a person alone."""
    if len(points) < 2:
        return np.full(len(points), np.inf)
    return KDTree(points).query(points, k=min(4, len(points)))[0][:, 1:].mean(axis=1)


def share_inside(points: np.ndarray, spacing: np.ndarray, side: int, largest: float = _LARGEST_SQUARE) -> np.ndarray:
    """The part of a square around each point that lies in the crop."""
    half = spacing.clip(_LEAST_SQUARE, largest)[:, None] / 2
    return (((points + half).clip(0, side) - (points - half).clip(0, side)) / (2 * half)).prod(axis=1)
