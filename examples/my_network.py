"""A network and a loss of one's own.

heatcount train DATA --plugin examples/my_network.py --arch tiny --loss count-l1 --out runs/tiny
"""

from collections.abc import Sequence
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from heatcount.training import DensityLoss, Network, NetworkOptions, Target, register_loss, register_network


class TinyOptions(NetworkOptions):
    """Stored in the checkpoint. Each is set like `--set arch_options.width=32`."""

    backbone: str = "none"
    width: int = 16


@register_network("tiny")
class Tiny(Network):
    """Three strided convolutions over both images at once."""

    Options = TinyOptions
    stride = 8
    training_defaults: ClassVar[dict[str, Any]] = {"loss": "poisson", "learning_rate": 3e-3}

    def __init__(self, options: TinyOptions, weights: object) -> None:
        """`weights` says where a backbone's pretrained weights come from, and this network has none."""
        super().__init__()
        layers: list[nn.Module] = []
        for channels in (6, options.width, options.width):
            layers += [nn.Conv2d(channels, options.width, 3, stride=2, padding=1), nn.ReLU()]
        self.logits = nn.Sequential(*layers, nn.Conv2d(options.width, 1, 1))

    def forward(self, rgb: Tensor, thermal: Tensor) -> Tensor:
        """Two normalised `[batch, 3, height, width]` images in; `[batch, 1, height/8, width/8]` people out."""
        # Most cells are empty, so the map starts low.
        return nn.functional.softplus(self.logits(torch.cat([rgb, thermal], dim=1)) - 5)


@register_loss("count-l1")
class CountL1(DensityLoss):
    """The error of each crop's count, wherever its people stand."""

    def __call__(self, density: Tensor, targets: Sequence[Target], stride: int) -> Tensor:
        counts = torch.stack([target.weights.sum() for target in targets])
        return (density.sum(dim=(1, 2, 3)) - counts).abs().mean()
