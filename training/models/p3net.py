"""P3Net (Lin et al., TPAMI 2025): two token decoders each give every cell a distribution over density intervals."""

from typing import Any, ClassVar, Literal

import torch
from torch import Tensor, nn

from heatcount.training.models.backbones import BackboneWeights
from heatcount.training.models.density_levels import COARSE_VALUES, FINE_VALUES
from heatcount.training.models.gated_encoder import IMAGENET_NORMALIZATION, GatedOptions, create_gated_encoder
from heatcount.training.models.network import Network


class P3netOptions(GatedOptions):
    """The defaults are the RGB-T benchmark's network."""

    backbone: str = "vgg19"
    upsampling: Literal["nearest", "bilinear"] = "nearest"
    """`nearest` is the RGB-T port's; `bilinear`, with aligned corners, is the original's."""


class P3net(Network):
    """Classifies cells at stride 8 into density intervals, and counts with the expected value."""

    Options = P3netOptions
    freezes_transformers = True
    training_defaults: ClassVar[dict[str, Any]] = {"loss": "p3net", "learning_rate": 1e-5, "method": "p3net"}
    values: Tensor

    def __init__(self, options: P3netOptions, weights: BackboneWeights) -> None:
        super().__init__()
        self.encoder = create_gated_encoder(options.backbone, weights, self.size_multiple, options)
        if self.frozen_backbone:
            self.normalization = IMAGENET_NORMALIZATION
        self.register_buffer("values", torch.tensor([FINE_VALUES, COARSE_VALUES]), persistent=False)
        width = self.encoder.channels
        self.tokens = nn.ParameterList(torch.zeros(len(FINE_VALUES), width) for _ in range(2))
        layer = nn.TransformerDecoderLayer(width, 4, 4 * width, batch_first=True)
        self.decoders = nn.ModuleList(nn.TransformerDecoder(layer, 4) for _ in range(2))
        aligned = True if options.upsampling == "bilinear" else None
        self.enlarge = nn.Upsample(scale_factor=2, mode=options.upsampling, align_corners=aligned)

    def forward(self, rgb: Tensor, thermal: Tensor) -> Tensor:
        return blend_branches(self.outputs(rgb, thermal), self.values)

    def outputs(self, rgb: Tensor, thermal: Tensor) -> Tensor:
        """Probabilities, `[batch, branch, interval, rows, columns]`."""
        features = self.encoder(rgb, thermal)
        cells = features.flatten(2)
        device_type = "cuda" if cells.is_cuda else "cpu"
        branches = []
        for tokens, decoder in zip(self.tokens, self.decoders, strict=True):
            decoded = decoder(tokens.expand(cells.shape[0], -1, -1), cells.transpose(1, 2))
            # The logits are unscaled, so they stay in 32 bits. Upsampling is linear, and cheaper after the product.
            with torch.autocast(device_type, enabled=False):
                logits = (decoded.float() @ cells.float()).unflatten(2, features.shape[2:])
                branches.append(self.enlarge(logits).softmax(1))
        return torch.stack(branches, 1)


def expectations(probabilities: Tensor, values: Tensor) -> Tensor:
    """Each branch's expected people per cell, `[batch, branch, rows, columns]`.

    `probabilities` are `[batch, branch, interval, rows, columns]`, and `values` are `[branch, interval]`.
    """
    return (probabilities * values[:, :, None, None]).sum(2)


def blend_branches(probabilities: Tensor, values: Tensor) -> Tensor:
    """Each branch's expected density, weighted by its largest probability."""
    confidence = probabilities.amax(2)
    weighted = confidence * expectations(probabilities, values)
    return weighted.sum(1, keepdim=True) / confidence.sum(1, keepdim=True)
