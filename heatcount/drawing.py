"""Pictures for people: a density over its image, and labelled points over a pair."""

import cv2
import numpy as np

from heatcount.density import Density
from heatcount.images import Image, resize
from heatcount.pairs import Pair

# The colour scale never ends below this many people in a cell, so that an empty scene's faint noise stays faint.
_LEAST_PEAK = 0.15
_MOST_OPAQUE = 0.75
_POINT_COLOUR = (0, 255, 90)


def draw_overlay(image: Image, density: Density) -> Image:
    """The map, which covers the whole frame, blended over an image of that frame at the image's own size."""
    height, width = image.shape[:2]
    peak = max(float(np.percentile(density, 99.9)), _LEAST_PEAK)
    levels = np.rint(255 * np.sqrt((density / peak).clip(0, 1))).astype(np.uint8)
    enlarged = cv2.resize(levels, (width, height), interpolation=cv2.INTER_LINEAR)
    colours = cv2.cvtColor(cv2.applyColorMap(enlarged, cv2.COLORMAP_TURBO), cv2.COLOR_BGR2RGB)
    opacity = np.minimum(enlarged * np.float32(2 / 255), np.float32(_MOST_OPAQUE))
    return np.asarray(cv2.blendLinear(colours, image, opacity, 1 - opacity), np.uint8)


def draw_points(pair: Pair, points: np.ndarray) -> Image:
    """Both images side by side at the frame's size, with the same points on each, so that misalignment shows."""
    panels = [resize(image, *pair.size).copy() for image in (pair.rgb, pair.thermal) if image is not None]
    radius = max(3, max(pair.size) // 200)
    for panel in panels:
        for x, y in points.clip(0, np.array(pair.size) - 1).astype(int).tolist():
            cv2.circle(panel, (x, y), radius, (0, 0, 0), 3, cv2.LINE_AA)
            cv2.circle(panel, (x, y), radius, _POINT_COLOUR, 1, cv2.LINE_AA)
    return np.hstack(panels)
