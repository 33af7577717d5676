"""Poisson deviance against lightly blurred points, plus absolute errors of the counts in coarse regions."""

from collections.abc import Sequence

import torch
from pydantic import BaseModel, ConfigDict, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn

from heatcount.training.data.batches import Target
from heatcount.training.losses.grid import spread_points

_TINY = 1e-10


class PoissonLoss(BaseModel):
    """The deviance says where people are; the absolute errors, like GAME, clear the faint mass it leaves elsewhere."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    sigma: PositiveFloat = 4.0
    count_weight: NonNegativeFloat = 0.5
    """Of the error over the whole crop."""
    region_weight: NonNegativeFloat = 0.5
    """Of the summed errors over squares of `region` pixels."""
    region: PositiveInt = 64
    crowd: PositiveFloat | None = 5.0
    """A crop of n people is divided by √(1 + n/crowd), so that a few packed crops do not drown out sparse ones."""

    def __call__(self, density: Tensor, targets: Sequence[Target], stride: int) -> Tensor:
        return self.compare(density.float(), spread_points(targets, density.shape[2:], stride, self.sigma), stride)

    def compare(self, density: Tensor, wanted: Tensor, stride: int) -> Tensor:
        error = density - wanted
        deviance = error + torch.xlogy(wanted, wanted) - wanted * (density + _TINY).log()
        regions = nn.functional.avg_pool2d(error, max(1, self.region // stride), ceil_mode=True, divisor_override=1)
        losses = (
            deviance.sum((1, 2, 3))
            + self.count_weight * error.sum((1, 2, 3)).abs()
            + self.region_weight * regions.abs().sum((1, 2, 3))
        )
        if self.crowd is not None:
            losses = losses / (1 + wanted.sum((1, 2, 3)) / self.crowd).sqrt()
        return losses.mean()
