"""Counting small people again, enlarged, wherever the first look leaves their number in doubt.

At the limit of what the network resolves, a plantation or a distant car park passes for a crowd, and a real crowd
counts too few. At twice the size the first vanishes, and the second comes apart into people. That can take
several times as long as the first look, so a small spot check decides whether it is needed.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from heatcount.imaging.pair import Pair, scaled_size
from heatcount.imaging.pixels import Image, Size, resize
from heatcount.inference.density import Density, fullest_window, regridded
from heatcount.inference.whole_people import Blobs, find_blobs
from heatcount.inference.working_scale import Look

_ZOOM = 2
# A frame that is enlarged by more already has no further detail to show.
_LARGEST_SCALE = 1.5
# People are small under this many times the smallest size that the model knows.
_SMALL = 5 / 3
# In people. A fainter blob counts as nobody, and enlarging those finds as many lamps and posts as people.
_FAINTEST = 0.4
_CLEARLY_ONE = (0.7, 1.5)
# In people. A frame is checked only if it has a group of so many.
_GROUP = 3
# In cells. Enlarged, that is an eighth of a 640×480 frame.
_SPOT_SIDE = 12
# The two looks agree on the spot within so many people, and this share of the first one's.
_AGREEMENT = (1.0, 0.2)
# In cells: left, above, right and below. A blob marks heads, and their bodies are mostly below it.
_MARGINS = (3, 3, 3, 4)
# All close-ups together have as many pixels as the first look at most, or else this many: all of a 640×512 frame.
_LEAST_BUDGET = 1_500_000


class _CloseUp(NamedTuple):
    """One blob and its surroundings, as cells of the first look."""

    blob: int
    rows: slice
    columns: slice

    @property
    def size(self) -> Size:
        """In cells, once it is enlarged."""
        return _ZOOM * (self.columns.stop - self.columns.start), _ZOOM * (self.rows.stop - self.rows.start)


class _Magnifier(NamedTuple):
    """Shows parts of a pair to the network, enlarged."""

    pair: Pair
    working_size: Size
    """Of the first look."""
    stride: int
    look_at: Callable[[Pair], Look]

    def looks_at(self, close_ups: Sequence[_CloseUp]) -> list[tuple[Density, Density]]:
        """Each one's density and response, in the first look's cells. On one sheet, they all take one pass."""
        places, (sheet_columns, sheet_rows) = _shelved([close_up.size for close_up in close_ups])

        def sheet_of(image: Image) -> Image:
            sheet = np.zeros((self.stride * sheet_rows, self.stride * sheet_columns, 3), np.uint8)
            for close_up, (column, row) in zip(close_ups, places, strict=True):
                part = self._enlarged(image, close_up)
                sheet[self.stride * row :, self.stride * column :][: part.shape[0], : part.shape[1]] = part
            return sheet

        look = self.look_at(self.pair.mapped(sheet_of))
        maps = []
        for close_up, (column, row) in zip(close_ups, places, strict=True):
            width, height = close_up.size
            on_sheet = np.s_[row : row + height, column : column + width]
            shape = (height // _ZOOM, width // _ZOOM)
            maps.append((regridded(look.density[on_sheet], shape), regridded(look.response[on_sheet], shape)))
        return maps

    def _enlarged(self, image: Image, close_up: _CloseUp) -> Image:
        """It is cut from the image as it came, which has more detail than the first look saw if that shrank it."""
        start = self.stride * np.array([close_up.columns.start, close_up.rows.start])
        end = np.minimum(self.stride * np.array([close_up.columns.stop, close_up.rows.stop]), self.working_size)
        to_image = np.divide(image.shape[1::-1], self.working_size)
        left, top = np.floor(start * to_image).astype(int)
        right, bottom = np.ceil(end * to_image).astype(int)
        width, height = (_ZOOM * (end - start)).tolist()
        return resize(image[top:bottom, left:right], width, height)


def looked_closer(
    pair: Pair, scale: float, look: Look, smallest_known: float, stride: int, look_at: Callable[[Pair], Look]
) -> Look:
    """`look`, the pass over `pair` at `scale`, with its doubtful blobs of small people counted again if need be."""
    if scale > _LARGEST_SCALE:
        return look
    blobs = find_blobs(look.response)
    doubtful = _doubtful_blobs(look, blobs.numbers, _SMALL * smallest_known)
    magnifier = _Magnifier(pair, scaled_size(pair.size, scale), stride, look_at)
    if not doubtful or _passes_spot_check(look, blobs.numbers, doubtful[0], magnifier):
        return look
    close_ups = _close_ups(blobs, doubtful, most_cells=max(_LEAST_BUDGET // stride**2, look.density.size))
    return _recounted(look, blobs.numbers, close_ups, magnifier) if close_ups else look


def _doubtful_blobs(look: Look, blobs: np.ndarray, small_size: float) -> list[int]:
    """Those whose people are small, and that are neither nobody nor clearly one person. The fullest comes first."""
    people = np.bincount(blobs.ravel(), look.response.ravel())
    small_by = np.bincount(blobs.ravel(), (look.response * np.log(small_size / look.sizes.clip(1))).ravel())
    fewest, most = _CLEARLY_ONE
    is_doubtful = (small_by > 0) & (people >= _FAINTEST) & ((people < fewest) | (people > most))
    # Blob 0 is the background.
    return [int(blob) for blob in np.argsort(-people) if blob and is_doubtful[blob]]


def _passes_spot_check(look: Look, blobs: np.ndarray, blob: int, magnifier: _Magnifier) -> bool:
    """Whether the blob's densest square counts about the same when enlarged. One that is no group needs no check."""
    response = look.response * (blobs == blob)
    if response.sum() < _GROUP:
        return True
    rows, columns = fullest_window(response, _SPOT_SIDE, blur=1 / 4)
    [(closer, _)] = magnifier.looks_at([_CloseUp(blob, rows, columns)])
    first_count = look.density[rows, columns].sum()
    people, share = _AGREEMENT
    return abs(closer.sum() - first_count) <= people + share * first_count


