"""From a step's number to its batches, through a bounded cache of decoded images."""

import itertools
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch.utils.data import Dataset

from heatcount.console import notify
from heatcount.data import Sample
from heatcount.data.labels import Label
from heatcount.errors import HeatcountError, ImageError
from heatcount.imaging.contrast import with_full_contrast
from heatcount.imaging.pair import Pair
from heatcount.imaging.pixels import resize
from heatcount.training.augment import Augmentation
from heatcount.training.augment.mosaic import MosaicAugmentation
from heatcount.training.augment.pixels import cut_window
from heatcount.training.augment.robust import RobustAugmentation
from heatcount.training.data.batches import Box, Crop, Scene, Step, stack_images, stack_labeled
from heatcount.training.data.feature_cache import FeatureCache
from heatcount.training.data.schedules import Schedule
from heatcount.training.engine import replicas
from heatcount.training.teachers.maps import TeacherMap

if TYPE_CHECKING:
    from heatcount.training.methods.method import Method

# MTCP's epoch has each labelled image four times, and its hard region once.
_HARD_SHARE = 0.2
# In crop sides. A region smaller than a rescaled crop would be padded with black.
_HARD_SURROUNDINGS = 1.5
_GREY = np.uint8(114)


class SampleCache:
    """Keeps what fits and decodes the rest each time; with shuffled passes, evicting would gain nothing."""

    def __init__(
        self, max_side: int, capacity_bytes: int, working_side: int | None = None, full_contrast: bool = False
    ) -> None:
        self.max_side = max_side
        self.working_side = working_side
        self.full_contrast = full_contrast
        self.free_bytes = capacity_bytes
        self._kept: dict[Sample, Scene] = {}
        self._last: dict[Sample, Scene] = {}

    def load(self, sample: Sample) -> Scene:
        """As `read`, from memory where it can."""
        if found := self._kept.get(sample) or self._last.get(sample):
            return found
        scene = self.read(sample)
        self._last = {sample: scene}
        size = sum(image.nbytes for image in scene.pair.images.values())
        if size <= self.free_bytes:
            self.free_bytes -= size
            self._kept[sample] = scene
        return scene

    def read(self, sample: Sample) -> Scene:
        """The pair as `Counter` would feed it to the model, and its people in those pixels."""
        original = sample.read()
        pair = original.in_detail() if self.working_side else original
        if self.full_contrast:
            pair = pair.mapped(with_full_contrast)
        pair = pair.scaled(self.working_side / max(pair.size)) if self.working_side else pair.fitted(self.max_side)
        if not sample.labeled:
            return Scene(pair, np.empty((0, 2)), np.empty(0))
        label = sample.label()
        scale = np.divide(pair.size, original.size)
        scene = Scene(pair, label.points * scale, _person_sizes(label) * scale.mean())
        if label.ignored:
            return _without_area(scene, label.ignored_mask(original.size))
        return scene


def _person_sizes(label: Label) -> np.ndarray:
    if label.boxes is None:
        return np.full(len(label.points), np.nan)
    left, top, right, bottom = label.boxes.T
    areas = np.abs((right - left) * (bottom - top))
    return np.sqrt(np.where(areas > 0, areas, np.nan))


