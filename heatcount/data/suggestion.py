"""Choosing the frames that are most worth labelling: between them, they show all that the camera sees."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import cut_tree, linkage

from heatcount.console import tracked
from heatcount.data import Sample
from heatcount.data.sample import readable_pairs, spread
from heatcount.errors import HeatcountError
from heatcount.imaging.near_duplicates import are_near_duplicates, thumbnail
from heatcount.imaging.pair import Pair
from heatcount.inference.counter import Counter

MOST_CANDIDATES = 500
"""Of more frames, this many are looked at, evenly spaced."""

_GRID = 4
# Spreads under these, in grey levels and in square roots of people, are noise. Scaling must not blow them up.
_LEAST_SPREADS = (10.0, 0.2, 0.2)


@dataclass(frozen=True)
class FrameSummary:
    """What tells one frame from another."""

    lighting: np.ndarray
    """The mean and the deviation of each image's grey levels."""
    people: np.ndarray
    """`[4, 4]`: a model's count in each part of the frame."""
    thumbnail: np.ndarray

    @classmethod
    def of(cls, pair: Pair, counter: Counter) -> "FrameSummary":
        """Counts the pair."""
        sampled = [image[::8, ::8] for image in pair.fitted(max(pair.size)).filled()]
        lighting = np.array([figure for image in sampled for figure in (image.mean(), image.std())])
        people = counter.count_pair(pair).grid(_GRID, _GRID).clip(0)
        return cls(lighting, people, thumbnail(pair))


def suggest_samples(samples: list[Sample], wanted: int, counter: Counter) -> list[Sample]:
    """Where some frames have labels already and others do not, it chooses among the others."""
    unlabeled = [sample for sample in samples if not sample.labeled]
    labeled = []
    if unlabeled:
        labeled = [sample for sample in samples if sample.labeled]
    known = [thumbnail(pair) for _, pair in readable_pairs(spread(labeled, MOST_CANDIDATES))]
    candidates = tracked(spread(unlabeled or samples, MOST_CANDIDATES), "Looking at frames")
    summaries = {sample: FrameSummary.of(pair, counter) for sample, pair in readable_pairs(candidates)}
    if not summaries:
        raise HeatcountError(f"None of the frames in {samples[0].frame_path.parent} can be read.")
    readable = list(summaries)
    return [readable[index] for index in choose_frames(list(summaries.values()), wanted, known)]


def choose_frames(frames: Sequence[FrameSummary], wanted: int, labeled: Sequence[np.ndarray] = ()) -> list[int]:
    """Indices, in order. They are fewer than `wanted` if the rest nearly repeat those, or the `labeled` thumbnails."""
    distinct = _without_near_duplicates(frames, labeled)
    if len(distinct) <= wanted:
        return distinct
    traits = _traits([frames[index] for index in distinct])
    groups = cut_tree(linkage(traits, "ward"), n_clusters=wanted)[:, 0]
    chosen = []
    for group in range(wanted):
        members = np.flatnonzero(groups == group)
        distances = np.linalg.norm(traits[members] - traits[members].mean(axis=0), axis=1)
        typical = members[distances <= np.median(distances)]
        # Each person is one more example, so the fullest of the typical frames teaches most.
        chosen.append(max((distinct[member] for member in typical), key=lambda index: frames[index].people.sum()))
    return sorted(chosen)


def _without_near_duplicates(frames: Sequence[FrameSummary], labeled: Sequence[np.ndarray]) -> list[int]:
    seen = list(labeled)
    distinct = []
    for index, frame in enumerate(frames):
        if not any(are_near_duplicates(frame.thumbnail, other) for other in reversed(seen)):
            seen.append(frame.thumbnail)
            distinct.append(index)
    return distinct


def _traits(frames: Sequence[FrameSummary]) -> np.ndarray:
    """`[frames, traits]`, in which lighting, crowding and where the people stand weigh the same."""
    lighting = np.stack([frame.lighting for frame in frames])
    crowding = np.sqrt([[frame.people.sum()] for frame in frames])
    places = np.sqrt([frame.people.ravel() for frame in frames])
    scaled = []
    for trait, least_spread in zip((lighting, crowding, places), _LEAST_SPREADS, strict=True):
        spread = float(np.sqrt(trait.var(axis=0).sum()))
        scaled.append(trait / max(spread, least_spread))
    return np.concatenate(scaled, axis=1)
