"""Algorithm 2 of the RGB-T benchmark: an RGB counter's encoder for each image, and a gated sum of their maps."""

import copy
from typing import Any

import torch
from torch import Tensor, nn

from heatcount.errors import HeatcountError
from heatcount.inference.metadata import Normalization
from heatcount.training.models.backbones import BackboneWeights, create_backbone
from heatcount.training.models.feature_encoder import WIDTH, FeatureEncoder
from heatcount.training.models.frozen import is_freezable
from heatcount.training.models.fusion import GatedFusion, encode_batch
from heatcount.training.models.network import NetworkOptions
from heatcount.training.models.vgg import VggTrunk

_MEAN = (0.485, 0.456, 0.406)
_STD = (0.229, 0.224, 0.225)
IMAGENET_NORMALIZATION = Normalization(rgb_mean=_MEAN, rgb_std=_STD, thermal_mean=_MEAN, thermal_std=_STD)


class GatedOptions(NetworkOptions):
    """Of every network that is an RGB counter behind a `GatedEncoder`."""

    shared_encoder: bool = False
    """The paper has an encoder for each image. Its released code has one for both."""
    visible_only: bool = False
    """The original network, for data with no thermal images: one encoder and no fusion."""


class GatedEncoder(nn.Module):
    """Two images in, one map of `channels` at `stride` (8 or 16) out."""

    def __init__(self, backbone: str, weights: BackboneWeights, stride: int, options: GatedOptions) -> None:
        super().__init__()
        cut_trunk = _cut_vgg if backbone.startswith("vgg") else _cut_timm
        self.rgb, self.channels = cut_trunk(backbone, weights, stride)
        self.thermal: nn.Module | None = None
        if not (options.shared_encoder or options.visible_only):
            self.thermal = copy.deepcopy(self.rgb)
        self.fusion = None if options.visible_only else GatedFusion(self.channels)

    def forward(self, rgb: Tensor, thermal: Tensor) -> Tensor:
        if self.fusion is None:
            return _last_map(self.rgb, rgb)
        if self.thermal is not None:
            return self.fusion(_last_map(self.rgb, rgb), _last_map(self.thermal, thermal))
        # One batch, so that normalisation layers see in training the mixture that their running statistics hold.
        both = self.rgb(torch.cat([rgb, thermal]))[-1]
        return self.fusion(both[: rgb.shape[0]], both[rgb.shape[0] :])


def create_gated_encoder(
    backbone: str, weights: BackboneWeights, stride: int, options: GatedOptions
) -> GatedEncoder | FeatureEncoder:
    """A DINO transformer is frozen and gets `large`'s encoder, so that the network trains on cached features."""
    if not (is_freezable(backbone) and "dino" in backbone):
        return GatedEncoder(backbone, weights, stride, options)
    if options.visible_only:
        raise HeatcountError(f"On {backbone} an absent thermal image costs nothing. Leave out visible_only.")
    return FeatureEncoder(backbone, weights, WIDTH, stride)


def _last_map(trunk: nn.Module, images: Tensor) -> Tensor:
    return encode_batch(lambda batch: trunk(batch)[-1], images)


def _cut_vgg(name: str, weights: BackboneWeights, stride: int) -> tuple[nn.Module, int]:
    trunk = VggTrunk(name, weights)
    # The stages have strides 1, 2, 4 and so on.
    stages = stride.bit_length()
    del trunk.stages[stages:]
    return trunk, trunk.channels[stages - 1]


def _cut_timm(name: str, weights: BackboneWeights, stride: int) -> tuple[nn.Module, int]:
    """A ResNet keeps its third stage also at stride 8, where that stage does not shrink the map."""
    try:
        with torch.device("meta"):
            outline: Any = create_backbone(name, False, features_only=True)
        is_resnet = hasattr(outline, "layer3")
        native_stride = 16 if is_resnet else stride
        level = outline.feature_info.reduction().index(native_stride)
        trunk: Any = create_backbone(name, weights, features_only=True, out_indices=[level])
        if is_resnet and stride == 8:
            for layer in trunk.layer3[0].modules():
                if isinstance(layer, nn.Conv2d):
                    layer.stride = (1, 1)
        channels = trunk.feature_info.channels()[-1]
        with torch.no_grad():
            shape = trunk.eval()(torch.zeros(1, 3, 3 * stride, 5 * stride))[-1].shape
        if shape != (1, channels, 3, 5):
            raise ValueError(f"its map has the shape {tuple(shape)}")
    except (RuntimeError, AssertionError, TypeError, ValueError) as error:
        raise HeatcountError(
            f"The backbone {name} gives no map at stride {stride} for images of any size ({error}). "
            "Choose a convolutional one, such as resnet18."
        ) from error
    return trunk.train(), channels
