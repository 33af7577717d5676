"""IRAST (Liu et al., ECCV 2020): CSRNet, with three more heads that each ask whether the density passes a threshold."""

from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor, nn

from heatcount.training.models.backbones import BackboneWeights
from heatcount.training.models.dilated import DilatedOptions, dilated_head, dilated_trunk, small_normal_init
from heatcount.training.models.gated_encoder import IMAGENET_NORMALIZATION, create_gated_encoder
from heatcount.training.models.network import Network
from heatcount.training.models.reviving import RevivingReLU

_TASKS = 3


class IrastOutputs(NamedTuple):
    """The `[batch, 1, rows, columns]` density, and the answers of the surrogate tasks."""

    density: Tensor
    above: Tensor
    """`[batch, task, rows, columns]`: the log-odds that the density is above each task's threshold."""


class Irast(Network):
    """A counter at stride 8. Its surrogate heads run only in `outputs`, so counting does not pay for them."""

    Options = DilatedOptions
    size_multiple = 8
    normalization = IMAGENET_NORMALIZATION
    freezes_transformers = True
    training_defaults: ClassVar[dict[str, Any]] = {"loss": "irast", "learning_rate": 1e-5, "method": "irast"}

    def __init__(self, options: DilatedOptions, weights: BackboneWeights) -> None:
        super().__init__()
        self.encoder = create_gated_encoder(options.backbone, weights, self.stride, options)
        self.trunk = dilated_trunk(self.encoder.channels, options)
        self.density = dilated_head(options, 1).append(RevivingReLU())
        self.surrogates = nn.ModuleList(dilated_head(options, 2) for _ in range(_TASKS))
        small_normal_init(self.trunk, self.density, self.surrogates, width=options.width)

    def forward(self, rgb: Tensor, thermal: Tensor) -> Tensor:
        return self.density(self.trunk(self.encoder(rgb, thermal)))

    def outputs(self, rgb: Tensor, thermal: Tensor) -> IrastOutputs:
        features = self.trunk(self.encoder(rgb, thermal))
        above = torch.cat([head(features).float().diff(dim=1) for head in self.surrogates], 1)
        return IrastOutputs(self.density(features).float(), above)
