"""From a step's number to its batches, through a bounded cache of decoded images."""

from collections.abc import Sequence

import numpy as np
import torch
from torch.utils.data import Dataset

from heatcount.data import Sample
from heatcount.errors import HeatcountError
from heatcount.pairs import Pair
from heatcount.training import replicas
from heatcount.training.augment import Augmentation
from heatcount.training.augment.pixels import cut_window
from heatcount.training.augment.robust import RobustAugmentation
from heatcount.training.batches import Box, Crop, Step, stack_images, stack_labeled
from heatcount.training.schedules import Schedule
from heatcount.training.teacher_maps import TeacherMap

# MTCP's epoch has each labelled image four times, and its hard region once.
_HARD_SHARE = 0.2
# In crop sides. A region smaller than a rescaled crop would be padded with black.
_HARD_SURROUNDINGS = 1.5


class SampleCache:
    """Keeps what fits and decodes the rest each time; with shuffled passes, evicting would gain nothing."""

    def __init__(self, max_side: int, capacity_bytes: int) -> None:
        self.max_side, self.free_bytes = max_side, capacity_bytes
        self._kept: dict[Sample, tuple[Pair, np.ndarray]] = {}

    def load(self, sample: Sample) -> tuple[Pair, np.ndarray]:
        """As `read`, from memory where it can."""
        if sample in self._kept:
            return self._kept[sample]
        pair, points = self.read(sample)
        size = sum(image.nbytes for image in (pair.rgb, pair.thermal) if image is not None)
        if size <= self.free_bytes:
            self.free_bytes -= size
            self._kept[sample] = pair, points
        return pair, points

    def read(self, sample: Sample) -> tuple[Pair, np.ndarray]:
        """The pair as `Counter` would feed it to the model, and its points in those pixels."""
        original = sample.read()
        pair = original.fitted(self.max_side)
        return pair, sample.known_points() * np.divide(pair.size, original.size)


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
        self.rank, self.processes = replicas.rank(), replicas.count()
        self.hard_regions: list[Box | None] = []
        self.teacher_maps: Sequence[TeacherMap] = ()
        """If there are any, one for each unlabelled image."""

    def __getitem__(self, number: int) -> Step | HeatcountError:
        draw = self.schedule.draw(number)
        slots = [
            (stream, slot, index)
            for stream, indices in enumerate((draw.labeled, draw.unlabeled))
            for slot, index in enumerate(indices)
        ]
        # An epoch's last batch can be too short for every process to get a crop of its own.
        own = slots[self.rank :: self.processes] or [slots[self.rank % len(slots)]]
        try:
            labeled, unlabeled = ([self._crop(number, *slot) for slot in own if slot[0] == stream] for stream in (0, 1))
        except HeatcountError as error:
            # Raised in a worker process, it would reach the user wrapped in a traceback.
            return HeatcountError(str(error))
        unlabeled_indices = [index for stream, _, index in own if stream == 1]
        return Step(
            number,
            draw.epoch,
            stack_labeled(labeled) if labeled else None,
            stack_images(unlabeled) if unlabeled else None,
            taught=self._taught(unlabeled_indices, unlabeled) if self.teacher_maps and unlabeled else None,
        )

    def _taught(self, indices: Sequence[int], crops: Sequence[Crop]) -> torch.Tensor:
        maps = [
            self.teacher_maps[index].in_crop(crop.transform, self.crop)
            for index, crop in zip(indices, crops, strict=True)
        ]
        return torch.from_numpy(np.stack(maps))

    def _crop(self, number: int, stream: int, slot: int, index: int) -> Crop:
        rng = np.random.default_rng([self.seed, stream, number, slot + 1])
        box = self.hard_regions[index] if stream == 0 and self.hard_regions else None
        if box and rng.random() >= _HARD_SHARE:
            box = None
        return self._crop_of(stream, index, box, rng)

    def _crop_of(self, stream: int, index: int, box: Box | None, rng: np.random.Generator) -> Crop:
        """From near `box`, if there is one."""
        pair, points = self.cache.load(self.streams[stream][index])
        if stream == 1 and self.teacher_maps:
            # Only to place the crop: in sparse scenes most would otherwise show nobody.
            points = self.teacher_maps[index].peaks
        if box:
            pair, points = _cut(pair, points, _widened(box, round(_HARD_SURROUNDINGS * self.crop), pair.size))
        if isinstance(self.augment, RobustAugmentation):
            return self.augment(pair, points, self.crop, rng, lambda: self._any_labeled(rng))
        return self.augment(pair, points, self.crop, rng)

    def _any_labeled(self, rng: np.random.Generator) -> tuple[Pair, np.ndarray]:
        return self.cache.load(self.streams[0][int(rng.integers(len(self.streams[0])))])


def _widened(box: Box, least: int, size: tuple[int, int]) -> Box:
    """About the same centre, and inside the image."""
    corner, sides = np.array(box[:2]), np.array(box[2:])
    wider = np.minimum(np.maximum(sides, least), size)
    left, top = (corner - (wider - sides) // 2).clip(0, size - wider).tolist()
    return left, top, int(wider[0]), int(wider[1])


def _cut(pair: Pair, points: np.ndarray, box: Box) -> tuple[Pair, np.ndarray]:
    points = points - box[:2]
    return pair.mapped(lambda image: cut_window(image, *box)), points[((points >= 0) & (points < box[2:])).all(axis=1)]
