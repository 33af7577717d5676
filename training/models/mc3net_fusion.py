"""The modules that join the three streams of MC³Net (Zhou et al., IEEE TITS 2023)."""

import torch
from torch import Tensor, nn

from heatcount.training.models.adaptive_pool import adaptive_max_pool
from heatcount.training.models.blocks import conv, conv_norm_relu, conv_relu, resize_aligned

_DILATIONS = (3, 5, 7, 9)
_PYRAMID_SIDES = (13, 9)


class DilationLadder(nn.Module):
    """Depthwise convolutions, each used once in a chain of rising dilation and once in a chain of falling dilation."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.rungs = nn.ModuleList(
            nn.Conv2d(width, width, 3, padding=dilation, dilation=dilation, groups=width, bias=False)
            for dilation in _DILATIONS
        )
        self.mix = nn.Sequential(
            conv_norm_relu(4 * width, 2 * width, 1, bias=True), conv_norm_relu(2 * width, width, 1, bias=True)
        )

    def forward(self, features: Tensor) -> Tensor:
        rising = self.rungs[0](features)
        falling = self.rungs[-1](rising)
        total = falling
        for step in range(1, len(self.rungs)):
            rising = self.rungs[step](features + rising)
            falling = self.rungs[-1 - step](rising + falling)
            total = total + falling
        # One copy and a narrower kernel could express the same, but would learn at another rate.
        return self.mix(torch.cat([total] * 4, 1))


class ProductFusion(nn.Module):
    """What the visible and thermal features have in common: their product, gated by channel and by position."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.project = conv(width, width, 1)
        self.smooth = conv_norm_relu(width, width, 3)
        self.channel_gate = nn.Sequential(conv_relu(width, width, 1, bias=False), conv(width, width, 1, bias=False))
        self.ladder = DilationLadder(width)
        self.merge = nn.Sequential(conv_norm_relu(2 * width, width, 3, bias=True), conv(width, width, 1))
        self.spatial_gate = conv(1, 1, 7, bias=False)

    def forward(self, visible: Tensor, thermal: Tensor) -> Tensor:
        product = self.smooth(2 * self.project(visible) * self.project(thermal))
        mean = product.mean((2, 3), keepdim=True)
        peak = product.amax((2, 3), keepdim=True)
        gated = product * (self.channel_gate(mean) + self.channel_gate(peak)).sigmoid()
        merged = self.merge(torch.cat([self.ladder(product), gated], 1))
        return merged * self.spatial_gate(merged.amax(1, keepdim=True)).sigmoid()


class MaxPyramid(nn.Module):
    """Adds context from two fixed grids, which are finer than the map itself when that is small."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.branches = nn.ModuleList(conv_relu(width, width, 1, bias=False) for _ in _PYRAMID_SIDES)
        self.merge = conv_norm_relu(3 * width, width, 1, bias=True)

    def forward(self, features: Tensor) -> Tensor:
        contexts = [
            resize_aligned(branch(adaptive_max_pool(features, side)), features)
            for branch, side in zip(self.branches, _PYRAMID_SIDES, strict=True)
        ]
        return self.merge(torch.cat([*contexts, features], 1))


class DifferenceGate(nn.Module):
    """Updates the joint stream by how it differs from the fused features. One convolution, `mix`, has three uses."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.joint_pyramid = MaxPyramid(width)
        self.fused_pyramid = MaxPyramid(width)
        self.mix = conv(width, width, 1)

    def forward(self, joint: Tensor, fused: Tensor) -> tuple[Tensor, Tensor]:
        """The new joint features, and the guide for `ReverseAttention`."""
        context = self.joint_pyramid(joint)
        difference = context - self.fused_pyramid(fused)
        gated = difference * self.mix(difference).sigmoid()
        return joint + self.mix(context + gated), self.mix(gated)


class ReverseAttention(nn.Module):
    """Adds one map, made from where the guide is low, to every channel."""

    def __init__(self, width: int) -> None:
        super().__init__()
        layers = (conv_norm_relu(width, width, 3, bias=True) for _ in range(3))
        self.offset = nn.Sequential(*layers, nn.Dropout(0.5), conv(width, 1, 3))

    def forward(self, features: Tensor, guide: Tensor) -> Tensor:
        return features + self.offset((-guide).sigmoid() * features)
