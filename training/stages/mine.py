"""The stage `mine`: hard negatives, the parts of pictures with nobody in them that a model takes for people."""

import heapq
from collections.abc import Iterator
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


class Mistake(NamedTuple):
    """A square of a picture, and how many people the model counted there."""

    people: float
    name: str
    square: Pair


class Mine(Stage):
    """Writes the worst square of each training picture that is labelled as having nobody, as a data set."""

    model: str
    data: list[DataSource] = Field(min_length=1)
    side: PositiveInt = 320
    """Of the squares, in pixels."""
    fewest_people: NonNegativeFloat = 0.3
    """A square in which the model counts fewer is no mistake."""
    most_squares: PositiveInt = 1000

    def run(self, context: StageContext) -> Path:
        counter = Counter(self.model, device=context.device)
        worst = heapq.nlargest(self.most_squares, self._mistakes(counter), key=lambda mistake: mistake.people)
        if not worst:
            raise HeatcountError(f"{self.model} counts nobody in the empty pictures of this data. Leave the stage out.")
        folder = context.folder / "mistakes"
        for mistake in worst:
            write_sample(folder, mistake.name, mistake.square, np.empty((0, 2)), origin="part of a picture with nobody")
        notify(f"The model counted {sum(mistake.people for mistake in worst):.0f} people in {len(worst)} squares.")
        return folder

    def _mistakes(self, counter: Counter) -> Iterator[Mistake]:
        for source in self.data:
            dataset = open_dataset(source)
            empty = [sample for sample in dataset.training() if sample.labeled and not len(sample.points())]
            for number, sample in enumerate(tracked(empty, f"Mining {dataset.name}")):
                pair = _shown(sample, np.random.default_rng(number))
                people, square = self._worst_square(counter, pair)
                if people >= self.fewest_people:
                    yield Mistake(people, f"{dataset.name}-{number:05}", square)

    def _worst_square(self, counter: Counter, pair: Pair) -> tuple[float, Pair]:
        density = counter.count_pair(pair, scale=1).density
        cell = pair.size[0] / density.shape[1]
        # Smaller than the square, so that the mistake lies in its middle, where every crop of it will show it.
        cells = max(1, round(self.side / 2 / cell))
        nearby = cv2.boxFilter(density, -1, (cells, cells), normalize=False, borderType=cv2.BORDER_CONSTANT)
        rows, columns = np.nonzero(nearby >= 0.99 * nearby.max())
        middle = len(rows) // 2
        centre = (np.array([columns[middle], rows[middle]]) + 0.5) * cell
        sides = np.minimum(self.side, pair.size)
        left, top = (centre - sides / 2).clip(0, pair.size - sides).astype(int).tolist()
        return float(nearby.max()), pair.mapped(lambda image: cut_window(image, left, top, *sides.tolist()).copy())


def _shown(sample: Sample, rng: np.random.Generator) -> Pair:
    pair = sample.read()
    pair = pair.fitted(max(pair.size))
    if pair.thermal is not None or rng.random() >= _GREY_SHARE:
        return pair
    grey = luma(pair.frame)
    return Pair(None, three_channels(grey if rng.random() < 0.5 else 255 - grey))
