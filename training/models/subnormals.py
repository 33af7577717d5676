"""Keeping subnormal numbers out of the backward pass. Intel CPUs take many times longer to multiply them.

The slopes of GELU and softplus are that small far below zero, where a trained head has most of its background.
`torch.set_flush_denormal` would reach only one thread.
"""

from torch import Tensor
from torch.nn import functional

# Far too small to move a weight, and large enough that its products with weights stay normal.
_NEGLIGIBLE = 1e-20


def without_tiny_gradients(values: Tensor) -> Tensor:
    """The same tensor. In the backward pass, its negligible gradients become zero."""
    if values.requires_grad:
        values.register_hook(lambda gradient: functional.hardshrink(gradient, _NEGLIGIBLE))
    return values


def gelu(values: Tensor) -> Tensor:
    return functional.gelu(without_tiny_gradients(values))


def softplus(values: Tensor) -> Tensor:
    return functional.softplus(without_tiny_gradients(values))
