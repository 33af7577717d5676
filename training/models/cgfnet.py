"""CGFNet (Wang et al., IEEE TCSVT 2021): cross-guided fusion for RGB-T salient object detection, built on MIDD.

A saliency network. Counting with its main output is our adaptation, and its auxiliary outputs are left out.
"""

import torch
from torch import Tensor, nn

from heatcount.training.models.backbones import BackboneWeights
from heatcount.training.models.blocks import conv, conv_relu, resize_aligned
from heatcount.training.models.cgfnet_attention import CrossAttention, CrossGate, SelfAttention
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


class CgfnetOptions(NetworkOptions):
    """The defaults follow the released code."""

    backbone: str = "vgg16"
    scrambled_attention: bool = True
    """The released code omits a transpose after cross-attention. False returns each result to its query's position."""


class PooledBatchNorm(nn.BatchNorm2d):
    """For 1×1 maps. A batch of one has no variance, so it takes the running statistics and leaves them as they are."""

    def forward(self, pooled: Tensor) -> Tensor:
        if self.training and len(pooled) == 1:
            return nn.functional.batch_norm(
                pooled, self.running_mean, self.running_var, self.weight, self.bias, eps=self.eps
            )
        return super().forward(pooled)


class DilatedContext(nn.Module):
    """The first context, from both trunks' deepest features: local, dilated and globally pooled branches."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.reduce = biased_conv_norm_relu(2 * channels, CONTEXT_CHANNELS, 3)
        self.local = biased_conv_norm_relu(CONTEXT_CHANNELS, BRANCH_CHANNELS, 3)
        self.dilated = nn.ModuleList(
            biased_conv_norm_relu(CONTEXT_CHANNELS, BRANCH_CHANNELS, 3, dilation=dilation) for dilation in (2, 4, 6)
        )
        self.attention = SelfAttention(BRANCH_CHANNELS)
        self.pooled = nn.Sequential(
            conv(CONTEXT_CHANNELS, BRANCH_CHANNELS, 1), PooledBatchNorm(BRANCH_CHANNELS), nn.ReLU(inplace=True)
        )
        self.merge = biased_conv_norm_relu(5 * BRANCH_CHANNELS, CONTEXT_CHANNELS, 1)

    def forward(self, rgb: Tensor, thermal: Tensor) -> Tensor:
        reduced = self.reduce(torch.cat([rgb, thermal], 1))
        local = self.local(reduced)
        dilated = [self.attention(branch(reduced)) for branch in self.dilated]
        pooled = self.pooled(reduced.mean((2, 3), keepdim=True)).expand_as(local)
        return self.merge(torch.cat([local, *dilated, pooled], 1))


class ContextRefresh(nn.Module):
    """A new context from both decoders' features, through an Inception block."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.attention = ChannelAttention(2 * channels)
        self.reduce = biased_conv_norm_relu(2 * channels, CONTEXT_CHANNELS, 3)
        self.branches = nn.ModuleList(
            [
                conv_relu(CONTEXT_CHANNELS, BRANCH_CHANNELS, 1),
                nn.Sequential(conv_relu(CONTEXT_CHANNELS, 256, 1), conv_relu(256, BRANCH_CHANNELS, 3)),
                nn.Sequential(conv_relu(CONTEXT_CHANNELS, 128, 1), conv_relu(128, BRANCH_CHANNELS, 5)),
                nn.Sequential(nn.MaxPool2d(3, stride=1, padding=1), conv_relu(CONTEXT_CHANNELS, BRANCH_CHANNELS, 1)),
            ]
        )

    def forward(self, rgb: Tensor, thermal: Tensor) -> Tensor:
        reduced = self.reduce(self.attention(torch.cat([rgb, thermal], 1)))
        return torch.cat([branch(reduced) for branch in self.branches], 1)


class Cgfnet(Network):
    """A VGG trunk and a decoder for each image. The density, at stride 8, is read from the context that they share."""

    Options = CgfnetOptions
    min_side = 32  # Batch normalisation needs more than one cell at stride 16.

    def __init__(self, options: CgfnetOptions, weights: BackboneWeights) -> None:
        super().__init__()
        self.rgb_trunk = encoder(options.backbone, weights)
        self.thermal_trunk = encoder(options.backbone, weights)
        channels = self.rgb_trunk.channels
        self.context = DilatedContext(channels[4])
        self.rgb_decoder = _decoder(channels, options.scrambled_attention)
        self.thermal_decoder = _decoder(channels, options.scrambled_attention)
        self.refreshes = nn.ModuleList(ContextRefresh(channels[stage]) for stage in (3, 2, 1))
        self.head = DensityHead(CONTEXT_CHANNELS)
        init_small_kernels(self.context, self.rgb_decoder, self.thermal_decoder, self.refreshes, self.head)

    def forward(self, rgb: Tensor, thermal: Tensor) -> Tensor:
        rgb_skips = self.rgb_trunk(rgb)[1:]
        thermal_skips = self.thermal_trunk(thermal)[1:]
        rgb = rgb_skips.pop()
        thermal = thermal_skips.pop()
        context = self.context(rgb, thermal)
        # At the first level only, the other modality comes first.
        for_rgb = (thermal, rgb)
        for_thermal = (rgb, thermal)
        levels = zip(self.rgb_decoder, self.thermal_decoder, self.refreshes, strict=True)
        for rgb_block, thermal_block, refresh in levels:
            encoded_rgb = rgb_skips.pop()
            encoded_thermal = thermal_skips.pop()
            context = resize_aligned(context, encoded_rgb)
            rgb = rgb_block(for_rgb, context, encoded_rgb, encoded_thermal)
            thermal = thermal_block(for_thermal, context, encoded_thermal, encoded_rgb)
            for_rgb = (rgb, thermal)
            for_thermal = (thermal, rgb)
            context = refresh(rgb, thermal)
        return self.head(context)


def _decoder(channels: list[int], scrambled: bool) -> nn.ModuleList:
    _, fine, middle, coarse, coarsest = channels
    return nn.ModuleList(
        [
            DecoderBlock(CrossAttention(coarse, scrambled), coarse, coarsest, coarse),
            DecoderBlock(CrossAttention(middle, scrambled), middle, coarse, middle),
            DecoderBlock(CrossGate(fine), 2 * fine, middle, fine),
        ]
    )
