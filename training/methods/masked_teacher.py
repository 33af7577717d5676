"""Our recipe, after MRC-Crowd (Qian et al., TCSVT 2024): the student sees less than its teacher, and must agree."""

from typing import Annotated, Literal

import torch
from pydantic import Field, NonNegativeFloat, PositiveInt
from torch import Tensor
from torch.nn.functional import avg_pool2d, interpolate, max_pool2d

from heatcount.training.data.batches import Images, Step
from heatcount.training.losses.grid import crop_sum
from heatcount.training.losses.poisson import PoissonLoss
from heatcount.training.methods.method import Method, MethodOptions
from heatcount.training.methods.views import blanked, hidden_blocks, random_view, statistics_kept

Share = Annotated[float, Field(ge=0, le=1)]


class MaskedTeacherOptions(MethodOptions):
    """What the student is not shown, and how much its agreement with the teacher weighs."""

    weight: NonNegativeFloat = 1.0
    ramp: tuple[Share, Share] = (0.2, 0.4)
    """The weight rises from zero between these shares of the run."""
    hidden: Share = 0.3
    block: PositiveInt = 32
    """The student's view has the share `hidden` of such squares blanked, in both images."""
    cells: Literal["all", "hidden"] = "all"
    """Where the two maps are compared."""
    floor: NonNegativeFloat = 0.35
    """Under the Poisson loss, the teacher's map is cleared wherever no 3×3 cells nearby hold this many people."""
    drop_modality: Share = 0.0
    """How often the student loses one image of a pair."""


def without_haze(density: Tensor, floor: float) -> Tensor:
    """With few labels, unfamiliar backgrounds get a faint density that adds up; a student should not inherit it."""
    around = avg_pool2d(density, 3, stride=1, padding=1, divisor_override=1)
    return density * (max_pool2d(around, 3, stride=1, padding=1) >= floor)


class MaskedTeacher(Method):
    """Adds the term `consistency`: the student's map of a masked view against its moving average's of the crop."""

    Options = MaskedTeacherOptions
    uses_unlabeled = True
    unlabeled_loss = "consistency"
    options: MaskedTeacherOptions

    def forward(self, step: Step) -> dict[str, Tensor]:
        assert step.unlabeled is not None
        losses = self.supervised_losses(step)
        start, end = self.options.ramp
        if step.progress > start:
            ramp = 1.0
            if step.progress < end:
                ramp = (step.progress - start) / (end - start)
            losses["consistency"] = self.options.weight * ramp * self._consistency(step.unlabeled)
        return losses

    def _consistency(self, images: Images) -> Tensor:
        view = random_view(images)
        stride = self.student.stride
        hidden = hidden_blocks(images.rgb, self.options.hidden, self.options.block)
        with statistics_kept(self.student):
            density = view.unflip(self.student(*self.obscure(view.images, hidden)))
        wanted = self.teacher(*images)
        if isinstance(self.loss, PoissonLoss):
            # Other losses let a person spread so widely that the floor would clear people too.
            wanted = without_haze(wanted, self.options.floor)
        if self.options.cells == "hidden":
            compared = view.unflip(interpolate(hidden[:, None].float(), density.shape[2:]))
            density = density * compared
            wanted = wanted * compared
        if isinstance(self.loss, PoissonLoss):
            return self.loss.compare(density, wanted, stride)
        return crop_sum((density - wanted).abs())

    def obscure(self, images: Images, hidden: Tensor) -> Images:
        """Blank the `hidden` pixels, and sometimes one whole image of a pair."""
        present = torch.stack([batch.flatten(1).any(1) for batch in images])
        # `present`, `chosen` and `dropped` are `[modality, batch]`.
        loses_one = torch.rand(len(hidden)) < self.options.drop_modality
        chosen = torch.randint(2, (len(hidden),)) == torch.arange(2)[:, None]
        dropped = (loses_one & chosen).to(hidden.device) & present.all(0)
        views = zip(blanked(images, hidden, self.student), dropped, strict=True)
        return Images(*(batch * ~lost[:, None, None, None] for batch, lost in views))
