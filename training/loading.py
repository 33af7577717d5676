"""From a step's number to its batches, through a bounded cache of decoded images."""

from collections.abc import Sequence

import numpy as np
from torch.utils.data import Dataset

from heatcount.data import Sample
from heatcount.errors import HeatcountError
from heatcount.pairs import Pair
from heatcount.training.augment import Augmentation
from heatcount.training.batches import Crop, Step, stack_images, stack_labeled
from heatcount.training.schedules import Schedule


class SampleCache:
    """Keeps what fits and decodes the rest each time; with shuffled passes, evicting would gain nothing."""

    def __init__(self, max_side: int, capacity_bytes: int) -> None:
        self.max_side, self.free_bytes = max_side, capacity_bytes
        self._kept: dict[Sample, tuple[Pair, np.ndarray]] = {}

    def load(self, sample: Sample) -> tuple[Pair, np.ndarray]:
        """The pair as `Counter` would feed it to the model, and its points in those pixels."""
        if sample in self._kept:
            return self._kept[sample]
        original = sample.read()
        pair = original.fitted(self.max_side)
        points = sample.known_points() * np.divide(pair.size, original.size)
        size = sum(image.nbytes for image in (pair.rgb, pair.thermal) if image is not None)
        if size <= self.free_bytes:
            self.free_bytes -= size
            self._kept[sample] = pair, points
        return pair, points


class Steps(Dataset[Step | HeatcountError]):
    """Each crop has a generator of its own, so results do not depend on workers or on where a run resumed."""

    def __init__(
        self,
        labeled: Sequence[Sample],
        unlabeled: Sequence[Sample],
        schedule: Schedule,
        augment: Augmentation,
        cache: SampleCache,
        crop: int,
        seed: int,
    ) -> None:
        self.streams, self.schedule, self.augment = (labeled, unlabeled), schedule, augment
        self.cache, self.crop, self.seed = cache, crop, seed

    def __getitem__(self, number: int) -> Step | HeatcountError:
        draw = self.schedule.draw(number)
        try:
            labeled, unlabeled = self._crops(number, 0, draw.labeled), self._crops(number, 1, draw.unlabeled)
        except HeatcountError as error:
            # Raised in a worker process, it would reach the user wrapped in a traceback.
            return HeatcountError(str(error))
        return Step(
            number,
            draw.epoch,
            stack_labeled(labeled) if labeled else None,
            stack_images(unlabeled) if unlabeled else None,
        )

    def _crops(self, number: int, stream: int, indices: list[int]) -> list[Crop]:
        return [
            self.augment(
                *self.cache.load(self.streams[stream][index]),
                self.crop,
                np.random.default_rng([self.seed, stream, number, slot + 1]),
            )
            for slot, index in enumerate(indices)
        ]
