"""How CGFNet (Wang et al., IEEE TCSVT 2021) lets one feature map guide another, or itself."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from heatcount.training.models.blocks import conv
from heatcount.training.models.dual_decoder import ChannelAttention, biased_conv_norm_relu

_EXPORTED_SLICES = 8


def attend(queries: Tensor, keys: Tensor, values: Tensor, slices: int = 1) -> Tensor:
    """Unscaled attention over the positions of three maps, as `[batch, positions, channels]`.

    ONNX has no fused kernel, so an exported graph bounds its memory by taking the queries in `slices`.
    """
    queries = queries.flatten(2)
    keys = keys.flatten(2)
    values = values.flatten(2)
    if not torch.compiler.is_exporting():
        # The fused kernels, which never hold the whole matrix, need an axis of heads and adjacent channels.
        heads = [features.mT.contiguous()[:, None] for features in (queries, keys, values)]
        return nn.functional.scaled_dot_product_attention(heads[0], heads[1], heads[2], scale=1.0)[:, 0]
    queries = queries.mT
    values = values.mT
    bounds = [index * queries.shape[1] // slices for index in range(slices + 1)]
    attended = []
    for start, stop in pairwise(bounds):
        scores = queries[:, start:stop] @ keys
        attended.append(scores.softmax(2) @ values)
    return torch.cat(attended, 1)


class SelfAttention(nn.Module):
    """Residual attention between the positions of one map. Its gain starts at zero, so it starts as the identity."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.query = biased_conv_norm_relu(channels, channels // 4, 1)
        self.key = biased_conv_norm_relu(channels, channels // 4, 1)
        self.value = biased_conv_norm_relu(channels, channels, 1)
        self.gain = nn.Parameter(torch.zeros(1))

    def forward(self, features: Tensor) -> Tensor:
        attended = attend(self.query(features), self.key(features), self.value(features))
        return features + self.gain * attended.mT.reshape(features.shape)


class CrossAttention(nn.Module):
    """`scrambled` reads the positions-by-channels result as a map without transposing it, as the released code does."""

    def __init__(self, channels: int, scrambled: bool) -> None:
        super().__init__()
        self.scrambled = scrambled
        self.query = biased_conv_norm_relu(channels, channels // 2, 1)
        self.key = biased_conv_norm_relu(channels, channels // 2, 1)
        self.value = biased_conv_norm_relu(channels, channels // 2, 1)
        self.expand = biased_conv_norm_relu(channels // 2, channels, 1)
        self.gain = nn.Parameter(torch.zeros(1))

    def forward(self, primary: Tensor, secondary: Tensor) -> Tensor:
        queries = self.query(primary)
        attended = attend(queries, self.key(secondary), self.value(secondary), _EXPORTED_SLICES)
        if not self.scrambled:
            attended = attended.mT
        return primary + self.gain * self.expand(attended.reshape(queries.shape))


class CrossGate(nn.Module):
    """Guidance for the finest level, where attention would cost too much. It doubles the channels."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.attention = ChannelAttention(channels)
        self.gate = conv(channels, channels, 3)

    def forward(self, primary: Tensor, secondary: Tensor) -> Tensor:
        primary = self.attention(primary)
        secondary = self.attention(secondary)
        return torch.cat([primary * (1 + self.gate(secondary).sigmoid()), secondary], 1)
