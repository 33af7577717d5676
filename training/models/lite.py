"""`lite`, heatcount's own small network: a fused timm backbone, and a narrow head at stride 8."""

from typing import Any, ClassVar

from pydantic import Field, PositiveInt
from torch import Tensor, nn

from heatcount.inference.metadata import Normalization
from heatcount.training.models.backbones import BackboneWeights
from heatcount.training.models.blocks import conv_norm_relu
from heatcount.training.models.lite_encoders import create_encoder
from heatcount.training.models.network import Network, NetworkOptions
from heatcount.training.models.slim import slim_down, trim_down
from heatcount.training.models.whole_people import rounded

# One whole grey level and one deviation for every channel: an INT8 graph then holds the input without rounding.
_MEAN = (114 / 255,) * 3
_STD = (0.226,) * 3
# About a dozen people in a 640×480 frame, so that the first steps are not spent on emptying the background.
_INITIAL_LOGIT = -6.0


class LiteOptions(NetworkOptions):
    """Which timm backbone, how much of it is used, and the size of the head."""

    backbone: str = "resnet18"
    width: PositiveInt = 64
    """Channels of the head."""
    slim: bool = Field(False, exclude_if=lambda slim: not slim)
    """Half the arithmetic, as `heatcount slim` makes it."""
    trim: bool = Field(False, exclude_if=lambda trim: not trim)
    """Less work at stride 4, as `heatcount slim` makes it of a slim model."""
    whole_people: bool = Field(False, exclude_if=lambda rounds: not rounds)
    """When counting, round a response of less than one person towards none or one."""


class Lite(Network):
    """Merges the fused features of strides 8 and 16 into a positive density at stride 8."""

    Options = LiteOptions
    normalization = Normalization(rgb_mean=_MEAN, rgb_std=_STD, thermal_mean=_MEAN, thermal_std=_STD)
    training_defaults: ClassVar[dict[str, Any]] = {"loss": "poisson", "learning_rate": 1e-3, "freeze_norm_from": 0.5}

    def __init__(self, options: LiteOptions, weights: BackboneWeights) -> None:
        super().__init__()
        self.encoder = create_encoder(options.backbone, weights)
        if options.slim:
            slim_down(self.encoder)
        if options.trim:
            trim_down(self.encoder)
        self.rounds_people = options.whole_people
        self.size_multiple = self.encoder.size_multiple
        self.min_side = self.encoder.size_multiple
        fine, coarse = self.encoder.channels
        self.fine = conv_norm_relu(fine, options.width, 1)
        self.coarse = conv_norm_relu(coarse, options.width, 1)
        self.context = conv_norm_relu(options.width, options.width, 3, dilation=2)
        self.merge = conv_norm_relu(options.width, options.width, 3)
        self.logit = nn.Conv2d(options.width, 1, 1)
        nn.init.constant_(self.get_parameter("logit.bias"), _INITIAL_LOGIT)

    def forward(self, rgb: Tensor, thermal: Tensor) -> Tensor:
        return self.named_maps(rgb, thermal)["density"]

    def named_maps(self, rgb: Tensor, thermal: Tensor) -> dict[str, Tensor]:
        raw = self._raw_density(rgb, thermal)
        density = rounded(raw) if self.rounds_people and not self.training else raw
        return {"density": density, "raw_density": raw}

    def _raw_density(self, rgb: Tensor, thermal: Tensor) -> Tensor:
        fine, coarse = self.encoder(rgb, thermal)
        coarse = self.coarse(coarse)
        coarse = nn.functional.interpolate(coarse + self.context(coarse), scale_factor=2)
        if self.size_multiple == 1:
            # The images were not padded, so doubling may have made a row or a column too many.
            coarse = coarse.narrow(2, 0, fine.shape[2]).narrow(3, 0, fine.shape[3])
        merged = self.merge(self.fine(fine) + coarse)
        return nn.functional.softplus(self.logit(merged).float())
