"""The generator of BM (Meng et al., ECCV 2024): a U-Net that makes a third image, the broker, from a pair."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from heatcount.training.models.blocks import conv, conv_relu
from heatcount.training.models.bm_transformer import CrossTransformer
from heatcount.training.models.vgg import kaiming_init

_WIDTHS = (32, 64, 128, 256)


class BrokerGenerator(nn.Module):
    """Sides must be multiples of 8. The result has three channels and no fixed range."""

    def __init__(self) -> None:
        super().__init__()
        self.entry = _double_conv(3, 3)
        self.encoder = nn.ModuleList([_double_conv(6, _WIDTHS[0])])
        self.encoder.extend(nn.Sequential(nn.MaxPool2d(2), _double_conv(*widths)) for widths in pairwise(_WIDTHS))
        self.attention_stem = nn.Sequential(
            conv_relu(3, 64, 3),
            nn.MaxPool2d(2),
            conv_relu(64, 128, 3),
            nn.MaxPool2d(2),
            conv_relu(128, 256, 3),
            conv_relu(256, _WIDTHS[-1], 3),
            nn.MaxPool2d(2),
        )
        self.cross_attention = CrossTransformer(_WIDTHS[-1], heads=4)
        self.decoder = nn.ModuleList(_DecoderStage(*widths) for widths in pairwise(reversed(_WIDTHS)))
        self.output = conv(_WIDTHS[0], 3, 1)
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d):
                kaiming_init(layer)

    def forward(self, rgb: Tensor, thermal: Tensor) -> Tensor:
        features = torch.cat([self.entry(rgb), self.entry(thermal)], 1)
        skips = []
        for stage in self.encoder:
            features = stage(features)
            skips.append(features)
        attended = self.cross_attention(self.attention_stem(rgb), self.attention_stem(thermal))
        features = skips.pop() + attended
        for stage in self.decoder:
            features = stage(features, skips.pop())
        return self.output(features)


class _DecoderStage(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.enlarge = nn.Sequential(nn.Upsample(scale_factor=2), conv_relu(inputs, outputs, 3))
        self.merge = _double_conv(2 * outputs, outputs)

    def forward(self, features: Tensor, skip: Tensor) -> Tensor:
        return self.merge(torch.cat([skip, self.enlarge(features)], 1))


def _double_conv(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(conv_relu(inputs, outputs, 3), conv_relu(outputs, outputs, 3))
