"""The Poisson loss, and the error of the sizes that `base` gives to people whose boxes are known."""

from collections.abc import Sequence
from typing import ClassVar

from pydantic import NonNegativeFloat
from torch import Tensor

from heatcount.training.data.batches import LabeledBatch, Target
from heatcount.training.losses.grid import spread_points
from heatcount.training.losses.network_loss import NetworkLoss
from heatcount.training.losses.poisson import PoissonLoss
from heatcount.training.models.model import CountingModel

# In pixels. Wider than a person's own blob, for the density that reads the size is never exactly on the point.
_SIZE_SIGMA = 8.0


class SizedLoss(NetworkLoss):
    """Its term `size` is the error of log₂ of the size."""

    architecture: ClassVar[str] = "base"

    poisson: PoissonLoss = PoissonLoss()
    size_weight: NonNegativeFloat = 1.0

    def labeled(self, model: CountingModel, batch: LabeledBatch, progress: float) -> dict[str, Tensor]:
        density, log_size = model.outputs(*batch.images)
        return {
            "supervised": self.poisson(density, batch.targets, model.stride),
            "size": self.size_weight * size_error(log_size, batch.targets, model.stride),
        }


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
