"""Distillation: the student learns a finished teacher's maps, on labelled and unlabelled images, and the labels."""

import torch
from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor
from torch.nn.functional import avg_pool2d

from heatcount.data import Sample
from heatcount.training.batches import Step
from heatcount.training.losses.grid import crop_sum
from heatcount.training.losses.poisson import PoissonLoss
from heatcount.training.methods.method import Method, MethodOptions
from heatcount.training.schedules import Schedule, UnevenStreams


class DistillOptions(MethodOptions):
    weight: NonNegativeFloat = 1.0
    taught_ratio: PositiveInt = 1
    """Crops with the teacher's map, for each crop with labels."""
    whole_people: bool = True
    """Round each blob of the teacher's map to a whole number of people, which also clears faint ones."""
    confidence: bool = True
    """Weigh each cell by how well the teacher's opinions agree there."""
    mirror: bool = False
    """Also ask the teacher about the mirrored frame."""
    modalities: bool = False
    """Also ask it about each image of a pair alone."""
    heads: PositiveInt = 1
    """Without a given teacher: how many of `large` to train."""
    teacher_steps: PositiveInt = 1500


class Distill(Method):
    Options = DistillOptions
    uses_unlabeled = True
    unlabeled_loss = "distillation"
    options: DistillOptions

    @classmethod
    def unlabeled_stream(cls, labeled: list[Sample], unlabeled: list[Sample]) -> list[Sample]:
        return [sample.without_label() for sample in labeled] + unlabeled

    def schedule(self, labeled: int, unlabeled: int, batch_size: int, seed: int) -> Schedule:
        return UnevenStreams(labeled, unlabeled, batch_size, seed, self.options.taught_ratio)

    def forward(self, step: Step) -> dict[str, Tensor]:
        assert step.unlabeled is not None and step.taught is not None
        losses = self.supervised_losses(step)
        stride = self.student.stride
        density = self.student(*step.unlabeled)
        per_pixel, confidence = avg_pool2d(step.taught, stride).split(1, dim=1)
        wanted = per_pixel * stride**2
        if self.options.confidence:
            # The same loss, with each cell's gradient scaled.
            density = torch.lerp(density.detach(), density, confidence)
        if isinstance(self.loss, PoissonLoss):
            difference = self.loss.compare(density, wanted, stride)
        else:
            difference = crop_sum((density - wanted).abs())
        return losses | {"distillation": self.options.weight * difference}
