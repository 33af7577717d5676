"""The parts of MIDD (Tu et al., IEEE TIP 2021) that CGFNet also uses, and the head that makes counters of both."""

from functools import partial

import torch
from torch import Tensor, nn

from heatcount.training.models.backbones import BackboneWeights
from heatcount.training.models.blocks import conv, conv_norm_relu, conv_relu, resize_aligned
from heatcount.training.models.vgg import VggTrunk

CONTEXT_CHANNELS = 512
BRANCH_CHANNELS = 128

biased_conv_norm_relu = partial(conv_norm_relu, bias=True)


def encoder(backbone: str, weights: BackboneWeights) -> VggTrunk:
    """One modality's VGG trunk, with overlapping 3×3 max-pooling between its stages."""
    return VggTrunk(backbone, weights, pool=_overlapping_pool)


def _overlapping_pool() -> nn.Module:
    """Equal to a padding of 1 on even sides after a ReLU. For that, an exported graph would miscalculate the size."""
    return nn.Sequential(nn.ZeroPad2d((1, 0, 1, 0)), nn.MaxPool2d(3, stride=2))


def init_small_kernels(*modules: nn.Module) -> None:
    """Draw every convolution's weights from N(0, 0.01²). Biases stay as they are."""
    for module in modules:
        for layer in module.modules():
            if isinstance(layer, nn.Conv2d):
                nn.init.normal_(layer.weight, std=0.01)


class ChannelAttention(nn.Module):
    """Gates each channel by the scores that one perceptron gives to the channels' means and to their maxima."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.score = nn.Sequential(conv_relu(channels, channels // 2, 1), conv(channels // 2, channels, 1))

    def forward(self, features: Tensor) -> Tensor:
        average = features.mean((2, 3), keepdim=True)
        peak = features.amax((2, 3), keepdim=True)
        return features * (self.score(average) + self.score(peak)).sigmoid()


class DecoderBlock(nn.Module):
    """One modality's step to a finer level: two coarser features, the context, and what `skip` makes of `encoded`."""

    def __init__(self, skip: nn.Module, skip_channels: int, coarser_channels: int, outputs: int) -> None:
        super().__init__()
        self.skip = skip
        self.attention = ChannelAttention(2 * coarser_channels)
        self.from_coarser = biased_conv_norm_relu(2 * coarser_channels, BRANCH_CHANNELS, 3)
        self.from_skip = biased_conv_norm_relu(skip_channels, BRANCH_CHANNELS, 3)
        self.from_context = biased_conv_norm_relu(CONTEXT_CHANNELS, BRANCH_CHANNELS, 3)
        self.merge = biased_conv_norm_relu(BRANCH_CHANNELS, outputs, 3)

    def forward(self, coarser: tuple[Tensor, Tensor], context: Tensor, *encoded: Tensor) -> Tensor:
        """`context` has the size of `encoded` already, since both modalities' blocks take the same one."""
        upsampled = resize_aligned(self.attention(torch.cat(coarser, 1)), context)
        skipped = self.skip(*encoded)
        return self.merge(self.from_coarser(upsampled) + self.from_skip(skipped) + self.from_context(context))


class DensityHead(nn.Module):
    """The main saliency output, from stride 2, as a density at stride 8.

    Averaging rather than summing keeps a cell on the scale of the other counters, and so suits their learning rate.
    """

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.logits = conv(channels, 1, 1)

    def forward(self, features: Tensor) -> Tensor:
        return nn.functional.avg_pool2d(self.logits(features), 4).abs()
