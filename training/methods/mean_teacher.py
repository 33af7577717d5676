"""Mean Teacher as in the RGB-T benchmark (Meng et al., arXiv 2606.03646): as printed, or as its code runs."""

from typing import Literal

import torch
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveInt
from torch import Tensor
from torch.nn.functional import mse_loss

from heatcount.training.batches import Images, Step
from heatcount.training.methods.method import Method, MethodOptions
from heatcount.training.methods.views import random_view
from heatcount.training.schedules import OneStream, Schedule


class MeanTeacherOptions(MethodOptions):
    schedule: Literal["paper", "released"] = "paper"
    """`paper` is Algorithm 1: two batches a step, and two views of the unlabelled one.

    `released` has one stream, no views, consistency on every image, and the ramp and opening epochs below.
    """
    consistency_weight: NonNegativeFloat = 10.0
    ramp_epochs: PositiveInt = 5
    labeled_epochs: NonNegativeInt = 10


class MeanTeacher(Method):
    Options = MeanTeacherOptions
    uses_unlabeled = True
    options: MeanTeacherOptions

    def schedule(self, labeled: int, unlabeled: int, batch_size: int, seed: int) -> Schedule:
        if self.options.schedule == "released":
            return OneStream(labeled, unlabeled, batch_size, seed, self.options.labeled_epochs)
        return super().schedule(labeled, unlabeled, batch_size, seed)

    def forward(self, step: Step) -> dict[str, Tensor]:
        losses = {} if step.labeled is None else self.supervised_losses(step.labeled)
        released = self.options.schedule == "released"
        consistency = self._released_consistency(step) if released else self._paper_consistency(step)
        return losses | {"consistency": self.options.consistency_weight * consistency}

    def _paper_consistency(self, step: Step) -> Tensor:
        assert step.unlabeled is not None
        student_view, teacher_view = random_view(step.unlabeled), random_view(step.unlabeled)
        with torch.no_grad():
            wanted = teacher_view.unflip(self.teacher(*teacher_view.images))
        return mse_loss(student_view.unflip(self.student(*student_view.images)), wanted)

    def _released_consistency(self, step: Step) -> Tensor:
        batches = [batch for batch in (step.labeled and step.labeled.images, step.unlabeled) if batch is not None]
        images = Images(*(torch.cat(modality) for modality in zip(*batches, strict=True)))
        with torch.no_grad():
            wanted = self.teacher(*images)
        return min(step.epoch / self.options.ramp_epochs, 1) * mse_loss(self.student(*images), wanted)
