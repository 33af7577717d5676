"""DACount (Lin et al., ACM MM 2022): unlabelled cells are drawn to the agent of their predicted density level."""

from torch import Tensor

from heatcount.training.batches import Step
from heatcount.training.losses.dacount import DacountLoss
from heatcount.training.methods.method import Method, ScheduleOptions


class DacountMethod(Method):
    Options = ScheduleOptions
    uses_unlabeled = True
    unlabeled_loss = "unlabeled_agents"
    architecture = "dacount"
    loss: DacountLoss

    def forward(self, step: Step) -> dict[str, Tensor]:
        losses = self.supervised_losses(step)
        if step.unlabeled is not None:
            losses["unlabeled_agents"] = self.loss.unlabeled(self.student.outputs(*step.unlabeled))
        return losses
