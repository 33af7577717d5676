"""YOLO11n's network with random weights, to time the detector that users would otherwise pick.

Its layers have the published shapes: 2.6 M parameters. Decoding boxes and suppressing duplicates are left out.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

CLASSES = 80
BOX_BINS = 64


def conv(inputs: int, outputs: int, kernel: int = 1, stride: int = 1, groups: int = 1) -> nn.Conv2d:
    """With its batch norm folded in, as it is deployed."""
    return nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups)


def conv_silu(inputs: int, outputs: int, kernel: int = 1, stride: int = 1, groups: int = 1) -> nn.Sequential:
    layer = conv(inputs, outputs, kernel, stride, groups)
    # With PyTorch's smaller default the signal dies out, and an exporter may fold what is constant.
    nn.init.kaiming_normal_(layer.weight)
    return nn.Sequential(layer, nn.SiLU())


class Residual(nn.Sequential):
    def forward(self, features: Tensor) -> Tensor:
        return features + super().forward(features)


def bottleneck(channels: int, hidden: int) -> Residual:
    return Residual(conv_silu(channels, hidden, 3), conv_silu(hidden, channels, 3))


class TwoPaths(nn.Module):
    """`C3k`: half the channels pass through two bottlenecks."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        half = channels // 2
        self.long = nn.Sequential(conv_silu(channels, half), bottleneck(half, half), bottleneck(half, half))
        self.short = conv_silu(channels, half)
        self.merge = conv_silu(channels, channels)

    def forward(self, features: Tensor) -> Tensor:
        return self.merge(torch.cat([self.long(features), self.short(features)], 1))


class SplitBlock(nn.Module):
    """`C3k2`: two halves, and a refined copy of the second."""

    def __init__(self, inputs: int, hidden: int, outputs: int, deep: bool = False) -> None:
        super().__init__()
        self.split = conv_silu(inputs, 2 * hidden)
        self.refine = TwoPaths(hidden) if deep else bottleneck(hidden, hidden // 2)
        self.merge = conv_silu(3 * hidden, outputs)

    def forward(self, features: Tensor) -> Tensor:
        first, second = self.split(features).chunk(2, 1)
        return self.merge(torch.cat([first, second, self.refine(second)], 1))


class Pooling(nn.Module):
    """`SPPF`: maxima over three window sizes."""

    def __init__(self) -> None:
        super().__init__()
        self.narrow = conv_silu(256, 128)
        self.merge = conv_silu(512, 256)

    def forward(self, features: Tensor) -> Tensor:
        levels = [self.narrow(features)]
        for _ in range(3):
            levels.append(functional.max_pool2d(levels[-1], 5, 1, 2))
        return self.merge(torch.cat(levels, 1))


class Attention(nn.Module):
    """`C2PSA`: half the channels pass through one transformer block of two heads."""

    def __init__(self) -> None:
        super().__init__()
        self.split = conv_silu(256, 256)
        self.query_key_value = conv(128, 256)
        self.position = conv(128, 128, 3, groups=128)
        self.project = conv(128, 128)
        self.feed_forward = Residual(conv_silu(128, 256), conv(256, 128))
        self.merge = conv_silu(256, 256)

    def forward(self, features: Tensor) -> Tensor:
        kept, attending = self.split(features).chunk(2, 1)
        heads = self.query_key_value(attending).flatten(2).unflatten(1, (2, 128))
        query, key, value = heads.split([32, 32, 64], 2)
        weights = (query.mT @ key / 32**0.5).softmax(3)
        gathered = (value @ weights.mT).reshape(attending.shape)
        attended = attending + self.project(gathered + self.position(value.reshape(attending.shape)))
        return self.merge(torch.cat([kept, self.feed_forward(attended)], 1))


class Head(nn.Module):
    """Box bins and class scores for each cell of one level."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.boxes = nn.Sequential(conv_silu(channels, 64, 3), conv_silu(64, 64, 3), conv(64, BOX_BINS))
        self.classes = nn.Sequential(
            conv_silu(channels, channels, 3, groups=channels),
            conv_silu(channels, 80),
            conv_silu(80, 80, 3, groups=80),
            conv_silu(80, 80),
            conv(80, CLASSES),
        )

    def forward(self, features: Tensor) -> Tensor:
        return torch.cat([self.boxes(features), self.classes(features)], 1).flatten(2)


class Yolo11n(nn.Module):
    """`[batch, 3, height, width]` in, `[batch, 144, cells]` out. Each part is named after its stride."""

    def __init__(self) -> None:
        super().__init__()
        self.to_8 = nn.Sequential(
            conv_silu(3, 16, 3, 2),
            conv_silu(16, 32, 3, 2),
            SplitBlock(32, 16, 64),
            conv_silu(64, 64, 3, 2),
            SplitBlock(64, 32, 128),
        )
        self.to_16 = nn.Sequential(conv_silu(128, 128, 3, 2), SplitBlock(128, 64, 128, deep=True))
        self.to_32 = nn.Sequential(
            conv_silu(128, 256, 3, 2), SplitBlock(256, 128, 256, deep=True), Pooling(), Attention()
        )
        self.up_to_16 = SplitBlock(384, 64, 128)
        self.up_to_8 = SplitBlock(256, 32, 64)
        self.halve_8 = conv_silu(64, 64, 3, 2)
        self.down_to_16 = SplitBlock(192, 64, 128)
        self.halve_16 = conv_silu(128, 128, 3, 2)
        self.down_to_32 = SplitBlock(384, 128, 256, deep=True)
        self.heads = nn.ModuleList(map(Head, (64, 128, 256)))

    def forward(self, images: Tensor) -> Tensor:
        fine = self.to_8(images)
        middle = self.to_16(fine)
        coarse = self.to_32(middle)
        middle = self.up_to_16(torch.cat([functional.interpolate(coarse, scale_factor=2), middle], 1))
        fine = self.up_to_8(torch.cat([functional.interpolate(middle, scale_factor=2), fine], 1))
        middle = self.down_to_16(torch.cat([self.halve_8(fine), middle], 1))
        coarse = self.down_to_32(torch.cat([self.halve_16(middle), coarse], 1))
        return torch.cat([head(level) for head, level in zip(self.heads, (fine, middle, coarse), strict=True)], 2)
