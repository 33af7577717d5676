"""Distances between points and the cells of a density map."""

import torch
from torch import Tensor


def squared_offsets(points: Tensor, shape: torch.Size, stride: int) -> tuple[Tensor, Tensor]:
    """From `[people, 2]` points to the cell centres, along each axis: `[people, rows]` and `[people, columns]`."""
    rows, columns = ((torch.arange(cells, device=points.device) + 0.5) * stride for cells in shape)
    return (rows - points[:, 1:]) ** 2, (columns - points[:, :1]) ** 2
