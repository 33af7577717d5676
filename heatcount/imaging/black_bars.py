"""Finding the picture between the black bars that a recorder adds to fill a frame of another shape."""

import numpy as np

from heatcount.imaging.pixels import Image

BLACK = 3
"""No brighter than this are a video's black bars, and the corners of a fisheye's frame."""
# So many columns are looked at.
_PROBES = 32
# Of a bar's row. A clock may be written into it.
_LEAST_BLACK_SHARE = 0.7
# Of the edges of the picture between them.
_LEAST_LIT_SHARE = 0.95
# In pixels. Compression blurs a bar's edge, and leaves specks beside it.
_BLURRED_EDGE = 8


def bar_height(image: Image) -> int:
    """Of the bars above and below, or 0. They are equal, so a dark sky does not add to the upper one."""
    probes = image[:, :: max(1, image.shape[1] // _PROBES)]
    # Most frames have none, which their outermost rows show quickly.
    if not _are_black(probes[[0, -1]]).all():
        return 0
    is_black = _are_black(probes)
    return int(np.argmin(is_black & is_black[::-1]))


def between_bars(image: Image) -> tuple[slice, slice]:
    """The rows and the columns that are clear of bars. A picture that is itself black at its edges keeps them all."""
    rows = _clear_rows(image)
    columns = _clear_rows(image.swapaxes(0, 1))
    picture = image[rows, columns]
    # A night fades into black, where a bar ends at once.
    if picture.shape != image.shape and _has_lit_edges(picture):
        return rows, columns
    return slice(0, image.shape[0]), slice(0, image.shape[1])


def _clear_rows(image: Image) -> slice:
    height = bar_height(image)
    margin = height + _BLURRED_EDGE if height else 0
    return slice(margin, len(image) - margin)


def _has_lit_edges(picture: Image) -> bool:
    if not picture.size:
        return False
    edges = np.concatenate([picture[0], picture[-1], picture[:, 0], picture[:, -1]])
    return bool((edges.max(axis=1) > BLACK).mean() >= _LEAST_LIT_SHARE)


def _are_black(rows: Image) -> np.ndarray:
    return np.asarray((rows.mean(axis=2) <= BLACK).mean(axis=1) >= _LEAST_BLACK_SHARE)
