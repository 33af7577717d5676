"""Muon (Jordan et al., 2024). PyTorch's and timm's always compute in bfloat16, which most CPUs only emulate."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, optim

_MOMENTUM = 0.95
_NEWTON_SCHULZ_STEPS = 5
# The paper's polynomial in the singular values, which brings them all close to 1.
_LINEAR, _CUBIC, _QUINTIC = 3.4445, -4.7750, 2.0315
# The root mean square of AdamW's updates (Liu et al., 2025). With it, one learning rate serves both.
_UPDATE_SIZE = 0.2
_NARROWEST = 4


class Muon(optim.AdamW):
    """A weight matrix moves equally far in every direction of its momentum. The other parameters follow AdamW."""

    def __init__(self, groups: Iterable[Any], lr: float, weight_decay: float, in_bfloat16: bool = False) -> None:
        super().__init__(groups, lr=lr, weight_decay=weight_decay, foreach=True)
        self._dtype = torch.bfloat16 if in_bfloat16 else torch.float32

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            # Orthogonalising a backbone's wide matrices would take a CPU as long as the step itself.
            if "backbone_rate" in group:
                continue
            for weight in group["params"]:
                if weight.grad is not None and _is_matrix(weight):
                    self._move(weight, weight.grad, group)
                    # AdamW passes over a parameter without a gradient.
                    weight.grad = None
        super().step()

    def _move(self, weight: Tensor, gradient: Tensor, group: dict[str, Any]) -> None:
        state = self.state[weight]
        if not state:
            # AdamW looks for `step` when it loads a state.
            state.update(step=torch.tensor(0.0), momentum=torch.zeros_like(weight))
        state["momentum"].lerp_(gradient, 1 - _MOMENTUM)
        ahead = gradient.lerp(state["momentum"], _MOMENTUM)
        direction = orthogonalized(ahead.flatten(1).to(self._dtype)).float()
        size = _UPDATE_SIZE * max(direction.shape) ** 0.5
        weight.mul_(1 - group["lr"] * group["weight_decay"])
        weight.sub_(direction.reshape(weight.shape), alpha=group["lr"] * size)


def orthogonalized(matrix: Tensor) -> Tensor:
    """The same singular vectors, with singular values of about 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalized(matrix.T).T
    matrix = matrix / matrix.norm().clamp_min(1e-12)
    for _ in range(_NEWTON_SCHULZ_STEPS):
        gram = matrix @ matrix.T
        matrix = _LINEAR * matrix + (_CUBIC * gram + _QUINTIC * gram @ gram) @ matrix
    return matrix


def _is_matrix(weight: Tensor) -> bool:
    """Not biases, norms, depthwise filters, or layers with few inputs or outputs, such as the first and the last."""
    return weight.ndim >= 2 and min(weight.shape[:2]) >= _NARROWEST
