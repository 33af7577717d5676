"""BM (Meng et al., "Multi-modal Crowd Counting via a Broker Modality", ECCV 2024).

A generated third image joins the pair, and one VGG-19 and one transformer read each of the three.
"""

from typing import Literal, NamedTuple

import torch
from torch import Tensor, nn

from heatcount.training.models.backbones import BackboneWeights
from heatcount.training.models.blocks import regression_head
from heatcount.training.models.bm_generator import BrokerGenerator
from heatcount.training.models.bm_transformer import SelfTransformer
from heatcount.training.models.network import Network, NetworkOptions
from heatcount.training.models.vgg import VggTrunk


class _Variant(NamedTuple):
    width: int
    heads: int
    upsampling: str
    stream_weight: float


_VARIANTS = {"benchmark": _Variant(512, 4, "bicubic", 1.0), "original": _Variant(768, 6, "nearest", 1 / 3)}


class BmOptions(NetworkOptions):
    """The defaults are the RGB-T benchmark's network."""

    backbone: str = "vgg19"
    variant: Literal["benchmark", "original"] = "benchmark"
    """The original has a wider transformer, averages the three streams, and upsamples by nearest neighbour."""


class Bm(Network):
    """A regression head on the summed features of the visible, thermal and broker images, at stride 8."""

    Options = BmOptions
    pretraining = "heatcount.training.pretraining.bm_generator:GeneratorDistillation"

    def __init__(self, options: BmOptions, weights: BackboneWeights) -> None:
        super().__init__()
        variant = _VARIANTS[options.variant]
        self.generator = BrokerGenerator()
        self.trunk = VggTrunk(options.backbone, weights)
        self.transformer = SelfTransformer(self.trunk.channels[-1], variant.width, variant.heads)
        self.stream_weight = variant.stream_weight
        self.enlarge = nn.Upsample(scale_factor=2, mode=variant.upsampling)
        self.head = regression_head(variant.width)

    def forward(self, rgb: Tensor, thermal: Tensor) -> Tensor:
        images = torch.cat([rgb, thermal, self.generator(rgb, thermal)])
        features = self.transformer(self.trunk(images)[-1])
        streams = features.unflatten(0, (3, rgb.shape[0]))
        fused = self.stream_weight * streams.sum(0)
        # Upsampling is linear, so once after the sum equals once for each stream.
        return self.head(self.enlarge(fused)).abs()
