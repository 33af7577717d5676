"""Poisson deviance against lightly blurred points, plus absolute errors of the counts in coarse regions."""

from collections.abc import Sequence

import torch
from pydantic import BaseModel, ConfigDict, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn

from heatcount.training.batches import Target
from heatcount.training.losses.grid import squared_offsets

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
        density = density.float()
        wanted = torch.stack([self.blurred_points(target, density.shape[2:], stride) for target in targets])[:, None]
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

    def blurred_points(self, target: Target, shape: torch.Size, stride: int) -> Tensor:
        """Each person's Gaussian is normalised within the map, so that none of it is lost over an edge."""
        rows, columns = (
            (-offsets / (2 * self.sigma**2)).softmax(1) for offsets in squared_offsets(target.points, shape, stride)
        )
        with torch.autocast(rows.device.type, enabled=False):
            return (rows * target.weights[:, None]).T @ columns
