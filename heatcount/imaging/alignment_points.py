"""Fitting an alignment to points that a user has matched."""

import numpy as np

from heatcount.errors import HeatcountError
from heatcount.imaging.alignment import Alignment
from heatcount.imaging.pixels import Size

# In thermal pixels.
_MOST_POINT_ERROR = 3.0


def align_points(in_rgb: np.ndarray, in_thermal: np.ndarray, rgb_size: Size, thermal_size: Size) -> Alignment:
    """From `[matches, 2]` x, y in each image: an affine map from five or more; scale, rotation and shift from fewer."""
    spread = np.zeros(2)
    if len(in_thermal) > 1:
        spread = np.linalg.svd(in_thermal - in_thermal.mean(axis=0), compute_uv=False)
    if spread[0] < 1 or np.ptp(in_rgb, axis=0).max() < 1:
        raise HeatcountError("Aligning needs at least two points that lie apart. Give five, towards the corners.")
    if len(in_rgb) >= 5 and spread[1] > spread[0] / 10:
        rows = _fit_affine(in_thermal, in_rgb)
    else:
        rows = _fit_similarity(in_thermal, in_rgb)
    area = abs(np.linalg.det(rows[:, :2]))
    if area < 1e-6:
        raise HeatcountError("The points in the visible image lie on one line. Check that each row is one match.")
    mapped = in_thermal @ rows[:, :2].T + rows[:, 2]
    errors = np.linalg.norm(mapped - in_rgb, axis=1) / np.sqrt(area)
    doubt = None
    if len(in_rgb) == 2:
        doubt = "Two points always fit, so a mistake would not show. Give five."
    elif errors.max() > _MOST_POINT_ERROR:
        doubt = f"Point {errors.argmax() + 1} is {errors.max():.0f} thermal pixels off. Check the points."
    return Alignment(rgb_size=rgb_size, thermal_size=thermal_size, thermal_to_rgb=rows.tolist(), doubt=doubt)


def _fit_affine(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    inputs = np.column_stack([source, np.ones(len(source))])
    return np.linalg.lstsq(inputs, target)[0].T


def _fit_similarity(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """As complex numbers, scaling and rotating are one multiplication."""
    inputs = np.column_stack([source @ (1, 1j), np.ones(len(source))])
    turn, shift = np.linalg.lstsq(inputs, target @ (1, 1j))[0]
    return np.array([[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag]])
