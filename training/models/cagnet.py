"""CAGNet: Yang et al., Expert Systems with Applications 2024.

Two VGG trunks enhance each other between stages and are fused at four scales, which then guide a decoder.
"""

from functools import partial
from itertools import pairwise
from typing import Literal, cast

import torch
from torch import Tensor, nn

from heatcount.training.models.backbones import BackboneWeights
from heatcount.training.models.blocks import conv, conv_relu, enlarge_aligned, one_channel_norm_relu
from heatcount.training.models.cagnet_fusion import Enhancement, Fusion
from heatcount.training.models.network import Network, NetworkOptions
from heatcount.training.models.vgg import VggTrunk

# About a dozen people in a 640×480 frame.
_INITIAL_LOGIT = -6.0


class CagnetOptions(NetworkOptions):
    """The defaults follow the released code."""

    backbone: str = "vgg16"
    shared_trunk: bool = False
    """One VGG for both images. The released code has two, but the benchmark's parameter count fits one."""
    output: Literal["batch-norm", "softplus"] = "batch-norm"
    """The released batch norms and ReLUs start at hundreds of people a crop; our `softplus` starts almost empty."""


class Encoder(nn.Module):
    """Gives the fused features at strides 2, 4, 8 and 16."""

    def __init__(self, options: CagnetOptions, weights: BackboneWeights) -> None:
        super().__init__()
        trunk_count = 1 if options.shared_trunk else 2
        trunks = [VggTrunk(options.backbone, weights, partial(nn.AvgPool2d, 2)) for _ in range(trunk_count)]
        self.trunks = nn.ModuleList(trunks)
        self.enhancements = nn.ModuleList(map(Enhancement, trunks[0].channels))
        self.fusions = nn.ModuleList(map(Fusion, trunks[0].channels[1:]))

    def forward(self, rgb: Tensor, thermal: Tensor) -> list[Tensor]:
        rgb_trunk = cast(VggTrunk, self.trunks[0])
        thermal_trunk = cast(VggTrunk, self.trunks[-1])
        rgb = rgb_trunk.stages[0](rgb)
        thermal = thermal_trunk.stages[0](thermal)
        fused = []
        for stage, fuse in enumerate(self.fusions, 1):
            enhance = self.enhancements[stage - 1]
            common = enhance(rgb) + enhance(thermal)
            rgb = rgb_trunk.stages[stage](rgb_trunk.pool(rgb + common))
            thermal = thermal_trunk.stages[stage](thermal_trunk.pool(thermal + common))
            if stage == len(self.fusions):
                # Unlike the others, the last stage is enhanced before its fusion, and thermal gets nothing from RGB.
                from_rgb = self.enhancements[stage](rgb)
                from_thermal = self.enhancements[stage](thermal)
                rgb = rgb + from_rgb + from_thermal
                thermal = thermal + from_thermal
            fused.append(fuse(rgb, thermal))
        return fused


class GuidedStep(nn.Module):
    """Modulates the running feature by a guide, passes both through layers of these `widths`, and doubles the size."""

    def __init__(self, channels: int, *widths: int) -> None:
        super().__init__()
        self.modulated = conv_relu(channels, channels, 1, bias=False)
        self.tower = _tower(2 * channels, *widths)

    def forward(self, features: Tensor, guide: Tensor) -> Tensor:
        modulated = self.modulated(features + features * guide)
        return enlarge_aligned(self.tower(torch.cat([features, modulated], 1)), 2)


class Decoder(nn.Module):
    """The paper's ADFM: from the four fused features to one channel at full resolution."""

    def __init__(self) -> None:
        super().__init__()
        self.start = _tower(512, 512, 512)
        self.deepest = _projection(512, 512)
        self.guide8 = _tower(512 + 512, 512, 512)
        self.guide4 = _projection(512 + 512 + 256, 256)
        self.guide2 = _projection(512 + 512 + 256 + 128, 128)
        self.step8 = GuidedStep(512, 512, 512, 256)
        self.step4 = GuidedStep(256, 256, 256, 128)
        self.step2 = GuidedStep(128, 128, 64)
        self.out = conv(64, 1, 3)

    def forward(self, fused2: Tensor, fused4: Tensor, fused8: Tensor, fused16: Tensor) -> Tensor:
        features = enlarge_aligned(self.start(fused16), 2)
        deepest = self.deepest(enlarge_aligned(fused16, 2))
        features = self.step8(features, self.guide8(torch.cat([deepest, fused8], 1)))
        features = self.step4(features, self.guide4(_stack_at_finest(fused16, fused8, fused4)))
        features = self.step2(features, self.guide2(_stack_at_finest(fused16, fused8, fused4, fused2)))
        return self.out(features)


class Cagnet(Network):
    """Decodes to full resolution, then pools or strides down to a density at stride 8."""

    Options = CagnetOptions

    def __init__(self, options: CagnetOptions, weights: BackboneWeights) -> None:
        super().__init__()
        self.encoder = Encoder(options, weights)
        self.decoder = Decoder()
        if options.output == "batch-norm":
            self.head = nn.Sequential(*(one_channel_norm_relu(1, 3, stride=2) for _ in range(3)))
        else:
            self.head = nn.Sequential(nn.AvgPool2d(self.stride), nn.Softplus())
            assert self.decoder.out.bias is not None
            nn.init.constant_(self.decoder.out.bias, _INITIAL_LOGIT)

    def forward(self, rgb: Tensor, thermal: Tensor) -> Tensor:
        return self.head(self.decoder(*self.encoder(rgb, thermal)))


def _tower(*widths: int) -> nn.Sequential:
    return nn.Sequential(*(conv_relu(inputs, outputs, 3) for inputs, outputs in pairwise(widths)))


def _projection(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(conv_relu(inputs, outputs, 1), conv(outputs, outputs, 3))


def _stack_at_finest(*pyramid: Tensor) -> Tensor:
    """Each map of the pyramid has twice the size of the one before."""
    *coarser, finest = pyramid
    upsampled = [enlarge_aligned(features, 2 ** (len(coarser) - level)) for level, features in enumerate(coarser)]
    return torch.cat([*upsampled, finest], 1)
