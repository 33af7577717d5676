"""IADM: Liu et al., "Cross-Modal Collaborative Representation Learning and a Large-Scale RGBT Benchmark for Crowd
Counting", CVPR 2021. A visible, a thermal and a shared VGG stream exchange information after every stage.
"""

from copy import deepcopy
from typing import Literal

import torch
from torch import Tensor, nn

from heatcount.errors import HeatcountError
from heatcount.training.models.backbones import BackboneWeights
from heatcount.training.models.blocks import conv, conv_relu, enlarge_aligned, regression_head
from heatcount.training.models.network import Network, NetworkOptions
from heatcount.training.models.vgg import VggTrunk, kaiming_init

_WIDTHS = {"benchmark": 1.0, "original": 0.6}


class IadmOptions(NetworkOptions):
    """The defaults are the RGB-T benchmark's network."""

    backbone: str = "vgg19"
    widths: Literal["benchmark", "original"] = "benchmark"
    """`original` is the 2021 network: 0.6 of VGG's channels, and so trained from scratch."""


class Context(nn.Module):
    """Mixes a map with its maxima over squares of 2 and of 4 cells."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.mix = conv_relu(3 * channels, channels, 1)

    def forward(self, features: Tensor) -> Tensor:
        pyramid = [features]
        for window in (2, 4):
            maxima = nn.functional.max_pool2d(features, window)
            pyramid.append(resize_nearest(maxima, features))
        return self.mix(torch.cat(pyramid, 1))


def resize_nearest(features: Tensor, like: Tensor) -> Tensor:
    """In whole numbers: at some ratios, such as 28 to 114, ONNX Runtime's resize rounds to another cell."""
    for axis in (3, 2):
        cells = torch.arange(like.shape[axis], device=features.device)
        features = features.index_select(axis, cells * features.shape[axis] // like.shape[axis])
    return features


class Gate(nn.Module):
    """Passes the part of a difference between two streams that it finds useful."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.logit = conv(channels, channels, 1)

    def forward(self, difference: Tensor) -> Tensor:
        return difference * self.logit(difference).sigmoid()


class Exchange(nn.Module):
    """Gathers both modalities into the shared stream, then hands the result back to them.

    The `first` one starts the shared stream. After the `last` only that stream is read, so it hands nothing back.
    """

    def __init__(self, channels: int, first: bool, last: bool) -> None:
        super().__init__()
        self.rgb_context = Context(channels)
        self.thermal_context = Context(channels)
        self.shared_context = None if first else Context(channels)
        self.from_rgb = Gate(channels)
        self.from_thermal = Gate(channels)
        self.last = last
        if not last:
            self.gathered_context = Context(channels)
            self.to_rgb = Gate(channels)
            self.to_thermal = Gate(channels)

    def forward(self, rgb: Tensor, thermal: Tensor, shared: Tensor | None = None) -> tuple[Tensor, Tensor, Tensor]:
        rgb_context = self.rgb_context(rgb)
        thermal_context = self.thermal_context(thermal)
        if self.shared_context is None:
            gathered = self.from_rgb(rgb_context) + self.from_thermal(thermal_context)
        else:
            known = self.shared_context(shared)
            gathered = shared + self.from_rgb(rgb_context - known) + self.from_thermal(thermal_context - known)
        if not self.last:
            known = self.gathered_context(gathered)
            rgb = rgb + self.to_rgb(known - rgb_context)
            thermal = thermal + self.to_thermal(known - thermal_context)
        return rgb, thermal, gathered


class Iadm(Network):
    """A regression head on the shared stream's last features, upsampled to stride 8."""

    Options = IadmOptions
    min_side = 64  # The deepest exchange pools 4×4 cells of 16 pixels.

    def __init__(self, options: IadmOptions, weights: BackboneWeights) -> None:
        super().__init__()
        if weights and options.widths == "original":
            raise HeatcountError(
                "iadm's original widths are narrower than VGG, so no pretrained weights fit them. Start at random "
                "with --no-pretrained and without --backbone-weights, or use --set arch_options.widths=benchmark."
            )
        width = _WIDTHS[options.widths]
        trunk = VggTrunk(options.backbone, weights, width=width)
        if weights:
            thermal = deepcopy(trunk)
            shared = deepcopy(trunk)
        else:
            thermal = VggTrunk(options.backbone, False, width=width)
            shared = VggTrunk(options.backbone, False, width=width)
        self.rgb_stages = trunk.stages
        self.thermal_stages = thermal.stages
        self.shared_stages = shared.stages[1:]
        self.exchanges = nn.ModuleList(
            Exchange(channels, first=stage == 0, last=stage == 4) for stage, channels in enumerate(trunk.channels)
        )
        self.head = regression_head(trunk.channels[-1], hidden=int(256 * width))
        if options.widths == "original":
            for layer in (*self.exchanges.modules(), *self.head.modules()):
                if isinstance(layer, nn.Conv2d):
                    kaiming_init(layer)

    def forward(self, rgb: Tensor, thermal: Tensor) -> Tensor:
        streams = [rgb, thermal]
        for stage, exchange in enumerate(self.exchanges):
            layers = [self.rgb_stages[stage], self.thermal_stages[stage]]
            if stage > 0:
                layers.append(self.shared_stages[stage - 1])
            streams = [layer(stream) for layer, stream in zip(layers, streams, strict=True)]
            if stage < 4:
                streams = [nn.functional.max_pool2d(stream, 2) for stream in streams]
            streams = exchange(*streams)
        return self.head(enlarge_aligned(streams[-1], 2)).abs()
