"""The polygons that mark unlabelled areas. Each is `[corners, 2]`: x to the right and y down."""

from collections.abc import Sequence

import numpy as np

from heatcount.imaging.pixels import Size

# Pixels: past the edge of any image.
_FAR = 1e6


def box_corners(box: Sequence[float] | np.ndarray) -> np.ndarray:
    """The polygon of a box's left, top, right and bottom."""
    left, top, right, bottom = box
    return np.array([[left, top], [right, top], [right, bottom], [left, bottom]], float)


def outside_of(polygon: np.ndarray) -> np.ndarray:
    """One polygon for everything else: a huge square, joined by a slit of no width to a hole of this shape."""
    square = box_corners((-_FAR, -_FAR, _FAR, _FAR))
    return np.concatenate([square, square[:1], polygon, polygon[:1]])


def polygon_mask(polygon: np.ndarray, size: Size) -> np.ndarray:
    """Bool `[height, width]`: the pixels whose centres are inside, by the even-odd rule.

    >>> polygon_mask(box_corners((1, 0, 3, 1)), (4, 2)).astype(int).tolist()
    [[0, 1, 1, 0], [0, 0, 0, 0]]
    """
    # OpenCV also fills each pixel that the outline touches, which swells a small box and draws a slit.
    width, height = size
    centres = np.arange(height) + 0.5
    crossings = np.zeros((height, width + 1), bool)
    for (x0, y0), (x1, y1) in zip(polygon, np.roll(polygon, -1, axis=0), strict=True):
        rows = np.flatnonzero((y0 <= centres) != (y1 <= centres))
        if len(rows):
            x = x0 + (centres[rows] - y0) * (x1 - x0) / (y1 - y0)
            first_column_after = np.ceil(x - 0.5).clip(0, width).astype(int)
            crossings[rows, first_column_after] ^= True
    return np.logical_xor.accumulate(crossings, axis=1)[:, :width]
