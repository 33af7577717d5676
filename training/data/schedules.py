"""Which images each step sees. A step's draw depends only on the seed and its number, so resuming needs no state."""

from functools import lru_cache
from math import ceil
from typing import NamedTuple, Protocol

import numpy as np


class Draw(NamedTuple):
    """One step's images, as indices into each stream."""

    epoch: int
    labeled: list[int]
    unlabeled: list[int]


class Schedule(Protocol):
    """Steps count from 0."""

    def draw(self, step: int) -> Draw: ...

    def steps_in(self, epochs: int) -> int: ...


@lru_cache(maxsize=8)
def _shuffled(size: int, seed: int, stream: int, epoch: int) -> list[int]:
    return np.random.default_rng([seed, stream, epoch]).permutation(size).tolist()


class TwoStreams:
    """Every step has a full labelled batch and, if there are such images, a full unlabelled one.

    An epoch is one pass over the labelled images, which come in the same order with or without the others.
    """

    def __init__(self, labeled: int, unlabeled: int, batch_size: int, seed: int) -> None:
        self.labeled = labeled
        self.unlabeled = unlabeled
        self.batch_size = batch_size
        self.seed = seed

    def draw(self, step: int) -> Draw:
        """The images of `step`. Each stream is reshuffled whenever it runs out, even within a batch."""
        start = step * self.batch_size
        labeled = self._batch(start, self.labeled, stream=0)
        unlabeled = self._batch(start, self.unlabeled, stream=1)
        return Draw(start // (self.labeled or self.unlabeled), labeled, unlabeled)

    def _batch(self, start: int, images: int, stream: int) -> list[int]:
        if not images:
            return []
        indices = []
        for position in range(start, start + self.batch_size):
            epoch, place = divmod(position, images)
            indices.append(_shuffled(images, self.seed, stream, epoch)[place])
        return indices

    def steps_in(self, epochs: int) -> int:
        """The steps that so many passes over the labelled images take, rounded up."""
        return ceil(epochs * self.labeled / self.batch_size)


class UnevenStreams(TwoStreams):
    """The unlabelled batch is `ratio` times as large as the labelled one, rounded up."""

    def __init__(self, labeled: int, unlabeled: int, batch_size: int, seed: int, ratio: float) -> None:
        super().__init__(labeled, unlabeled, batch_size, seed)
        self._unlabeled = TwoStreams(labeled, unlabeled, ceil(ratio * batch_size), seed)

    def draw(self, step: int) -> Draw:
        return super().draw(step)._replace(unlabeled=self._unlabeled.draw(step).unlabeled)


class OneStream:
    """The benchmark's released code: shuffled passes over all images, after some epochs of labelled ones alone.

    Each image keeps its own flag, so a batch may hold both kinds without a hidden label being used.
    """

    def __init__(self, labeled: int, unlabeled: int, batch_size: int, seed: int, labeled_epochs: int) -> None:
        self.labeled = labeled
        self.everything = labeled + unlabeled
        self.batch_size = batch_size
        self.seed = seed
        self.labeled_epochs = labeled_epochs
        self.short_epoch = ceil(labeled / batch_size)
        self.long_epoch = ceil(self.everything / batch_size)

    def draw(self, step: int) -> Draw:
        """The images of `step`. An epoch's last batch may be short."""
        opening = self.labeled_epochs * self.short_epoch
        if step < opening:
            epoch, batch = divmod(step, self.short_epoch)
            size = self.labeled
        else:
            epoch, batch = divmod(step - opening, self.long_epoch)
            epoch += self.labeled_epochs
            size = self.everything
        chosen = _shuffled(size, self.seed, 0, epoch)[batch * self.batch_size : (batch + 1) * self.batch_size]
        labeled = [index for index in chosen if index < self.labeled]
        return Draw(epoch, labeled, [index - self.labeled for index in chosen if index >= self.labeled])

    def steps_in(self, epochs: int) -> int:
        """The steps that so many epochs take, counting the shorter labelled-only ones at the start."""
        opening = min(epochs, self.labeled_epochs)
        return opening * self.short_epoch + (epochs - opening) * self.long_epoch
