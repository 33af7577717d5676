"""How an image looks as a whole: its colours, and how much detail it has. Levels are from 0 to 255."""

from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from heatcount.imaging.pixels import Image, resize, to_grey

_BLANK_SPREAD = 1.0
_WHITE = 253
_MOST_WHITE = 0.5
GREY_CHROMA = 2
PALETTE_CHROMA = 60
# Details are measured at about this size, where a sensor's noise is mostly averaged away.
_DETAIL_SIDE = 320
# One small person in an empty scene is still among this share of the pixels.
_STRONGEST_SHARE = 1 / 2000


class Detail(NamedTuple):
    """The contrast of an image's features of two sizes."""

    finest: float
    """The strongest of those about a pixel wide."""
    coarser: float
    """The strongest of those several pixels wide."""
    mean_finest: float
    darkest: float
    brightest: float


class Appearance:
    """Each property is worked out when it is first asked for, from a small copy."""

    def __init__(self, image: Image) -> None:
        self._image = image
        step = max(1, min(image.shape[:2]) // 48, max(image.shape[:2]) // 512)
        self._channels = np.ascontiguousarray(image[::step, ::step].reshape(-1, 3).T, np.float32)

    @cached_property
    def blank(self) -> bool:
        """It is one flat colour."""
        return bool(self._channels.std(axis=1).max() < _BLANK_SPREAD)

    @property
    def saturated(self) -> bool:
        """Most of it is pure white."""
        return bool((self._channels.min(axis=0) >= _WHITE).mean() > _MOST_WHITE)

    @property
    def brightness(self) -> float:
        """Its mean level."""
        return float(self._channels.mean())

    @cached_property
    def chroma(self) -> float:
        """The mean difference between a pixel's brightest and darkest channel."""
        return float((self._channels.max(axis=0) - self._channels.min(axis=0)).mean())

    @cached_property
    def colour_follows_brightness(self) -> bool:
        """As it does in most thermal palettes."""
        brightness = self._channels.mean(axis=0)
        levels = (brightness // 4).astype(int)
        tints = self._channels - brightness
        pixels_at_level = np.bincount(levels).clip(1)
        unexplained = [tint - (np.bincount(levels, tint) / pixels_at_level)[levels] for tint in tints]
        return bool(np.abs(unexplained).mean() <= 0.25 * np.abs(tints).mean())

    @property
    def has_natural_colour(self) -> bool:
        """A thermal palette is vivid, or else its colour follows from its brightness alone."""
        return not self.blank and GREY_CHROMA < self.chroma < PALETTE_CHROMA and not self.colour_follows_brightness

    @cached_property
    def small_grey(self) -> Image:
        """`[height, width]`, about 320 pixels long."""
        # Averaging whole blocks of pixels is several times faster than resizing to any size.
        block = max(1, min(round(max(self._image.shape[:2]) / _DETAIL_SIDE), *self._image.shape[:2]))
        rows = self._image.shape[0] // block
        columns = self._image.shape[1] // block
        return resize(to_grey(self._image)[: rows * block, : columns * block], columns, rows)

    @cached_property
    def detail(self) -> Detail:
        """Of `small_grey`."""
        grey = self.small_grey.astype(np.float32)
        smooth = cv2.GaussianBlur(grey, (5, 5), 0)
        finest = cv2.absdiff(grey, smooth)
        coarser = cv2.absdiff(smooth, cv2.blur(smooth, (9, 9)))
        darkest, brightest, *_ = cv2.minMaxLoc(smooth)
        return Detail(_strongest(finest), _strongest(coarser), cv2.mean(finest)[0], darkest, brightest)


def _strongest(contrasts: np.ndarray) -> float:
    rank = max(1, int(contrasts.size * _STRONGEST_SHARE))
    return float(np.partition(contrasts.ravel(), -rank)[-rank])
