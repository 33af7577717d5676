"""DACount (Lin et al., ACM MM 2022): unlabelled cells are drawn to the agent of their predicted density level."""

from pydantic import NonNegativeFloat
from torch import Tensor

from heatcount.training.data.batches import Images, Step
from heatcount.training.losses.dacount import DacountLoss
from heatcount.training.losses.grid import crop_sum
from heatcount.training.methods.method import FormOptions, Method, ScheduleOptions
from heatcount.training.methods.pseudo_labels import whole_people
from heatcount.training.methods.views import random_view, statistics_kept

# The share of the run before which the averaged model's levels are little better than noise.
_WARMUP = 0.3


class DacountMethodOptions(ScheduleOptions, FormOptions):
    """The weights of the published terms are options of `DacountLoss`."""

    density_weight: NonNegativeFloat = 0.3
    """Of the adapted form's term that holds the density to the averaged model's."""


class DacountMethod(Method):
    """The published form takes the levels from the student itself, and the adapted form from its moving average."""

    Options = DacountMethodOptions
    uses_unlabeled = True
    unlabeled_loss = "unlabeled_agents"
    architecture = "dacount"
    loss: DacountLoss
    options: DacountMethodOptions

    def forward(self, step: Step) -> dict[str, Tensor]:
        losses = self.supervised_losses(step)
        if step.unlabeled is None:
            return losses
        if self.options.form == "published":
            return losses | {"unlabeled_agents": self.loss.unlabeled(self.student.outputs(*step.unlabeled))}
        if step.progress > _WARMUP:
            losses |= self._adapted_losses(step.unlabeled)
        return losses

    def _adapted_losses(self, images: Images) -> dict[str, Tensor]:
        """The published term never reaches the density head, and takes its levels from the network that it trains."""
        view = random_view(images)
        with statistics_kept(self.student):
            outputs = self.student.outputs(*view.images)
        wanted = view.unflip(whole_people(self.teacher(*images)))
        return {
            "unlabeled_agents": self.loss.unlabeled(outputs._replace(density=wanted)),
            "unlabeled_density": self.options.density_weight * crop_sum((outputs.density - wanted).abs()),
        }
