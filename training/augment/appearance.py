"""Other cameras' renderings of the same scene: exposure, noise, darkness and thermal palettes."""

from functools import cache

import cv2
import numpy as np

from heatcount.imaging.pixels import Image, is_grey
from heatcount.training.augment.pixels import log_uniform, luma, three_channels

_LEVELS = np.linspace(0, 1, 256)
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
    iron = np.stack([np.interp(_LEVELS, stops, channel) for channel in zip(*_IRON, strict=True)], 1).astype(np.uint8)
    ramp = np.arange(256, dtype=np.uint8)[None]
    return [iron, iron, *(np.asarray(cv2.applyColorMap(ramp, name)[0, :, ::-1], np.uint8) for name in _COLOUR_MAPS)]


def vary_visible(image: Image, rng: np.random.Generator) -> Image:
    if rng.random() < 0.1:
        image = three_channels(luma(image))
    if rng.random() < 0.7:
        curve = _LEVELS ** log_uniform(rng, 0.7, 1.4) * rng.uniform(0.7, 1.2) + rng.uniform(-0.05, 0.1)
        image = _apply_curve(image, curve[:, None] * rng.uniform(0.92, 1.08, 3))
    return _degrade(image, rng)


def vary_thermal(image: Image, rng: np.random.Generator, black_hot: float, false_colour: float) -> Image:
    """A grey frame gets another gain and palette. One that is coloured already keeps its palette."""
    if not is_grey(image):
        return _degrade(image, rng)
    grey, palette = luma(image), rng.random()
    if rng.random() < 0.3:
        # As a camera's automatic gain would.
        low, high = np.percentile(grey[::4, ::4], (0.5, 99.9)) / 255
        grey = _apply_curve(grey, (_LEVELS - low) / max(high - low, 0.3))
    if rng.random() < 0.7:
        grey = _apply_curve(
            grey, _LEVELS ** log_uniform(rng, 0.6, 1.5) * rng.uniform(0.6, 1.2) + rng.uniform(-0.05, 0.2)
        )
    grey = _degrade(grey, rng)
    if palette < false_colour:
        palettes = false_colour_palettes()
        colours = palettes[rng.integers(len(palettes))]
        # Copies of RGBT-CC exist with red and blue exchanged.
        return (colours[:, ::-1] if rng.random() < 0.15 else colours)[grey]
    return three_channels(255 - grey if palette < false_colour + black_hot else grey)


def darken(image: Image, rng: np.random.Generator, gains: tuple[float, float]) -> Image:
    return _add_noise(_apply_curve(image, _LEVELS * log_uniform(rng, *gains)), rng.uniform(0, 5), rng)


def add_grain(image: Image, rng: np.random.Generator) -> Image:
    """The same noise in every channel, as a thermal sensor has one."""
    noise = np.float32(log_uniform(rng, 5, 35)) * rng.standard_normal((*image.shape[:2], 1), np.float32)
    return np.rint(image + noise).clip(0, 255).astype(np.uint8)


def useless_image(like: Image, rng: np.random.Generator) -> Image:
    """What a covered, dazzled, fogged or broken camera gives. Nobody can be seen in it."""
    kind, (height, width) = rng.integers(4), like.shape[:2]
    if kind == 0:
        return _add_noise(np.full_like(like, rng.integers(25)), rng.uniform(0, 8), rng)
    level = rng.choice([255, int(rng.integers(256))], p=[0.2, 0.8])
    colour = (level + rng.integers(-40, 41, 3) * (rng.random() < 0.3)).clip(0, 255).astype(np.uint8)
    if kind == 1:
        return np.full_like(like, colour)
    if kind == 2:
        return _add_noise(np.full_like(like, colour), log_uniform(rng, 2, 80), rng)
    patches = (colour + rng.normal(0, 30, (3, 3, 1))).clip(0, 255).astype(np.uint8)
    return np.asarray(cv2.resize(patches, (width, height), interpolation=cv2.INTER_CUBIC), np.uint8)


def _apply_curve(image: Image, curve: np.ndarray) -> Image:
    table = np.rint(255 * curve.clip(0, 1)).astype(np.uint8)
    return np.asarray(cv2.LUT(image, table.reshape(1, 256, -1)), np.uint8)


def _degrade(image: Image, rng: np.random.Generator) -> Image:
    if rng.random() < 0.12:
        image = np.asarray(cv2.GaussianBlur(image, (0, 0), rng.uniform(0.4, 1.2)), np.uint8)
    return _add_noise(image, rng.uniform(1, 7), rng) if rng.random() < 0.12 else image


def _add_noise(image: Image, deviation: float, rng: np.random.Generator) -> Image:
    shape = image.shape if image.ndim == 2 or rng.random() < 0.5 else (*image.shape[:2], 1)
    return (image + np.float32(deviation) * rng.standard_normal(shape, np.float32) + 0.5).clip(0, 255).astype(np.uint8)
