"""Stretching the contrast of a flat picture, for in haze, smoke or dusk a network misses most people."""

import math

import cv2
import numpy as np

from heatcount.imaging.black_bars import BLACK, between_bars
from heatcount.imaging.fog import find_fog, without_fog
from heatcount.imaging.pixels import Image, is_grey

_WHITE = 255
# In grey levels. Most clear pictures span more, and stay as they are.
_ENOUGH_RANGE = 160
# More would only bring out noise and the blocks of compression.
_MOST_GAIN = 4
# Of the height, at the top and at the bottom. Cameras write their clocks there, in full white even in fog.
_TEXT_BAND = 0.12
_SAMPLED_PIXELS = 15_000
# The picture is cut into so many tiles each way. The most extreme are left out: one lamp can light four.
_TILES = 5
_EXTREME_TILES = 4


def with_full_contrast(image: Image) -> Image:
    """With up to four times the contrast, if it is foggy or flat. Any other picture is returned as it is."""
    scene, rows = _sampled_scene(image)
    fog = find_fog(scene)
    # A grey picture may be a thermal one, which has no fog, and often nothing black either.
    if fog and not is_grey(scene):
        return without_fog(image, fog, rows, _MOST_GAIN)
    return _stretched(image, *_channel_ranges(scene))


def is_foggy(image: Image) -> bool:
    """Of a visible image, in colour or grey."""
    scene, _ = _sampled_scene(image)
    return find_fog(scene) is not None


def _sampled_scene(image: Image) -> tuple[Image, range]:
    """A sample of the pixels, without black bars and burnt-in text, and the rows that it spans."""
    picture_rows, columns = between_bars(image)
    margin = int(_TEXT_BAND * (picture_rows.stop - picture_rows.start))
    rows = range(picture_rows.start + margin, picture_rows.stop - margin)
    scene = image[rows.start : rows.stop, columns]
    step = max(1, math.isqrt(len(rows) * scene.shape[1] // _SAMPLED_PIXELS))
    return scene[::step, ::step], rows


def _stretched(image: Image, darkest: np.ndarray, brightest: np.ndarray) -> Image:
    """With that range of each channel widened, if it is narrow. Levels outside it move closer, but none clips."""
    levels = (brightest - darkest).max()
    if not 0 < levels < _ENOUGH_RANGE or (brightest < darkest).any():
        return image
    gain = min(_MOST_GAIN, _ENOUGH_RANGE / levels)
    # The unused levels below and above shrink in proportion, so a night stays dark.
    # All channels get the same darkest level, which takes the tint out of blue haze or brown smoke.
    new_darkest = darkest.min() * (_WHITE - gain * levels) / (_WHITE - levels)
    curves = [
        np.interp(
            range(_WHITE + 1), [0, low, high, _WHITE], [0, new_darkest, new_darkest + gain * (high - low), _WHITE]
        )
        for low, high in zip(darkest, brightest, strict=True)
    ]
    return np.asarray(cv2.LUT(image, np.rint(np.dstack(curves)).astype(np.uint8)), np.uint8)


def _channel_ranges(scene: Image) -> tuple[np.ndarray, np.ndarray]:
    """The darkest and the brightest level of each channel. A picture too small to tell by gets the whole range."""
    rows, columns = scene.shape[0] // _TILES, scene.shape[1] // _TILES
    if not rows or not columns:
        return np.zeros(3, int), np.full(3, _WHITE)
    grid = scene[: _TILES * rows, : _TILES * columns].reshape(_TILES, rows, _TILES, columns, 3)
    # [channel, tile, pixel]
    tiles = grid.transpose(4, 0, 2, 1, 3).reshape(3, _TILES**2, -1)
    is_border = tiles.max(axis=0) <= BLACK
    darkest = np.sort(np.where(is_border, _WHITE, tiles).min(axis=2))[:, _EXTREME_TILES]
    brightest = np.sort(tiles.max(axis=2))[:, -1 - _EXTREME_TILES]
    return darkest.astype(int), brightest.astype(int)
