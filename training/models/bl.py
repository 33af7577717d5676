"""Dual-branch BL (Ma et al., ICCV 2019), as the RGB-T benchmark builds it: one VGG-19 for both images, and a sum."""

from typing import Literal

from pydantic import Field
from torch import Tensor, nn

from heatcount.training.models.backbones import BackboneWeights
from heatcount.training.models.blocks import regression_head
from heatcount.training.models.network import Network, NetworkOptions
from heatcount.training.models.vgg import VggTrunk


class BlOptions(NetworkOptions):
    """The defaults are the RGB-T benchmark's network."""

    backbone: str = "vgg19"
    upsampling: Literal["nearest", "bilinear"] = "nearest"
    """`bilinear` is the 2019 network's, with aligned corners."""
    visible_only: bool = Field(False, exclude_if=lambda only: not only)
    """As the 2019 network: the thermal image is not read."""


class Bl(Network):
    """A regression head on the sum of both images' last VGG features, upsampled to stride 8."""

    Options = BlOptions

    def __init__(self, options: BlOptions, weights: BackboneWeights) -> None:
        super().__init__()
        self.visible_only = options.visible_only
        self.trunk = VggTrunk(options.backbone, weights)
        aligned = True if options.upsampling == "bilinear" else None
        self.enlarge = nn.Upsample(scale_factor=2, mode=options.upsampling, align_corners=aligned)
        self.head = regression_head(self.trunk.channels[-1])

    def forward(self, rgb: Tensor, thermal: Tensor) -> Tensor:
        features = self.trunk(rgb)[-1]
        if not self.visible_only:
            features = features + self.trunk(thermal)[-1]
        return self.head(self.enlarge(features)).abs()
