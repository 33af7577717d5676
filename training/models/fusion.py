"""Gated fusion: Algorithm 2 of the RGB-T benchmark (Meng et al., arXiv 2606.03646)."""

from collections.abc import Callable

import torch
from torch import Tensor, nn


class GatedFusion(nn.Module):
    """F = F_v ⊙ σ(φ_v(F_v)) + F_t ⊙ σ(φ_t(F_t)), where each φ is a 1×1 convolution."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.rgb_gate = nn.Conv2d(channels, channels, 1)
        self.thermal_gate = nn.Conv2d(channels, channels, 1)

    def forward(self, rgb: Tensor, thermal: Tensor) -> Tensor:
        return rgb * self.rgb_gate(rgb).sigmoid() + thermal * self.thermal_gate(thermal).sigmoid()


def encode_batch(encoder: Callable[[Tensor], Tensor], images: Tensor) -> Tensor:
    """In data from one kind of camera every image of the other is the same blank, and one pass serves them all."""
    tracing = torch.compiler.is_compiling() or torch.jit.is_tracing()
    if not tracing and len(images) > 1 and torch.equal(images[1:], images[:-1]):
        return encoder(images[:1]).expand(len(images), -1, -1, -1)
    return encoder(images)
