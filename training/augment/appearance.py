"""Other cameras' renderings of the same scene: exposure, noise, darkness and thermal palettes."""

from functools import cache

import cv2
import numpy as np

from heatcount.imaging.pixels import Image, is_grey
from heatcount.training.augment.pixels import log_uniform, luma, three_channels

LEVELS = np.linspace(0, 1, 256)
# Cold to hot, like the "iron" palette of most thermal cameras.
_IRON = [(0, 0, 20), (40, 0, 140), (150, 0, 155), (215, 50, 80), (245, 125, 0), (255, 205, 10), (255, 255, 245)]
_COLOUR_MAPS = (
    cv2.COLORMAP_INFERNO,
    cv2.COLORMAP_PLASMA,
    cv2.COLORMAP_HOT,
    cv2.COLORMAP_JET,
    cv2.COLORMAP_TURBO,
    cv2.COLORMAP_VIRIDIS,
)


@cache
def false_colour_palettes() -> list[Image]:
    """`[256, 3]` tables in RGB order. Iron, the commonest, is there twice."""
    stops = np.linspace(0, 1, len(_IRON))
    iron = np.stack([np.interp(LEVELS, stops, channel) for channel in zip(*_IRON, strict=True)], 1).astype(np.uint8)
    ramp = np.arange(256, dtype=np.uint8)[None]
    return [iron, iron, *(np.asarray(cv2.applyColorMap(ramp, name)[0, :, ::-1], np.uint8) for name in _COLOUR_MAPS)]


def vary_visible(image: Image, rng: np.random.Generator) -> Image:
    """Randomly grey it, change its gamma, exposure and white balance, blur it or add noise. Nothing moves."""
    if rng.random() < 0.1:
        image = three_channels(luma(image))
    if rng.random() < 0.7:
        curve = _random_curve(rng, gammas=(0.7, 1.4), gains=(0.7, 1.2), offsets=(-0.05, 0.1))
        white_balance = rng.uniform(0.92, 1.08, 3)
        image = apply_curve(image, curve[:, None] * white_balance)
    return _degrade(image, rng)


def vary_thermal(image: Image, rng: np.random.Generator, black_hot: float, false_colour: float) -> Image:
    """A grey frame gets another gain and palette. One that is coloured already keeps its palette."""
    if not is_grey(image):
        return _degrade(image, rng)
    grey = luma(image)
    palette_draw = rng.random()
    if rng.random() < 0.3:
        # As a camera's automatic gain would.
        low, high = np.percentile(grey[::4, ::4], (0.5, 99.9)) / 255
        grey = apply_curve(grey, (LEVELS - low) / max(high - low, 0.3))
    if rng.random() < 0.7:
        grey = apply_curve(grey, _random_curve(rng, gammas=(0.6, 1.5), gains=(0.6, 1.2), offsets=(-0.05, 0.2)))
    grey = _degrade(grey, rng)
    if palette_draw < false_colour:
        palettes = false_colour_palettes()
        colours = palettes[rng.integers(len(palettes))]
        # Copies of RGBT-CC exist with red and blue exchanged.
        if rng.random() < 0.15:
            colours = colours[:, ::-1]
        return colours[grey]
    if palette_draw < false_colour + black_hot:
        grey = 255 - grey
    return three_channels(grey)


def darken(image: Image, rng: np.random.Generator, gains: tuple[float, float]) -> Image:
    """Multiply by a gain drawn log-uniformly between the two `gains`, and add a dark sensor's noise."""
    gain = log_uniform(rng, *gains)
    dark = apply_curve(image, LEVELS * gain)
    return _add_noise(dark, rng.uniform(0, 5), rng)


def add_grain(image: Image, rng: np.random.Generator) -> Image:
    """The same noise in every channel, as a thermal sensor has one."""
    noise = np.float32(log_uniform(rng, 5, 35)) * rng.standard_normal((*image.shape[:2], 1), np.float32)
    return np.rint(image + noise).clip(0, 255).astype(np.uint8)


def useless_image(like: Image, rng: np.random.Generator) -> Image:
    """What a covered, dazzled, fogged or broken camera gives. Nobody can be seen in it."""
    kind = rng.integers(4)
    height, width = like.shape[:2]
    if kind == 0:
        return _add_noise(np.full_like(like, rng.integers(25)), rng.uniform(0, 8), rng)
    level = rng.choice([255, int(rng.integers(256))], p=[0.2, 0.8])
    tint = rng.integers(-40, 41, 3)
    is_tinted = rng.random() < 0.3
    colour = (level + tint * is_tinted).clip(0, 255).astype(np.uint8)
    if kind == 1:
        return np.full_like(like, colour)
    if kind == 2:
        return _add_noise(np.full_like(like, colour), log_uniform(rng, 2, 80), rng)
    patches = (colour + rng.normal(0, 30, (3, 3, 1))).clip(0, 255).astype(np.uint8)
    return np.asarray(cv2.resize(patches, (width, height), interpolation=cv2.INTER_CUBIC), np.uint8)


def _random_curve(
    rng: np.random.Generator, gammas: tuple[float, float], gains: tuple[float, float], offsets: tuple[float, float]
) -> np.ndarray:
    """A `[256]` tone curve on 0…1, with its gamma, gain and offset drawn from these ranges."""
    gamma = log_uniform(rng, *gammas)
    gain = rng.uniform(*gains)
    offset = rng.uniform(*offsets)
    return LEVELS**gamma * gain + offset


def apply_curve(image: Image, curve: np.ndarray) -> Image:
    """`curve` gives the new value of each of the `LEVELS`, for all channels or for each."""
    table = np.rint(255 * curve.clip(0, 1)).astype(np.uint8)
    return np.asarray(cv2.LUT(image, table.reshape(1, 256, -1)), np.uint8)


def _degrade(image: Image, rng: np.random.Generator) -> Image:
    if rng.random() < 0.12:
        image = np.asarray(cv2.GaussianBlur(image, (0, 0), rng.uniform(0.4, 1.2)), np.uint8)
    if rng.random() < 0.12:
        image = _add_noise(image, rng.uniform(1, 7), rng)
    return image


def _add_noise(image: Image, deviation: float, rng: np.random.Generator) -> Image:
    shape = image.shape
    if image.ndim != 2 and rng.random() >= 0.5:
        # The same noise in every channel.
        shape = (*image.shape[:2], 1)
    noise = np.float32(deviation) * rng.standard_normal(shape, np.float32)
    return (image + noise + 0.5).clip(0, 255).astype(np.uint8)
