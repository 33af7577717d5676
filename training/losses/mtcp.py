"""MTCP's losses: density, mask and confidence on labelled crops; confidence-weighted density on pseudo-labels."""

import torch
from pydantic import Field, NonNegativeFloat
from torch import Tensor
from torch.nn.functional import logsigmoid

from heatcount.training.data.batches import LabeledBatch
from heatcount.training.losses.grid import crop_sum, sample_points
from heatcount.training.losses.network_loss import NetworkLoss
from heatcount.training.models.model import CountingModel
from heatcount.training.models.mtcp import MtcpOutputs

# Weights of the confidence head's error, by whether the mask is right in that cell.
_WHERE_RIGHT = 100.0
_WHERE_WRONG = 1000.0


class MtcpLoss(NetworkLoss):
    """Returns the terms `supervised` and `segmentation`, and later in each round `confidence`."""

    architecture = "mtcp"

    segmentation_weight: NonNegativeFloat = 0.01
    confidence_weight: NonNegativeFloat = 0.01
    confidence_from: float = Field(0.5, ge=0, le=1)
    """The share of each round after which the confidence head learns."""
    pseudo_weight: NonNegativeFloat = 0.3

    def labeled(self, model: CountingModel, batch: LabeledBatch, progress: float) -> dict[str, Tensor]:
        outputs = model.outputs(*batch.images)
        return self.compare(outputs, sample_points(batch.targets, outputs.density.shape[2:], model.stride), progress)

    def compare(self, outputs: MtcpOutputs, wanted: Tensor, progress: float) -> dict[str, Tensor]:
        true_class = torch.where(wanted > 0, outputs.foreground, -outputs.foreground)
        losses = {
            "supervised": crop_sum((outputs.density - wanted) ** 2),
            "segmentation": -self.segmentation_weight * crop_sum(logsigmoid(true_class)),
        }
        if progress > self.confidence_from:
            weights = torch.where(true_class > 0, _WHERE_RIGHT, _WHERE_WRONG)
            error = outputs.confidence - true_class.sigmoid()
            losses["confidence"] = self.confidence_weight * (weights * error**2).mean()
        return losses

    def unlabeled(self, density: Tensor, pseudo: MtcpOutputs) -> Tensor:
        return self.pseudo_weight * crop_sum(credibility(pseudo) * (density - pseudo.density) ** 2)


def credibility(pseudo: MtcpOutputs) -> Tensor:
    """Confidence stretched to 0…1 within each predicted class of a crop; zero for a crop with one class."""
    foreground = pseudo.foreground > 0
    confidence = pseudo.confidence
    stretched = torch.zeros_like(confidence)
    for members in (foreground, ~foreground):
        low = confidence.masked_fill(~members, 1).amin((2, 3), keepdim=True)
        high = confidence.masked_fill(~members, 0).amax((2, 3), keepdim=True)
        stretched = torch.where(members & (high > low), (confidence - low) / (high - low), stretched)
    has_both_classes = foreground.any((2, 3), keepdim=True) & ~foreground.all((2, 3), keepdim=True)
    return stretched * has_both_classes
