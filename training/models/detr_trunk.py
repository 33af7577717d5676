"""The ResNet-50 inside DETR, which learnt from all of COCO's people, with its norms folded into the convolutions."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_weights
from torchvision.models.resnet import Bottleneck, ResNet

from heatcount.errors import HeatcountError
from heatcount.training.data.feature_cache import FeatureCache
from heatcount.training.models.backbones import BackboneWeights
from heatcount.training.models.blocks import ceil_div
from heatcount.training.models.frozen import is_being_recorded
from heatcount.training.models.frozen_weights import weights_hash

DETR = "facebook/detr-resnet-50"
MEAN = 114 / 255
DEVIATION = 0.226
"""One whole grey level and one deviation for every channel: an INT8 graph then holds its input without rounding."""
STRIDES = (8, 16, 32)
CHANNELS = (512, 1024, 2048)

Levels = list[Tensor]
"""`[batch, channels, rows, columns]` at each of the `STRIDES`."""

# Half a grey level above black, once normalised.
_NOT_BLACK = (0.5 / 255 - MEAN) / DEVIATION
_HUB_FILE = "model.safetensors"
_PREFIX = "model.backbone.conv_encoder.model."
_IMAGENET_MEAN = (0.485, 0.456, 0.406)
_IMAGENET_DEVIATION = (0.229, 0.224, 0.225)
_NORM_EPSILON = 1e-5


class Trunk(ResNet):
    """Two images normalised by `MEAN` and `DEVIATION` in; their joint features at strides 8, 16 and 32 out.

    The same weights read either image. A pair's features are joined by their maximum at stride 8.
    """

    channels = CHANNELS
    # Its features have a root mean square of 0.1 to 0.25.
    feature_gain = 3.0

    def __init__(self, name: str, weights: BackboneWeights) -> None:
        super().__init__(Bottleneck, [3, 4, 6, 3], norm_layer=nn.Identity)
        del self.fc
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d):
                layer.bias = nn.Parameter(torch.zeros(layer.out_channels))
        if weights is False:
            _keep_random_sums_small(self)
        else:
            _load(self, name, weights if isinstance(weights, Path) else _downloaded(name))
        # The first stages would cost a third of a step.
        for stage in (self.conv1, self.layer1):
            stage.requires_grad_(False)
        self._cache: FeatureCache | None = None
        self._weights_hash = ""

    def pretrained_parameters(self) -> Iterator[nn.Parameter]:
        return self.parameters()

    def forward(self, rgb: Tensor, thermal: Tensor) -> Levels:
        """`rgb` may also be features as `store` keeps them, `[batch, channels, rows, columns]`."""
        if rgb.shape[1] != 3:
            return _unpacked(rgb)
        if self._cache is None:
            return self._compute(rgb, thermal)
        stored = torch.stack([torch.from_numpy(np.load(self.store(*pair))) for pair in zip(rgb, thermal, strict=True)])
        levels = _unpacked(stored.to(rgb.device, torch.float32).permute(0, 3, 1, 2))
        height, width = rgb.shape[2:]
        return [
            level[..., : ceil_div(height, stride), : ceil_div(width, stride)]
            for level, stride in zip(levels, STRIDES, strict=True)
        ]

    def use_cache(self, cache: FeatureCache) -> None:
        """Only while the trunk does not learn."""
        self._cache = cache
        self._weights_hash = weights_hash(self)

    def store(self, rgb: Tensor, thermal: Tensor) -> Path:
        """The file in the cache with the features of two `[3, height, width]` images, computed if they are new."""
        assert self._cache is not None

        def compute(both: Tensor) -> Tensor:
            return _packed(self._compute(both[:, :3], both[:, 3:]))

        return self._cache.file_for(torch.cat([rgb, thermal]), compute, self._weights_hash)

    def _compute(self, rgb: Tensor, thermal: Tensor) -> Levels:
        features_8 = joined_features(rgb, thermal, self._up_to_stride_8)
        features_16 = self.layer3(features_8)
        return [features_8, features_16, self.layer4(features_16)]

    def _up_to_stride_8(self, images: Tensor) -> Tensor:
        stem = self.maxpool(self.conv1(images).relu())
        return self.layer2(self.layer1(stem))


def joined_features(rgb: Tensor, thermal: Tensor, features_of: Callable[[Tensor], Tensor]) -> Tensor:
    """The maximum of each pair's two images' features.

    A black image is an absent one, and its partner stands in for it. `thermal` may also be a batch of no images.
    That is how an exported graph is spared the second pass.
    """
    batch = rgb.shape[0]
    images = torch.cat([rgb, thermal])
    own = torch.arange(images.shape[0], device=images.device)
    partner = torch.cat([own[-batch:], own[: thermal.shape[0]]])
    is_present = images.amax((1, 2, 3)) > _NOT_BLACK
    sources = torch.where(is_present, own, partner)
    if not is_being_recorded(images):
        needed, sources = sources.unique(return_inverse=True)
        images = images[needed].contiguous(memory_format=torch.channels_last)
    each = features_of(images)
    return torch.maximum(each[sources[:batch]], each[sources[-batch:]])


def _packed(levels: Levels) -> Tensor:
    """All levels on the coarsest one's grid, so that one crop cuts them all alike."""
    rows, columns = levels[-1].shape[2:]
    parts = []
    for level, stride in zip(levels, STRIDES, strict=True):
        factor = STRIDES[-1] // stride
        padding = (0, factor * columns - level.shape[3], 0, factor * rows - level.shape[2])
        parts.append(functional.pixel_unshuffle(functional.pad(level, padding), factor))
    return torch.cat(parts, dim=1)


