"""Taking fog out of a picture, row by row, for it thickens with distance and so towards the top.

In clear air, any band across a scene has something nearly black in it. Fog lifts that towards its own colour, and so
shows how thick it is there. This is the dark channel prior (He et al., 2009), for bands in place of patches.
"""

from typing import NamedTuple

import cv2
import numpy as np

from heatcount.imaging.pixels import Image

_BANDS = 6
# In grey levels. Most clear pictures have something darker in their top two bands.
_LEAST_DARKEST = 60
# In the top band. Many a clear picture of pale ground seems to have less.
_LEAST_THICKNESS = 0.4
# From one band to the next. Below a clear sky, or at someone on pale ground, the darkest level drops at once.
_MOST_THINNING = 0.2
# In grey levels. Fog is grey, blue or brown. A greener or more purple top is grass, water or a false colour.
_MOST_GREEN_CAST = 8
# Quantiles of the top band's pixels, which leave out lamps and noise.
_BRIGHTEST_SHARE = 0.98
_DARKEST_SHARE = 0.01
# A post or a wall near the camera stays dark in any fog. It reaches through so many bands from the top.
_NEAR_BANDS = 4
# Such things are looked for in upright strips, of which they may fill a few.
_STRIPS = 16
_MOST_NEAR_STRIPS = 6


class Fog(NamedTuple):
    """The fog in one picture."""

    colour: np.ndarray
    """Its red, green and blue, where it hides everything."""
    thickness: np.ndarray
    """In each band from the top, the share of the light that is the fog's own."""


def find_fog(scene: Image) -> Fog | None:
    """None for a clear picture. `scene` is a sample of the pixels, without any burnt-in text."""
    bands = _pale_bands(scene)
    if bands is None:
        return None
    # The darkest things far away have only the fog's tint. Those that are brightest show how bright it is.
    tint = np.quantile(bands[0], _DARKEST_SHARE, axis=0)
    if _green_cast(*tint) > _MOST_GREEN_CAST:
        return None
    colour = tint / tint.mean() * np.quantile(bands[0].mean(axis=1), _BRIGHTEST_SHARE)
    # What is nearer cannot be in thicker fog, however pale it is.
    thickness = np.minimum.accumulate((bands.min(axis=1) / colour).min(axis=1))
    if thickness[0] < _LEAST_THICKNESS or -np.diff(thickness).min() > _MOST_THINNING:
        return None
    return Fog(colour, thickness)


def _pale_bands(scene: Image) -> np.ndarray | None:
    """`[band, pixel, channel]`, without posts and walls. None if anything else in the top two bands is dark."""
    rows, columns = scene.shape[0] // _BANDS, scene.shape[1] // _STRIPS
    if not rows or not columns:
        return None
    grid = scene[: _BANDS * rows, : _STRIPS * columns].reshape(_BANDS, rows, _STRIPS, columns, 3)
    # [band, strip]
    is_dark = grid.min(axis=1).min(axis=(2, 3)) < _LEAST_DARKEST
    is_near = is_dark[:_NEAR_BANDS].all(axis=0)
    if is_near.sum() > _MOST_NEAR_STRIPS or is_dark[:2, ~is_near].any():
        return None
    return grid[:, :, ~is_near].reshape(_BANDS, -1, 3)


def _green_cast(red: float, green: float, blue: float) -> float:
    """How far green lies outside the range from red to blue."""
    return abs(green - float(np.median([red, green, blue])))


def without_fog(image: Image, fog: Fog, scene_rows: range, most_gain: float) -> Image:
    """`fog` was found in the `scene_rows`. No contrast grows by more than `most_gain`."""
    # A band's darkest pixel tends to lie at its lower edge, where the fog is thinnest.
    lower_edges = np.linspace(scene_rows.start, scene_rows.stop, _BANDS + 1)[1:]
    thickness = np.interp(range(len(image)), lower_edges, fog.thickness)
    gains = 1 / np.maximum(1 - thickness, 1 / most_gain)
    from_fog = np.arange(256)[None, :, None] - fog.colour
    cleared = np.empty_like(image)
    for row, gain in enumerate(gains):
        curves = np.rint(fog.colour + gain * from_fog).clip(0, 255).astype(np.uint8)
        cleared[row] = cv2.LUT(image[row : row + 1], curves)[0]
    return cleared
