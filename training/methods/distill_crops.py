"""Distillation for long runs on many images: the teacher counts the very crops that the student sees."""

from typing import TYPE_CHECKING

import numpy as np
import torch
from pydantic import NonNegativeFloat, PositiveFloat
from torch import Tensor

from heatcount.bundled import BUNDLED_NAME
from heatcount.data import Sample
from heatcount.errors import HeatcountError
from heatcount.imaging.pair import Pair
from heatcount.inference.runtimes.interface import Runtime
from heatcount.inference.tiling import predict_cells
from heatcount.training.data.batches import Images, Step
from heatcount.training.data.feature_loading import FeatureSteps
from heatcount.training.data.schedules import Schedule, UnevenStreams
from heatcount.training.lineage import lessons_of, with_lessons
from heatcount.training.losses.network_loss import NetworkLoss
from heatcount.training.losses.sized import SizedLoss
from heatcount.training.methods.distill import difference
from heatcount.training.methods.method import Method, MethodOptions
from heatcount.training.models.base import BaseOutputs
from heatcount.training.runtimes.pytorch import TorchRuntime, exact_counter, resolve_device

if TYPE_CHECKING:
    from heatcount.training.engine.context import RunContext


class DistillCropsOptions(MethodOptions):
    """How much the teacher's maps weigh against the labels."""

    weight: NonNegativeFloat = 1.0
    unlabeled_ratio: PositiveFloat = 1.0
    """Unlabelled crops for each labelled one."""


class DistillCrops(Method):
    """After Beyer et al. (2022). Nothing is computed beforehand, so any augmentation will do, even a mosaic."""

    Options = DistillCropsOptions
    uses_unlabeled = True
    has_teacher = True
    unlabeled_loss = "distillation"
    options: DistillCropsOptions

    @classmethod
    def unlabeled_stream(cls, labeled: list[Sample], unlabeled: list[Sample]) -> list[Sample]:
        return unlabeled or [sample.without_label() for sample in labeled]

    def schedule(self, labeled: int, unlabeled: int, batch_size: int, seed: int) -> Schedule:
        return UnevenStreams(labeled, unlabeled, batch_size, seed, self.options.unlabeled_ratio)

    def prepare(self, run: "RunContext") -> None:
        if isinstance(run.steps, FeatureSteps):
            raise HeatcountError("The teacher of distill-crops cannot count cached features. Use --method distill.")
        device = resolve_device(run.settings.device)
        models = run.settings.teacher or [BUNDLED_NAME]
        self._teachers = [exact_counter(model, device).runtime for model in models]
        for model, teacher in zip(models, self._teachers, strict=True):
            if teacher.metadata.stride != self.student.stride:
                raise HeatcountError(f"The map of {model} has another stride than the student's. Use --method distill.")
        lessons = [lesson for teacher in self._teachers for lesson in lessons_of(teacher.metadata)]
        self.student.metadata = self.teacher.metadata = with_lessons(self.student.metadata, lessons)

    def forward(self, step: Step) -> dict[str, Tensor]:
        batches = [images for images in (step.labeled and step.labeled.images, step.unlabeled) if images]
        crops = Images(*(torch.cat(modality) for modality in zip(*batches, strict=True)))
        density, losses = self._density_and_losses(step, crops)
        wanted = torch.stack([_maps(teacher, crops) for teacher in self._teachers]).mean(0).to(density.device)
        losses["distillation"] = self.options.weight * difference(self.loss, density, wanted, self.student.stride)
        return losses

    def _density_and_losses(self, step: Step, crops: Images) -> tuple[Tensor, dict[str, Tensor]]:
        """The labelled crops come first. One pass serves both them and the teacher's maps, where the loss allows."""
        stride = self.student.stride
        if step.labeled and isinstance(self.loss, SizedLoss):
            targets = step.labeled.targets
            outputs = self.student.outputs(*crops)
            of_labeled = BaseOutputs(*(maps[: len(targets)] for maps in outputs))
            return outputs.density, self.loss.of_outputs(of_labeled, targets, stride)
        density, losses = self.student.forward_with_losses(*crops)
        if step.labeled is None or isinstance(self.loss, NetworkLoss):
            return density, self.supervised_losses(step)
        targets = step.labeled.targets
        return density, losses | {"supervised": self.loss(density[: len(targets)], targets, stride)}


@torch.no_grad()
def _maps(teacher: Runtime, crops: Images) -> Tensor:
    """`[batch, 1, rows, columns]`."""
    if isinstance(teacher, TorchRuntime):
        return teacher.model(*crops).clamp(min=0)
    # Each crop goes through a graph by itself, so that a lone image among pairs costs one pass.
    rgb, thermal = (images.cpu().numpy() for images in crops)
    maps = [predict_cells(teacher, Pair(*both))[:1] for both in zip(rgb, thermal, strict=True)]
    return torch.from_numpy(np.stack(maps).clip(0))
