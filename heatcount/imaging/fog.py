"""Taking fog out of a colour picture, row by row, for it thickens with distance and so towards the top.

In clear air, any band across a scene has something nearly black in it. Fog lifts that towards its own colour, and so
shows how thick it is there. This is the dark channel prior (He et al., 2009), for bands in place of patches.
"""

from typing import NamedTuple

import cv2
import numpy as np

from heatcount.imaging.pixels import Image, is_grey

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


class Fog(NamedTuple):
    """The fog in one picture."""

    colour: np.ndarray
    """Its red, green and blue, where it hides everything."""
    thickness: np.ndarray
    """In each band from the top, the share of the light that is the fog's own."""


def find_fog(scene: Image) -> Fog | None:
    """None for a clear or a grey picture. `scene` is a sample of the pixels, without any burnt-in text."""
    rows = len(scene) // _BANDS
    if not rows or scene[: 2 * rows].min() < _LEAST_DARKEST:
        return None
    # A thermal picture has no fog, and often nothing black either.
    if is_grey(scene):
        return None
    bands = scene[: _BANDS * rows].reshape(_BANDS, -1, 3)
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
