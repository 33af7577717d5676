"""MISF-Net (Mu et al., IEEE TMM 2025): modality-invariant and -specific fusion for RGB-T crowd counting."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from heatcount.training.models.backbones import BackboneWeights
from heatcount.training.models.blocks import conv, conv_relu, enlarge_aligned, regression_head
from heatcount.training.models.network import Network, NetworkOptions
from heatcount.training.models.vgg import VggTrunk

_SIMILARITY_WEIGHT = 1e-4
_DIFFERENCE_WEIGHT = 0.5e-5
_LOG_GUARD = 1e-8


class MisfnetOptions(NetworkOptions):
    """The defaults follow the released code."""

    backbone: str = "vgg16_bn"
    decomposition_losses: bool = True
    """Add the network's own similarity, difference and reconstruction terms to the supervised loss."""
    non_negative: bool = False
    """End with an absolute value. The released network has no last activation, so its density can be negative."""


class Parts(NamedTuple):
    """One modality's features at one scale."""

    whole: Tensor
    invariant: Tensor
    specific: Tensor


class Decomposition(nn.Module):
    """Splits one scale's features into the `Parts` of each modality. Both share the layer for the invariant part."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.invariant = conv_relu(channels, channels, 3)
        self.rgb_specific = conv_relu(channels, channels, 3)
        self.thermal_specific = conv_relu(channels, channels, 3)

    def forward(self, rgb: Tensor, thermal: Tensor) -> tuple[Parts, Parts]:
        return (
            Parts(rgb, self.invariant(rgb), rgb + self.rgb_specific(rgb)),
            Parts(thermal, self.invariant(thermal), self.thermal_specific(thermal)),
        )


class InvariantFusion(nn.Module):
    """Three rounds in which each modality takes in the product of both. Every layer serves both."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.dilated = nn.ModuleList(
            conv_relu(channels, channels, 3, dilation=dilation, bias=False) for dilation in (1, 2, 4)
        )
        self.pointwise = conv(channels, channels, 1)
        self.refine = conv(channels, channels, 3)

    def forward(self, rgb: Tensor, thermal: Tensor) -> Tensor:
        rgb_views = self._views(rgb)
        thermal_views = self._views(thermal)
        rgb = rgb_views[0]
        thermal = thermal_views[0]
        # The released code's third round goes back to dilation 2, and never calls the layer it builds for 8.
        for view in (1, 2, 1):
            product = rgb * thermal
            rgb = product + rgb + rgb_views[view]
            thermal = product + thermal + thermal_views[view]
            rgb = rgb + self.refine(rgb)
            thermal = thermal + self.refine(thermal)
        return rgb + thermal + rgb_views[0] + thermal_views[0]

    def _views(self, features: Tensor) -> list[Tensor]:
        pointwise = self.pointwise(features)
        return [layer(features) + pointwise for layer in self.dilated]


class FineToCoarseDecoder(nn.Module):
    """The five fused scales to one map at stride 8."""

    def __init__(self, channels: Sequence[int]) -> None:
        super().__init__()
        inputs = [channels[0], *(2 * width for width in channels[1:-1])]
        self.steps = nn.ModuleList(
            nn.Sequential(nn.AvgPool2d(2), conv_relu(before, after, 3))
            for before, after in zip(inputs, channels[1:], strict=True)
        )
        self.deepest = conv_relu(2 * channels[-1], channels[-1], 3)

    def forward(self, fused: Sequence[Tensor]) -> Tensor:
        stacked = fused[0]
        decoded = []
        for step, coarser in zip(self.steps, fused[1:], strict=True):
            decoded.append(step(stacked))
            stacked = torch.cat([decoded[-1], coarser], 1)
        return decoded[-2] + enlarge_aligned(decoded[-1] + self.deepest(stacked), 2)


class Misfnet(Network):
    """Decomposes and fuses two VGG trunks' features at five scales, and decodes them to a density at stride 8."""

    Options = MisfnetOptions
    min_side = 32  # Batch normalisation needs more than one cell at stride 16.

    def __init__(self, options: MisfnetOptions, weights: BackboneWeights) -> None:
        super().__init__()
        self.options = options
        self.rgb_trunk = VggTrunk(options.backbone, weights)
        self.thermal_trunk = VggTrunk(options.backbone, weights)
        channels = self.rgb_trunk.channels
        # The thermal trunk's first layer does not start from ImageNet.
        self.thermal_trunk.set_submodule("stages.0.0", conv(3, channels[0], 3))
        self.decompositions = nn.ModuleList(Decomposition(width) for width in channels)
        self.fusions = nn.ModuleList(InvariantFusion(width) for width in channels)
        self.decoder = FineToCoarseDecoder(channels)
        self.head = regression_head(channels[-1])

    def forward(self, rgb: Tensor, thermal: Tensor) -> Tensor:
        return self._density(self._decompose(rgb, thermal))

    def forward_with_losses(self, rgb: Tensor, thermal: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
        scales = self._decompose(rgb, thermal)
        density = self._density(scales)
        if not self.options.decomposition_losses:
            return density, {}
        return density, decomposition_losses(scales)

    def _decompose(self, rgb: Tensor, thermal: Tensor) -> list[tuple[Parts, Parts]]:
        scales = zip(self.decompositions, self.rgb_trunk(rgb), self.thermal_trunk(thermal), strict=True)
        return [decompose(*features) for decompose, *features in scales]

    def _density(self, scales: Sequence[tuple[Parts, Parts]]) -> Tensor:
        fused = [
            rgb.specific + thermal.specific + fuse(rgb.invariant, thermal.invariant)
            for fuse, (rgb, thermal) in zip(self.fusions, scales, strict=True)
        ]
        _, deepest_thermal = scales[-1]
        fused[-1] = fused[-1] + deepest_thermal.whole
        density = self.head(self.decoder(fused))
        if self.options.non_negative:
            return density.abs()
        return density


def decomposition_losses(scales: Sequence[tuple[Parts, Parts]]) -> dict[str, Tensor]:
    """Weighted: invariant parts should agree, specific parts should differ, and the two should add up to the whole."""
    similarity = [_mean_square(rgb.invariant - thermal.invariant) for rgb, thermal in scales]
    difference = [_mean_square(rgb.specific - thermal.specific) for rgb, thermal in scales]
    reconstruction = [_mean_square(part.specific + part.invariant - part.whole) for scale in scales for part in scale]
    return {
        "similarity": _SIMILARITY_WEIGHT * torch.stack(similarity).sum(),
        "difference": -_DIFFERENCE_WEIGHT * (torch.stack(difference) + _LOG_GUARD).log10().sum(),
        "reconstruction": torch.stack(reconstruction).sum(),
    }


def _mean_square(errors: Tensor) -> Tensor:
    return errors.float().square().mean()
