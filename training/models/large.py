"""`large`, heatcount's accurate network: a frozen self-supervised transformer under a light head."""

from typing import Any, ClassVar

import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn

from heatcount.training.models.backbones import BackboneWeights
from heatcount.training.models.blocks import conv
from heatcount.training.models.feature_encoder import WIDTH, FeatureEncoder
from heatcount.training.models.frozen import DINOV2_SMALL
from heatcount.training.models.gated_encoder import IMAGENET_NORMALIZATION
from heatcount.training.models.network import Network, NetworkOptions
from heatcount.training.models.subnormals import gelu, softplus

# About a dozen people in a 640×480 frame, so that the first steps are not spent on emptying the background.
_INITIAL_LOGIT = -6.0


class LargeOptions(NetworkOptions):
    """Which frozen transformer, and the size of the head that trains on it."""

    backbone: str = DINOV2_SMALL
    width: PositiveInt = Field(WIDTH, multiple_of=2)
    """Channels of the head."""
    context_layers: int = Field(0, ge=0, le=4, exclude_if=lambda layers: not layers)
    """Dilated convolutions, each of which doubles what the head sees. People close by need them."""


class Large(Network):
    """A `FeatureEncoder` and two convolutions, which give a positive density at stride 8."""

    Options = LargeOptions
    normalization = IMAGENET_NORMALIZATION
    freezes_transformers = True
    training_defaults: ClassVar[dict[str, Any]] = {"loss": "poisson", "learning_rate": 2e-3, "method": "distill"}

    def __init__(self, options: LargeOptions, weights: BackboneWeights) -> None:
        super().__init__()
        self.encoder = FeatureEncoder(options.backbone, weights, options.width, self.stride, options.context_layers)
        self.refine = conv(options.width, options.width // 2, 3)
        self.logit = conv(options.width // 2, 1, 1)
        nn.init.constant_(self.get_parameter("logit.bias"), _INITIAL_LOGIT)

    def forward(self, rgb: Tensor, thermal: Tensor) -> Tensor:
        hidden = gelu(self.refine(self.encoder(rgb, thermal)))
        device_type = "cuda" if hidden.is_cuda else "cpu"
        # In bfloat16 a logit near −6 moves in steps of 3%, and so would the count.
        with torch.autocast(device_type, enabled=False):
            return softplus(self.logit(hidden.float()))
