"""The pyramid form of `lite`: a whole mobile backbone, whose deepest layers tell people from other things."""

import copy

import torch
from torch import Tensor, nn
from torch.nn import functional

from heatcount.errors import HeatcountError
from heatcount.training.models.backbones import BackboneWeights, create_backbone
from heatcount.training.models.blocks import ceil_div, conv, conv_norm_relu
from heatcount.training.models.frozen import apply_to_present, runs_eagerly_on_cpu
from heatcount.training.models.lite_encoders import chain_layers

_STRIDES = (8, 16, 32)
_PROBE_SIDE = 64
# Every n-th pixel is enough to tell a picture from an absent one.
_PRESENCE_STEP = 8


class Pyramid(nn.Module):
    """Two normalised `[batch, 3, height, width]` images in, `[batch, channels, ⌈height/8⌉, ⌈width/8⌉]` out.

    Each image has its own layers down to stride 8. An absent one adds exactly nothing, so a runtime can skip them.
    """

    def __init__(self, backbone: str, weights: BackboneWeights, channels: int, black: float) -> None:
        """`black` is the normalised value of an absent image's pixels."""
        super().__init__()
        (stem, self.to_middle, self.to_coarse), (fine, middle, coarse) = _cut_backbone(backbone, weights)
        self.rgb_stem = stem
        self.thermal_stem = copy.deepcopy(stem)
        self.stem_channels = fine
        self.black = black
        self.rgb_mix = conv(fine, fine, 1)
        self.thermal_mix = conv(fine, fine, 1, bias=False)
        self.mixed = conv(fine, fine, 1)
        # The backbone's later layers first get just what they were trained on.
        nn.init.zeros_(self.mixed.weight)
        nn.init.zeros_(self.get_parameter("mixed.bias"))
        self.coarse = conv_norm_relu(coarse, channels, 3)
        self.middle = conv_norm_relu(middle, channels, 1)
        self.middle_merge = conv_norm_relu(channels, channels, 3)
        self.fine = conv_norm_relu(fine, channels, 3)
        self.fine_merge = conv_norm_relu(channels, channels, 3)

    def forward(self, rgb: Tensor, thermal: Tensor) -> Tensor:
        fine = self._fuse(rgb, thermal)
        middle = self.to_middle(fine)
        coarse = self.to_coarse(middle)
        merged = self.middle_merge(_add_upsampled(self.middle(middle), self.coarse(coarse)))
        return self.fine_merge(_add_upsampled(self.fine(fine), merged))

    def _fuse(self, rgb: Tensor, thermal: Tensor) -> Tensor:
        """The mean of the present images' features, and a learnt correction from both."""
        has_rgb = self._is_present(rgb)
        has_thermal = self._is_present(thermal)
        share = 1 - 0.5 * (has_rgb & has_thermal).float()[:, None, None, None]
        rgb_features = self._encode(self.rgb_stem, rgb, has_rgb, share)
        thermal_features = self._encode(self.thermal_stem, thermal, has_thermal, share)
        interaction = functional.relu(self.rgb_mix(rgb_features) + self.thermal_mix(thermal_features))
        return rgb_features + thermal_features + self.mixed(interaction)

    def _encode(self, stem: nn.Module, images: Tensor, present: Tensor, share: Tensor) -> Tensor:
        shape = (self.stem_channels, ceil_div(images.shape[2], 8), ceil_div(images.shape[3], 8))
        if not runs_eagerly_on_cpu(images):
            # One product over the features, where there would be two.
            features = stem(images)
            return features * (share * present[:, None, None, None]).to(features.dtype)
        features = apply_to_present(stem, images, shape, present)
        return features * share.to(features.dtype)

    def _is_present(self, images: Tensor) -> Tensor:
        # Half a grey level above black.
        threshold = self.black * (1 - 0.5 / 114)
        return images[:, :, ::_PRESENCE_STEP, ::_PRESENCE_STEP].amax((1, 2, 3)) > threshold


class _Depthwise(nn.Conv2d):
    """On a CPU, most depthwise convolutions train ten times slower in bfloat16 than in float32."""

    def forward(self, features: Tensor) -> Tensor:
        if not (features.is_cpu and torch.is_autocast_enabled("cpu")):
            return super().forward(features)
        with torch.autocast("cpu", enabled=False):
            return super().forward(features.float()).to(features.dtype)


def _add_upsampled(finer: Tensor, coarser: Tensor) -> Tensor:
    doubled = functional.interpolate(coarser, scale_factor=2)
    return finer + doubled.narrow(2, 0, finer.shape[2]).narrow(3, 0, finer.shape[3])


@torch.no_grad()
def _cut_backbone(name: str, weights: BackboneWeights) -> tuple[list[nn.Sequential], list[int]]:
    """The layers that lead to strides 8, 16 and 32, and their channels. A classifier's last widening is left out."""
    backbone = create_backbone(name, weights, features_only=True).eval()
    for module in backbone.modules():
        if type(module) is nn.Conv2d and module.groups > 1:
            module.__class__ = _Depthwise
    layers = list(chain_layers(backbone))
    features = torch.zeros(1, 3, _PROBE_SIDE, _PROBE_SIDE)
    ends: dict[int, int] = {}
    channels: dict[int, int] = {}
    try:
        for end, layer in enumerate(layers, 1):
            features = layer(features)
            stride = _PROBE_SIDE // features.shape[2]
            if stride == _STRIDES[-1] and features.shape[1] > channels.get(stride, features.shape[1]):
                break
            ends[stride] = end
            channels[stride] = features.shape[1]
        cuts = [0, *(ends[stride] for stride in _STRIDES)]
    except (RuntimeError, TypeError, IndexError, KeyError) as error:
        raise HeatcountError(
            f"{name} is no plain chain of convolutions. Use one like mobilenetv4_conv_small."
        ) from error
    parts = [nn.Sequential(*layers[cuts[level] : cuts[level + 1]]).train() for level in range(len(_STRIDES))]
    return parts, [channels[stride] for stride in _STRIDES]
