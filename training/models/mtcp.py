"""MTCP (Zhu et al., TNNLS 2023): CSRNet, with a head for a foreground mask and one for how far to trust that mask."""

from itertools import pairwise
from typing import Any, ClassVar, NamedTuple

from torch import Tensor, nn

from heatcount.training.models.backbones import BackboneWeights
from heatcount.training.models.blocks import conv, conv_relu
from heatcount.training.models.dilated import (
    FULL_WIDTH,
    DilatedOptions,
    dilated_head,
    dilated_trunk,
    small_normal_init,
)
from heatcount.training.models.gated_encoder import IMAGENET_NORMALIZATION, create_gated_encoder
from heatcount.training.models.network import Network
from heatcount.training.models.reviving import RevivingReLU

_CONFIDENCE_WIDTHS = (64, 400, 120, 64, 64)


class MtcpOutputs(NamedTuple):
    """`[batch, 1, rows, columns]` each."""

    density: Tensor
    foreground: Tensor
    """Log-odds."""
    confidence: Tensor


class Mtcp(Network):
    """A counter at stride 8. Its mask and confidence heads run only in `outputs`, so counting does not pay for them."""

    Options = DilatedOptions
    size_multiple = 8
    normalization = IMAGENET_NORMALIZATION
    freezes_transformers = True
    training_defaults: ClassVar[dict[str, Any]] = {"loss": "mtcp", "learning_rate": 1e-5, "method": "mtcp"}

    def __init__(self, options: DilatedOptions, weights: BackboneWeights) -> None:
        super().__init__()
        self.encoder = create_gated_encoder(options.backbone, weights, self.stride, options)
        self.trunk = dilated_trunk(self.encoder.channels, options)
        self.density = dilated_head(options, 1).append(RevivingReLU())
        self.segmentation = dilated_head(options, 2)
        widths = [width * options.width // FULL_WIDTH for width in _CONFIDENCE_WIDTHS]
        self.confidence = nn.Sequential(*(conv_relu(*ends, 3) for ends in pairwise(widths)), conv(widths[-1], 1, 3))
        small_normal_init(self.trunk, self.density, self.segmentation, self.confidence, width=options.width)

    def forward(self, rgb: Tensor, thermal: Tensor) -> Tensor:
        return self.density(self.trunk(self.encoder(rgb, thermal)))

    def outputs(self, rgb: Tensor, thermal: Tensor) -> MtcpOutputs:
        features = self.trunk(self.encoder(rgb, thermal))
        hidden = self.segmentation[0](features)
        return MtcpOutputs(
            self.density(features).float(),
            self.segmentation[1](hidden).float().diff(dim=1),
            self.confidence(hidden.detach()).float().sigmoid(),
        )
