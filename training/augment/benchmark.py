"""The RGB-T benchmark's training samples: greyscale, rescale, crop, point weights, mirror."""

import numpy as np
from PIL import Image as Pillow
from pydantic import BaseModel, ConfigDict, Field
from scipy.spatial import KDTree

from heatcount.imaging.pair import Pair
from heatcount.imaging.pixels import Image
from heatcount.training.augment.geometry import mirrored, scaled_from
from heatcount.training.augment.pixels import cut_window, luma, mirror, three_channels
from heatcount.training.data.batches import Crop

_GREY_CHANCE = 0.12
_SCALES = (0.75, 1.25)
_LEAST_SQUARE, _LARGEST_SQUARE = 4.0, 40.0


class BenchmarkAugmentation(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    largest_square: float = Field(_LARGEST_SQUARE, ge=_LEAST_SQUARE)
    least_weight: float = Field(0.5, gt=0, le=1)
    """A person is kept if this much of a square around them, as wide as their spacing, lies in the crop."""

    def __call__(self, pair: Pair, points: np.ndarray, side: int, rng: np.random.Generator) -> Crop:
        grey, scale = rng.random() < _GREY_CHANCE, rng.uniform(*_SCALES)
        if int(min(pair.size) * scale) < side:
            scale = 1
        width, height = (int(length * scale) for length in pair.size)
        left, top = (int(rng.integers(max(length - side, 0) + 1)) for length in (width, height))
        images = [
            np.zeros((side, side, 3), np.uint8)
            if image is None
            else resized_window(three_channels(luma(image)) if grey else image, (width, height), left, top, side)
            for image in (pair.rgb, pair.thermal)
        ]
        points, spacing = points * scale, neighbour_distances(points) * scale
        points = points - (left, top)
        weights = share_inside(points, spacing, side, self.largest_square)
        points, weights = points[weights >= self.least_weight], weights[weights >= self.least_weight]
        transform = scaled_from(np.array([left, top]) / scale, scale)
        if rng.random() < 0.5:
            images, points = [mirror(image) for image in images], points * (-1, 1) + (side, 0)
            transform = mirrored(side) @ transform
        return Crop(images[0], images[1], points, weights, min(width, height), transform)


def resized_window(image: Image, size: tuple[int, int], left: int, top: int, side: int) -> Image:
    """A square of the image as it is at `size`. Resizing all of it would take longer than a small network's step."""
    if size == (image.shape[1], image.shape[0]):
        return cut_window(image, left, top, side, side)
    x0, x1 = (x * image.shape[1] / size[0] for x in (left, left + side))
    y0, y1 = (y * image.shape[0] / size[1] for y in (top, top + side))
    return np.asarray(Pillow.fromarray(image).resize((side, side), Pillow.Resampling.BICUBIC, box=(x0, y0, x1, y1)))


def neighbour_distances(points: np.ndarray) -> np.ndarray:
    """Mean distance to the three nearest others, or to as many as there are; infinite for a person alone."""
    if len(points) < 2:
        return np.full(len(points), np.inf)
    return KDTree(points).query(points, k=min(4, len(points)))[0][:, 1:].mean(axis=1)


def share_inside(points: np.ndarray, spacing: np.ndarray, side: int, largest: float = _LARGEST_SQUARE) -> np.ndarray:
    """The part of a square around each point that lies in the crop."""
    half = spacing.clip(_LEAST_SQUARE, largest)[:, None] / 2
    return (((points + half).clip(0, side) - (points - half).clip(0, side)) / (2 * half)).prod(axis=1)
