"""Leaving out what the model counts in a scene that a person has called empty, wherever it still looks the same."""

from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import cv2
import numpy as np

from heatcount.imaging.pixels import Image, Modality, resize, to_grey
from heatcount.inference.density import Density, even_edges, sum_cells
from heatcount.inference.result import CountResult
from heatcount.pipeline.moment import Moment
from heatcount.pipeline.stored_arrays import array_from_text, array_text

MOST_LOOKS = 4
"""Such as by day and by night. A further one replaces the oldest."""

# Pictures are compared at this many pixels along a side of a density's cell.
_CELL = 4
# In those pixels.
_PATCH = (3, 3)
_SWAYS = (-1, -0.5, 0, 0.5, 1)
# In grey levels, over a patch. It falls with the light, but stays above a sensor's noise.
_CHANGE = 12
_LEAST_CHANGE = 6
# Light never changes evenly. This share of its change is allowed as well.
_UNEVEN_LIGHT = 0.15
# In cells. A person's density lies around their head.
_REACH = 2
# A false count flickers. No more than this many times it is left out, so someone who is hard to see elsewhere stays.
_FLICKER = 4


@dataclass(frozen=True)
class _Look:
    """The empty scene, in one light."""

    greys: dict[Modality, Image]
    density: Density

    def allowance(self, moment: Moment) -> Density:
        """The most that may be left out of each of its own cells."""
        seen = _greys(moment, self.density.shape)
        # A sensor that it has no picture from may be the only one that shows a person.
        if seen.keys() - self.greys.keys():
            return np.zeros_like(self.density)
        changed = np.any([_changed_pixels(seen[modality], self.greys[modality]) for modality in seen], axis=0)
        rows, columns = self.density.shape
        cells = changed.reshape(rows, _CELL, columns, _CELL).any(axis=(1, 3)).astype(np.uint8)
        is_same = cv2.dilate(cells, np.ones((2 * _REACH + 1,) * 2, np.uint8)) == 0
        return (_FLICKER * cv2.dilate(self.density, np.ones((3, 3), np.uint8)) * is_same).astype(np.float32)


class EmptyScene:
    """A `Step`, after the count. It learns only when it is told to, so people who sit still never fade."""

    def __init__(self) -> None:
        self._looks: list[_Look] = []
        self._is_learning = False

    @property
    def is_known(self) -> bool:
        """Whether anything is left out."""
        return bool(self._looks)

    def learn_next(self, is_wanted: bool = True) -> None:
        """Take the next moment to be one without people, or no longer."""
        self._is_learning = is_wanted

    def forget(self) -> None:
        """Count everything again."""
        self._looks = []

    def update(self, moment: Moment) -> Moment:
        """With a count that lacks what is `left_out`."""
        result = moment.result
        if self._is_learning:
            self._is_learning = False
            look = _Look(_greys(moment, result.density.shape), _false_counts(result))
            self._looks = [*self._looks, look][-MOST_LOOKS:]
        if not self._looks:
            return moment
        density = result.density if result.working_density is None else result.working_density
        allowances = [_on_grid(look.allowance(moment), density.shape) for look in self._looks]
        kept = density - np.minimum(density, np.max(allowances, axis=0))
        rest = moment.with_density(kept, _on_grid(kept, result.density.shape))
        return replace(rest, left_out=result.count - rest.result.count)

    def as_json(self) -> list[dict[str, Any]]:
        """What a restart must keep."""
        records = []
        for look in self._looks:
            greys = {modality: array_text(grey) for modality, grey in look.greys.items()}
            records.append({"greys": greys, "density": array_text(look.density)})
        return records

    def restore(self, records: list[dict[str, Any]]) -> None:
        """From `as_json`."""
        for record in records:
            greys = {modality: array_from_text(text) for modality, text in record["greys"].items()}
            self._looks.append(_Look(greys, array_from_text(record["density"])))


def _false_counts(result: CountResult) -> Density:
    """Also those that were rounded away, for a third of a person now may be rounded up to one a moment later."""
    if result.raw_density is None:
        return result.density.clip(0)
    return np.maximum(result.density, _on_grid(result.raw_density, result.density.shape))


def _greys(moment: Moment, grid: tuple[int, ...]) -> dict[Modality, Image]:
    rows, columns = grid
    images = moment.pair.images
    return {modality: resize(to_grey(image), _CELL * columns, _CELL * rows) for modality, image in images.items()}


def _changed_pixels(grey: Image, empty: Image) -> np.ndarray:
    """Those whose patch is not found in the empty scene: whatever the whole scene's light, and if leaves sway."""
    gain, offset = _light(grey[::4, ::4].ravel().astype(float), empty[::4, ::4].ravel().astype(float))
    expected = np.pad(np.rint(gain * empty + offset).clip(0, 255).astype(np.uint8), 1, mode="edge")
    height, width = grey.shape
    least = np.full_like(grey, 255)
    for right, down in product(_SWAYS, _SWAYS):
        swayed = cv2.getRectSubPix(expected, (width, height), ((width + 1) / 2 + right, (height + 1) / 2 + down))
        least = np.minimum(least, cv2.blur(cv2.absdiff(grey, swayed), _PATCH))
    relighting = cv2.blur(cv2.absdiff(expected[1:-1, 1:-1], empty), _PATCH)
    return least > max(_LEAST_CHANGE, _CHANGE * min(1, gain)) + _UNEVEN_LIGHT * relighting


def _light(now: np.ndarray, before: np.ndarray) -> tuple[float, float]:
    """The gain and the offset that take most of the pixels from `before` to `now`."""
    fits = np.ones(len(now), bool)
    for _ in range(4):
        # The constant keeps the gain at 1 in a flat scene, which says nothing of it.
        covariances = np.cov(now[fits], before[fits], bias=True) + 0.1
        gain = float(covariances[0, 1] / covariances[1, 1])
        offset = float(now[fits].mean() - gain * before[fits].mean())
        errors = np.abs(now - gain * before - offset)
        fits = errors <= 3 * np.median(errors) + 1
    return gain, offset


def _on_grid(density: Density, grid: tuple[int, ...]) -> Density:
    if density.shape == grid:
        return density
    return sum_cells(density, even_edges(1, grid[0]), even_edges(1, grid[1])).astype(np.float32)
