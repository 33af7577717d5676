"""The counter of Sindagi et al. (ECCV 2020), reconstructed: an encoder, a 64-channel latent map, a small decoder."""

from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor, nn

from heatcount.training.models.backbones import BackboneWeights
from heatcount.training.models.blocks import conv, conv_relu
from heatcount.training.models.dilated import dilated_layers, small_normal_init
from heatcount.training.models.gated_encoder import IMAGENET_NORMALIZATION, GatedOptions, create_gated_encoder
from heatcount.training.models.network import Network
from heatcount.training.models.reviving import RevivingReLU

_LATENT = 64
_DILATED_ON = {"csrnet": "vgg16", "sfcn": "resnet101"}


class GpnetOptions(GatedOptions):
    """The gated encoder's options, on ResNet-50 by default."""

    backbone: str = "resnet50"
    """Any convolutional timm backbone, or `csrnet` or `sfcn`."""


class GpnetOutputs(NamedTuple):
    """The `[batch, 1, rows, columns]` density, and the `[batch, 64, rows, columns]` map that it is decoded from."""

    density: Tensor
    latent: Tensor


class SpatialSweep(nn.Module):
    """SFCN's recurrence along one axis and back: each line gains a convolution of the line before it."""

    def __init__(self, channels: int, axis: int) -> None:
        super().__init__()
        self.axis = axis
        kernel = (1, 9) if axis == 2 else (9, 1)
        self.conv = nn.Conv2d(channels, channels, kernel, padding="same")

    def forward(self, features: Tensor) -> Tensor:
        lines = list(features.split(1, self.axis))
        for _ in range(2):
            for index in range(1, len(lines)):
                lines[index] = lines[index] + self.conv(lines[index - 1]).relu()
            lines.reverse()
        return torch.cat(lines, self.axis)


class Gpnet(Network):
    """A counter at stride 8, whose latent map is what the method `gp` compares."""

    Options = GpnetOptions
    size_multiple = 8
    normalization = IMAGENET_NORMALIZATION
    freezes_transformers = True
    training_defaults: ClassVar[dict[str, Any]] = {"loss": "l2", "learning_rate": 1e-4, "method": "gp"}

    def __init__(self, options: GpnetOptions, weights: BackboneWeights) -> None:
        super().__init__()
        name = options.backbone
        self.encoder = create_gated_encoder(_DILATED_ON.get(name, name), weights, self.stride, options)
        widths = [self.encoder.channels]
        if name in _DILATED_ON:
            widths += [512, 512, 512, 256, 128, 64]
        self.reduce = nn.Sequential(dilated_layers(*widths), conv(widths[-1], _LATENT, 1))
        sweeps: list[nn.Module] = []
        if name == "sfcn":
            sweeps = [SpatialSweep(_LATENT, axis) for axis in (2, 3)]
        self.unrolls = bool(sweeps)
        density = nn.Sequential(conv(_LATENT, 1, 1), RevivingReLU())
        hidden = sweeps or [conv_relu(_LATENT, _LATENT, 3)]
        self.decoder = nn.Sequential(*hidden, density)
        small_normal_init(self.reduce, self.decoder)

    def forward(self, rgb: Tensor, thermal: Tensor) -> Tensor:
        return self.outputs(rgb, thermal).density

    def outputs(self, rgb: Tensor, thermal: Tensor) -> GpnetOutputs:
        latent = self.reduce(self.encoder(rgb, thermal))
        return GpnetOutputs(self.decoder(latent).float(), latent.float())
