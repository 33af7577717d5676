"""How alike two frames of one camera are."""

import cv2
import numpy as np

from heatcount.imaging.pair import Pair

_SIZE = (160, 128)
# In grey levels. Noise and compression change a small, blurred copy by less.
_CHANGED = 10
# One distant person who moves changes more of the frame than this.
_NEAR_DUPLICATE = 0.0005


def thumbnail(pair: Pair) -> np.ndarray:
    """The frame's details at a small, fixed size, as int16. A change in overall brightness leaves them as they are."""
    small = cv2.resize(pair.frame, _SIZE, interpolation=cv2.INTER_AREA)
    grey = cv2.cvtColor(small, cv2.COLOR_RGB2GRAY).astype(np.float32)
    details = cv2.GaussianBlur(grey, (0, 0), 0.6) - cv2.GaussianBlur(grey, (0, 0), 8)
    return details.astype(np.int16)


def changed_pixels(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Of two thumbnails: which of their pixels differ."""
    return np.abs(first - second) > _CHANGED


def changed_share(first: np.ndarray, second: np.ndarray) -> float:
    """Of two thumbnails: the share of their pixels that differ."""
    return float(changed_pixels(first, second).mean())


def are_near_duplicates(first: np.ndarray, second: np.ndarray) -> bool:
    """Of two thumbnails: whether nobody has moved between them."""
    return changed_share(first, second) < _NEAR_DUPLICATE
