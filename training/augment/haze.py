"""Haze, fog and smoke, as a network gets them: after the camera's noise and compression, and after any stretching."""

import numpy as np

from heatcount.imaging.contrast import with_full_contrast
from heatcount.imaging.pixels import Image
from heatcount.training.augment.artifacts import compressed
from heatcount.training.augment.pixels import log_uniform

# The share of the contrast that is left at the bottom of the picture.
_NEAR_CONTRAST = (0.2, 0.7)
# At the top, which is further away, the haze is up to so many times as thick.
_DEEPEST = 1.3
# In grey levels.
_MOST_NOISE = 2.5
_JPEG_QUALITIES = (65, 95)
# The other crops stand for the far part of a view that is clear nearby, and that counting leaves as it is.
_STRETCHED_SHARE = 0.65


def in_haze(image: Image, rng: np.random.Generator) -> Image:
    """Veiled, and more so towards the top. Nothing moves."""
    depths = np.linspace(rng.uniform(1, _DEEPEST), 1, len(image), dtype=np.float32)
    contrast = (log_uniform(rng, *_NEAR_CONTRAST) ** depths)[:, None, None]
    noise = rng.uniform(0, _MOST_NOISE) * rng.standard_normal((*image.shape[:2], 1), np.float32)
    veiled = contrast * image + (1 - contrast) * _veil_colour(rng) + noise
    recorded = compressed(np.rint(veiled).clip(0, 255).astype(np.uint8), rng, _JPEG_QUALITIES)
    return with_full_contrast(recorded) if rng.random() < _STRETCHED_SHARE else recorded


def _veil_colour(rng: np.random.Generator) -> np.ndarray:
    """From brown smoke, through grey fog, to blue haze."""
    blueness = rng.uniform(-0.2, 0.2)
    return rng.uniform(40, 210) * np.array([1 - blueness, 1, 1 + blueness], np.float32)
