"""P3Net (Lin et al., TPAMI 2025): on unlabelled crops, the two branches should expect the same density."""

from torch import Tensor

from heatcount.training.data.batches import Step
from heatcount.training.losses.p3net import P3netLoss, probabilities
from heatcount.training.methods.method import Method, ScheduleOptions


class P3netMethod(Method):
    """Adds the term `consistency`, whose weight and confidence are options of `P3netLoss`."""

    Options = ScheduleOptions
    uses_unlabeled = True
    unlabeled_loss = "consistency"
    architecture = "p3net"
    loss: P3netLoss

    def forward(self, step: Step) -> dict[str, Tensor]:
        losses = self.supervised_losses(step)
        if step.unlabeled is not None:
            values = self.student.network.get_buffer("values")
            losses["consistency"] = self.loss.unlabeled(probabilities(self.student, step.unlabeled), values)
        return losses
