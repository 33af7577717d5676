"""What a model's doubt says about a picture.

A model that rounds its responses towards whole people also gives the map from before that. The difference between the
two maps is its doubt: about a quarter of a person for each response that could as well be somebody as nobody.
"""

from collections.abc import Callable

import numpy as np

from heatcount.imaging.frame_transform import ROTATIONS, FrameTransform
from heatcount.imaging.pair import Pair
from heatcount.imaging.reading import InputWarning
from heatcount.inference.density import Density, fullest_window

# The least doubt, in people, and how much more for each person counted.
_WORTH_TURNING = (0.2, 0.35)
_UNSURE = (2.0, 0.4)
# In pixels. Only so much of a large frame is turned, so that the check is quick.
_TURNED_SIDE = 640
# A turned view must count this many times the people, and this many more.
_MANY_MORE = (1.6, 1.5)
# Up to this many times the smallest known size, a person may give only a faint response.
_BARELY_SEEN = 4 / 3
# Such a response is about a fifth of a person.
_FAINT_TO_WHOLE = 5
# Even where nobody is counted, fog or blur may hide so many people.
_WHOLLY_HIDDEN = 3


def doubts(density: Density, raw: Density) -> Density:
    """In each cell, in people."""
    return np.abs(density - raw)


def size_doubts(density: Density, raw: Density, sizes: np.ndarray, smallest_known: float) -> Density:
    """In each cell, the people who may be missed for being small.

    Beside each one who is too small, the model misses others without a trace. And what rounding took from a barely
    seen response may have been a whole person.
    """
    too_small = raw * (sizes < smallest_known)
    rounded_away = (raw - density).clip(0) * (sizes < _BARELY_SEEN * smallest_known)
    return too_small + _FAINT_TO_WHOLE * rounded_away


def obscured_doubt(count: float) -> float:
    """For a view that is fogged, dark or blurred. People vanish in it without a trace, so each one is in doubt."""
    return count + _WHOLLY_HIDDEN


def unsure(count: float, doubt: float) -> list[InputWarning]:
    """A warning if most of what the model responds to is neither clearly a person nor clearly nobody."""
    if not _is_over(_UNSURE, count, doubt):
        return []
    message = (
        "The model is unsure of much in this picture, which may be unlike those that it learnt from. "
        "Go by the interval, and check some counts by eye. `heatcount adapt` fits it to a camera."
    )
    return [InputWarning("unsure", message)]


def sideways(
    resized: Callable[[], Pair], density: Density, raw: Density, count_people: Callable[[Pair], float]
) -> list[InputWarning]:
    """A warning if turning the pair finds many more people. Only doubt prompts the trial.

    `resized` gives the pair at the scale of the two maps.
    """
    doubt = doubts(density, raw)
    if not _is_over(_WORTH_TURNING, density.sum(), doubt.sum()):
        return []
    window, people = _most_doubtful_part(resized(), density, doubt)
    turned = {degrees: count_people(window.mapped(FrameTransform(degrees).image)) for degrees in ROTATIONS[1:]}
    degrees = max(turned, key=lambda each: turned[each])
    factor, more = _MANY_MORE
    if turned[degrees] < factor * people + more:
        return []
    message = (
        f"Many more people are found when the frame is turned by {degrees}° clockwise. "
        f"If the camera is on its side or upside down, give --rotate {degrees}, on top of any turn that it has already."
    )
    return [InputWarning("sideways", message)]


def _is_over(limits: tuple[float, float], count: float, doubt: float) -> bool:
    least, for_each = limits
    return doubt >= least + for_each * count


def _most_doubtful_part(pair: Pair, density: Density, doubt: Density) -> tuple[Pair, float]:
    """And the people that were counted in it."""
    cell = np.divide(pair.size[::-1], density.shape)
    rows, columns = fullest_window(doubt, np.ceil(_TURNED_SIDE / cell).astype(int), blur=1 / 8)
    top, left = np.rint(cell * (rows.start, columns.start)).astype(int)
    bottom, right = np.rint(cell * (rows.stop, columns.stop)).astype(int)
    window = pair.mapped(lambda image: image[top:bottom, left:right])
    return window, float(density[rows, columns].sum())
