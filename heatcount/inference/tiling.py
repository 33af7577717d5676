"""Running a model on a frame of any size. Tiles overlap for context, and each cell is taken from exactly one."""

import math
import operator
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from heatcount.imaging.pair import Pair
from heatcount.imaging.pixels import Size
from heatcount.inference.density import Density
from heatcount.inference.input_size import padded
from heatcount.inference.metadata import DEFAULT_MAX_SIDE, ModelMetadata
from heatcount.inference.runtimes.interface import Runtime

# In pixels.
_MARGIN = 128
# Tiles start on the grid of the networks' coarsest stage, so that each sees what the whole frame would.
_GRID = 32


class _Span(NamedTuple):
    """A tile along one side of the frame."""

    pixels: slice
    cells: slice
    """Those of the frame's cells that are taken from this tile."""
    own_cells: slice
    """The same cells, counted from the tile's first."""


def predict_cells(runtime: Runtime, pair: Pair) -> Density:
    """`[maps, ⌈height/stride⌉, ⌈width/stride⌉]`, for a pair whose images have one size. The first is the density."""
    stride = runtime.metadata.stride
    width, height = pair.size
    widest, highest = _largest_tile(runtime.metadata, pair.size)
    cells = np.empty(
        (len(runtime.metadata.map_names), math.ceil(height / stride), math.ceil(width / stride)), np.float32
    )
    for down in _spans(height, highest, stride):
        for across in _spans(width, widest, stride):
            tile = pair.mapped(operator.itemgetter((down.pixels, across.pixels)))
            cells[:, down.cells, across.cells] = _predict_tile(runtime, tile)[:, down.own_cells, across.own_cells]
    return cells


def _predict_tile(runtime: Runtime, tile: Pair) -> Density:
    rgb, thermal = padded(tile, runtime.metadata)
    return runtime.predict(np.ascontiguousarray(rgb)[None], np.ascontiguousarray(thermal)[None])[0]


def _largest_tile(metadata: ModelMetadata, size: Size) -> Size:
    """A frame within the size that the model was trained and validated at is never cut, unless its file demands it."""
    side = max(size)
    if side > max(metadata.preprocessing.max_side, DEFAULT_MAX_SIDE):
        side = DEFAULT_MAX_SIDE // 2 + 2 * _MARGIN
    if not metadata.sizes:
        return side, side
    widest, highest = metadata.sizes.largest
    return min(widest, side), min(highest, side)


def _spans(length: int, longest: int, stride: int) -> Iterator[_Span]:
    def span(start: int, stop: int, first_cell: int, last_cell: int) -> _Span:
        skipped = start // stride
        return _Span(slice(start, stop), slice(first_cell, last_cell), slice(first_cell - skipped, last_cell - skipped))

    grid = _GRID if longest >= 4 * _GRID else stride
    margin = min(_MARGIN, longest // 4 // grid * grid)
    start = 0
    covered = 0
    while start + longest < length:
        end = start + (longest - margin) // grid * grid
        yield span(start, start + longest, covered // stride, end // stride)
        start = end - margin
        covered = end
    yield span(start, length, covered // stride, math.ceil(length / stride))
