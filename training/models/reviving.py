"""A last ReLU that cannot die."""

import torch
from torch import Tensor, nn


class RevivingReLU(nn.Module):
    """The values of a ReLU. Below zero it also passes the gradients that would raise its input.

    Most cells are empty, so the first steps can push a whole density map below zero, where a ReLU learns nothing more.
    """

    def forward(self, logits: Tensor) -> Tensor:
        if not (self.training and logits.requires_grad):
            return logits.relu()
        stuck = logits <= 0
        passed = logits.clone()
        passed.register_hook(lambda gradient: torch.where(stuck, gradient.clamp_max(0), gradient))
        return logits.detach().relu() + (passed - passed.detach())
