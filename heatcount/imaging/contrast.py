"""Stretching the contrast of a flat picture, for in haze, smoke or dusk a network misses most people."""

import math

import cv2
import numpy as np

from heatcount.imaging.pixels import Image

_WHITE = 255
# In grey levels. Most clear pictures span more, and stay as they are.
_ENOUGH_RANGE = 200
# More would make people of a covered lens's noise.
_MOST_GAIN = 4
# The range leaves out this share of the pixels at each end, such as stuck ones.
_OUTLIERS = 0.001
# Of the height, at the top and at the bottom. Cameras write their clocks there, in full white even in fog.
_TEXT_BAND = 0.12
_SAMPLED_PIXELS = 15_000


def with_full_contrast(image: Image) -> Image:
    """With its range of levels widened by up to four times. Levels outside that range move closer, but none clips."""
    darkest, brightest = _range_of(image)
    levels = brightest - darkest
    if not 0 < levels < _ENOUGH_RANGE:
        return image
    wider = min(_MOST_GAIN * levels, _ENOUGH_RANGE)
    # The unused levels below and above shrink in proportion, so a night stays dark.
    new_darkest = darkest * (_WHITE - wider) / (_WHITE - levels)
    knees = [0, darkest, brightest, _WHITE]
    curve = np.interp(np.arange(_WHITE + 1), knees, [0, new_darkest, new_darkest + wider, _WHITE])
    return cv2.LUT(image, np.rint(curve).astype(np.uint8))


def _range_of(image: Image) -> tuple[int, int]:
    """Its darkest and brightest level, in any channel."""
    band = int(_TEXT_BAND * len(image))
    scene = image[band : len(image) - band]
    step = max(1, math.isqrt(scene.shape[0] * scene.shape[1] // _SAMPLED_PIXELS))
    pixels_up_to = np.bincount(scene[::step, ::step].ravel()).cumsum()
    darkest, brightest = np.searchsorted(pixels_up_to / pixels_up_to[-1], (_OUTLIERS, 1 - _OUTLIERS))
    return int(darkest), int(brightest)