def _without_area(scene: Scene, unlabeled: np.ndarray) -> Scene:
    """Paint a `[rows, columns]` mask's area grey. No loss or method can then take the people in it for ground."""
    width, height = scene.pair.size
    covered = resize(255 * unlabeled.astype(np.uint8), width, height) > 127
    painted = scene.pair.mapped(lambda image: np.where(covered[..., None], _GREY, image))
    columns, rows = scene.points.clip(0, (width - 1, height - 1)).astype(int).T
    visible = ~covered[rows, columns]
    return Scene(painted, scene.points[visible], scene.sizes[visible])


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
        self.streams = labeled, unlabeled
        self.schedule = schedule
        self.augment = augment
        self.cache = cache
        self.crop = crop
        self.seed = seed
        self.rank = replicas.rank()
        self.processes = replicas.count()
        self.hard_regions: list[Box | None] = []
        """If there are any, one for each labelled image: a part of it that is cropped more often."""
        self.teacher_maps: Sequence[TeacherMap] = ()
        """If there are any, one for each unlabelled image."""
        self.damaged: set[Sample] = set()
        """The unlabelled images that could not be read."""

    def prepare(self, method: "Method", features: FeatureCache, views: int | None) -> None:
        """Work that is done once, so that no step has to."""

    def labeled_pairs(self) -> Iterator[Pair]:
        """Whole and in order."""
        return (self.cache.load(sample).pair for sample in self.streams[0])

    def read_unlabeled(self, sample: Sample, keep: bool = True) -> Pair | None:
        """None for a damaged image, which is reported once. With `keep`, it may stay in memory."""
        if sample in self.damaged:
            return None
        try:
            read = self.cache.load if keep else self.cache.read
            return read(sample).pair
        except ImageError as error:
            self.damaged.add(sample)
            notify(f"Warning: skipping the unlabelled image {sample.id}. {error}")
            return None

    def __getitem__(self, number: int) -> Step | HeatcountError:
        try:
            return self._step(number)
        except HeatcountError as error:
            # Raised in a worker process, it would reach the user wrapped in a traceback.
            return HeatcountError(str(error))

    def _step(self, number: int) -> Step:
        draw = self.schedule.draw(number)
        slots = [(0, slot, index) for slot, index in enumerate(draw.labeled)]
        slots += [(1, slot, index) for slot, index in enumerate(draw.unlabeled)]
        # An epoch's last batch can be too short for every process to get a crop of its own.
        own = slots[self.rank :: self.processes] or [slots[self.rank % len(slots)]]
        labeled = [self._crop(number, stream, slot, index) for stream, slot, index in own if stream == 0]
        indices = []
        unlabeled = []
        for stream, slot, index in own:
            if stream == 1:
                indices.append(self._next_readable(index))
                unlabeled.append(self._crop(number, stream, slot, indices[-1]))
        labeled_batch = stack_labeled(labeled) if labeled else None
        unlabeled_batch = stack_images(unlabeled) if unlabeled else None
        taught = None
        if self.teacher_maps and unlabeled:
            taught = self._taught(indices, unlabeled)
        return Step(number, draw.epoch, labeled_batch, unlabeled_batch, taught=taught)

    def _next_readable(self, first: int) -> int:
        """A damaged unlabelled image gives its turn to the next one."""
        samples = self.streams[1]
        for index in itertools.chain(range(first, len(samples)), range(first)):
            if self._is_readable(samples[index]):
                return index
        raise HeatcountError(
            f"None of the unlabelled images can be read, such as {samples[0].frame_path}. Copy them again."
        )

    def _is_readable(self, sample: Sample) -> bool:
        return self.read_unlabeled(sample) is not None

    def _taught(self, indices: Sequence[int], crops: Sequence[Crop]) -> torch.Tensor:
        maps = [
            self.teacher_maps[index].in_crop(crop.transform, self.crop)
            for index, crop in zip(indices, crops, strict=True)
        ]
        return torch.from_numpy(np.stack(maps))

    def _crop(self, number: int, stream: int, slot: int, index: int) -> Crop:
        rng = np.random.default_rng([self.seed, stream, number, slot + 1])
        box = None
        if stream == 0 and self.hard_regions:
            box = self.hard_regions[index]
        if box and rng.random() >= _HARD_SHARE:
            box = None
        return self._crop_of(stream, index, box, rng)

    def _crop_of(self, stream: int, index: int, box: Box | None, rng: np.random.Generator) -> Crop:
        """From near `box`, if there is one."""
        scene = self.cache.load(self.streams[stream][index])
        if isinstance(self.augment, MosaicAugmentation):
            augment = self.augment.for_unlabeled() if stream == 1 else self.augment
            return augment(scene, self.crop, rng, lambda: self._any_labeled(rng), lambda: self._any_empty(rng))
        pair, points, _ = scene
        if stream == 1 and self.teacher_maps:
            # Only to place the crop: in sparse scenes most would otherwise show nobody.
            points = self.teacher_maps[index].peaks
        if box:
            surroundings = _widened(box, round(_HARD_SURROUNDINGS * self.crop), pair.size)
            pair, points = _cut(pair, points, surroundings)
        if isinstance(self.augment, RobustAugmentation):
            return self.augment(pair, points, self.crop, rng, lambda: self._any_labeled(rng)[:2])
        return self.augment(pair, points, self.crop, rng)

    def _any_labeled(self, rng: np.random.Generator) -> Scene:
        return self.cache.load(self.streams[0][int(rng.integers(len(self.streams[0])))])

    def _any_empty(self, rng: np.random.Generator) -> Scene | None:
        if not self._empty_samples:
            return None
        return self.cache.load(self._empty_samples[int(rng.integers(len(self._empty_samples)))])

    @cached_property
    def _empty_samples(self) -> list[Sample]:
        return [sample for sample in dict.fromkeys(self.streams[0]) if not len(sample.points())]


def _widened(box: Box, least: int, size: tuple[int, int]) -> Box:
    """About the same centre, and inside the image."""
    corner = np.array(box[:2])
    sides = np.array(box[2:])
    wider = np.minimum(np.maximum(sides, least), size)
    left, top = (corner - (wider - sides) // 2).clip(0, size - wider).tolist()
    return left, top, int(wider[0]), int(wider[1])


def _cut(pair: Pair, points: np.ndarray, box: Box) -> tuple[Pair, np.ndarray]:
    points = points - box[:2]
    inside = ((points >= 0) & (points < box[2:])).all(axis=1)
    return pair.mapped(lambda image: cut_window(image, *box)), points[inside]
