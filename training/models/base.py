"""`base`: a detector's ResNet-50, or a vision transformer, under a pyramid head at stride 8."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from heatcount.errors import HeatcountError
from heatcount.inference.metadata import Normalization
from heatcount.training.data.feature_cache import FeatureCache
from heatcount.training.models.backbones import BackboneWeights
from heatcount.training.models.blocks import conv, conv_relu
from heatcount.training.models.detr_trunk import DETR, DEVIATION, MEAN, STRIDES, Trunk
from heatcount.training.models.frozen import is_freezable
from heatcount.training.models.network import Network, NetworkOptions
from heatcount.training.models.subnormals import softplus
from heatcount.training.models.transformer_trunk import TransformerTrunk
from heatcount.training.models.whole_people import rounded

# About a dozen people in a 640×480 frame, so that the first steps are not spent on emptying the background.
_INITIAL_LOGIT = -6.0
# People of 32 pixels.
_INITIAL_LOG_SIZE = 5.0


class BaseOptions(NetworkOptions):
    """Which DETR or vision transformer gives the backbone, and the size of the head."""

    backbone: str = DETR
    width: PositiveInt = 96
    """Channels of the head."""
    whole_people: bool = False
    """When counting, round a response of less than one person towards none or one."""
    tunes_last_stage: bool = Field(False, exclude_if=lambda tunes: not tunes)
    """Of DETR's ResNet. That stage holds most of what DETR knows of people, so only a long run should move it."""


class BaseOutputs(NamedTuple):
    """Each is `[batch, 1, rows, columns]`."""

    density: Tensor
    log_size: Tensor
    """log₂ of the size, in pixels, of whoever is in the cell. A size is the square root of a box's area."""


class Base(Network):
    """Merges the trunk's three levels from the top down. A picture counts alike in either slot."""

    Options = BaseOptions
    size_multiple = 1
    min_side = 1
    takes_lone_images = True
    feature_stride = STRIDES[-1]
    normalization = Normalization(
        rgb_mean=(MEAN,) * 3, rgb_std=(DEVIATION,) * 3, thermal_mean=(MEAN,) * 3, thermal_std=(DEVIATION,) * 3
    )
    training_defaults: ClassVar[dict[str, Any]] = {"loss": "poisson", "learning_rate": 5e-4, "backbone_rate": 0.05}

    def __init__(self, options: BaseOptions, weights: BackboneWeights) -> None:
        super().__init__()
        self.trunk = _trunk(options, weights)
        self.rounds_people = options.whole_people
        width = options.width
        self.from_8 = conv(self.trunk.channels[0], width, 1)
        self.from_16 = conv(self.trunk.channels[1], width, 1)
        self.from_32 = conv(self.trunk.channels[2], width, 1)
        self.merge_32 = conv_relu(width, width, 3)
        self.merge_16 = conv_relu(width, width, 3)
        self.merge_8 = nn.Sequential(conv_relu(width, width, 3), conv_relu(width, width, 3))
        self.maps = conv(width, 2, 1)
        self._initialize_head()

    @torch.no_grad()
    def _initialize_head(self) -> None:
        """The head has no norms, so its first weights must bring each layer's values to a size of about 1."""
        for name, weight in self.named_parameters():
            if name.startswith("from_") and weight.ndim > 1:
                nn.init.kaiming_normal_(weight, nonlinearity="linear").mul_(self.trunk.feature_gain)
            elif name.startswith("merge_") and weight.ndim > 1:
                nn.init.kaiming_normal_(weight, nonlinearity="relu")
        self.get_parameter("maps.bias").copy_(torch.tensor([_INITIAL_LOGIT, _INITIAL_LOG_SIZE]))

    def backbone_parameters(self) -> Iterator[nn.Parameter]:
        return self.trunk.pretrained_parameters()

    def use_feature_cache(self, cache: FeatureCache) -> None:
        if isinstance(self.trunk, Trunk):
            self.trunk.use_cache(cache)

    def store_features(self, rgb: Tensor, thermal: Tensor) -> tuple[Path | None, Path | None]:
        if not isinstance(self.trunk, Trunk):
            raise HeatcountError("A transformer under base has no cached features. Add --set views=0.")
        return self.trunk.store(rgb[0], thermal[0]), None

    def forward(self, rgb: Tensor, thermal: Tensor) -> Tensor:
        return self.named_maps(rgb, thermal)["density"]

    def named_maps(self, rgb: Tensor, thermal: Tensor) -> dict[str, Tensor]:
        raw, log_size = self.outputs(rgb, thermal)
        density = raw if self.training else self.counted(raw)
        return {"density": density, "person_size": (log_size * math.log(2)).exp(), "raw_density": raw}

    def counted(self, raw_density: Tensor) -> Tensor:
        """The map whose sum is the count."""
        return rounded(raw_density) if self.rounds_people else raw_density

    @torch.no_grad()
    def scale_density(self, gain: float) -> None:
        """Multiply the raw density. Full cells change by less, for softplus is an exponential only near zero."""
        self.get_parameter("maps.bias")[0] += math.log(gain)

    def outputs(self, rgb: Tensor, thermal: Tensor) -> BaseOutputs:
        features_8, features_16, features_32 = self.trunk(rgb, thermal)
        merged = self.merge_32(self.from_32(features_32))
        merged = self.merge_16(_added(self.from_16(features_16), merged))
        merged = self.merge_8(_added(self.from_8(features_8), merged))
        # In bfloat16 a logit near −6 moves in steps of 3%, and so would the count.
        with torch.autocast("cuda" if merged.is_cuda else "cpu", enabled=False):
            maps = self.maps(merged.float())
            return BaseOutputs(softplus(maps[:, :1]), maps[:, 1:])


def _trunk(options: BaseOptions, weights: BackboneWeights) -> Trunk | TransformerTrunk:
    if is_freezable(options.backbone):
        return TransformerTrunk(options.backbone, weights)
    trunk = Trunk(options.backbone, weights)
    trunk.layer4.requires_grad_(options.tunes_last_stage)
    return trunk


def _added(fine: Tensor, coarse: Tensor) -> Tensor:
    """The images are not padded, so doubling `coarse` may make a row or a column too many."""
    doubled = functional.interpolate(coarse, scale_factor=2)
    return fine + doubled.narrow(2, 0, fine.shape[2]).narrow(3, 0, fine.shape[3])
