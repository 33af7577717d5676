"""From a frozen backbone's features of two images to one narrow map. This is the part that trains."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from heatcount.training.models.backbones import BackboneWeights
from heatcount.training.models.blocks import ceil_div, conv
from heatcount.training.models.frozen import PATCH, FrozenBackbone, apply_to_present, is_present
from heatcount.training.models.subnormals import gelu

WIDTH = 64
BLOCK = 48
"""Pixels that hold a whole number of tokens, and of cells at strides 8 and 16."""

_TOKENS_IN_BLOCK = BLOCK // PATCH
# Finite, so that two absent images give no NaN.
_ABSENT_SCORE = -1e4


class FeatureEncoder(nn.Module):
    """Two images, or their cached features, in. `[batch, width, rows, columns]` at `stride` out, in whole blocks.

    Both images share their layers, so that what is learnt of crowds in visible light carries over to thermal.
    """

    def __init__(
        self, backbone: str, weights: BackboneWeights, width: int, stride: int, context_layers: int = 0
    ) -> None:
        super().__init__()
        self.backbone = FrozenBackbone(backbone, weights)
        self.channels = width
        self.cells_in_block = BLOCK // stride
        self.project = conv(self.backbone.channels, width, 1)
        self.modality_offsets = nn.Parameter(torch.zeros(2, width, 1, 1))
        self.local = conv(width, width, 3)
        self.gate = conv(2 * width, width, 1)
        self.context = conv(width, width, 3)
        self.wide_context = nn.ModuleList(conv(width, width, 3, dilation=2 << level) for level in range(context_layers))

    def forward(self, rgb: Tensor, thermal: Tensor) -> Tensor:
        rgb_map = self._encode(rgb, self.modality_offsets[0])
        thermal_map = self._encode(thermal, self.modality_offsets[1])
        # A weighted mean has the same scale with one image as with two.
        only_rgb = is_present(rgb).float() - is_present(thermal).float()
        thermal_score = self.gate(torch.cat([rgb_map, thermal_map], dim=1))
        thermal_share = (thermal_score + _ABSENT_SCORE * only_rgb[:, None, None, None]).sigmoid()
        fused = rgb_map + thermal_share * (thermal_map - rgb_map)
        for layer in (self.context, *self.wide_context):
            fused = fused + gelu(layer(fused))
        return self._resample(fused)

    def _encode(self, images: Tensor, offset: Tensor) -> Tensor:
        is_pixels = images.shape[1] == 3
        features = self.backbone(images) if is_pixels else images

        def narrow(present: Tensor) -> Tensor:
            projected = gelu(self.project(present) + offset)
            return projected + gelu(self.local(projected))

        return apply_to_present(narrow, features, (self.channels, *features.shape[2:]))

    def _resample(self, tokens: Tensor) -> Tensor:
        rows, columns = tokens.shape[2:]
        blocks_down = ceil_div(rows, _TOKENS_IN_BLOCK)
        blocks_across = ceil_div(columns, _TOKENS_IN_BLOCK)
        padding = (0, blocks_across * _TOKENS_IN_BLOCK - columns, 0, blocks_down * _TOKENS_IN_BLOCK - rows)
        size = (blocks_down * self.cells_in_block, blocks_across * self.cells_in_block)
        return functional.interpolate(functional.pad(tokens, padding), size, mode="bilinear")
