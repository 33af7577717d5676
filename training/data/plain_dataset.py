"""Any data set that heatcount reads, for a training loop of one's own."""

import os
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset as TorchDataset

from heatcount.data import Dataset, Sample, open_dataset
from heatcount.errors import HeatcountError
from heatcount.imaging.pixels import Image, resize
from heatcount.splits import parse_ratio, split_by_ratio
from heatcount.training.augment import build_augmentation
from heatcount.training.data.batches import Target
from heatcount.training.losses.grid import spread_points
from heatcount.training.models.blocks import ceil_div


class CountingDataset(TorchDataset[dict[str, Any]]):
    """Its items are dictionaries that PyTorch's default `DataLoader` stacks:

    - `rgb`, `thermal`: float32 `[3, height, width]` from 0 to 1. An absent image is all zero.
    - `density`: `[1, ⌈height/stride⌉, ⌈width/stride⌉]`, a Gaussian of `sigma` pixels for each person.
    - `count`: the people, which is the density's sum.
    - `points`: `[most people in any image, 2]` x, y in pixels, filled up with NaN.
    - `id`: the sample's name.

    `labeled="10%"` takes the images that `heatcount split` labels. With `unlabeled=True` it takes the others instead,
    whose items have only `rgb`, `thermal` and `id`. Images of different sizes need `size` (width, height), to which
    they are resized, or `crop`, the side of a random crop by the augmentation `augment`.

    >>> item = CountingDataset("scenes", crop=128)[0]
    >>> tuple(item["rgb"].shape), tuple(item["density"].shape)
    ((3, 128, 128), (1, 16, 16))
    """

    def __init__(
        self,
        data: str | os.PathLike[str] | Dataset,
        split: str = "train",
        *,
        labeled: str | float = "100%",
        unlabeled: bool = False,
        crop: int | None = None,
        size: tuple[int, int] | None = None,
        augment: str = "robust",
        stride: int = 8,
        sigma: float = 4.0,
    ) -> None:
        if crop is not None and size is not None:
            raise HeatcountError("Both crop and size set the images' size. Give one of them.")
        lengths = [stride, *(size or ())]
        if crop is not None:
            lengths.append(crop)
        if min(lengths) < 1 or sigma <= 0:
            raise HeatcountError("crop, size, stride and sigma must be above zero.")
        dataset = data if isinstance(data, Dataset) else open_dataset(data)
        self.samples = _choose(dataset, split, labeled, unlabeled)
        self.crop = crop
        self.size = size
        self.stride = stride
        self.sigma = sigma
        self._augment = build_augmentation(augment, {})
        dataset.check_labels(self.samples)
        self._most_people = max(len(sample.known_points()) for sample in self.samples)

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, index: int) -> dict[str, Any]:
        sample = self.samples[index]
        rgb, thermal, points = self._view(sample)
        item: dict[str, Any] = {"id": sample.id, "rgb": _as_tensor(rgb), "thermal": _as_tensor(thermal)}
        if not sample.labeled:
            return item
        height, width = rgb.shape[:2]
        target = Target(torch.tensor(points, dtype=torch.float32), torch.ones(len(points)), min(height, width))
        cells = torch.Size([ceil_div(height, self.stride), ceil_div(width, self.stride)])
        item["density"] = spread_points([target], cells, self.stride, self.sigma)[0]
        item["count"] = torch.tensor(float(len(points)))
        item["points"] = torch.full((self._most_people, 2), torch.nan)
        item["points"][: len(points)] = target.points
        return item

    def _view(self, sample: Sample) -> tuple[Image, Image, np.ndarray]:
        pair = sample.read()
        points = sample.known_points()
        if self.crop:
            # From torch's generator, which `torch.manual_seed` sets and a `DataLoader` gives each worker anew.
            generator = np.random.default_rng(int(torch.randint(2**62, ())))
            crop = self._augment(pair, points, self.crop, generator)
            return crop.rgb, crop.thermal, crop.points
        rgb, thermal = pair.filled()
        if self.size:
            return resize(rgb, *self.size), resize(thermal, *self.size), points * np.divide(self.size, pair.size)
        return rgb, thermal, points


def _choose(dataset: Dataset, split: str, labeled: str | float, unlabeled: bool) -> list[Sample]:
    ratio = parse_ratio(labeled)
    if split == "train":
        divided = split_by_ratio(dataset, ratio)
        samples = divided.unlabeled if unlabeled else divided.labeled
    elif ratio == 1:
        samples = [sample for sample in dataset.split(split) if sample.labeled != unlabeled]
    else:
        raise HeatcountError(f"Only the train split has labels hidden, not {split}. Leave out labeled.")
    if not samples:
        kind = "unlabelled" if unlabeled else "labelled"
        raise HeatcountError(f"The {split} split of {dataset.source.path} has no {kind} images at labeled={labeled}.")
    return samples


def _as_tensor(image: Image) -> Tensor:
    return torch.from_numpy(image.transpose(2, 0, 1).astype(np.float32, order="C")) / 255
