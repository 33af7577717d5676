"""P3Net's losses: cumulative distributions against the true interval, and agreement between two sure branches."""

from collections.abc import Sequence

import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat
from torch import Tensor

from heatcount.training.data.batches import Images, LabeledBatch
from heatcount.training.losses.grid import crop_sum, spread_points
from heatcount.training.losses.network_loss import NetworkLoss
from heatcount.training.models.density_levels import COARSE_BORDERS, FINE_BORDERS, density_level
from heatcount.training.models.model import CountingModel
from heatcount.training.models.p3net import expectations


class P3netLoss(NetworkLoss):
    """Targets are Gaussians of `sigma` pixels. Unlabelled cells count where both branches pass `confidence`."""

    architecture = "p3net"

    sigma: PositiveFloat = 8.0
    consistency_weight: NonNegativeFloat = 0.1
    confidence: float = Field(0.5, ge=0, lt=1)

    def labeled(self, model: CountingModel, batch: LabeledBatch, progress: float) -> dict[str, Tensor]:
        predicted = probabilities(model, batch.images)
        wanted = spread_points(batch.targets, predicted.shape[3:], model.stride, self.sigma, whole_people=True)
        return {"supervised": distribution_loss(predicted, wanted)}

    def unlabeled(self, predicted: Tensor, values: Tensor) -> Tensor:
        both_sure = (predicted.amax(2) > self.confidence).all(1, keepdim=True)
        disagreement = expectations(predicted, values).diff(dim=1) ** 2
        return self.consistency_weight * crop_sum(both_sure * disagreement)


def probabilities(model: CountingModel, images: Images) -> Tensor:
    """`[batch, branch, interval, rows, columns]`, without the cells of the padding."""
    return model.unpad(model.outputs(*images), images.rgb)


def distribution_loss(
    predicted: Tensor, wanted: Tensor, borders: Sequence[tuple[float, ...]] = (FINE_BORDERS, COARSE_BORDERS)
) -> Tensor:
    """The squared distance between each branch's cumulative distribution and a step at the true interval.

    `predicted` is as `probabilities` gives it, and `wanted` is `[batch, 1, rows, columns]` in people per cell.
    """
    levels = torch.stack([density_level(wanted, branch) for branch in borders], 1)
    reached = torch.arange(predicted.shape[2], device=levels.device)[:, None, None] >= levels
    return crop_sum((predicted.cumsum(2) - reached.float()) ** 2)
