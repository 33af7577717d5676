"""How much of each cell of a grid a polygon covers, exactly, at a cost that grows only with its outline's length.

By Green's theorem, a sum over a polygon's inside is a sum along its outline. The outline is cut at the grid's lines.
Each piece adds its height times all that lies to its left in its row, and a piece that runs upwards subtracts it.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from heatcount.imaging.pixels import Size

# Few enough that the pieces of long edges stay in the processor's cache.
_EDGES_AT_ONCE = 256
# The sums cancel up to a rounding error, which must not turn nobody into a hint of somebody.
_DECIMALS = 9


class _Pieces(NamedTuple):
    """Parts of outlines that each lie in one cell. Lengths are in cells."""

    shape: np.ndarray
    cell: np.ndarray
    """Its index in the flattened grid."""
    height: np.ndarray
    left_share: np.ndarray
    """How much of its cell's width lies to its left."""


def sums_inside(shapes: Sequence[BaseGeometry], values: np.ndarray, size: Size) -> np.ndarray:
    """For each shape, the sum of the `values`, whose cells cover a frame of `size`. A cut cell is shared by area.

    >>> sums_inside([shapely.box(0, 0, 15, 10)], np.array([[1.0, 4.0]]), (20, 10))
    array([3.])
    """
    to_the_left = (values.cumsum(axis=1, dtype=np.float64) - values).ravel()
    own = values.ravel()
    sums = np.zeros(len(shapes))
    for pieces in _pieces(shapes, values.shape, size):
        swept = to_the_left[pieces.cell] + pieces.left_share * own[pieces.cell]
        sums += np.bincount(pieces.shape, pieces.height * swept, len(shapes))
    return sums.round(_DECIMALS) + 0.0


def covered_shares(shape: BaseGeometry, grid: tuple[int, ...], size: Size) -> np.ndarray:
    """`[rows, columns]`: how much of each cell the shape covers, from 0 to 1."""
    heights = np.zeros(grid)
    own = np.zeros(grid)
    for pieces in _pieces([shape], grid, size):
        heights += np.bincount(pieces.cell, pieces.height, heights.size).reshape(grid)
        own += np.bincount(pieces.cell, pieces.height * pieces.left_share, own.size).reshape(grid)
    from_the_right = heights.sum(axis=1, keepdims=True) - heights.cumsum(axis=1)
    return (own + from_the_right).round(_DECIMALS).clip(0, 1)


def edges_of(shapes: Sequence[BaseGeometry]) -> tuple[np.ndarray, np.ndarray]:
    """`[edges, 2, 2]`: x and y of both ends of each edge. And for each edge, the index of its shape."""
    polygons, shape_of_polygon = shapely.get_parts(shapes, return_index=True)
    rings, polygon_of_ring = shapely.get_rings(polygons, return_index=True)
    corners, ring_of_corner = shapely.get_coordinates(rings, return_index=True)
    starts = np.flatnonzero(ring_of_corner[:-1] == ring_of_corner[1:])
    edges = np.stack([corners[starts], corners[starts + 1]], axis=1)
    return edges, shape_of_polygon[polygon_of_ring[ring_of_corner[starts]]]


def _pieces(shapes: Sequence[BaseGeometry], grid: tuple[int, ...], size: Size) -> Iterator[_Pieces]:
    rows, columns = grid
    edges, shape_of_edge = edges_of(list(shapely.orient_polygons(shapes)))
    edges = edges * (columns / size[0], rows / size[1])
    for first in range(0, len(edges), _EDGES_AT_ONCE):
        (x0, y0), (x1, y1) = edges[first : first + _EDGES_AT_ONCE].transpose(1, 2, 0)
        # In rows. What lies above or below the grid gets no height.
        edge, row = _cells_between(y0, y1, rows)
        top = y0[edge].clip(row, row + 1)
        bottom = y1[edge].clip(row, row + 1)
        slope = np.divide(x1 - x0, y1 - y0, out=np.zeros_like(x0), where=np.abs(y1 - y0) > 1e-12)[edge]
        x_top = x0[edge] + (top - y0[edge]) * slope
        x_bottom = x0[edge] + (bottom - y0[edge]) * slope
        # In columns. What lies left of the grid sweeps nothing, and what lies right of it sweeps the whole row.
        part, column = _cells_between(x_top + 1, x_bottom + 1, columns + 2)
        column -= 1
        low = np.where(column < 0, -np.inf, column)
        high = np.where(column == columns, np.inf, column + 1)
        start = x_top[part].clip(low, high)
        end = x_bottom[part].clip(low, high)
        width = (x_bottom - x_top)[part]
        is_only_piece = (np.bincount(part) == 1)[part]
        share_of_part = np.divide(end - start, width, out=np.ones_like(width), where=~is_only_piece)
        column = column.clip(0, columns - 1)
        yield _Pieces(
            shape=shape_of_edge[first + edge][part],
            cell=row[part] * columns + column,
            height=(bottom - top)[part] * share_of_part,
            left_share=((start + end) / 2 - column).clip(0, 1),
        )


def _cells_between(starts: np.ndarray, ends: np.ndarray, cells: int) -> tuple[np.ndarray, np.ndarray]:
    """For each cell that each interval touches: the interval's index, and the cell's. Outside is the nearest cell."""
    first = np.minimum(starts, ends).clip(0, cells - 1).astype(np.intp)
    last = np.maximum(starts, ends).clip(0, cells - 1).astype(np.intp)
    lengths = last - first + 1
    interval = np.repeat(np.arange(len(lengths)), lengths)
    offsets = lengths.cumsum() - lengths
    return interval, np.arange(len(interval)) + (first - offsets)[interval]
