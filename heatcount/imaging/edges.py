"""Comparing what two cameras see.

They disagree on brightness, and even on which side of an edge is the brighter, but agree on where edges lie and which
way they run. So images are compared as fields of edge directions.
"""

import cv2
import numpy as np

from heatcount.imaging.pixels import Image, central_part, resize, resize_to_width, size_of, to_grey

_COMPARED_WIDTH = 96
_SEARCHED_WIDTH = 128
# The shares of the visible width that a narrower thermal view is looked for at.
_SHARES = np.geomspace(0.35, 0.9, 22)
# Two cameras in one housing look the same way, so the search stays within this many thermal widths of the centre.
_SEARCHED_AREA = 1.3


def edge_directions(grey: Image) -> np.ndarray:
    """`[height, width, 2]`: each edge's doubled angle as a unit vector, fading to zero where there is only noise."""
    smooth = cv2.GaussianBlur(grey.astype(np.float32), (0, 0), 0.7)
    across = cv2.Sobel(smooth, cv2.CV_32F, 1, 0)
    down = cv2.Sobel(smooth, cv2.CV_32F, 0, 1)
    energy = across**2 + down**2
    doubled = np.dstack([across**2 - down**2, 2 * across * down])
    directions = doubled / (energy + np.median(energy) + 1)[..., None]
    # Streets and walls run the same way everywhere, which would match at any position.
    return directions - cv2.GaussianBlur(directions, (0, 0), 4)


def edge_agreement(first: Image, second: Image) -> float:
    """Of two RGB or grey images at any sizes: near 0 for unrelated views, and up to 1 for the same one."""
    small = resize_to_width(to_grey(first), _COMPARED_WIDTH)
    first_directions = edge_directions(small)
    second_directions = edge_directions(resize(to_grey(second), *size_of(small)))
    lengths = np.linalg.norm(first_directions) * np.linalg.norm(second_directions)
    return float(np.vdot(first_directions, second_directions) / max(float(lengths), 1e-6))


def best_narrower_view(rgb: Image, thermal: Image) -> tuple[float, float]:
    """Of two grey images: the best agreement with a central part of `rgb`, and that part's share of its width."""
    template = edge_directions(resize_to_width(thermal, _SEARCHED_WIDTH))
    best = (0.0, 1.0)
    for share in _SHARES.tolist():
        part = min(1.0, share * _SEARCHED_AREA)
        field = edge_directions(resize_to_width(central_part(rgb, 1 / part), _SEARCHED_WIDTH * part / share))
        if field.shape[0] >= template.shape[0]:
            best = max(best, (float(cv2.matchTemplate(field, template, cv2.TM_CCORR_NORMED).max()), share))
    return best
