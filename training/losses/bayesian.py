"""Bayesian loss (Ma et al., ICCV 2019): each cell is shared among the points, and each point should collect itself."""

from collections.abc import Sequence
from typing import Literal

import torch
from pydantic import BaseModel, ConfigDict, PositiveFloat
from torch import Tensor

from heatcount.training.data.batches import Target
from heatcount.training.losses.grid import squared_offsets


class BayesianLoss(BaseModel):
    """The defaults are the RGB-T benchmark's. A ratio cannot be carried from one background form to the other."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    sigma: PositiveFloat = 8.0
    background: Literal["reciprocal", "margin", "none"] = "reciprocal"
    background_ratio: PositiveFloat = 1.0

    def __call__(self, density: Tensor, targets: Sequence[Target], stride: int) -> Tensor:
        losses = []
        for cells, target in zip(density[:, 0].float(), targets, strict=True):
            collected = self.expected_counts(cells, target, stride)
            wanted = torch.cat([target.weights, target.weights.new_zeros(len(collected) - len(target.weights))])
            losses.append((wanted - collected).abs().sum())
        return torch.stack(losses).mean()

    def expected_counts(self, cells: Tensor, target: Target, stride: int) -> Tensor:
        """What each point collects from a `[rows, columns]` map, then what the background does."""
        if len(target.points) == 0:
            return cells.sum()[None]
        rows, columns = squared_offsets(target.points, cells.shape, stride)
        distances = (rows[:, :, None] + columns[:, None, :]).flatten(1)
        if self.background != "none":
            nearest = distances.amin(0, keepdim=True)
            reach = self.background_ratio * target.short_side
            if self.background == "reciprocal":
                background = reach**2 / (nearest + 1e-5)
            else:
                background = (reach - nearest.sqrt()) ** 2
            distances = torch.cat([distances, background])
        shares = (-distances / (2 * self.sigma**2)).softmax(0)
        # Not a matrix product, which mixed precision would round to 16 bits.
        return (shares * cells.flatten()).sum(1)
