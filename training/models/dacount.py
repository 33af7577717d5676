"""DACount (Lin et al., ACM MM 2022): a mask picks foreground cells, a transformer refines them, and a head counts."""

from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor, nn

from heatcount.training.models.backbones import BackboneWeights
from heatcount.training.models.blocks import regression_head
from heatcount.training.models.density_levels import COARSE_BORDERS
from heatcount.training.models.gated_encoder import IMAGENET_NORMALIZATION, GatedOptions, create_gated_encoder
from heatcount.training.models.network import Network
from heatcount.training.models.reviving import RevivingReLU

# Finite, so that an image without foreground gives no NaN.
_IGNORED = -1e4


class DacountOptions(GatedOptions):
    """The gated encoder's options, on VGG-19 by default."""

    backbone: str = "vgg19"


class DacountOutputs(NamedTuple):
    """Maps are `[batch, channels, rows, columns]` at stride 16. `mask` is the probability of foreground."""

    density: Tensor
    mask: Tensor
    features: Tensor
    """The fused map, before the transformer."""
    agents: Tensor
    """`[level, channel]`: a learned vector for each foreground density level."""


class Dacount(Network):
    """Its density, at stride 16, is zero wherever its mask says background."""

    Options = DacountOptions
    stride = 16
    normalization = IMAGENET_NORMALIZATION
    freezes_transformers = True
    training_defaults: ClassVar[dict[str, Any]] = {"loss": "dacount", "learning_rate": 1e-5, "method": "dacount"}

    def __init__(self, options: DacountOptions, weights: BackboneWeights) -> None:
        super().__init__()
        self.encoder = create_gated_encoder(options.backbone, weights, self.stride, options)
        width = self.encoder.channels
        self.mask = regression_head(width, width // 2)
        self.density = regression_head(width, width // 2)
        self.density.append(RevivingReLU())
        layer = nn.TransformerDecoderLayer(width, nhead=2, dim_feedforward=2 * width, batch_first=True)
        self.transformer = nn.TransformerDecoder(layer, num_layers=2)
        self.agents = nn.Parameter(torch.randn(len(COARSE_BORDERS), width))

    def forward(self, rgb: Tensor, thermal: Tensor) -> Tensor:
        return self.outputs(rgb, thermal).density

    def outputs(self, rgb: Tensor, thermal: Tensor) -> DacountOutputs:
        features = self.encoder(rgb, thermal)
        mask = self.mask(features).float().sigmoid()
        foreground = mask > 0.5
        density = self.density(self.refine(features, foreground)).float() * foreground
        return DacountOutputs(density, mask, features.float(), self.agents)

    def refine(self, features: Tensor, foreground: Tensor) -> Tensor:
        """Equals sending only foreground cells through the transformer, but has fixed shapes and takes batches."""
        cells = features.flatten(2).transpose(1, 2)
        ignored = torch.where(foreground.flatten(1), 0.0, _IGNORED)
        refined = self.transformer(cells, cells, tgt_key_padding_mask=ignored)
        return torch.where(foreground, refined.transpose(1, 2).reshape(features.shape), features)