def _recounted(look: Look, blobs: np.ndarray, close_ups: Sequence[_CloseUp], magnifier: _Magnifier) -> Look:
    """With what each close-up finds in the place of its blob."""
    density = look.density.copy()
    response = look.response.copy()
    for close_up, (closer_density, closer_response) in zip(close_ups, magnifier.looks_at(close_ups), strict=True):
        is_own = _own_cells(close_up, blobs)
        np.copyto(density[close_up.rows, close_up.columns], closer_density, where=is_own)
        np.copyto(response[close_up.rows, close_up.columns], closer_response, where=is_own)
    return Look(density, look.sizes, None if look.raw_density is None else response)


def _close_ups(blobs: Blobs, wanted: Sequence[int], most_cells: int) -> list[_CloseUp]:
    """Of as many `wanted` blobs as fit."""
    to_left, above, to_right, below = _MARGINS
    all_rows, all_columns = blobs.numbers.shape
    close_ups = []
    for blob in wanted:
        left, top, width, height = blobs.boxes[blob].tolist()
        rows = slice(max(top - above, 0), min(top + height + below, all_rows))
        columns = slice(max(left - to_left, 0), min(left + width + to_right, all_columns))
        close_up = _CloseUp(blob, rows, columns)
        if math.prod(close_up.size) <= most_cells:
            most_cells -= math.prod(close_up.size)
            close_ups.append(close_up)
    return close_ups


def _shelved(sizes: Sequence[Size]) -> tuple[list[tuple[int, int]], Size]:
    """Each rectangle's top left corner when they stand in rows, tallest first, and the size that they then take."""
    widest_row = max(*(width for width, _ in sizes), 2 * math.sqrt(sum(map(math.prod, sizes))))
    corners = {}
    left = top = right = bottom = 0
    for index in sorted(range(len(sizes)), key=lambda each: -sizes[each][1]):
        width, height = sizes[index]
        if left + width > widest_row:
            left, top = 0, bottom
        corners[index] = (left, top)
        left += width
        right = max(right, left)
        bottom = max(bottom, top + height)
    return [corners[index] for index in range(len(sizes))], (right, bottom)


def _own_cells(close_up: _CloseUp, blobs: np.ndarray) -> np.ndarray:
    """The blob's, and the empty ones that touch it, for a closer look may move a head a little."""
    nearby = blobs[close_up.rows, close_up.columns]
    is_own = nearby == close_up.blob
    is_touching = cv2.dilate(is_own.astype(np.uint8), np.ones((3, 3), np.uint8)) > 0
    return is_own | (is_touching & (nearby == 0))
