"""Batches for a network whose backbone does not learn: crops of cached features, in place of pixels."""

import math
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from heatcount.console import tracked
from heatcount.data import Sample
from heatcount.imaging.pair import Pair
from heatcount.training.augment.geometry import move_points, scaled_from
from heatcount.training.augment.robust import DAYLIGHT, RobustAugmentation
from heatcount.training.data.batches import Box, Crop
from heatcount.training.data.feature_cache import FeatureCache
from heatcount.training.data.loading import Steps
from heatcount.training.models.blocks import ceil_div
from heatcount.training.models.frozen import channel_factors
from heatcount.training.models.model import CountingModel
from heatcount.training.models.network import Network

if TYPE_CHECKING:
    from heatcount.training.methods.method import Method

# Few labelled images need several views each, or the head memorises them. Many are varied enough.
_VIEWS_IN_ALL = 80
_MOST_VIEWS = 6
# A stride, in pixels.
_COARSEST_HEAD = 16


@dataclass(frozen=True)
class CachedView:
    """One whole view of a sample: the files of its images' features, and where it lies."""

    rgb: Path | None
    thermal: Path | None
    size: tuple[int, int]
    points: np.ndarray
    """`[people, 2]` x, y in the view's pixels."""
    transform: np.ndarray
    """`[3, 3]`, from the frame to the view."""
    daylight: bool


def default_views(labeled_images: int) -> int:
    """For each of that many."""
    return min(max(_VIEWS_IN_ALL // max(labeled_images, 1), 1), _MOST_VIEWS)


class FeatureSteps(Steps):
    """Call `prepare` before taking a step. Files are kept in memory while the image cache has room."""

    augment: RobustAugmentation

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._views: dict[Sample, list[CachedView]] = {}
        self._in_memory: dict[Path, np.ndarray] = {}

    def prepare(self, method: "Method", features: FeatureCache, views: int | None) -> None:
        for network in method.modules():
            if isinstance(network, Network):
                network.use_feature_cache(features)
        self.cache_features(method.student, views)

    def _is_readable(self, sample: Sample) -> bool:
        return sample in self._views

    def cache_features(self, model: CountingModel, views: int | None) -> None:
        """`views` is for each labelled image. An unlabelled one gets a single view."""
        self._stride = model.network.feature_stride
        # A crop holds a whole number of the features' cells, and of any head's.
        block = math.lcm(self._stride, _COARSEST_HEAD)
        self.crop = block * ceil_div(self.crop, block)
        labeled, unlabeled = self.streams
        views = views or default_views(len(set(labeled)))
        wanted = dict.fromkeys(unlabeled, 1) | dict.fromkeys(labeled, views)
        for sample in tracked(list(wanted), "Computing features"):
            if sample.labeled:
                pair, points, _ = self.cache.read(sample)
            elif readable := self.read_unlabeled(sample, keep=False):
                pair = readable
                points = sample.known_points()
            else:
                continue
            numbers = range(wanted[sample])
            self._views[sample] = [self._cache_view(model, sample, pair, points, number) for number in numbers]

    def _cache_view(
        self, model: CountingModel, sample: Sample, pair: Pair, points: np.ndarray, number: int
    ) -> CachedView:
        # Not by the run's seed, so that runs share their features.
        rng = np.random.default_rng([zlib.crc32(sample.id.encode(errors="replace")), number])
        view, transform = self.augment.whole_view(pair, number, rng)
        device = model.normalize_rgb.mean.device
        images = (torch.tensor(image[None], device=device) for image in view.filled())
        rgb, thermal = model.network.store_features(*model.prepare(*images))
        if stored := rgb or thermal:
            self._channels = np.load(stored, mmap_mode="r").shape[2]
        points = move_points(points, transform).clip(0, np.array(view.size) - 1e-3)
        daylight = view.rgb is not None and bool(view.rgb[::8, ::8].mean() > DAYLIGHT)
        return CachedView(rgb, thermal, view.size, points, transform, daylight)

    def _crop_of(self, stream: int, index: int, box: Box | None, rng: np.random.Generator) -> Crop:
        views = self._views[self.streams[stream][index]]
        view = views[rng.integers(len(views))]
        side = self.crop // self._stride
        corner = self._place(view, side, box, rng)
        rgb_file, thermal_file = self._shown(view, rng)
        rgb = self._cut(rgb_file, corner, side)
        thermal = self._cut(thermal_file, corner, side)
        # Other methods make their own views of unlabelled crops, beside a clean one.
        if self.augment.lose_channels and (stream == 0 or self.teacher_maps):
            for window in (rgb, thermal):
                draws = torch.from_numpy(rng.random(self._channels))
                torch.from_numpy(window).mul_(channel_factors(draws, self.augment.lose_channels))
        to_crop = scaled_from(corner * self._stride, 1)
        points = move_points(view.points, to_crop)
        points = points[((points >= 0) & (points < self.crop)).all(axis=1)]
        return Crop(rgb, thermal, points, np.ones(len(points)), min(view.size), to_crop @ view.transform)

    def _place(self, view: CachedView, side: int, box: Box | None, rng: np.random.Generator) -> np.ndarray:
        """The crop's left and top, in tokens."""
        tokens = (ceil_div(view.size[0], self._stride), ceil_div(view.size[1], self._stride))
        if box is None:
            return self.augment.place_window(tokens, view.points / self._stride, side, rng).clip(0)
        spot = move_points(box[:2] + rng.random(2) * box[2:], view.transform) / self._stride
        return np.minimum(spot - side / 2, np.subtract(tokens, side)).clip(0).astype(int)

    def _shown(self, view: CachedView, rng: np.random.Generator) -> tuple[Path | None, Path | None]:
        """A pair sometimes loses an image, so that either works alone."""
        draw = rng.random()
        if view.rgb and view.thermal:
            if draw < self.augment.lose_rgb:
                return None, view.thermal
            if draw < self.augment.lose_rgb + self.augment.lose_thermal and view.daylight:
                return view.rgb, None
        return view.rgb, view.thermal

    def _cut(self, path: Path | None, corner: np.ndarray, side: int) -> np.ndarray:
        window = np.zeros((side, side, self._channels), np.float32)
        if path:
            left, top = corner
            part = self._open(path)[top : top + side, left : left + side]
            # PyTorch widens float16 many times faster than NumPy does.
            torch.from_numpy(window)[: part.shape[0], : part.shape[1]] = torch.from_numpy(np.array(part))
        return window

    def _open(self, path: Path) -> np.ndarray:
        if path in self._in_memory:
            return self._in_memory[path]
        features = np.load(path, mmap_mode="r")
        if features.nbytes <= self.cache.free_bytes:
            self.cache.free_bytes -= features.nbytes
            self._in_memory[path] = np.array(features)
        return features
