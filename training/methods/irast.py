"""IRAST (Liu et al., ECCV 2020): unlabelled crops train the surrogate heads on their own consistent answers."""

from torch import Tensor

from heatcount.training.data.batches import Step
from heatcount.training.losses.irast import IrastLoss
from heatcount.training.methods.method import Method


class IrastMethod(Method):
    """Adds the term `self_training`, whose weight and confidence are options of `IrastLoss`."""

    uses_unlabeled = True
    unlabeled_loss = "self_training"
    architecture = "irast"
    loss: IrastLoss

    def forward(self, step: Step) -> dict[str, Tensor]:
        assert step.unlabeled is not None
        self_training = self.loss.unlabeled(self.student.outputs(*step.unlabeled).above)
        return self.supervised_losses(step) | {"self_training": self_training}
