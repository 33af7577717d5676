"""Mean Teacher as in the RGB-T benchmark (Meng et al., arXiv 2606.03646): as printed, or as its code runs."""

import torch
from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor
from torch.nn.functional import mse_loss

from heatcount.training.data.batches import Images, Step
from heatcount.training.methods.method import Method, ScheduleOptions
from heatcount.training.methods.views import random_view


class MeanTeacherOptions(ScheduleOptions):
    """`paper` is Algorithm 1, with two views. `released` has no views, consistency on every image, and a ramp."""

    consistency_weight: NonNegativeFloat = 10.0
    ramp_epochs: PositiveInt = 5


class MeanTeacher(Method):
    """Adds the term `consistency`: the mean squared error between the maps of the student and its moving average."""

    Options = MeanTeacherOptions
    uses_unlabeled = True
    unlabeled_loss = "consistency"
    options: MeanTeacherOptions

    def forward(self, step: Step) -> dict[str, Tensor]:
        losses = self.supervised_losses(step)
        if self.options.schedule == "released":
            consistency = self._released_consistency(step)
        else:
            consistency = self._paper_consistency(step)
        return losses | {"consistency": self.options.consistency_weight * consistency}

    def _paper_consistency(self, step: Step) -> Tensor:
        assert step.unlabeled is not None
        student_view = random_view(step.unlabeled)
        teacher_view = random_view(step.unlabeled)
        with torch.no_grad():
            wanted = teacher_view.unflip(self.teacher(*teacher_view.images))
        return mse_loss(student_view.unflip(self.student(*student_view.images)), wanted)

    def _released_consistency(self, step: Step) -> Tensor:
        batches = [batch for batch in (step.labeled and step.labeled.images, step.unlabeled) if batch is not None]
        images = Images(*(torch.cat(modality) for modality in zip(*batches, strict=True)))
        with torch.no_grad():
            wanted = self.teacher(*images)
        ramp = min(step.epoch / self.options.ramp_epochs, 1)
        return ramp * mse_loss(self.student(*images), wanted)
