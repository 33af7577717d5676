"""Joining two images' features. The gates are Algorithm 2 of the RGB-T benchmark (Meng et al., arXiv 2606.03646)."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from heatcount.training.models.frozen import runs_eagerly_on_cpu


class GatedFusion(nn.Module):
    """F = F_v ⊙ σ(φ_v(F_v)) + F_t ⊙ σ(φ_t(F_t)), where each φ is a 1×1 convolution."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.rgb_gate = nn.Conv2d(channels, channels, 1)
        self.thermal_gate = nn.Conv2d(channels, channels, 1)

    def forward(self, rgb: Tensor, thermal: Tensor) -> Tensor:
        return rgb * self.rgb_gate(rgb).sigmoid() + thermal * self.thermal_gate(thermal).sigmoid()


class SumFusion(nn.Module):
    """F = F_v + F_t."""

    def forward(self, rgb: Tensor, thermal: Tensor) -> Tensor:
        return rgb + thermal


def encode_batch(encoder: Callable[[Tensor], Tensor], images: Tensor) -> Tensor:
    """In data from one kind of camera every image of the other is the same blank, and one pass serves them all."""
    # Only in training on a CPU. A GPU would have to wait for the comparison, and a count's time must not depend on it.
    may_compare = torch.is_grad_enabled() and runs_eagerly_on_cpu(images)
    if may_compare and len(images) > 1 and torch.equal(images[1:], images[:-1]):
        return encoder(images[:1]).expand(len(images), -1, -1, -1)
    return encoder(images)
