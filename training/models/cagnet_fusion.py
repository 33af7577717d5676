"""Where the two modalities meet in CAGNet (Yang et al., Expert Systems with Applications 2024)."""

import torch
from torch import Tensor, nn

from heatcount.training.models.blocks import conv

_SPANS = (3, 5, 7)
_GATE_REDUCTION = 16


class Enhancement(nn.Module):
    """Channel and spatial attention, in which a channel counts by its share of the batch norm's scales."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.norm = nn.BatchNorm2d(channels)
        self.spatial = conv(1, 1, 7, bias=False)

    def forward(self, features: Tensor) -> Tensor:
        scales = self.norm.weight.detach().abs()
        weighted = self.norm(features) * (scales / scales.sum())[:, None, None]
        gated = features * weighted.sigmoid()
        spatial_gate = self.spatial(weighted.amax(1, keepdim=True)).sigmoid()
        return gated * spatial_gate


class Fusion(nn.Module):
    """The paper's CAFM: dilated views of both modalities and their sum, each multiplied by a common context."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        stacked = 3 * channels
        self.contexts = nn.ModuleList([_depthwise(stacked, (1, 1)), *(_separable(stacked, span) for span in _SPANS)])
        self.views = nn.ModuleList([_depthwise(stacked, (1, 1)), *(_separable(stacked, 3, span) for span in _SPANS)])
        self.merge = conv(len(self.views) * stacked, stacked, 1, bias=False)
        self.gate = nn.Sequential(
            nn.Linear(stacked, stacked // _GATE_REDUCTION, bias=False),
            nn.ReLU(inplace=True),
            nn.Linear(stacked // _GATE_REDUCTION, 1, bias=False),
            nn.Sigmoid(),
        )
        self.narrow = conv(stacked, channels, 1, bias=False)
        self.spatial = conv(2, 1, 7, bias=False)

    def forward(self, rgb: Tensor, thermal: Tensor) -> Tensor:
        stacked = torch.cat([rgb, thermal, rgb + thermal], 1)
        context = self.contexts[0](stacked)
        for layer in self.contexts[1:]:
            context = context + layer(stacked)
        views = [(view(stacked) * context).relu() for view in self.views]
        merged = self.merge(torch.cat(views, 1))
        # One number for each sample. The released code lays them along the width, which only works for a batch of 1.
        gate = self.gate(stacked.amax((2, 3)))[:, :, None, None]
        fused = self.narrow((gate * merged).relu())
        summary = torch.cat([fused.mean(1, keepdim=True), fused.amax(1, keepdim=True)], 1)
        return fused * self.spatial(summary).sigmoid()


def _depthwise(channels: int, kernel: tuple[int, int], dilation: int = 1) -> nn.Conv2d:
    rows, columns = kernel
    padding = (dilation * (rows // 2), dilation * (columns // 2))
    return nn.Conv2d(channels, channels, kernel, 1, padding, dilation, groups=channels, bias=False)


def _separable(channels: int, kernel: int, dilation: int = 1) -> nn.Sequential:
    return nn.Sequential(_depthwise(channels, (1, kernel), dilation), _depthwise(channels, (kernel, 1), dilation))
