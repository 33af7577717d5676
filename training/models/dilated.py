"""CSRNet's dilated layers, which IRAST, MTCP and two of GP's encoders share."""

from itertools import pairwise
from math import sqrt

from pydantic import Field
from torch import nn

from heatcount.training.models.blocks import conv, conv_norm_relu, conv_relu
from heatcount.training.models.gated_encoder import GatedOptions

FULL_WIDTH = 512


class DilatedOptions(GatedOptions):
    """Of IRAST and MTCP. The defaults are CSRNet's."""

    backbone: str = "vgg16"
    width: int = Field(FULL_WIDTH, ge=8, multiple_of=8)
    """Of the first dilated layers; the later ones scale with it."""
    batch_norm: bool = Field(False, exclude_if=lambda used: not used)
    """Ours, for short runs: without it signals fade through the dilated layers, and most of their units die."""


def dilated_layers(*widths: int, batch_norm: bool = False) -> nn.Sequential:
    """3×3 convolutions of dilation 2, each with a ReLU. The first of `widths` is the input's channels."""
    layer = conv_norm_relu if batch_norm else conv_relu
    return nn.Sequential(*(layer(inputs, outputs, 3, dilation=2) for inputs, outputs in pairwise(widths)))


def dilated_trunk(inputs: int, options: DilatedOptions) -> nn.Sequential:
    """CSRNet's first four dilated layers, which end at half of `options.width` channels."""
    width = options.width
    return dilated_layers(inputs, width, width, width, width // 2, batch_norm=options.batch_norm)


def dilated_head(options: DilatedOptions, outputs: int) -> nn.Sequential:
    """CSRNet's last two dilated layers, then a 1×1 convolution to `outputs` channels with no activation."""
    widths = [options.width // part for part in (2, 4, 8)]
    return nn.Sequential(dilated_layers(*widths, batch_norm=options.batch_norm), conv(widths[-1], outputs, 1))


def small_normal_init(*modules: nn.Module, width: int = FULL_WIDTH) -> None:
    """N(0, 0.01²) and zero biases. Narrower layers get larger weights, so that signals fade no faster."""
    for layer in nn.ModuleList(modules).modules():
        if isinstance(layer, nn.Conv2d) and layer.bias is not None:
            nn.init.normal_(layer.weight, std=0.01 * sqrt(FULL_WIDTH / width))
            nn.init.zeros_(layer.bias)
