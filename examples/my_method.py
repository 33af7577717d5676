"""A whole semi-supervised method: the thermal image alone should give the count that the pair gives.

heatcount train DATA --plugin examples/my_method.py --method thermal-student --labeled 10% --out runs/mine
"""

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d

from heatcount.training import Method, MethodOptions, Step, register_method


class ThermalStudentOptions(MethodOptions):
    """Each is set like `--set method_options.weight=2`."""

    weight: float = 0.5
    warmup: float = 0.3
    """The share of the run that uses labels alone, while the teacher knows nothing yet."""
    region: int = 4
    """The side of the squares whose counts are compared, in cells of the map."""


@register_method("thermal-student")
class ThermalStudent(Method):
    """`self.student` learns. `self.teacher` is its moving average, which the base class keeps."""

    Options = ThermalStudentOptions
    uses_unlabeled = True
    unlabeled_loss = "consistency"
    options: ThermalStudentOptions

    def forward(self, step: Step) -> dict[str, Tensor]:
        """One step's named losses, which the loop adds up and logs."""
        losses = self.supervised_losses(step)
        if step.unlabeled is None or step.progress <= self.options.warmup:
            return losses
        rgb, thermal = step.unlabeled
        with torch.no_grad():
            wanted = self.teacher(rgb, thermal)
        # An all-zero image is an absent one. A crop without a thermal image keeps its visible one.
        has_thermal = thermal.flatten(1).any(dim=1).view(-1, 1, 1, 1)
        density = self.student(rgb * ~has_thermal, thermal)
        count_errors = avg_pool2d(density - wanted, self.options.region, divisor_override=1)
        losses["consistency"] = self.options.weight * count_errors.abs().sum() / len(density)
        return losses
