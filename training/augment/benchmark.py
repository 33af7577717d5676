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
_LEAST_SQUARE = 4.0
_LARGEST_SQUARE = 40.0


class BenchmarkAugmentation(BaseModel):
    """Makes a square crop of `side` pixels from a pair and its `[people, 2]` points, x, y in the pair's pixels."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    largest_square: float = Field(_LARGEST_SQUARE, ge=_LEAST_SQUARE)
    least_weight: float = Field(0.5, gt=0, le=1)
    """A person is kept if this much of a square around them, as wide as their spacing, lies in the crop."""

    def __call__(self, pair: Pair, points: np.ndarray, side: int, rng: np.random.Generator) -> Crop:
        grey = rng.random() < _GREY_CHANCE
        scale = rng.uniform(*_SCALES)
        if int(min(pair.size) * scale) < side:
            scale = 1
        width = int(pair.size[0] * scale)
        height = int(pair.size[1] * scale)
        left = int(rng.integers(max(width - side, 0) + 1))
        top = int(rng.integers(max(height - side, 0) + 1))
        images = []
        for image in (pair.rgb, pair.thermal):
            if image is None:
                images.append(np.zeros((side, side, 3), np.uint8))
                continue
            if grey:
                image = three_channels(luma(image))
            images.append(resized_window(image, (width, height), left, top, side))
        spacing = neighbour_distances(points) * scale
        points = points * scale - (left, top)
        weights = share_inside(points, spacing, side, self.largest_square)
        kept = weights >= self.least_weight
        points = points[kept]
        weights = weights[kept]
        transform = scaled_from(np.array([left, top]) / scale, scale)
        if rng.random() < 0.5:
            images = [mirror(image) for image in images]
            points = points * (-1, 1) + (side, 0)
            transform = mirrored(side) @ transform
        return Crop(images[0], images[1], points, weights, min(width, height), transform)


def resized_window(image: Image, size: tuple[int, int], left: int, top: int, side: int) -> Image:
    """A square of the image as it is at `size`. Resizing all of it would take longer than a small network's step."""
    if size == (image.shape[1], image.shape[0]):
        return cut_window(image, left, top, side, side)
    height, width = image.shape[:2]
    x0 = left * width / size[0]
    x1 = (left + side) * width / size[0]
    y0 = top * height / size[1]
    y1 = (top + side) * height / size[1]
    window = Pillow.fromarray(image).resize((side, side), Pillow.Resampling.BICUBIC, box=(x0, y0, x1, y1))
    return np.asarray(window)


def neighbour_distances(points: np.ndarray) -> np.ndarray:
    """Mean distance to the three nearest others, or to as many as there are; infinite for a person alone."""
    if len(points) < 2:
        return np.full(len(points), np.inf)
    distances, _ = KDTree(points).query(points, k=min(4, len(points)))
    # Each point's nearest is itself.
    return distances[:, 1:].mean(axis=1)


def share_inside(points: np.ndarray, spacing: np.ndarray, side: int, largest: float = _LARGEST_SQUARE) -> np.ndarray:
    """The part of a square around each point that lies in the crop."""
    half = spacing.clip(_LEAST_SQUARE, largest)[:, None] / 2
    top_left = (points - half).clip(0, side)
    bottom_right = (points + half).clip(0, side)
    share_of_sides = (bottom_right - top_left) / (2 * half)
    return share_of_sides.prod(axis=1)
