"""What every training method provides, and the averaged copy of the model that they all keep."""

import copy
from typing import Any, ClassVar, Literal, Self

import torch
from pydantic import BaseModel, ConfigDict, Field
from torch import Tensor, nn

from heatcount.training.batches import LabeledBatch, Step
from heatcount.training.losses import Loss
from heatcount.training.models.model import CountingModel
from heatcount.training.schedules import Schedule, TwoStreams


class MethodOptions(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    keep: Literal["teacher", "student"] = "teacher"
    """Which is validated and saved: the moving average of the weights, or the weights themselves."""
    decay: float = Field(0.99, ge=0, lt=1)
    decay_warmup: bool = True
    """Average over at most about a tenth of the steps so far, so that the random start is soon forgotten."""


class Method(nn.Module):
    """Turns a step's batches into named losses, which the loop adds up. Its `state_dict` is saved for resuming."""

    Options: ClassVar[type[Any]] = MethodOptions
    uses_unlabeled: ClassVar[bool] = False

    def __init__(self, model: CountingModel, loss: Loss, options: MethodOptions) -> None:
        super().__init__()
        self.student, self.loss, self.options = model, loss, options
        self.teacher = copy.deepcopy(model).requires_grad_(False).eval()

    def forward(self, step: Step) -> dict[str, Tensor]:
        raise NotImplementedError

    def schedule(self, labeled: int, unlabeled: int, batch_size: int, seed: int) -> Schedule:
        return TwoStreams(labeled, unlabeled if self.uses_unlabeled else 0, batch_size, seed)

    @property
    def kept(self) -> CountingModel:
        return self.teacher if self.options.keep == "teacher" else self.student

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.teacher.eval()
        return self

    def supervised_losses(self, batch: LabeledBatch) -> dict[str, Tensor]:
        density, own_losses = self.student.forward_with_losses(*batch.images)
        return {"supervised": self.loss(density, batch.targets, self.student.stride)} | own_losses

    @torch.no_grad()
    def after_update(self, step: int) -> None:
        """Move the teacher's weights and normalisation statistics towards the student's; counters are copied."""
        decay = self.options.decay
        if self.options.decay_warmup:
            decay = min(decay, step / (step + 9))
        students = self.student.state_dict()
        for name, averaged in self.teacher.state_dict().items():
            if averaged.is_floating_point():
                averaged.lerp_(students[name], 1 - decay)
            else:
                averaged.copy_(students[name])
