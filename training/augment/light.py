"""Hard light: the shadows of things outside the picture, and an exposure that suits only a part of it."""

import cv2
import numpy as np

from heatcount.imaging.pixels import Image
from heatcount.training.augment.appearance import LEVELS, apply_curve
from heatcount.training.augment.pixels import log_uniform


def in_hard_light(image: Image, rng: np.random.Generator) -> Image:
    """Shaded in parts, wrongly exposed, or both. Nothing moves."""
    draw = rng.random()
    if draw < 0.65:
        image = _shaded(image, rng)
    if draw > 0.45:
        image = _wrongly_exposed(image, rng)
    return image


def _shaded(image: Image, rng: np.random.Generator) -> Image:
    height, width = image.shape[:2]
    draw_shadows = _straight_shadows if rng.random() < 0.5 else _dappled_shadows
    shade = cv2.GaussianBlur(draw_shadows(width, height, rng), (0, 0), log_uniform(rng, 0.6, 4))
    # Only the sky lights a shadow, so it is bluish.
    light_left = rng.uniform(0.2, 0.6) * np.array([1, 1.05, rng.uniform(1, 1.3)], np.float32)
    return np.asarray(image * (1 - shade[..., None] * (1 - light_left)), np.uint8)


def _straight_shadows(width: int, height: int, rng: np.random.Generator) -> np.ndarray:
    """`[height, width]`, 1 in the shadows of masts and walls."""
    shade = np.zeros((height, width), np.float32)
    for _ in range(rng.integers(1, 6)):
        start, end = (rng.uniform(-0.3, 1.3, (2, 2)) * (width, height)).astype(int).tolist()
        cv2.line(shade, start, end, 1, round(log_uniform(rng, 3, 120)))
    return shade


def _dappled_shadows(width: int, height: int, rng: np.random.Generator) -> np.ndarray:
    """`[height, width]`, 1 in the shadows of trees: large patches with ragged edges."""
    field = np.zeros((height, width), np.float32)
    for grain, strength in ((log_uniform(rng, 40, 150), 1), (log_uniform(rng, 5, 20), 0.4)):
        noise = rng.standard_normal((round(height / grain) + 2, round(width / grain) + 2), np.float32)
        field += strength * cv2.resize(noise, (width, height), interpolation=cv2.INTER_CUBIC)
    return (field > rng.uniform(0, 1)).astype(np.float32)


def _wrongly_exposed(image: Image, rng: np.random.Generator) -> Image:
    """Its shadows sink into black, or its highlights burn out."""
    is_dark = rng.random() < 0.6
    curve = LEVELS ** rng.uniform(1.4, 2.4) if is_dark else LEVELS ** rng.uniform(0.5, 1) * rng.uniform(1.1, 1.6)
    return apply_curve(image, curve)
