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
from heatcount.inference.density import Density
from heatcount.inference.whole_people import find_blobs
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


def looked_closer(
    pair: Pair, scale: float, look: Look, smallest_known: float, stride: int, look_at: Callable[[Pair], Look]
) -> Look:
    """`look`, the pass over `pair` at `scale`, with its doubtful blobs of small people counted again if need be."""
    if scale > _LARGEST_SCALE:
        return look
    blobs = find_blobs(look.response)
    doubtful = _doubtful_blobs(look, blobs, _SMALL * smallest_known)
    if not doubtful or look.response[blobs == doubtful[0]].sum() < _GROUP:
        return look

    def enlarged(image: Image, close_up: _CloseUp) -> Image:
        return _enlarged_part(image, close_up, scaled_size(pair.size, scale), stride)

    spot = _fullest_spot(look.response, blobs, doubtful[0])
    on_spot = look_at(pair.mapped(lambda image: enlarged(image, spot)))
    if _agree(look.density[spot.rows, spot.columns].sum(), on_spot.density.sum()):
        return look

    close_ups = _close_ups(blobs, doubtful, most_cells=max(_LEAST_BUDGET // stride**2, blobs.size))
    if not close_ups:
        return look
    # Side by side on one sheet, they take one more pass however many they are.
    places, sheet_size = _shelved([close_up.size for close_up in close_ups])

    def sheet_of(image: Image) -> Image:
        sheet = np.zeros((stride * sheet_size[1], stride * sheet_size[0], 3), np.uint8)
        for close_up, (column, row) in zip(close_ups, places, strict=True):
            part = enlarged(image, close_up)
            sheet[stride * row :, stride * column :][: part.shape[0], : part.shape[1]] = part
        return sheet

    def mended(first: Density, on_sheet: Density) -> Density:
        cells = first.copy()
        for close_up, (column, row) in zip(close_ups, places, strict=True):
            width, height = close_up.size
            closer = _summed_back(on_sheet[row : row + height, column : column + width])
            np.copyto(cells[close_up.rows, close_up.columns], closer, where=_own_cells(close_up, blobs))
        return cells

    closer = look_at(pair.mapped(sheet_of))
    raw_density = None if look.raw_density is None else mended(look.raw_density, closer.response)
    return Look(mended(look.density, closer.density), look.sizes, raw_density)


def _doubtful_blobs(look: Look, blobs: np.ndarray, small_size: float) -> list[int]:
    """Those whose people are small, and that are neither nobody nor clearly one person. The fullest comes first."""
    people = np.bincount(blobs.ravel(), look.response.ravel())
    small_by = np.bincount(blobs.ravel(), (look.response * np.log(small_size / look.sizes.clip(1))).ravel())
    fewest, most = _CLEARLY_ONE
    is_doubtful = (small_by > 0) & (people >= _FAINTEST) & ((people < fewest) | (people > most))
    # Blob 0 is the background.
    return [int(blob) for blob in np.argsort(-people) if blob and is_doubtful[blob]]


def _fullest_spot(response: Density, blobs: np.ndarray, blob: int) -> _CloseUp:
    """A square about the blob's densest place."""
    smoothed = cv2.GaussianBlur(response * (blobs == blob), (0, 0), _SPOT_SIDE / 4, borderType=cv2.BORDER_CONSTANT)
    centre = np.array(np.unravel_index(smoothed.argmax(), blobs.shape))
    sides = np.minimum(_SPOT_SIDE, blobs.shape)
    start = (centre - sides // 2).clip(0, blobs.shape - sides)
    rows, columns = map(slice, start.tolist(), (start + sides).tolist())
    return _CloseUp(blob, rows, columns)


def _agree(first_count: float, closer_count: float) -> bool:
    people, share = _AGREEMENT
    return abs(closer_count - first_count) <= people + share * first_count


def _close_ups(blobs: np.ndarray, wanted: Sequence[int], most_cells: int) -> list[_CloseUp]:
    """Of as many `wanted` blobs as fit."""
    to_left, above, to_right, below = _MARGINS
    close_ups = []
    for blob in wanted:
        left, top, width, height = cv2.boundingRect((blobs == blob).astype(np.uint8))
        rows = slice(max(top - above, 0), min(top + height + below, blobs.shape[0]))
        columns = slice(max(left - to_left, 0), min(left + width + to_right, blobs.shape[1]))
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


def _enlarged_part(image: Image, close_up: _CloseUp, working_size: Size, stride: int) -> Image:
    """It is cut from the image as it came, which has more detail than the first look saw if that shrank it."""
    start = stride * np.array([close_up.columns.start, close_up.rows.start])
    end = np.minimum(stride * np.array([close_up.columns.stop, close_up.rows.stop]), working_size)
    to_image = np.divide(image.shape[1::-1], working_size)
    left, top = np.floor(start * to_image).astype(int)
    right, bottom = np.ceil(end * to_image).astype(int)
    width, height = (_ZOOM * (end - start)).tolist()
    return resize(image[top:bottom, left:right], width, height)


def _summed_back(cells: Density) -> Density:
    """From an enlarged map's cells to the first look's."""
    rows, columns = cells.shape
    return cells.reshape(rows // _ZOOM, _ZOOM, columns // _ZOOM, _ZOOM).sum((1, 3))


def _own_cells(close_up: _CloseUp, blobs: np.ndarray) -> np.ndarray:
    """The blob's, and the empty ones that touch it, for a closer look may move a head a little."""
    nearby = blobs[close_up.rows, close_up.columns]
    is_own = nearby == close_up.blob
    is_touching = cv2.dilate(is_own.astype(np.uint8), np.ones((3, 3), np.uint8)) > 0
    return is_own | (is_touching & (nearby == 0))
