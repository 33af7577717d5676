"""Dual-branch BL (Ma et al., ICCV 2019), as the RGB-T benchmark builds it: one VGG-19 for both images, and a sum."""

from typing import Literal

from torch import Tensor, nn

from heatcount.training.models.backbones import BackboneWeights
from heatcount.training.models.blocks import regression_head
from heatcount.training.models.network import Network, NetworkOptions
from heatcount.training.models.vgg import VggTrunk


class BlOptions(NetworkOptions):
    backbone: str = "vgg19"
    upsampling: Literal["nearest", "bilinear"] = "nearest"
    """`bilinear` is the 2019 network's, with aligned corners."""


class Bl(Network):
    Options = BlOptions

    def __init__(self, options: BlOptions, weights: BackboneWeights) -> None:
        super().__init__()
        self.trunk = VggTrunk(options.backbone, weights)
        aligned = True if options.upsampling == "bilinear" else None
        self.enlarge = nn.Upsample(scale_factor=2, mode=options.upsampling, align_corners=aligned)
        self.head = regression_head(self.trunk.channels[-1])

    def forward(self, rgb: Tensor, thermal: Tensor) -> Tensor:
        return self.head(self.enlarge(self.trunk(rgb)[-1] + self.trunk(thermal)[-1])).abs()
