"""The Poisson loss, and the error of the sizes that `base` gives to people whose boxes are known."""

from collections.abc import Sequence
from typing import ClassVar

import torch
from pydantic import Field, NonNegativeFloat
from torch import Tensor

from heatcount.training.data.batches import LabeledBatch, Target
from heatcount.training.losses.grid import spread_points
from heatcount.training.losses.network_loss import NetworkLoss
from heatcount.training.losses.poisson import PoissonLoss
from heatcount.training.models.model import CountingModel

# In pixels. Wider than a person's own blob, for the density that reads the size is never exactly on the point.
_SIZE_SIGMA = 8.0
# In people. A point holds its place with this weight, so a person who is missed is not drawn into a neighbour.
_OWN_PLACE = 0.15


class SizedLoss(NetworkLoss):
    """Its term `size` is the error of log₂ of the size."""

    architecture: ClassVar[str] = "base"

    poisson: PoissonLoss = PoissonLoss()
    size_weight: NonNegativeFloat = 1.0
    leeway: NonNegativeFloat = Field(0, exclude_if=lambda share: not share)
    """How far a point that was taken from a box may lie from the head, as a share of the person's size."""

    def labeled(self, model: CountingModel, batch: LabeledBatch, progress: float) -> dict[str, Tensor]:
        density, log_size = model.outputs(*batch.images)
        targets = batch.targets
        if self.leeway:
            maps = density.detach()[:, 0]
            targets = [self.drawn_to(cells, target, model.stride) for cells, target in zip(maps, targets, strict=True)]
        return {
            "supervised": self.poisson(density, targets, model.stride),
            "size": self.size_weight * size_error(log_size, targets, model.stride),
        }

    def drawn_to(self, density: Tensor, target: Target, stride: int) -> Target:
        """With each box's point moved towards the `[rows, columns]` density within its leeway.

        The top of a box misses the head of anyone who bends, lies or is seen from above. A network that is held to
        that very point hedges with a wide, faint blob, which counting then rounds away.
        """
        if target.sizes is None:
            return target
        variances = (self.leeway * target.sizes) ** 2 - self.poisson.sigma**2
        # False without a box, and for a person so small that the loss's own blur covers the leeway.
        is_loose = variances > 0
        loose = target.points[is_loose]
        cells = torch.cartesian_prod(*(torch.arange(side, device=density.device) for side in density.shape))
        offsets = (cells.flip(1) + 0.5) * stride - loose[:, None]
        pulls = density.flatten() * (-offsets.square().sum(2) / (2 * variances[is_loose, None])).exp()
        moves = (pulls[..., None] * offsets).sum(1) / (pulls.sum(1, keepdim=True) + _OWN_PLACE)
        return target._replace(points=target.points.index_put((is_loose,), loose + moves))


def size_error(log_size: Tensor, targets: Sequence[Target], stride: int) -> Tensor:
    """The mean over crops. In one with n boxes, each counts 1/√n, so that a crowd does not drown out the others."""
    total = log_size.new_zeros(())
    for predicted, target in zip(log_size[:, 0], targets, strict=True):
        if target.sizes is None:
            continue
        known = ~target.sizes.isnan()
        if not known.any():
            continue
        each_alone = [Target(point[None], point.new_ones(1), target.short_side) for point in target.points[known]]
        shares = spread_points(each_alone, predicted.shape, stride, _SIZE_SIGMA)[:, 0]
        errors = (predicted - target.sizes[known].log2()[:, None, None]).abs()
        total = total + (shares * errors).sum() / known.sum().sqrt()
    return total / len(targets)
