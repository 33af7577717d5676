"""Things of a person's size that are not people, strewn over a crop.

In most labelled views from above, every small thing on open ground is a person. A model that learns only from those
counts cones, bags and stones.
"""

import cv2
import numpy as np

from heatcount.imaging.pixels import Image, resize
from heatcount.training.augment.pixels import log_uniform

# In pixels.
_SIZES = (6, 45)
_CLEARANCE = 16
# A point marks a head, and the body hangs this far below it.
_BODY = 70


def with_clutter(image: Image, points: np.ndarray, source: Image, rng: np.random.Generator) -> Image:
    """Scraps of `source`, a picture with nobody in it, in random outlines. They keep clear of the `points`."""
    image = image.copy()
    image_size = np.array(image.shape[1::-1])
    for _ in range(rng.integers(2, 12)):
        slimness = log_uniform(rng, 0.7, 1.8)
        sides = log_uniform(rng, *_SIZES) * np.array([1 / slimness, slimness])
        sides = sides.astype(int).clip(3, image_size)
        corner = rng.integers(image_size - sides + 1)
        is_near = (points > corner - (_CLEARANCE, _BODY)) & (points < corner + sides + _CLEARANCE)
        if is_near.all(axis=1).any():
            continue
        left, top = corner.tolist()
        width, height = sides.tolist()
        ground = image[top : top + height, left : left + width]
        opacity = _outline(width, height, rng)[..., None]
        ground[...] = ground * (1 - opacity) + _scrap(source, width, height, rng) * opacity
    return image


def _scrap(source: Image, width: int, height: int, rng: np.random.Generator) -> np.ndarray:
    """A shrunken part of `source`, often darker or in stronger colours, as things stand out from the ground."""
    source_size = np.array(source.shape[1::-1])
    window = (np.array([width, height]) * log_uniform(rng, 2, 12)).astype(int).clip(1, source_size)
    left, top = rng.integers(source_size - window + 1)
    scrap = resize(source[top : top + window[1], left : left + window[0]], width, height)
    gains = np.full(3, log_uniform(rng, 0.25, 1.6))
    if rng.random() < 0.35:
        gains *= rng.uniform(0.2, 1.7, 3)
    return (scrap * gains).clip(0, 255)


def _outline(width: int, height: int, rng: np.random.Generator) -> np.ndarray:
    """`[height, width]` from 0 to 1: a box, a cone, a sign on its post, a tripod or a lump."""
    side = 64
    mask = np.zeros((side, side), np.uint8)
    kind = rng.integers(6)
    if kind == 0:
        mask[4:-4, 4:-4] = 255
    elif kind == 1:
        cv2.fillConvexPoly(mask, np.array([(32, 2), (60, 62), (4, 62)]), 255)
    elif kind == 2:
        cv2.line(mask, (32, 10), (32, 62), 255, int(rng.integers(4, 12)))
        cv2.ellipse(mask, (32, 12), (int(rng.integers(8, 30)), 10), 0, 0, 360, 255, -1)
    elif kind == 3:
        for foot in rng.integers(side, size=3).tolist():
            cv2.line(mask, (32, 4), (foot, 62), 255, int(rng.integers(3, 8)))
    else:
        corners = int(rng.integers(5, 12))
        angles = np.sort(rng.uniform(0, 2 * np.pi, corners))
        reaches = rng.uniform(16, 31, corners)
        outline = 32 + reaches[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
        cv2.fillPoly(mask, [outline.astype(np.int32)], 255)
    small = cv2.resize(mask, (width, height), interpolation=cv2.INTER_AREA)
    return cv2.GaussianBlur(small, (0, 0), rng.uniform(0.3, 0.9)) / 255
