"""The two fusion units of DEFNet (Zhou et al., IEEE TITS 2022), as its released code builds them."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from heatcount.training.models.blocks import conv, conv_norm_relu

_DENSE_LAYERS = 4
_DILATIONS = (1, 2, 4, 8)
_MODULATED_BRANCHES = 2


class DenseFusion(nn.Module):
    """The paper's IDEM: the sum of both modalities, refined by a dense block and narrowed to `width` channels."""

    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        self.mix = conv_norm_relu(channels, channels, 3)
        self.narrow = conv(channels, width, 1)
        self.dense = nn.ModuleList(conv_norm_relu((1 + index) * width, width, 3) for index in range(_DENSE_LAYERS))
        self.residual = conv_norm_relu(channels + width, channels, 3)
        self.out = conv_norm_relu(channels, width, 3)

    def forward(self, rgb: Tensor, thermal: Tensor) -> Tensor:
        mixed = self.mix(rgb + thermal)
        narrowed = self.narrow(mixed)
        grown: list[Tensor] = []
        for layer in self.dense:
            grown.append(layer(torch.cat([*grown, narrowed], 1)))
        return self.out(mixed + self.residual(torch.cat([mixed, grown[-1]], 1)))


class DilatedModulation(nn.Module):
    """The paper's EDFM: chained dilated views of the fused feature, set against the decoder's feature."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.entries = nn.ModuleList(conv_norm_relu(width, width, 1) for _ in _DILATIONS)
        self.dilated = nn.ModuleList(conv_norm_relu(width, width, 3, dilation=dilation) for dilation in _DILATIONS)
        self.links = nn.ModuleList(conv_norm_relu(width, width, 3) for _ in _DILATIONS[1:])
        self.exits = nn.ModuleList(conv_norm_relu(width, width, 1) for _ in _DILATIONS)
        self.merge = conv_norm_relu((2 * len(_DILATIONS) - 1) * width, width, 1)
        self.out = conv_norm_relu(width, width, 1)

    def forward(self, decoded: Tensor, fused: Tensor) -> Tensor:
        views = []
        link = None
        for branch, (entry, dilated, exit_layer) in enumerate(zip(self.entries, self.dilated, self.exits, strict=True)):
            entered = entry(fused)
            linked = entered if link is None else entered + link
            hidden = entered + dilated(linked)
            if branch < len(self.links):
                link = hidden * self.links[branch](hidden).sigmoid()
            view = exit_layer(hidden)
            if branch < _MODULATED_BRANCHES:
                view = view * decoded
            views.append(view)
        differences = [near - far for near, far in pairwise(views)]
        merged = self.merge(torch.cat(views + differences, 1))
        return self.out((merged - decoded).abs())
