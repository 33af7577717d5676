"""Pictures for people: a density over its image, regions, a pair blended, and labelled points."""

from collections.abc import Iterable

import cv2
import numpy as np

from heatcount.density import Density
from heatcount.images import Image, resize
from heatcount.pairs import Pair

# The colour scale never ends below this many people in a cell, so that an empty scene's faint noise stays faint.
_LEAST_PEAK = 0.15
_MOST_OPAQUE = 0.75
_BAND_ROWS = 256
_POINT_COLOUR = (0, 255, 90)


def overlay_peak(density: Density) -> float:
    """The people in a cell at which the colour scale ends."""
    return max(float(np.percentile(density, 99.9)), _LEAST_PEAK)


def overlay_colours(levels: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(cv2.applyColorMap(levels, cv2.COLORMAP_TURBO), cv2.COLOR_BGR2RGB)


def draw_overlay(image: Image, density: Density, peak: float | None = None) -> Image:
    """The map, which covers the whole frame, blended over an image of that frame at the image's own size."""
    height, width = image.shape[:2]
    peak = peak or overlay_peak(density)
    levels = np.rint(255 * np.sqrt((density / peak).clip(0, 1))).astype(np.uint8)
    enlarged = cv2.resize(levels, (width, height), interpolation=cv2.INTER_LINEAR)
    blended = np.empty((height, width, 3), np.uint8)
    # In bands, since the weights of a whole 48-megapixel photo would take several times its own memory.
    for band in (slice(top, top + _BAND_ROWS) for top in range(0, height, _BAND_ROWS)):
        opacity = np.minimum(enlarged[band] * np.float32(2 / 255), np.float32(_MOST_OPAQUE))
        blended[band] = cv2.blendLinear(overlay_colours(enlarged[band]), image[band], opacity, 1 - opacity)
    return blended


def draw_blend(rgb: Image, thermal: Image) -> Image:
    """The visible image in cyan and the thermal one in red, so that misalignment shows as doubled edges."""
    contrast = cv2.createCLAHE(3, (4, 4))
    rgb = resize(rgb, thermal.shape[1], thermal.shape[0])
    visible, heat = (contrast.apply(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)) for image in (rgb, thermal))
    return np.dstack([heat, visible, visible]).astype(np.uint8)


def draw_outlines(image: Image, outlines: Iterable[np.ndarray], caption: str) -> None:
    """In place."""
    rings = [np.rint(ring).astype(np.int32) for ring in outlines]
    width = max(1, max(image.shape) // 640)
    for colour, thickness in (((0, 0, 0), 3 * width), ((255, 255, 255), width)):
        cv2.polylines(image, rings, True, colour, thickness, cv2.LINE_AA)
    draw_caption(image, caption, tuple(rings[0][rings[0].sum(axis=1).argmin()].tolist()))


def draw_caption(image: Image, text: str, corner: tuple[int, ...] = (0, 0)) -> Image:
    """In place, kept inside the image."""
    text, scale = text.encode(errors="replace").decode(), max(0.4, max(image.shape) / 1300)
    (width, height), below = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, scale, 1)
    box = width + 8, height + below + 6
    left, top = (max(0, min(at, side - size)) for at, side, size in zip(corner, image.shape[1::-1], box, strict=True))
    cv2.rectangle(image, (left, top), (left + box[0], top + box[1]), (0, 0, 0), -1)
    cv2.putText(image, text, (left + 4, top + height + 3), cv2.FONT_HERSHEY_SIMPLEX, scale, (255,) * 3, 1, cv2.LINE_AA)
    return image


def draw_points(pair: Pair, points: np.ndarray) -> Image:
    """Both images side by side at the frame's size, with the same points on each, so that misalignment shows."""
    panels = [resize(image, *pair.size).copy() for image in (pair.rgb, pair.thermal) if image is not None]
    radius = max(3, max(pair.size) // 200)
    for panel in panels:
        for x, y in points.clip(0, np.array(pair.size) - 1).astype(int).tolist():
            cv2.circle(panel, (x, y), radius, (0, 0, 0), 3, cv2.LINE_AA)
            cv2.circle(panel, (x, y), radius, _POINT_COLOUR, 1, cv2.LINE_AA)
    return np.hstack(panels)
