"""Moving a density map between grids without gaining or losing anyone."""

import numpy as np
from numpy.typing import NDArray

Density = NDArray[np.float32]


def overlap_shares(source_edges: np.ndarray, target_edges: np.ndarray) -> np.ndarray:
    """`[targets, sources]`: the share of each source interval that lies in each target interval."""
    before_edge = (target_edges[:, None] - source_edges[:-1]) / np.diff(source_edges)
    return np.diff(before_edge.clip(0, 1), axis=0)


def even_edges(length: int, cells: int) -> np.ndarray:
    return np.linspace(0, length, cells + 1)


def cover_frame(density: Density, stride: int, width: int, height: int) -> Density:
    """Respace a network's map, whose last row and column may be part cells, into equal cells over the image."""
    if width % stride == 0 and height % stride == 0:
        return density
    rows, columns = (
        overlap_shares(np.minimum(np.arange(cells + 1) * stride, length), even_edges(length, cells))
        for length, cells in zip((height, width), density.shape, strict=True)
    )
    return (rows @ density @ columns.T).astype(np.float32)


def sum_cells(density: Density, row_edges: np.ndarray, column_edges: np.ndarray) -> np.ndarray:
    """People in each cell of a grid whose edges run, in pixels, from 0 to the frame's height and width."""
    rows = overlap_shares(even_edges(row_edges[-1], density.shape[0]), row_edges)
    columns = overlap_shares(even_edges(column_edges[-1], density.shape[1]), column_edges)
    return rows @ density @ columns.T
