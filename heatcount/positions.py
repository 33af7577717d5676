"""Approximate positions: the places in a density map from which one person's worth can be taken."""

import cv2
import numpy as np

from heatcount.density import Density

_WIDEST_RADIUS = 4
_LEAST_PERSON = 0.2


def find_positions(density: Density, size: tuple[int, int]) -> np.ndarray:
    """`[people, 2]`: x and y in a frame of `size`, surest first. A faint haze adds to the count, but not here."""
    left_over, (rows, columns), found = density.clip(0).astype(np.float64), density.shape, []
    nearby = _sums(left_over)
    for _ in range(min(round(float(density.sum())), 4 * density.size)):
        row, column = divmod(int(nearby.argmax()), columns)
        for radius in range(1, _WIDEST_RADIUS + 1):
            window = _around(row, column, radius, density.shape)
            if (mass := left_over[window].sum()) >= 0.8:
                break
        if mass < _LEAST_PERSON:
            break
        # Squared, so that the point lies on the peak and not between it and a neighbour.
        weights, (ys, xs) = left_over[window] ** 2, np.mgrid[window]
        found.append([np.average(xs, weights=weights), np.average(ys, weights=weights)])
        left_over[window] *= max(0, 1 - 1 / mass)
        changed, context = (_around(row, column, radius + more, density.shape) for more in (1, 2))
        sums = _sums(left_over[context])[changed[0].start - context[0].start :, changed[1].start - context[1].start :]
        nearby[changed] = sums[: changed[0].stop - changed[0].start, : changed[1].stop - changed[1].start]
    return (np.reshape(found, (-1, 2)) + 0.5) * np.divide(size, (columns, rows))


def _sums(cells: np.ndarray) -> np.ndarray:
    return cv2.GaussianBlur(cells, (3, 3), 0, borderType=cv2.BORDER_CONSTANT)


def _around(row: int, column: int, radius: int, shape: tuple[int, ...]) -> tuple[slice, slice]:
    return (
        slice(max(0, row - radius), min(shape[0], row + radius + 1)),
        slice(max(0, column - radius), min(shape[1], column + radius + 1)),
    )
