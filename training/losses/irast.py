"""IRAST's losses: three yes/no tasks beside the density, and self-training where their answers support each other."""

from pydantic import Field, NonNegativeFloat
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, logsigmoid

from heatcount.training.data.batches import LabeledBatch
from heatcount.training.losses.grid import crop_sum, sample_points
from heatcount.training.losses.network_loss import NetworkLoss
from heatcount.training.models.irast import IrastOutputs
from heatcount.training.models.model import CountingModel


class IrastLoss(NetworkLoss):
    """Squared error of the density, and cross-entropy for whether each cell passes `thresholds` (people per cell)."""

    architecture = "irast"

    thresholds: tuple[NonNegativeFloat, NonNegativeFloat, NonNegativeFloat] = (0, 0.048, 0.258)
    task_weight: NonNegativeFloat = 0.01
    """Of the mean over the three tasks, on labelled and unlabelled crops alike."""
    confidence: float = Field(0.9, ge=0.5, lt=1)

    def labeled(self, model: CountingModel, batch: LabeledBatch, progress: float) -> dict[str, Tensor]:
        outputs = model.outputs(*batch.images)
        return self.compare(outputs, sample_points(batch.targets, outputs.density.shape[2:], model.stride))

    def compare(self, outputs: IrastOutputs, wanted: Tensor) -> dict[str, Tensor]:
        answers = wanted > wanted.new_tensor(sorted(self.thresholds))[:, None, None]
        entropy = binary_cross_entropy_with_logits(outputs.above, answers.float(), reduction="none")
        return {
            "supervised": crop_sum((outputs.density - wanted) ** 2),
            "tasks": self.task_weight * crop_sum(entropy.mean(1)),
        }

    def unlabeled(self, above: Tensor) -> Tensor:
        """A sure yes counts if every lower threshold has one too, and a sure no if every higher one has."""
        yes = (above.sigmoid() > self.confidence).cumprod(1)
        no = ((-above).sigmoid() > self.confidence).flip(1).cumprod(1).flip(1)
        log_likelihood = yes * logsigmoid(above) + no * logsigmoid(-above)
        return -self.task_weight * crop_sum(log_likelihood.mean(1))
