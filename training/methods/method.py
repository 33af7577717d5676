"""What every training method provides, and the averaged copy of the model that they all keep."""

import copy
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import torch
from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt
from torch import Tensor, nn

from heatcount.data import Sample
from heatcount.imaging.pair import Pair
from heatcount.training.data.batches import Box, Step
from heatcount.training.data.schedules import OneStream, Schedule, TwoStreams
from heatcount.training.losses import Loss
from heatcount.training.losses.network_loss import NetworkLoss
from heatcount.training.models.model import CountingModel

if TYPE_CHECKING:
    from heatcount.training.data.loading import Steps
    from heatcount.training.engine.context import RunContext


class MethodOptions(BaseModel):
    """What every method has: the teacher is an exponential moving average of the student, with this `decay`."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    keep: Literal["teacher", "student"] = "teacher"
    """Which is validated and saved: the moving average of the weights, or the weights themselves."""
    decay: float = Field(0.99, ge=0, lt=1)
    decay_warmup: bool = True
    """Average over at most about a tenth of the steps so far, so that the random start is soon forgotten."""


class ScheduleOptions(MethodOptions):
    """Of the methods whose code the RGB-T benchmark has released."""

    schedule: Literal["paper", "released"] = "paper"
    """`paper` has a labelled and an unlabelled batch in each step; `released` has one stream of all images."""
    labeled_epochs: NonNegativeInt = 10
    """`released` opens with this many epochs of labelled images alone."""


class FormOptions(MethodOptions):
    """Of the methods whose published form did worse than labels alone in short runs."""

    form: Literal["adapted", "published"] = "adapted"


class PublishedFormOptions(FormOptions):
    """Of those among them that no adapted form improved."""

    form: Literal["adapted", "published"] = "published"
    """Only saved runs name the adapted one: see `config/removed_forms.py`."""


class Method(nn.Module):
    """Turns a step's batches into named losses, which the loop adds up. Its `state_dict` is saved for resuming."""

    Options: ClassVar[type[Any]] = MethodOptions
    uses_unlabeled: ClassVar[bool] = False
    has_teacher: ClassVar[bool] = False
    """It learns from the finished models of the setting `teacher`."""
    unlabeled_loss: ClassVar[str | None] = None
    """The name of the loss that unlabelled images give. A run in which it stays zero says so."""
    architecture: ClassVar[str | None] = None
    """The one network that it can use, which then keeps its own loss."""

    def __init__(self, model: CountingModel, loss: Loss | NetworkLoss, options: MethodOptions) -> None:
        super().__init__()
        self.student = model
        self.loss = loss
        self.options = options
        self.teacher = frozen_copy(model)
        self.observations: dict[str, float] = {}
        """Figures of the last step that are logged, but are no losses."""
        self.hard_regions: list[Box | None] = []
        """For each labelled image, any part of it that should be cropped more often."""

    def forward(self, step: Step) -> dict[str, Tensor]:
        raise NotImplementedError

    @classmethod
    def unlabeled_stream(cls, labeled: list[Sample], unlabeled: list[Sample]) -> list[Sample]:
        """The images that unlabelled batches are drawn from."""
        return unlabeled if cls.uses_unlabeled else []

    def schedule(self, labeled: int, unlabeled: int, batch_size: int, seed: int) -> Schedule:
        """Which images each step draws, given how many there are of each kind."""
        if isinstance(self.options, ScheduleOptions) and self.options.schedule == "released":
            return OneStream(labeled, unlabeled, batch_size, seed, self.options.labeled_epochs)
        if not self.uses_unlabeled:
            unlabeled = 0
        return TwoStreams(labeled, unlabeled, batch_size, seed)

    def stages(self, steps: int) -> list[range]:
        """The run's steps in parts, each with a new optimiser and its own learning-rate curve."""
        return [range(steps)]

    def prepare(self, run: "RunContext") -> None:
        """Called once before the first step, and again after a resume."""

    def enter_stage(self, steps: "Steps", is_new: bool) -> None:
        """Called before each stage's steps. It `is_new` unless it is the first, or the run resumes inside it."""
        if is_new:
            self.next_stage(steps.labeled_pairs())
        steps.hard_regions = self.hard_regions

    def next_stage(self, labeled: Iterable[Pair]) -> None:
        """Called before every stage but the first."""

    def after_validation(self, score: float) -> None:
        """Called with the score of `kept`. Lower is better."""

    @property
    def kept(self) -> CountingModel:
        """The model that is validated and saved."""
        if self.options.keep == "teacher":
            return self.teacher
        return self.student

    def train(self, mode: bool = True) -> Self:
        """Only the student ever trains."""
        super().train(False)
        self.student.train(mode)
        return self

    def supervised_losses(self, step: Step) -> dict[str, Tensor]:
        """The weighted terms of the step's labelled batch by name, or none if it has no such batch."""
        if step.labeled is None:
            return {}
        if isinstance(self.loss, NetworkLoss):
            return self.loss.labeled(self.student, step.labeled, step.progress)
        density, own_losses = self.student.forward_with_losses(*step.labeled.images)
        return {"supervised": self.loss(density, step.labeled.targets, self.student.stride)} | own_losses

    @torch.no_grad()
    def after_update(self, step: int) -> None:
        """Move the teacher's weights and normalisation statistics towards the student's; counters are copied.

        `step` counts from the start of the stage.
        """
        decay = self.options.decay
        if self.options.decay_warmup:
            decay = min(decay, step / (step + 9))
        students = self.student.state_dict()
        fixed = {name for name, parameter in self.student.named_parameters() if not parameter.requires_grad}
        for name, averaged in self.teacher.state_dict().items():
            if name in fixed:
                continue
            if averaged.is_floating_point():
                averaged.lerp_(students[name], 1 - decay)
            else:
                averaged.copy_(students[name])


def frozen_copy(model: CountingModel) -> CountingModel:
    """A deep copy in evaluation mode, whose parameters take no gradient."""
    return copy.deepcopy(model).requires_grad_(False).eval()
