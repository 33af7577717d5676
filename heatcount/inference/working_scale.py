"""Choosing the scale at which a frame is counted, so that its people have the sizes that the model knows."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from heatcount.imaging.alignment import DETAILED_SIDE
from heatcount.imaging.enlargement import times_enlarged
from heatcount.imaging.pair import MOST_ENLARGEMENT, Pair
from heatcount.inference.density import Density

# Longer sides, in pixels. A frame between these is first counted at its own size, for shrinking loses distant people.
_ORDINARY = (320, 2048)
# A larger one gets a cheap first look at this side. Only a frame past it is checked for having been enlarged.
_GLANCE = 1280
LONGEST_ENLARGED = 3072
"""No frame is enlarged past this side."""
# Enlarging adds no detail, and makes clutter look like people.
# So it is only for people under this share of the smallest known size.
_TINY = 0.7
# People over this many times the largest known size may be missed altogether.
_TOO_NEAR = 1.5
_SHORTEST_SIDE = 128
_MOST_PASSES = 3
# At this side, someone who fills the frame has a size that the model knows. A pass costs a tenth of one at 640.
_CLOSE_UP_SIDE = 176
# Of its own size. Resizing a frame by less would only blur it.
_NEARLY = 0.85
# A cell with fewer people than this is haze, whose size means nothing.
_HAZE = 0.02
_FEWEST_PEOPLE = 0.3
_FAINTEST_PERSON = 0.1
# The smaller people decide, because they are the ones that are missed.
_DECIDING_SHARE = 0.3


@dataclass(frozen=True)
class Look:
    """One pass of the network over a frame. Its maps are `[rows, columns]`."""

    density: Density
    sizes: np.ndarray
    """Of whoever is in each cell, in the resized frame's pixels."""
    raw_density: Density | None = None

    @property
    def response(self) -> Density:
        """The density before any rounding."""
        return self.density if self.raw_density is None else self.raw_density

    @cached_property
    def person_size(self) -> float | None:
        """Its `deciding_size`."""
        return deciding_size(self)

    def hints_at_someone_over(self, size: float) -> bool:
        """It found nobody, but responded a little to something that large. So it does to someone far too near."""
        return self.person_size is None and bool(self.response[self.sizes > size].sum() >= _FAINTEST_PERSON)


def choose_scale(pair: Pair, known_sizes: tuple[float, float], look_at: Callable[[float], Look]) -> tuple[float, Look]:
    """The scale, and the pass at it. Most frames need only one pass, and none more than three beside a close-up."""
    frame_side = max(pair.size)
    own_side = _own_side(pair)
    longest_side = max(own_side, min(MOST_ENLARGEMENT * own_side, LONGEST_ENLARGED))

    side = own_side if own_side <= _ORDINARY[1] else _GLANCE
    # A large frame is resized anyway, so its people may as well get the very sizes that the model knows best.
    wanted_sizes = known_sizes if side == own_side else _middle_of(known_sizes)
    looks = {side: look_at(side / frame_side)}
    if looks[side].hints_at_someone_over(known_sizes[1]) and side > _CLOSE_UP_SIDE:
        close_up = look_at(_CLOSE_UP_SIDE / frame_side)
        # Anyone smaller would have shown in the first look, and so is clutter that shrinking has blurred.
        if (close_up.person_size or 0) * side / _CLOSE_UP_SIDE > _TOO_NEAR * known_sizes[1]:
            return _CLOSE_UP_SIDE / frame_side, close_up
    while len(looks) < _MOST_PASSES:
        size = looks[side].person_size
        if size is None:
            # People who are lost in a shrunken frame may show at its own size.
            side = max(side, own_side, frame_side)
        else:
            most = longest_side if size * own_side / side < _TINY * known_sizes[0] else own_side
            side = min(max(round(side * _zoom_for(size, wanted_sizes)), _SHORTEST_SIDE), max(most, side))
            if _NEARLY * own_side < side < own_side and side not in looks:
                side = own_side
        if side in looks:
            break
        looks[side] = look_at(side / frame_side)
    return side / frame_side, looks[side]


def _own_side(pair: Pair) -> int:
    """The longer side that holds the pair's detail. A tiny frame gets more."""
    frame_side = max(pair.size)
    if frame_side > _GLANCE:
        images = pair.images.values()
        return min(frame_side, max(round(max(image.shape[:2]) / times_enlarged(image)) for image in images))
    return max(frame_side, min(pair.detail_side, DETAILED_SIDE), min(MOST_ENLARGEMENT * frame_side, _ORDINARY[0]))


def deciding_size(look: Look) -> float | None:
    """The size that a third of the people are under. None if the pass found nobody."""
    is_person = look.density > _HAZE
    people = look.density[is_person]
    if people.sum() < _FEWEST_PEOPLE:
        return None
    return float(np.quantile(look.sizes[is_person], _DECIDING_SHARE, weights=people, method="inverted_cdf"))


def _middle_of(sizes: tuple[float, float]) -> tuple[float, float]:
    """A range as wide as one step of `_zoom_for`."""
    middle = math.sqrt(sizes[0] * sizes[1])
    return middle / 2**0.25, middle * 2**0.25


def _zoom_for(size: float, known_sizes: tuple[float, float]) -> float:
    """The least that brings `size` among the known ones. It is a power of √2, so that a camera's frames share sizes."""
    smallest, largest = known_sizes
    if size < smallest:
        return 2 ** (math.ceil(2 * math.log2(smallest / size)) / 2)
    if size > largest:
        return 2 ** (math.floor(2 * math.log2(largest / size)) / 2)
    return 1
