"""Affine maps between a frame and its views, as `[3, 3]` matrices on x, y with pixel corners at whole numbers."""

import cv2
import numpy as np


def scaled_from(corner: np.ndarray | tuple[float, float], scale: float | np.ndarray) -> np.ndarray:
    """Move `corner` to the origin, then scale."""
    transform = np.eye(3)
    transform[:2, :2] *= scale
    transform[:2, 2] = -np.asarray(corner) * scale
    return transform


def mirrored(width: float) -> np.ndarray:
    """The left-right flip of a frame that is `width` pixels wide."""
    return np.array([[-1, 0, width], [0, 1, 0], [0, 0, 1]], float)


def move_points(points: np.ndarray, transform: np.ndarray) -> np.ndarray:
    """`[people, 2]` x, y through `transform`. Points that leave the frame are kept."""
    return points @ transform[:2, :2].T + transform[:2, 2]


def warp(image: np.ndarray, transform: np.ndarray, size: tuple[int, int], interpolation: int) -> np.ndarray:
    """To `size` (width, height), with zeros where the image does not reach."""
    # OpenCV puts a pixel's centre at whole numbers.
    between_centres = scaled_from((0.5, 0.5), 1) @ transform @ scaled_from((-0.5, -0.5), 1)
    return cv2.warpAffine(image, between_centres[:2], size, flags=interpolation)
