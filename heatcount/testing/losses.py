"""What every supervised loss that needs only the density must do."""

from collections.abc import Mapping
from typing import Any

import torch

from heatcount.testing.inputs import require, target
from heatcount.training.losses import build_loss
from heatcount.training.losses.grid import spread_points

_STRIDE = 8
_CELLS = torch.Size([6, 8])


def check_loss(name: str, options: Mapping[str, Any] | None = None) -> None:
    """It is one finite number with a finite gradient, with or without people, and it prefers the right map."""
    loss = build_loss(name, options or {})
    with_people = [target((12, 12), (52, 20), (20, 36)), target()]
    for targets in (with_people, [target(), target()]):
        density = torch.full((2, 1, *_CELLS), 0.01, requires_grad=True)
        value = loss(density, targets, _STRIDE)
        require(value.ndim == 0, f"{name} gives the shape {tuple(value.shape)}, and should give one number.")
        require(value.isfinite(), f"{name} is not finite for crops of {[len(each.points) for each in targets]} people.")
        require(value.requires_grad, f"{name} has no gradient.")
        (gradient,) = torch.autograd.grad(value, density)
        require(gradient.isfinite().all() and gradient.any(), f"{name}'s gradient is zero or not finite.")
    right = spread_points(with_people, _CELLS, _STRIDE, sigma=4) + 1e-6
    for fault, wrong in (("too many people", 3 * right), ("too few people", right / 3)):
        prefers_right = loss(right, with_people, _STRIDE) < loss(wrong, with_people, _STRIDE)
        require(prefers_right, f"{name} is no lower for the right map than for one with {fault}.")
