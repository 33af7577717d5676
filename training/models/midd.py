"""MIDD (Tu et al., "Multi-Interactive Dual-Decoder for RGB-Thermal Salient Object Detection", IEEE TIP 2021).

A saliency network. Counting with its main output is our adaptation, and its auxiliary outputs are left out.
"""

import torch
from torch import Tensor, nn

from heatcount.training.models.adaptive_pool import adaptive_max_pool
from heatcount.training.models.backbones import BackboneWeights
from heatcount.training.models.blocks import conv_relu, resize_aligned
from heatcount.training.models.dual_decoder import (
    BRANCH_CHANNELS,
    CONTEXT_CHANNELS,
    ChannelAttention,
    DecoderBlock,
    DensityHead,
    biased_conv_norm_relu,
    encoder,
    init_small_kernels,
)
from heatcount.training.models.network import Network, NetworkOptions

_PYRAMID_SIDES = (13, 9, 5, 1)
_PYRAMID_CHANNELS = 256


class MiddOptions(NetworkOptions):
    """`backbone` is one of the VGGs."""

    backbone: str = "vgg16"


class PyramidContext(nn.Module):
    """The global context: both trunks' deepest features, max-pooled over four grids and resized back."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.attention = ChannelAttention(2 * channels)
        self.reduce = biased_conv_norm_relu(2 * channels, _PYRAMID_CHANNELS, 3)
        self.branches = nn.ModuleList(
            conv_relu(_PYRAMID_CHANNELS, BRANCH_CHANNELS, 1, bias=False) for _ in _PYRAMID_SIDES
        )
        stacked = len(self.branches) * BRANCH_CHANNELS + _PYRAMID_CHANNELS
        self.merge = biased_conv_norm_relu(stacked, CONTEXT_CHANNELS, 1)

    def forward(self, rgb: Tensor, thermal: Tensor) -> Tensor:
        reduced = self.reduce(self.attention(torch.cat([rgb, thermal], 1)))
        pyramid = [
            resize_aligned(branch(adaptive_max_pool(reduced, side)), reduced)
            for side, branch in zip(_PYRAMID_SIDES, self.branches, strict=True)
        ]
        return self.merge(torch.cat([*pyramid, reduced], 1))


class Midd(Network):
    """A VGG trunk and a decoder for each image. The density, at stride 8, is read from both decoders' last features."""

    Options = MiddOptions
    min_side = 32  # Batch normalisation needs more than one cell at stride 16.

    def __init__(self, options: MiddOptions, weights: BackboneWeights) -> None:
        super().__init__()
        self.rgb_trunk = encoder(options.backbone, weights)
        self.thermal_trunk = encoder(options.backbone, weights)
        channels = self.rgb_trunk.channels
        self.context = PyramidContext(channels[4])
        self.rgb_decoder = _decoder(channels)
        self.thermal_decoder = _decoder(channels)
        self.head = nn.Sequential(ChannelAttention(2 * channels[1]), DensityHead(2 * channels[1]))
        init_small_kernels(self.context, self.rgb_decoder, self.thermal_decoder, self.head)

    def forward(self, rgb: Tensor, thermal: Tensor) -> Tensor:
        rgb_skips = self.rgb_trunk(rgb)[1:]
        thermal_skips = self.thermal_trunk(thermal)[1:]
        rgb = rgb_skips.pop()
        thermal = thermal_skips.pop()
        context = self.context(rgb, thermal)
        for_rgb = (context, thermal)
        for_thermal = (context, rgb)
        for rgb_block, thermal_block in zip(self.rgb_decoder, self.thermal_decoder, strict=True):
            resized = resize_aligned(context, rgb_skips[-1])
            rgb = rgb_block(for_rgb, resized, rgb_skips.pop())
            thermal = thermal_block(for_thermal, resized, thermal_skips.pop())
            for_rgb = (rgb, thermal)
            for_thermal = (thermal, rgb)
        return self.head(torch.cat([rgb, thermal], 1))


def _decoder(channels: list[int]) -> nn.ModuleList:
    return nn.ModuleList(
        DecoderBlock(ChannelAttention(channels[stage]), channels[stage], channels[stage + 1], channels[stage])
        for stage in (3, 2, 1)
    )
