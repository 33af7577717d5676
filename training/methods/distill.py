"""Distillation: the student learns a finished teacher's maps, on labelled and unlabelled images, and the labels."""

from typing import TYPE_CHECKING

import torch
from pydantic import Field, NonNegativeFloat, PositiveInt
from torch import Tensor
from torch.nn.functional import avg_pool2d

from heatcount.data import Sample
from heatcount.inference.whole_people import ROUNDED_UP_FROM
from heatcount.training.data.batches import Step
from heatcount.training.data.schedules import Schedule, UnevenStreams
from heatcount.training.lineage import with_lessons
from heatcount.training.losses import Loss
from heatcount.training.losses.grid import crop_sum
from heatcount.training.losses.network_loss import NetworkLoss
from heatcount.training.losses.poisson import PoissonLoss
from heatcount.training.losses.sized import SizedLoss
from heatcount.training.methods.method import Method, MethodOptions
from heatcount.training.models.frozen import DINOV2_SMALL

if TYPE_CHECKING:
    from heatcount.training.engine.context import RunContext


class DistillOptions(MethodOptions):
    """How the teacher's maps are made, and how much they weigh against the labels."""

    weight: NonNegativeFloat = 1.0
    taught_ratio: PositiveInt = 1
    """Crops with the teacher's map, for each crop with labels."""
    whole_people: bool = True
    """Round each blob of the teacher's map to a whole number of people, which also clears faint ones."""
    rounded_up_from: float = Field(ROUNDED_UP_FROM, gt=0, lt=1, exclude_if=lambda part: part == ROUNDED_UP_FROM)
    """The part of a person that counts as a whole one."""
    confidence: bool = True
    """Weigh each cell by how well the teacher's opinions agree there."""
    mirror: bool = False
    """Also ask the teacher about the mirrored frame."""
    modalities: bool = False
    """Also ask it about each image of a pair alone."""
    teacher_recipe: str = Field("large", exclude_if=lambda recipe: recipe == "large")
    """Without a given teacher: how one is trained on the run's labels."""
    heads: PositiveInt = 1
    """How many such teachers to train."""
    teacher_backbone: str = DINOV2_SMALL
    """Unless their recipe starts from a trained model."""
    teacher_steps: PositiveInt | None = None
    """By default those of their recipe, or the run's own if they are fewer."""


class Distill(Method):
    """The teacher's maps are computed once, in `prepare`, and arrive with each step as `Step.taught`."""

    Options = DistillOptions
    uses_unlabeled = True
    has_teacher = True
    unlabeled_loss = "distillation"
    options: DistillOptions

    @classmethod
    def unlabeled_stream(cls, labeled: list[Sample], unlabeled: list[Sample]) -> list[Sample]:
        return [sample.without_label() for sample in labeled] + unlabeled

    def schedule(self, labeled: int, unlabeled: int, batch_size: int, seed: int) -> Schedule:
        return UnevenStreams(labeled, unlabeled, batch_size, seed, self.options.taught_ratio)

    def prepare(self, run: "RunContext") -> None:
        # Here, for the ensemble trains other models, and so imports the methods.
        from heatcount.training.teachers.ensemble import TeacherEnsemble

        ensemble = TeacherEnsemble(run.settings, run.selection, run.folder, self.options, run.total_steps)
        run.steps.teacher_maps, lessons = ensemble.maps(run.steps, run.train, resuming=run.steps_done > 0)
        self.student.metadata = self.teacher.metadata = with_lessons(self.student.metadata, lessons)

    def forward(self, step: Step) -> dict[str, Tensor]:
        if step.unlabeled is None or step.taught is None:
            return self.supervised_losses(step)
        if step.labeled is None or isinstance(self.loss, NetworkLoss):
            losses = self.supervised_losses(step)
            density = self.student(*step.unlabeled)
        else:
            # One pass, for a batch norm over a few labelled crops alone would normalise their crowds away.
            both = (torch.cat(modality) for modality in zip(step.labeled.images, step.unlabeled, strict=True))
            densities, losses = self.student.forward_with_losses(*both)
            labeled, density = densities.split([len(step.labeled.targets), len(step.taught)])
            losses = {"supervised": self.loss(labeled, step.labeled.targets, self.student.stride)} | losses
        return losses | {"distillation": self.options.weight * self._difference(density, step.taught)}

    def _difference(self, density: Tensor, taught: Tensor) -> Tensor:
        stride = self.student.stride
        per_pixel, confidence = avg_pool2d(taught, stride).split(1, dim=1)
        wanted = per_pixel * stride**2
        if self.options.confidence:
            # The same values, but each cell's gradient is scaled.
            density = torch.lerp(density.detach(), density, confidence)
        return difference(self.loss, density, wanted, stride)


def difference(loss: Loss | NetworkLoss, density: Tensor, wanted: Tensor, stride: int) -> Tensor:
    """From a teacher's map: by the run's own loss if that can compare maps, and else in absolute differences."""
    if isinstance(loss, SizedLoss):
        loss = loss.poisson
    if isinstance(loss, PoissonLoss):
        return loss.compare(density, wanted, stride)
    return crop_sum((density - wanted).abs())
