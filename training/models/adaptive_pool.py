"""Adaptive max-pooling that ONNX can express at any size, which PyTorch's own operator is not."""

import torch
from torch import Tensor, nn


def adaptive_max_pool(features: Tensor, side: int) -> Tensor:
    """`[batch, channels, rows, columns]` to `[batch, channels, side, side]`, equal to `adaptive_max_pool2d`."""
    if not torch.compiler.is_exporting():
        return nn.functional.adaptive_max_pool2d(features, side)
    if side == 1:
        # TensorRT fails to fold the indices of a single bin.
        return features.amax((2, 3), keepdim=True)
    return _pool_axis(_pool_axis(features, 2, side), 3, side)


def _pool_axis(features: Tensor, axis: int, bins: int) -> Tensor:
    """Bins overlap and differ in length, so each repeats its last index up to a length that none exceeds."""
    length = features.shape[axis]
    longest = length // bins + 2
    numbers = torch.arange(bins, device=features.device)[:, None]
    first = numbers * length // bins
    last = ((numbers + 1) * length - 1) // bins
    indices = torch.minimum(first + torch.arange(longest, device=features.device), last)
    return features[(slice(None),) * axis + (indices,)].amax(axis + 1)
