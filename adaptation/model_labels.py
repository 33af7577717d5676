"""Labelling one camera's frames by a model, more carefully than one count can.

The model looks twice, at two scales. The camera's median frame then says where something has changed, and the frames
before and after say whether it lasted.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypedDict

import cv2
import numpy as np
import torch

from heatcount.console import tracked
from heatcount.data import Sample
from heatcount.imaging.near_duplicates import changed_pixels, changed_share, thumbnail
from heatcount.imaging.pair import Pair
from heatcount.imaging.pixels import Size, size_of
from heatcount.inference.counter import Counter
from heatcount.inference.density import Density, regridded
from heatcount.inference.points import find_positions
from heatcount.inference.result import CountResult
from heatcount.inference.whole_people import rounded_to_people
from heatcount.inference.working_scale import LONGEST_ENLARGED
from heatcount.training.augment.pixels import mirror
from heatcount.training.models.whole_people import rounded
from heatcount.training.stages.derived_data import write_sample

# Enlarged, a frame shows people who were too small or too close together, but also more clutter.
_CLOSER = math.sqrt(2)
# In cells: a person's density lies within the first square, and between neighbouring frames moves within the second.
_PERSON = (5, 5)
_REACH = (9, 9)
# Of the pixels around a cell.
_CHANGED_SHARE = 0.1
# In people.
_LIKELY = 0.5
_SURE = 0.9
_TRACE = 0.1


@dataclass(frozen=True)
class Sighting:
    """What a model makes of one frame. Both maps have one shape."""

    size: Size
    thumbnail: np.ndarray
    plain: Density
    """As the model counts the frame by itself."""
    closer: Density
    """From the frame enlarged and mirrored."""

    @classmethod
    def of(cls, counter: Counter, pair: Pair) -> "Sighting":
        first = counter.count_pair(pair)
        scale = max(first.scale, min(_CLOSER * first.scale, LONGEST_ENLARGED / max(pair.size)))
        second = counter.count_pair(pair.in_detail().mapped(mirror), scale=scale)
        plain = _in_fractions(first)
        return cls(pair.size, thumbnail(pair), plain, regridded(_in_fractions(second)[:, ::-1], plain.shape))


def _in_fractions(result: CountResult) -> Density:
    """The network's own map. A fraction tells how sure it is, so blobs are rounded only after both looks."""
    if result.raw_density is None:
        return result.peoples_map
    return rounded(torch.tensor(result.raw_density)[None, None])[0, 0].numpy()


class LabelSummary(TypedDict):
    """Of a camera's model labels."""

    people: int
    corrected_frames: int
    """In how many the labels mark another number of people than the model counts by itself."""


def write_model_labels(counter: Counter, samples: Sequence[Sample], folder: Path) -> LabelSummary:
    """Write the frames with their labels as a data set."""
    sightings = [Sighting.of(counter, sample.read()) for sample in tracked(samples, "Labelling")]
    labels = model_labels(sightings)
    for number, (sample, points) in enumerate(zip(samples, labels, strict=True)):
        write_sample(folder, f"{number:04}", sample.read().in_detail(), points, origin="model-labelled")
    marked = np.array([len(points) for points in labels])
    counted = np.rint([rounded_to_people(sighting.plain).sum() for sighting in sightings])
    return {"people": int(marked.sum()), "corrected_frames": int((marked != counted).sum())}


def model_labels(sightings: Sequence[Sighting]) -> list[np.ndarray]:
    """`[people, 2]` x, y for each of a camera's frames, which are in the order of time as far as it is known."""
    background = np.median([each.thumbnail for each in sightings], axis=0)
    combined = [replace(each, plain=_combined(each, background)) for each in sightings]
    labels = []
    for index, sighting in enumerate(combined):
        others = combined[max(index - 1, 0) : index] + combined[index + 1 : index + 2]
        neighbours = [other for other in others if _is_neighbour(other, sighting, background)]
        density = _without_flickers(sighting.plain, [each.plain for each in neighbours])
        labels.append(find_positions(rounded_to_people(density), sighting.size))
    return labels


def _combined(sighting: Sighting, background: np.ndarray) -> Density:
    """Where something has changed, both looks count. The rest is furniture, unless it is likely to be a person.

    Someone who sits still is in the median frame too, so that frame alone must not rule anybody out.
    """
    changed = changed_pixels(sighting.thumbnail, background).astype(np.float32)
    in_cells = cv2.resize(changed, size_of(sighting.plain), interpolation=cv2.INTER_AREA)
    has_changed = cv2.dilate(cv2.blur(in_cells, (3, 3)), np.ones((3, 3))) > _CHANGED_SHARE
    still_people = sighting.plain * (_responses(sighting.plain) >= _LIKELY)
    return np.where(has_changed, (sighting.plain + sighting.closer) / 2, still_people).astype(np.float32)


def _is_neighbour(other: Sighting, sighting: Sighting, background: np.ndarray) -> bool:
    """A moment later, people stand nearly where they stood. The two frames then differ less than from the median."""
    return changed_share(sighting.thumbnail, other.thumbnail) < changed_share(sighting.thumbnail, background)


def _without_flickers(density: Density, neighbours: list[Density]) -> Density:
    """Drop a doubtful response of which neither the frame before nor the one after has a trace."""
    if len(neighbours) < 2:
        return density
    either = np.maximum(*(regridded(each, density.shape) for each in neighbours))
    has_trace = cv2.dilate(_responses(either), np.ones(_REACH)) >= _TRACE
    return density * (has_trace | (_responses(density) >= _SURE))


def _responses(density: Density) -> np.ndarray:
    """For each cell, the people in the whole blob that it is a part of."""
    nearby = cv2.boxFilter(density, -1, _PERSON, normalize=False, borderType=cv2.BORDER_CONSTANT)
    return cv2.dilate(nearby, np.ones(_PERSON))
