"""DEFNet: Zhou et al., "Dual-Branch Enhanced Feature Fusion Network for RGB-T Crowd Counting", IEEE TITS 2022.

Two VGG trunks are fused at four scales into a top-down decoder, whose five scales are gathered at full resolution.
"""

from typing import Literal

import torch
from torch import Tensor, nn

from heatcount.training.models.backbones import BackboneWeights
from heatcount.training.models.blocks import conv, conv_norm_relu, conv_relu, one_channel_norm_relu, softplus_output
from heatcount.training.models.defnet_fusion import DenseFusion, DilatedModulation
from heatcount.training.models.network import Network, NetworkOptions
from heatcount.training.models.vgg import VggTrunk

# Like every list of scales in this file, these run from coarse to fine.
_STRIDES = (16, 8, 4, 2, 1)
_WIDE = 64
_NARROW = 32
_LATERAL_WIDTHS = (_WIDE, _WIDE, _WIDE, _WIDE, _NARROW)
_DECODED_WIDTHS = (_WIDE, _WIDE, _WIDE, _NARROW, _NARROW)
# About a dozen people in a 640×480 frame.
_INITIAL_LOGIT = -7.4


class DefnetOptions(NetworkOptions):
    """The defaults follow the released code."""

    backbone: str = "vgg16_bn"
    output: Literal["batch-norm", "softplus"] = "batch-norm"
    """The released last batch norm and ReLU start at hundreds of people a crop; our `softplus` starts almost empty."""


class TopDown(nn.Module):
    """Decodes the visible trunk's features. The thermal image enters only through the fused feature of each step."""

    def __init__(self, channels: list[int]) -> None:
        super().__init__()
        self.laterals = nn.ModuleList(conv(*widths, 1) for widths in zip(channels, _LATERAL_WIDTHS, strict=True))
        self.smooth = nn.ModuleList(
            conv_norm_relu(*widths, 3) for widths in zip(_LATERAL_WIDTHS, _DECODED_WIDTHS, strict=True)
        )
        self.fusions = nn.ModuleList(map(DenseFusion, channels[:-1], _DECODED_WIDTHS))
        self.modulations = nn.ModuleList(map(DilatedModulation, _DECODED_WIDTHS[:-1]))

    def forward(self, rgb: list[Tensor], thermal: list[Tensor]) -> list[Tensor]:
        decoded = [self.smooth[0](self.laterals[0](rgb[0]))]
        for scale, (fuse, modulate) in enumerate(zip(self.fusions, self.modulations, strict=True)):
            modulated = modulate(decoded[-1], fuse(rgb[scale], thermal[scale]))
            upsampled = nn.functional.interpolate(modulated, scale_factor=2, mode="bilinear")
            finer = scale + 1
            decoded.append(self.smooth[finer](self.laterals[finer](rgb[finer]) + upsampled))
        return decoded


class Aggregation(nn.Module):
    """The paper's FDM. Only `start` and `exits` belong to one scale; the rest share weights and running statistics."""

    def __init__(self) -> None:
        super().__init__()
        self.from_wide = conv_norm_relu(_WIDE, _NARROW, 1)
        self.from_narrow = conv_norm_relu(_NARROW, _NARROW, 1)
        self.start = conv_norm_relu(_NARROW, _NARROW, 3)
        self.enlarge = nn.Sequential(nn.Upsample(scale_factor=2), conv_relu(_NARROW, _NARROW, 1))
        self.merge = conv_norm_relu(2 * _NARROW, _NARROW, 3)
        self.exits = nn.ModuleList(_exit(stride) for stride in _STRIDES)

    def forward(self, decoded: list[Tensor]) -> Tensor:
        merged = [self.start(self.from_wide(decoded[0]))]
        for features, width in zip(decoded[1:], _DECODED_WIDTHS[1:], strict=True):
            project = self.from_wide if width == _WIDE else self.from_narrow
            merged.append(self.merge(torch.cat([project(features), self.enlarge(merged[-1])], 1)))
        return torch.cat([exit_layer(features) for exit_layer, features in zip(self.exits, merged, strict=True)], 1)


def _exit(stride: int) -> nn.Sequential:
    """Brings one scale's features from `stride` to full resolution."""
    upsample = nn.Upsample(scale_factor=stride) if stride > 1 else nn.Identity()
    return nn.Sequential(upsample, conv_norm_relu(_NARROW, _NARROW, 1, bias=True))


class Defnet(Network):
    """Decodes to full resolution, then strides down to a density at stride 4."""

    Options = DefnetOptions
    stride = 4

    def __init__(self, options: DefnetOptions, weights: BackboneWeights) -> None:
        super().__init__()
        self.rgb_trunk = VggTrunk(options.backbone, weights)
        self.thermal_trunk = VggTrunk(options.backbone, weights)
        # As released, the filters that read the thermal image start afresh, though the batch norm after them does not.
        first_conv = next(layer for layer in self.thermal_trunk.modules() if isinstance(layer, nn.Conv2d))
        first_conv.reset_parameters()
        self.top_down = TopDown(self.rgb_trunk.channels[::-1])
        self.aggregation = Aggregation()
        self.head = nn.Sequential(
            conv_norm_relu(len(_STRIDES) * _NARROW, 64, 3, stride=2, bias=True),
            conv_norm_relu(64, 32, 3, stride=2, bias=True),
            conv_norm_relu(32, 16, 1, bias=True),
        )
        if options.output == "batch-norm":
            self.head.append(one_channel_norm_relu(16, 1))
        else:
            self.head.append(softplus_output(16, _INITIAL_LOGIT))

    def forward(self, rgb: Tensor, thermal: Tensor) -> Tensor:
        decoded = self.top_down(self.rgb_trunk(rgb)[::-1], self.thermal_trunk(thermal)[::-1])
        return self.head(self.aggregation(decoded))
