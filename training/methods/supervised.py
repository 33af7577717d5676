"""Labels alone: the baseline that every semi-supervised method is compared with."""

from torch import Tensor

from heatcount.training.data.batches import Step
from heatcount.training.methods.method import Method


class Supervised(Method):
    """Only the supervised loss. Unlabelled images are never drawn."""

    def forward(self, step: Step) -> dict[str, Tensor]:
        return self.supervised_losses(step)
