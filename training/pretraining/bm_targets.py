"""What the generator of BM (Meng et al., ECCV 2024) imitates: fused images from a folder, or a simple fusion."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from heatcount.console import tracked
from heatcount.data import Sample
from heatcount.data.folders import files_by_stem
from heatcount.errors import HeatcountError
from heatcount.imaging.pair import Pair
from heatcount.imaging.pixels import Image, resize
from heatcount.training.augment.pixels import luma, three_channels
from heatcount.training.data.loading import SampleCache

_NAME_ENDINGS = ("_f", "_rgb", "_fused")
_DDFM_MULTIPLE = 32


class _FusedImage(NamedTuple):
    source: Sample
    """The file as a sample of its own, so that it shares the cache."""
    coverage: tuple[float, float]
    """The shares of the pair's width and height that it shows, from the top left."""


class FusionExamples:
    """For each sample, its RGB image, thermal image and grey target, all of one size. Checks `folder` at once."""

    def __init__(self, samples: Sequence[Sample], folder: Path | None, cache: SampleCache) -> None:
        self.samples = [sample.without_label() for sample in samples]
        self.cache = cache
        self.fused = list[_FusedImage]()
        if folder is not None:
            matches = list(zip(samples, _find_fused(samples, folder), strict=True))
            self.fused = [_measured(sample, path) for sample, path in tracked(matches, "Checking fused images")]

    def __getitem__(self, index: int) -> list[Image]:
        pair = self.cache.load(self.samples[index]).pair
        if not self.fused:
            return [*pair.filled(), simple_fusion(pair)]
        source, coverage = self.fused[index]
        width = max(1, round(pair.size[0] * coverage[0]))
        height = max(1, round(pair.size[1] * coverage[1]))
        fused = self.cache.load(source).pair
        target = three_channels(luma(resize(fused.frame, width, height)))
        return [image[:height, :width] for image in (*pair.filled(), target)]

    def files(self) -> list[Path]:
        """Every image that the examples are read from, fused ones included."""
        samples = [*self.samples, *(fused.source for fused in self.fused)]
        return [path for sample in samples for path in (sample.rgb, sample.thermal) if path]


def simple_fusion(pair: Pair) -> Image:
    """The mean of the greyscale images that are present, stretched to 0…255 as DDFM's results are."""
    grey = np.mean([luma(image) for image in (pair.rgb, pair.thermal) if image is not None], axis=0, dtype=np.float32)
    if spread := np.ptp(grey):
        grey = (grey - grey.min()) * (255 / spread)
    return three_channels(np.rint(grey).astype(np.uint8))


def _find_fused(samples: Sequence[Sample], folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise HeatcountError(f"{folder} is not a folder. Set `fused` in pretrain_options to a folder of fused images.")
    owners: dict[str, Sample] = {}
    for sample in samples:
        if (other := owners.setdefault(sample.id, sample)) != sample:
            raise HeatcountError(
                f"{other.frame_path} and {sample.frame_path} both have the id '{sample.id}', "
                f"so {folder} cannot hold a fused image for each. Rename one."
            )
    found = defaultdict(list)
    for stem, path in files_by_stem(folder).items():
        sample_id = stem if stem in owners else _without_ending(stem)
        found[sample_id].append(path)
    if missing := [name for name in owners if name not in found]:
        others = f" or for {len(missing) - 1} more" if missing[1:] else ""
        raise HeatcountError(
            f"{folder} has no fused image for the sample '{missing[0]}'{others}. Every training image needs one, "
            f"labelled or not, named like {missing[0]}.png; _F, _RGB or _fused may follow the id."
        )
    for name, sample in owners.items():
        path, *rivals = found[name]
        if rivals:
            raise HeatcountError(f"{path} and {rivals[0]} could both be the fused image of '{name}'. Remove one.")
        if any(own and own.resolve() == path.resolve() for own in (sample.rgb, sample.thermal)):
            raise HeatcountError(f"{path} is a training image, not a fused one. Give `fused` a folder of its own.")
    return [found[sample.id][0] for sample in samples]


def _without_ending(stem: str) -> str:
    if stem.lower().endswith(_NAME_ENDINGS):
        return stem.rpartition("_")[0]
    return stem


def _measured(sample: Sample, path: Path) -> _FusedImage:
    """Decodes both, since a header shows neither damage nor the size after EXIF rotation."""
    source = Sample(sample.id, path, None)
    width, height = source.read().size
    full_width, full_height = sample.read().size
    if not (0 <= full_width - width < _DDFM_MULTIPLE and 0 <= full_height - height < _DDFM_MULTIPLE):
        raise HeatcountError(
            f"{path} is {width}×{height} pixels, and {sample.frame_path} is {full_width}×{full_height}. A fused image "
            f"must have its pair's size, or lack fewer than {_DDFM_MULTIPLE} pixels at the right and bottom."
        )
    return _FusedImage(source, (width / full_width, height / full_height))
