"""The stages `mine` and `textures`: hard negatives, the parts of pictures with nobody that may pass for people."""

import heapq
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveInt

from heatcount.console import notify, tracked
from heatcount.data import DataSource, Sample, open_dataset
from heatcount.errors import HeatcountError
from heatcount.imaging.pair import Pair
from heatcount.inference.counter import Counter
from heatcount.training.augment.pixels import cut_window, luma, three_channels
from heatcount.training.stages.derived_data import write_sample
from heatcount.training.stages.stage import Stage, StageContext

# Thermal pictures with nobody in them are few, so this share of the visible ones is shown as grey or as its negative.
_GREY_SHARE = 0.3
# In pixels. Between blurs of these widths lie blobs as large as distant heads.
_HEAD_BLURS = (1.2, 3)
_CELL = 8

Rating = Callable[[Pair], np.ndarray]
"""A map over the picture, which is high where it may pass for people."""


class Square(NamedTuple):
    """A part of a picture, and the sum of its rating in the middle."""

    rating: float
    name: str
    pair: Pair


class _Negatives(Stage):
    """Finds the worst square of each training picture that is labelled as having nobody."""

    data: list[DataSource] = Field(min_length=1)
    side: PositiveInt = 320
    """Of the squares, in pixels."""
    most_squares: PositiveInt = 1000

    def _worst_squares(self, rate: Rating, least: float) -> list[Square]:
        squares = (square for square in self._squares(rate) if square.rating >= least)
        return heapq.nlargest(self.most_squares, squares, key=lambda square: square.rating)

    def _squares(self, rate: Rating) -> Iterator[Square]:
        for source in self.data:
            dataset = open_dataset(source)
            empty = [sample for sample in dataset.training() if sample.labeled and not len(sample.points())]
            for number, sample in enumerate(tracked(empty, f"Mining {dataset.name}")):
                pair = _shown(sample, np.random.default_rng(number))
                yield self._worst_square(rate(pair), pair, f"{dataset.name}-{number:05}")

    def _worst_square(self, ratings: np.ndarray, pair: Pair, name: str) -> Square:
        cell = pair.size[0] / ratings.shape[1]
        # Smaller than the square, so that the mistake lies in its middle, where every crop of it will show it.
        cells = max(1, round(self.side / 2 / cell))
        nearby = cv2.boxFilter(ratings, -1, (cells, cells), normalize=False, borderType=cv2.BORDER_CONSTANT)
        rows, columns = np.nonzero(nearby >= 0.99 * nearby.max())
        middle = len(rows) // 2
        centre = (np.array([columns[middle], rows[middle]]) + 0.5) * cell
        sides = np.minimum(self.side, pair.size)
        left, top = (centre - sides / 2).clip(0, pair.size - sides).astype(int).tolist()
        window = pair.mapped(lambda image: cut_window(image, left, top, *sides.tolist()).copy())
        return Square(float(nearby.max()), name, window)


class Mine(_Negatives):
    """Writes the squares in which a model counts the most people, as a data set."""

    model: str
    fewest_people: NonNegativeFloat = 0.3
    """A square in which the model counts fewer is no mistake."""

    def run(self, context: StageContext) -> Path:
        counter = Counter(self.model, device=context.device)
        worst = self._worst_squares(lambda pair: counter.count_pair(pair, scale=1).density, self.fewest_people)
        if not worst:
            raise HeatcountError(f"{self.model} counts nobody in the empty pictures of this data. Leave the stage out.")
        notify(f"The model counted {sum(square.rating for square in worst):.0f} people in {len(worst)} squares.")
        return _written(worst, context.folder / "mistakes")


class Textures(_Negatives):
    """Writes the squares with the most small blobs, such as saplings or gravel, as a data set.

    A model takes these for a crowd in one step of its training and not in the next, so mining it misses most of them.
    """

    def run(self, context: StageContext) -> Path:
        busiest = self._worst_squares(lambda pair: blobbiness(luma(pair.frame)), least=1)
        if not busiest:
            raise HeatcountError("This data has no textured picture with nobody in it. Leave the stage out.")
        return _written(busiest, context.folder / "textures")


def blobbiness(grey: np.ndarray) -> np.ndarray:
    """In cells of 8 pixels: the contrast of small features, in the direction that has less. A fence has it in one."""
    fine, coarse = (cv2.GaussianBlur(grey.astype(np.float32), (0, 0), width) for width in _HEAD_BLURS)
    weaker_direction = np.sqrt(cv2.cornerMinEigenVal(fine - coarse, _CELL).clip(0))
    return weaker_direction[::_CELL, ::_CELL]


def _written(squares: list[Square], folder: Path) -> Path:
    for square in squares:
        write_sample(folder, square.name, square.pair, np.empty((0, 2)), origin="part of a picture with nobody")
    return folder


def _shown(sample: Sample, rng: np.random.Generator) -> Pair:
    pair = sample.read()
    pair = pair.fitted(max(pair.size))
    if pair.thermal is not None or rng.random() >= _GREY_SHARE:
        return pair
    grey = luma(pair.frame)
    return Pair(None, three_channels(grey if rng.random() < 0.5 else 255 - grey))
