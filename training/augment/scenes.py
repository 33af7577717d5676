"""Scenes that the data lack: other viewpoints, and pairs whose visible image hardly shows the people."""

from collections.abc import Callable

import cv2
import numpy as np

from heatcount.imaging.pair import Pair
from heatcount.imaging.pixels import Image, resize
from heatcount.training.augment.geometry import move_points, warp
from heatcount.training.augment.pixels import cut_window, log_uniform, luma

DrawSample = Callable[[], tuple[Pair, np.ndarray]]

_MOST_DEGREES = 20
_TRIES = 12
# A point marks a head, so a body can reach into a window from this far above it.
_BODY = 160
_MARGIN = 24


def random_tilt(size: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
    """A `[3, 3]` transform that turns and squashes a frame of `size` about its centre."""
    centre = np.array(size) / 2
    angle = np.radians(rng.uniform(-_MOST_DEGREES, _MOST_DEGREES))
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    transform = np.eye(3)
    transform[:2, :2] = turn * (1, log_uniform(rng, 0.7, 1.2))
    transform[:2, 2] = centre - transform[:2, :2] @ centre
    return transform


def warped(pair: Pair, points: np.ndarray, transform: np.ndarray) -> tuple[Pair, np.ndarray]:
    """The pair and its `[people, 2]` points through a `[3, 3]` transform. Points that leave the frame are dropped."""
    size = pair.size
    moved = pair.fitted(max(size)).mapped(lambda image: warp(image, transform, size, cv2.INTER_LINEAR))
    points = move_points(points, transform)
    return moved, points[((points >= 0) & (points < size)).all(axis=1)]


def empty_ground(draw_sample: DrawSample, side: int, rng: np.random.Generator) -> Image | None:
    """A part of some labelled visible image with nobody in it, if one is soon found."""
    for _ in range(_TRIES):
        pair, points = draw_sample()
        if pair.rgb is None:
            continue
        window = max(1, min(round(side * log_uniform(rng, 0.6, 2)), *pair.size))
        corner = rng.integers(0, np.array(pair.size) - window + 1)
        near = (points > corner - (2 * _MARGIN, _BODY)) & (points < corner + window + (2 * _MARGIN, _MARGIN))
        if not near.all(axis=1).any():
            ground = resize(cut_window(pair.rgb, corner[0], corner[1], window, window), side, side)
            return np.ascontiguousarray(np.rot90(ground, int(rng.integers(4))))
    return None


def with_traces(ground: Image, thermal: Image, rng: np.random.Generator) -> Image:
    """Half of the time, the thermal image's small details show in it: mostly dark, in any tint, and a little off."""
    if rng.random() < 0.5:
        return ground
    grey = luma(thermal).astype(np.float32)
    details = grey - cv2.GaussianBlur(grey, (0, 0), rng.uniform(2, 8))
    shift = rng.integers(-6, 7, 2)
    details = np.roll(details, shift, (0, 1))
    tint = (rng.uniform(-1.2, 0.5) + rng.uniform(-0.2, 0.2, 3)).astype(np.float32)
    return np.asarray((ground + details[..., None] * tint).clip(0, 255), np.uint8)
