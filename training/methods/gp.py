"""Pseudo ground truth from a Gaussian process (Sindagi et al., ECCV 2020). A reconstruction: no code is published."""

from typing import NamedTuple

import torch
from pydantic import Field, NonNegativeFloat, PositiveInt
from torch import Tensor

from heatcount.training import replicas
from heatcount.training.batches import Step
from heatcount.training.losses.grid import spread_points
from heatcount.training.losses.l2 import L2Loss
from heatcount.training.methods.method import Method, MethodOptions
from heatcount.training.models.model import CountingModel

_NOISE = 1.0


class GpOptions(MethodOptions):
    weight: NonNegativeFloat = 0.6
    neighbours: PositiveInt = 16
    memory: PositiveInt = 128
    """How many of the latest labelled crops are stored."""
    warmup: float = Field(0.2, ge=0, le=1)
    """The share of the run that uses labels alone."""


class Posterior(NamedTuple):
    mean: Tensor
    variance: Tensor
    weight_sum: Tensor
    """Below 1, which biases the mean low."""


class GpMethod(Method):
    Options = GpOptions
    uses_unlabeled = True
    architecture = "gpnet"
    loss: L2Loss
    options: GpOptions

    def __init__(self, model: CountingModel, loss: L2Loss, options: GpOptions) -> None:
        super().__init__(model, loss, options)
        self.latents, self.maps = torch.empty(0), torch.empty(0)

    def forward(self, step: Step) -> dict[str, Tensor]:
        assert step.labeled is not None and step.unlabeled is not None
        (density, latent), stride = self.student.outputs(*step.labeled.images), self.student.stride
        losses = {"supervised": self.loss(density, step.labeled.targets, stride)}
        maps = spread_points(step.labeled.targets, density.shape[2:], stride, self.loss.sigma)
        self.latents, self.maps = self._remember(self.latents, latent), self._remember(self.maps, maps)
        if step.progress > self.options.warmup:
            density, latent = self.student.outputs(*step.unlabeled)
            guess = posterior(latent.flatten(1), self.latents, self.maps, self.options.neighbours)
            losses["gaussian_process"] = self.options.weight * pseudo_label_loss(density.flatten(1), guess)
            self.observations = {"gp_weight_sum": guess.weight_sum.mean().item()}
        return losses

    def _remember(self, stored: Tensor, batch: Tensor) -> Tensor:
        latest = replicas.gather_rows(batch.detach().flatten(1))
        return torch.cat([stored.to(latest.device), latest])[-self.options.memory :]

    def get_extra_state(self) -> list[Tensor]:
        return [self.latents, self.maps]

    def set_extra_state(self, state: list[Tensor]) -> None:
        self.latents, self.maps = state


def posterior(queries: Tensor, latents: Tensor, maps: Tensor, neighbours: int) -> Posterior:
    """Under a cosine kernel, over each query's nearest stored rows. The mean is a target; the variance has gradient."""
    with torch.autocast(queries.device.type, enabled=False):
        queries, latents = (torch.nn.functional.normalize(rows, dim=1) for rows in (queries, latents))
        similarity, nearest = (queries @ latents.T).topk(min(neighbours, len(latents)))
        kernel = (latents @ latents.T)[nearest[:, :, None], nearest[:, None, :]]
        weights = torch.linalg.solve(kernel + _NOISE * torch.eye(kernel.shape[1], device=kernel.device), similarity)
    mean = (weights.detach()[:, :, None] * maps[nearest]).sum(1)
    return Posterior(mean, 1 - (similarity * weights).sum(1) + _NOISE, weights.detach().sum(1))


def pseudo_label_loss(density: Tensor, guess: Posterior) -> Tensor:
    return ((density - guess.mean).norm(dim=1) / guess.variance + guess.variance.log()).mean()
