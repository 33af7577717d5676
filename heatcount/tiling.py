"""Running a model on a frame of any size. Tiles overlap for context, and each cell is taken from exactly one."""

import math
from collections.abc import Iterator
from operator import itemgetter

import numpy as np

from heatcount.density import Density
from heatcount.fitting import padded
from heatcount.metadata import DEFAULT_MAX_SIDE, ModelMetadata
from heatcount.pairs import Pair
from heatcount.runtimes import Runtime

_MARGIN = 128
# Tiles start on the grid of the networks' coarsest stage, so that each sees what the whole frame would.
_GRID = 32


def predict_cells(runtime: Runtime, pair: Pair) -> Density:
    """`[⌈height/stride⌉, ⌈width/stride⌉]`, for a pair whose images have one size."""
    metadata, stride = runtime.metadata, runtime.metadata.stride
    (width, height), (widest, highest) = pair.size, _largest_tile(metadata, pair.size)
    cells = np.empty((math.ceil(height / stride), math.ceil(width / stride)), np.float32)
    for top, bottom, rows in _spans(height, highest, stride):
        for left, right, columns in _spans(width, widest, stride):
            tile = pair.mapped(itemgetter(np.s_[top:bottom, left:right]))
            rgb, thermal = (np.ascontiguousarray(image)[None] for image in padded(tile, metadata))
            own = runtime.predict(rgb, thermal)[0, 0, rows.start - top // stride :, columns.start - left // stride :]
            cells[rows, columns] = own[: rows.stop - rows.start, : columns.stop - columns.start]
    return cells


def _largest_tile(metadata: ModelMetadata, size: tuple[int, int]) -> tuple[int, int]:
    """A frame within the size that the model was trained and validated at is never cut, unless its file demands it."""
    whole = max(size) <= max(metadata.preprocessing.max_side, DEFAULT_MAX_SIDE)
    side = max(size) if whole else DEFAULT_MAX_SIDE // 2 + 2 * _MARGIN
    widest, highest = metadata.sizes.largest if metadata.sizes else (side, side)
    return min(widest, side), min(highest, side)


def _spans(length: int, most: int, stride: int) -> Iterator[tuple[int, int, slice]]:
    """Along one side: each tile's first and last pixel, and the cells that are taken from it."""
    grid = _GRID if most >= 4 * _GRID else stride
    margin, start, taken = min(_MARGIN, most // 4 // grid * grid), 0, 0
    while start + most < length:
        end = start + (most - margin) // grid * grid
        yield start, start + most, slice(taken // stride, end // stride)
        start, taken = end - margin, end
    yield start, length, slice(taken // stride, math.ceil(length / stride))
