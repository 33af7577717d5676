"""Small image operations that the augmentations share."""

import cv2
import numpy as np

from heatcount.imaging.pixels import Image


def cut_window(image: Image, left: int, top: int, width: int, height: int) -> Image:
    """A window that may reach past the image, where it is black."""
    window = np.zeros((height, width, 3), np.uint8)
    part = image[max(top, 0) : max(top + height, 0), max(left, 0) : max(left + width, 0)]
    row = max(-top, 0)
    column = max(-left, 0)
    window[row : row + part.shape[0], column : column + part.shape[1]] = part
    return window


def luma(image: Image) -> Image:
    """`[height, width, 3]` RGB to `[height, width]` grey."""
    return np.asarray(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), np.uint8)


def three_channels(grey: Image) -> Image:
    """`[height, width]` grey to `[height, width, 3]`."""
    return np.asarray(cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB), np.uint8)


def mirror(image: Image) -> Image:
    """Flip left and right, into a new array."""
    return np.asarray(cv2.flip(image, 1), np.uint8)


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    """A draw whose logarithm is uniform, so that halving is as likely as doubling."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))
