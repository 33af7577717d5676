"""The Poisson loss, and the error of the sizes that `base` gives to people whose boxes are known."""

from collections.abc import Sequence
from typing import ClassVar

import torch
from pydantic import Field, NonNegativeFloat
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from heatcount.training.data.batches import LabeledBatch, Target
from heatcount.training.losses.grid import gaussian_shares, offsets
from heatcount.training.losses.network_loss import NetworkLoss
from heatcount.training.losses.poisson import PoissonLoss
from heatcount.training.models.base import BaseOutputs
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
        return self.of_outputs(model.outputs(*batch.images), batch.targets, model.stride)

    def of_outputs(self, outputs: BaseOutputs, targets: Sequence[Target], stride: int) -> dict[str, Tensor]:
        """As `labeled`, for a method that has run the model itself."""
        density, log_size = outputs
        if self.leeway:
            targets = self.drawn_to(density.detach()[:, 0], targets, stride)
        return {
            "supervised": self.poisson(density, targets, stride),
            "size": self.size_weight * size_error(log_size, targets, stride),
        }

    def drawn_to(self, density: Tensor, targets: Sequence[Target], stride: int) -> list[Target]:
        """With each box's point moved towards the `[batch, rows, columns]` density within its leeway.

        The top of a box misses the head of anyone who bends, lies or is seen from above. A network that is held to
        that very point hedges with a wide, faint blob, which counting then rounds away.
        """
        points, sizes = _padded(targets)
        variances = ((self.leeway * sizes) ** 2 - self.poisson.sigma**2)[..., None]
        offsets_y, offsets_x = offsets(points, density.shape[1:], stride)
        near_y = (-(offsets_y**2) / (2 * variances)).exp()
        near_x = (-(offsets_x**2) / (2 * variances)).exp()
        with torch.autocast(density.device.type, enabled=False):
            pulls_x = (near_y @ density) * near_x
            pulls_y = (near_x @ density.mT) * near_y
        moments = torch.stack([(pulls_x * offsets_x).sum(2), (pulls_y * offsets_y).sum(2)], dim=2)
        moves = moments / (pulls_x.sum(2, keepdim=True) + _OWN_PLACE)
        # False without a box, and for a person so small that the loss's own blur covers the leeway.
        is_loose = variances > 0
        moved = torch.where(is_loose, points + moves, points)
        return [target._replace(points=own[: len(target.points)]) for target, own in zip(targets, moved, strict=True)]


def size_error(log_size: Tensor, targets: Sequence[Target], stride: int) -> Tensor:
    """The mean over crops. In one with n boxes, each counts 1/√n, so that a crowd does not drown out the others."""
    points, sizes = _padded(targets)
    known = ~sizes.isnan()
    crop, person = known.nonzero(as_tuple=True)
    row_shares, column_shares = gaussian_shares(points[crop, person], log_size.shape[2:], stride, _SIZE_SIGMA)
    errors = (log_size[crop, 0] - sizes[crop, person].log2()[:, None, None]).abs()
    each_person = (row_shares[:, :, None] * column_shares[:, None] * errors).sum((1, 2))
    return (each_person / known.sum(1).sqrt()[crop]).sum() / len(targets)


def _padded(targets: Sequence[Target]) -> tuple[Tensor, Tensor]:
    """`[batch, most people, 2]` points and `[batch, most people]` sizes. A size is NaN without a box or a person."""
    points = pad_sequence([target.points for target in targets], batch_first=True)
    sizes = [torch.full_like(target.weights, torch.nan) if target.sizes is None else target.sizes for target in targets]
    return points, pad_sequence(sizes, batch_first=True, padding_value=torch.nan)
