"""Where people are: the places in a density map from which one person's worth can be taken."""

import cv2
import numpy as np

from heatcount.imaging.pixels import Size, size_of
from heatcount.inference.density import Density

# In cells.
_WIDEST_RADIUS = 4
_CROWD_WINDOW = (3, 3)
# In people.
_ENOUGH = 0.8
_LEAST_PERSON = 0.2
_MOST_IN_WINDOW = 2.5


def find_positions(density: Density, size: Size) -> np.ndarray:
    """`[people, 2]`: x and y in a frame of `size`, surest first. A faint haze adds to the count, but not here."""
    return _in_pixels(_take_people(density), density, size)


def find_points(density: Density, size: Size) -> np.ndarray:
    """As `find_positions`, without the places where people stand too close to be told apart."""
    cells = _take_people(density)
    crowding = cv2.boxFilter(density, -1, _CROWD_WINDOW, normalize=False, borderType=cv2.BORDER_CONSTANT)
    columns, rows = np.rint(cells).astype(int).T
    return _in_pixels(cells[crowding[rows, columns] <= _MOST_IN_WINDOW], density, size)


def _take_people(density: Density) -> np.ndarray:
    """`[people, 2]` column and row. Each takes one person out of the fullest place that is left."""
    left_over = density.clip(0).astype(np.float64)
    smoothed = _smoothed(left_over)
    found = []
    for _ in range(min(round(float(density.sum())), 4 * density.size)):
        row, column = divmod(int(smoothed.argmax()), density.shape[1])
        for radius in range(1, _WIDEST_RADIUS + 1):
            window = _around(row, column, radius, density.shape)
            people = left_over[window].sum()
            if people >= _ENOUGH:
                break
        if people < _LEAST_PERSON:
            break
        # Squared, so that the point lies on the peak and not between it and a neighbour.
        weights = left_over[window] ** 2
        rows, columns = np.mgrid[window]
        found.append([np.average(columns, weights=weights), np.average(rows, weights=weights)])
        left_over[window] *= max(0, 1 - 1 / people)
        _smooth_again(smoothed, left_over, row, column, radius)
    return np.reshape(found, (-1, 2))


def _smooth_again(smoothed: np.ndarray, cells: np.ndarray, row: int, column: int, radius: int) -> None:
    """Only around the cells that have changed."""
    rows, columns = _around(row, column, radius + 1, cells.shape)
    context_rows, context_columns = _around(row, column, radius + 2, cells.shape)
    patch = _smoothed(cells[context_rows, context_columns])
    top = rows.start - context_rows.start
    left = columns.start - context_columns.start
    smoothed[rows, columns] = patch[top : top + rows.stop - rows.start, left : left + columns.stop - columns.start]


def _in_pixels(cells: np.ndarray, density: Density, size: Size) -> np.ndarray:
    return (cells + 0.5) * np.divide(size, size_of(density))


def _smoothed(cells: np.ndarray) -> np.ndarray:
    return cv2.GaussianBlur(cells, (3, 3), 0, borderType=cv2.BORDER_CONSTANT)


def _around(row: int, column: int, radius: int, shape: tuple[int, ...]) -> tuple[slice, slice]:
    return (
        slice(max(0, row - radius), min(shape[0], row + radius + 1)),
        slice(max(0, column - radius), min(shape[1], column + radius + 1)),
    )
