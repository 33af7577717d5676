"""Dividing labelled frames for cross-validation, so that no frame is judged by a model that saw its neighbour."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from heatcount.data import Sample
from heatcount.imaging.near_duplicates import are_near_duplicates, changed_share

_FOLDS = 3
# With this many frames, one held-out part is enough to judge by.
_MANY_FRAMES = 60
# Of the frame's diagonal: how far a person moves between neighbouring frames of a video.
_STEP = 0.015
_MOST_PEOPLE = 0.6


@dataclass(frozen=True)
class LabeledFrame:
    sample: Sample
    thumbnail: np.ndarray
    points: np.ndarray
    """`[people, 2]` x, y in units of the frame's diagonal."""


@dataclass(frozen=True)
class Fold:
    training: list[LabeledFrame]
    held_out: list[LabeledFrame]

    def unlabeled(self, thumbnails: Mapping[Sample, np.ndarray]) -> list[Sample]:
        """Those that may train this fold: none that is far nearer to a held-out frame than any labelled one is."""
        allowed = dict(thumbnails)
        for frame in self.held_out:
            nearest = min(changed_share(frame.thumbnail, other.thumbnail) for other in self.training)
            allowed = {
                sample: thumbnail
                for sample, thumbnail in allowed.items()
                if changed_share(frame.thumbnail, thumbnail) > nearest / 2
            }
        return list(allowed)


@dataclass(frozen=True)
class CrossValidation:
    folds: list[Fold]
    """Empty if no frame is far enough from another to judge it."""
    scenes: dict[Sample, int]
    """Frames with the same number are linked by neighbours, and count as one piece of evidence."""

    @classmethod
    def of(cls, frames: Sequence[LabeledFrame], never_judged: Container[Sample] = ()) -> "CrossValidation":
        """`frames` are in the order of time as far as it is known. Each fold holds out a run of them."""
        if not frames:
            return cls([], {})
        neighbours = np.eye(len(frames), dtype=bool)
        for first, second in combinations(range(len(frames)), 2):
            neighbours[first, second] = neighbours[second, first] = are_neighbours(frames[first], frames[second])
        scenes = connected_components(neighbours)[1]
        folds = []
        judged = np.flatnonzero([frame.sample not in never_judged for frame in frames])
        for part in _parts(scenes[judged]):
            held_out = judged[part]
            training = np.flatnonzero(~neighbours[held_out].any(axis=0)).tolist()
            if any(len(frames[index].points) for index in training):
                folds.append(Fold([frames[index] for index in training], [frames[index] for index in held_out]))
        if len(frames) >= _MANY_FRAMES:
            folds = folds[-1:]
        return cls(folds, {frame.sample: int(scene) for frame, scene in zip(frames, scenes, strict=True)})


def are_neighbours(first: LabeledFrame, second: LabeledFrame) -> bool:
    """Whether the pictures are nearly the same, or most people stand where they stood."""
    if are_near_duplicates(first.thumbnail, second.thumbnail):
        return True
    if not len(first.points) or not len(second.points):
        return False
    fewer, more = sorted((first.points, second.points), key=len)
    tree = KDTree(more)
    # In a dense crowd somebody stands near every spot, so a match must be much closer than the next person is.
    spacing = float(np.median(tree.query(more, k=2)[0][:, 1]))
    reach = min(_STEP, spacing / 2)
    matched = (tree.query(fewer)[0] <= reach).sum()
    return bool(matched >= _MOST_PEOPLE * len(more))


def _parts(scenes: np.ndarray) -> list[np.ndarray]:
    """The indices of each held-out part. Scenes are kept whole where there are enough of them."""
    numbers = np.unique(scenes)
    if len(numbers) == 1:
        return np.array_split(np.arange(len(scenes)), min(_FOLDS, len(scenes)))
    return [np.flatnonzero(np.isin(scenes, part)) for part in np.array_split(numbers, min(_FOLDS, len(numbers)))]