def _unpacked(packed: Tensor) -> Levels:
    factors = [STRIDES[-1] // stride for stride in STRIDES]
    widths = [channels * factor**2 for channels, factor in zip(CHANNELS, factors, strict=True)]
    parts = packed.split(widths, dim=1)
    return [functional.pixel_shuffle(part, factor) for part, factor in zip(parts, factors, strict=True)]


def _load(trunk: Trunk, name: str, file: Path) -> None:
    try:
        stored = {key.removeprefix(_PREFIX): value.float() for key, value in load_file(file).items()}
        for path, layer in trunk.named_modules():
            if isinstance(layer, nn.Conv2d):
                layer.weight, layer.bias = _folded(stored, path)
    except (OSError, SafetensorError, KeyError) as error:
        raise HeatcountError(f"{file} does not hold the weights of {name}. Give its {_HUB_FILE}.") from error
    _fold_normalization(trunk.conv1)


def _downloaded(name: str) -> Path:
    try:
        return Path(hf_hub_download(name, _HUB_FILE))
    except Exception as error:  # The hub's client and its HTTP library each fail in their own way.
        raise HeatcountError(
            f"The weights of {name} could not be downloaded. Give its {_HUB_FILE} with --backbone-weights FILE."
        ) from error


def _folded(stored: dict[str, Tensor], path: str) -> tuple[nn.Parameter, nn.Parameter]:
    """The weight and bias of the convolution at `path` together with the norm after it."""
    norm = path.replace("conv", "bn").replace("downsample.0", "downsample.1")
    mean, variance, gain, offset = (
        stored[f"{norm}.{each}"] for each in ("running_mean", "running_var", "weight", "bias")
    )
    weight, bias = fuse_conv_bn_weights(stored[f"{path}.weight"], None, mean, variance, _NORM_EPSILON, gain, offset)
    return nn.Parameter(weight.detach()), nn.Parameter(bias.detach())


@torch.no_grad()
def _fold_normalization(first: nn.Conv2d) -> None:
    """DETR's own inputs have ImageNet's mean and deviation for each channel."""
    assert first.bias is not None
    mean = torch.tensor(_IMAGENET_MEAN).view(1, 3, 1, 1)
    deviation = torch.tensor(_IMAGENET_DEVIATION).view(1, 3, 1, 1)
    first.bias += (first.weight * (MEAN - mean) / deviation).sum((1, 2, 3))
    first.weight *= DEVIATION / deviation


@torch.no_grad()
def _keep_random_sums_small(trunk: Trunk) -> None:
    """Without norms, each of sixteen random branches would multiply the features' size."""
    for block in trunk.modules():
        if isinstance(block, Bottleneck):
            block.conv3.weight *= 0.2
