"""Density maps: moving one between grids without gaining or losing anyone, and finding its fullest part."""

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

Density = NDArray[np.float32]
"""`[rows, columns]`: the people in each cell."""


def overlap_shares(source_edges: np.ndarray, target_edges: np.ndarray) -> np.ndarray:
    """`[targets, sources]`: the share of each source interval that lies in each target interval."""
    before_edge = (target_edges[:, None] - source_edges[:-1]) / np.diff(source_edges)
    return np.diff(before_edge.clip(0, 1), axis=0)


def even_edges(length: int, cells: int) -> np.ndarray:
    """The `cells + 1` edges of equal cells along `length` pixels."""
    return np.linspace(0, length, cells + 1)


def cover_frame(density: Density, stride: int, width: int, height: int) -> Density:
    """Respace a network's map, whose last row and column may be part cells, into equal cells over the image."""
    if width % stride == 0 and height % stride == 0:
        return density
    row_shares = _respacing(height, density.shape[0], stride)
    column_shares = _respacing(width, density.shape[1], stride)
    return (row_shares @ density @ column_shares.T).astype(np.float32)


def sum_cells(density: Density, row_edges: np.ndarray, column_edges: np.ndarray) -> np.ndarray:
    """People in each cell of a grid whose edges run, in pixels, from 0 to the frame's height and width."""
    row_shares = overlap_shares(even_edges(row_edges[-1], density.shape[0]), row_edges)
    column_shares = overlap_shares(even_edges(column_edges[-1], density.shape[1]), column_edges)
    return row_shares @ density @ column_shares.T


def regridded(density: Density, shape: tuple[int, ...]) -> Density:
    """The same people in another number of equal cells."""
    if density.shape == shape:
        return density
    return sum_cells(density, even_edges(1, shape[0]), even_edges(1, shape[1])).astype(np.float32)


def fullest_window(density: Density, most_cells: ArrayLike, blur: float) -> tuple[slice, slice]:
    """The rows and columns about the map's peak: `most_cells` of each, where it has so many.

    `blur` is a share of the window's longer side. It makes a group outweigh one bright cell.
    """
    sides = np.minimum(most_cells, density.shape)
    blurred = cv2.GaussianBlur(density, (0, 0), blur * sides.max(), borderType=cv2.BORDER_CONSTANT)
    peak = np.array(np.unravel_index(blurred.argmax(), density.shape))
    start = (peak - sides // 2).clip(0, density.shape - sides)
    rows, columns = map(slice, start.tolist(), (start + sides).tolist())
    return rows, columns


def _respacing(length: int, cells: int, stride: int) -> np.ndarray:
    network_edges = np.minimum(np.arange(cells + 1) * stride, length)
    return overlap_shares(network_edges, even_edges(length, cells))
