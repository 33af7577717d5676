"""A vision transformer that learns, as the trunk of `base`. It is slow to count with, and serves as a teacher."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from heatcount.training.models.backbones import BackboneWeights, create_backbone
from heatcount.training.models.blocks import ceil_div, conv
from heatcount.training.models.detr_trunk import STRIDES, Levels, joined_features

# In the frame's pixels. Attention stays within a window, so that a frame is read as a training crop was.
_WINDOW = 288
# Along a window. A token then covers 10 pixels, which tells the heads in a crowd apart.
_TOKENS = 29
_DEPTH_SHARES = (1 / 3, 2 / 3, 1)
_CHANNELS = 256


class TransformerTrunk(nn.Module):
    """Takes and gives what `Trunk` does. A pair's features are joined by their maximum, after the transformer."""

    channels = (_CHANNELS,) * len(STRIDES)
    feature_gain = 1.0

    def __init__(self, name: str, weights: BackboneWeights) -> None:
        super().__init__()
        transformer: Any = create_backbone(name, weights)
        self.input_side: int = _TOKENS * transformer.patch_embed.patch_size[0]
        transformer.set_input_size(img_size=(self.input_side, self.input_side))
        self.transformer = transformer
        self.taken_blocks = [round(share * len(transformer.blocks)) - 1 for share in _DEPTH_SHARES]
        self.narrow = conv(len(self.taken_blocks) * transformer.embed_dim, _CHANNELS, 1)

    def pretrained_parameters(self) -> Iterator[nn.Parameter]:
        return self.transformer.parameters()

    def forward(self, rgb: Tensor, thermal: Tensor) -> Levels:
        finest = joined_features(rgb, thermal, self._features)
        return [functional.avg_pool2d(finest, stride // STRIDES[0], ceil_mode=True) for stride in STRIDES]

    def _features(self, images: Tensor) -> Tensor:
        """At the finest stride."""
        batch, _, height, width = images.shape
        down = ceil_div(height, _WINDOW)
        across = ceil_div(width, _WINDOW)
        padded = functional.pad(images, (0, across * _WINDOW - width, 0, down * _WINDOW - height))
        windows = padded.reshape(batch, 3, down, _WINDOW, across, _WINDOW).permute(0, 2, 4, 1, 3, 5).flatten(0, 2)
        enlarged = functional.interpolate(windows, self.input_side, mode="bilinear")
        levels = self.transformer.forward_intermediates(enlarged, self.taken_blocks, norm=True, intermediates_only=True)

        cells = _WINDOW // STRIDES[0]
        features = functional.interpolate(self.narrow(torch.cat(levels, dim=1)), cells, mode="bilinear")
        features = features.reshape(batch, down, across, _CHANNELS, cells, cells).permute(0, 3, 1, 4, 2, 5)
        whole = features.reshape(batch, _CHANNELS, down * cells, across * cells)
        return whole.narrow(2, 0, ceil_div(height, STRIDES[0])).narrow(3, 0, ceil_div(width, STRIDES[0]))
