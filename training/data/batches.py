"""Crops and batches of them, as augmentations make them and methods take them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from heatcount.imaging.pair import Pair
from heatcount.imaging.pixels import Image

Box = tuple[int, int, int, int]
"""Left, top, width and height, in pixels."""


class Scene(NamedTuple):
    """A pair and its people, in its frame's pixels."""

    pair: Pair
    points: np.ndarray
    """`[people, 2]` x, y."""
    sizes: np.ndarray
    """`[people]`: the square root of each one's box's area, or NaN without a box."""


class Crop(NamedTuple):
    """One square training example. Its images are `[side, side, 3]` uint8, and all zero where one is absent."""

    rgb: Image
    thermal: Image
    """Pixels, or a frozen backbone's cached features as `[rows, columns, channels]`."""
    points: np.ndarray
    """`[people, 2]` x, y in the crop's pixels."""
    weights: np.ndarray
    """`[people]`: how much of each person counts as inside."""
    short_side: float
    """Of the rescaled whole image; it sets the reach of the Bayesian loss's background."""
    transform: np.ndarray | None = None
    """`[3, 3]`, from x, y in the frame to x, y in the crop. None if the crop shows nothing of the frame."""
    sizes: np.ndarray | None = None
    """As in `Scene`, from an augmentation that keeps them."""


class Images(NamedTuple):
    """`[batch, side, side, 3]` each, or cached features. This is all that a method gets of unlabelled crops."""

    rgb: Tensor
    thermal: Tensor


class Target(NamedTuple):
    """One crop's labels as tensors: `[people, 2]` x, y in its pixels, and the rest as in `Crop`."""

    points: Tensor
    weights: Tensor
    short_side: float
    sizes: Tensor | None = None


class LabeledBatch(NamedTuple):
    """Stacked crops, and a `Target` for each of them."""

    images: Images
    targets: list[Target]


class Step(NamedTuple):
    """What one update sees. Either batch may be None, but not both."""

    number: int
    epoch: int
    labeled: LabeledBatch | None
    unlabeled: Images | None
    progress: float = 1.0
    """The share of the run's stage that has passed when this step ends."""
    taught: Tensor | None = None
    """`[batch, 2, side, side]`: for each unlabelled crop, a teacher's people per pixel and its confidence in them."""


def stack_images(crops: Sequence[Crop]) -> Images:
    """One batch from crops of one size, without their labels."""
    rgb = np.stack([crop.rgb for crop in crops])
    thermal = np.stack([crop.thermal for crop in crops])
    return Images(torch.from_numpy(rgb), torch.from_numpy(thermal))


def stack_labeled(crops: Sequence[Crop]) -> LabeledBatch:
    """One batch from crops of one size, with their labels as float32."""
    return LabeledBatch(stack_images(crops), [_target(crop) for crop in crops])


def _target(crop: Crop) -> Target:
    sizes = None if crop.sizes is None else torch.tensor(crop.sizes).float()
    return Target(torch.tensor(crop.points).float(), torch.tensor(crop.weights).float(), crop.short_side, sizes)
