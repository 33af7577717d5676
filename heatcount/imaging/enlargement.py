"""Whether a picture has been enlarged, as cameras and recorders do to fill a larger frame."""

import numpy as np

from heatcount.imaging.pixels import Image

# So many rows, and so many columns, are enough to tell.
_LINES = 96
_SHARE_OF_EDGES = 0.85
# Sharp pictures' edges reach 0.5 to 0.8 of the highest frequency. Enlarged n times, they reach at most this over n.
_REACH_WHEN_ENLARGED = 0.9
_MOST_TIMES = 4
# The variance that rounding and compression add, in grey levels. More than that is the picture's own grain.
_MOST_NOISE = 0.5


def times_enlarged(image: Image) -> int:
    """The whole number by which it could be shrunk without losing detail. It is 1 for a sharp or a flat picture."""
    reach = max(_reach_of_edges(image), _reach_of_edges(image.swapaxes(0, 1)))
    return int(np.clip(_REACH_WHEN_ENLARGED / reach, 1, _MOST_TIMES))


def _reach_of_edges(image: Image) -> float:
    """The frequency below which most of the power of the rows' edges lies, as a share of the highest one."""
    colours = image[:: max(1, len(image) // _LINES)].astype(np.float32)
    # NumPy's `mean` over so short an axis would take longer than all the rest.
    rows = (colours[..., 0] + colours[..., 1] + colours[..., 2]) / 3
    edges = np.diff(rows, axis=1, prepend=rows[:, :1])
    power = (np.abs(np.fft.rfft(edges, axis=1, norm="ortho")) ** 2).mean(axis=0)
    frequencies = np.linspace(0, 1, len(power) + 1)[1:]
    # What taking differences makes of white noise with a variance of 1.
    noise_shape = 4 * np.sin(frequencies * np.pi / 2) ** 2
    noise = min(float(np.median((power / noise_shape)[frequencies > 0.75])), _MOST_NOISE)
    power_below = np.cumsum(power - noise * noise_shape)
    if power_below[-1] <= noise * noise_shape.sum():
        # Too little stands out from the noise, and one small person may be all there is.
        return 1
    return float(frequencies[np.argmax(power_below >= _SHARE_OF_EDGES * power_below[-1])])
