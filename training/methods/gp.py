"""Pseudo ground truth from a Gaussian process (Sindagi et al., ECCV 2020). A reconstruction: no code is published."""

from typing import NamedTuple

import torch
from pydantic import Field, NonNegativeFloat, PositiveInt
from torch import Tensor

from heatcount.training.data.batches import Images, Step
from heatcount.training.engine import replicas
from heatcount.training.losses.grid import crop_sum, spread_points
from heatcount.training.losses.l2 import L2Loss
from heatcount.training.methods.gp_cells import cell_posterior, choose_cells
from heatcount.training.methods.masked_teacher import without_haze
from heatcount.training.methods.method import FormOptions, Method
from heatcount.training.methods.views import varied_density
from heatcount.training.models.model import CountingModel

_NOISE = 1.0
_NEW_CELLS = 16
_HAZE = 0.3


class GpOptions(FormOptions):
    """`weight` is that of the unlabelled loss. The published form regresses on the nearest `neighbours` crops."""

    weight: NonNegativeFloat = 0.6
    neighbours: PositiveInt = 16
    memory: PositiveInt = 128
    """How many of the latest labelled crops the published form stores."""
    cells: PositiveInt = 128
    """How many labelled cells the adapted form stores."""
    warmup: float = Field(0.2, ge=0, le=1)
    """The share of the run that uses labels alone."""


class Posterior(NamedTuple):
    """For each query: a flattened `[queries, cells]` density map, and its `[queries]` variance."""

    mean: Tensor
    variance: Tensor
    weight_sum: Tensor
    """Below 1, which biases the mean low."""


class GpMethod(Method):
    """The published form regresses whole crops' maps on their latents; the adapted form, single cells' errors."""

    Options = GpOptions
    uses_unlabeled = True
    unlabeled_loss = "gaussian_process"
    architecture = "gpnet"
    loss: L2Loss
    options: GpOptions

    def __init__(self, model: CountingModel, loss: L2Loss, options: GpOptions) -> None:
        super().__init__(model, loss, options)
        self.latents = torch.empty(0)
        self.maps = torch.empty(0)

    def forward(self, step: Step) -> dict[str, Tensor]:
        assert step.labeled is not None and step.unlabeled is not None
        density, latent = self.student.outputs(*step.labeled.images)
        stride = self.student.stride
        losses = {"supervised": self.loss(density, step.labeled.targets, stride)}
        maps = spread_points(step.labeled.targets, density.shape[2:], stride, self.loss.sigma)
        published = self.options.form == "published"
        if published:
            self.latents = self._remember(self.latents, latent, self.options.memory)
            self.maps = self._remember(self.maps, maps, self.options.memory)
        if step.progress <= self.options.warmup:
            return losses
        if published:
            unlabeled = self._crop_loss(step.unlabeled)
        else:
            self._remember_cells(step.labeled.images, maps)
            unlabeled = self._cell_loss(step.unlabeled)
        return losses | {"gaussian_process": self.options.weight * unlabeled}

    def _crop_loss(self, images: Images) -> Tensor:
        density, latent = self.student.outputs(*images)
        guess = posterior(latent.flatten(1), self.latents, self.maps, self.options.neighbours)
        self.observations = {"gp_weight_sum": guess.weight_sum.mean().item()}
        return pseudo_label_loss(density.flatten(1), guess)

    def _remember_cells(self, images: Images, maps: Tensor) -> None:
        """The averaged model's latents, which change slowly enough to be compared across steps, and its errors."""
        predicted, latent = self.teacher.outputs(*images)
        latents, errors = choose_cells(latent, predicted, maps - predicted, _NEW_CELLS)
        self.latents = self._remember(self.latents, latents, self.options.cells)
        self.maps = self._remember(self.maps, errors[:, None], self.options.cells)

    def _cell_loss(self, images: Images) -> Tensor:
        predicted, latent = self.teacher.outputs(*images)
        guess = cell_posterior(latent.permute(0, 2, 3, 1).flatten(0, 2), self.latents, self.maps[:, 0])
        # Negative cells stay, for cutting off the correction's noise on one side would add people.
        near_people = without_haze(predicted, _HAZE) > 0
        wanted = (predicted + guess.mean.view_as(predicted)) * near_people
        trust = (1 - guess.variance).view_as(predicted)
        self.observations = {"gp_people": crop_sum(wanted).item(), "gp_variance": guess.variance.mean().item()}
        error = varied_density(self.student, images) - wanted
        return (trust * error).flatten(1).norm(dim=1).mean()

    def _remember(self, stored: Tensor, batch: Tensor, most: int) -> Tensor:
        latest = replicas.gather_rows(batch.detach().flatten(1))
        return torch.cat([stored.to(latest.device), latest])[-most:]

    def get_extra_state(self) -> list[Tensor]:
        return [self.latents, self.maps]

    def set_extra_state(self, state: list[Tensor]) -> None:
        self.latents, self.maps = state


def posterior(queries: Tensor, latents: Tensor, maps: Tensor, neighbours: int) -> Posterior:
    """Under a cosine kernel, over each query's nearest stored rows. The mean is a target; the variance has gradient."""
    with torch.autocast(queries.device.type, enabled=False):
        queries = torch.nn.functional.normalize(queries, dim=1)
        latents = torch.nn.functional.normalize(latents, dim=1)
        similarity, nearest = (queries @ latents.T).topk(min(neighbours, len(latents)))
        kernel = (latents @ latents.T)[nearest[:, :, None], nearest[:, None, :]]
        covariance = kernel + _NOISE * torch.eye(kernel.shape[1], device=kernel.device)
        weights = torch.linalg.solve(covariance, similarity)
    mean = (weights.detach()[:, :, None] * maps[nearest]).sum(1)
    variance = 1 - (similarity * weights).sum(1) + _NOISE
    return Posterior(mean, variance, weights.detach().sum(1))


def pseudo_label_loss(density: Tensor, guess: Posterior) -> Tensor:
    """The distance of `[crops, cells]` maps to the posterior mean over its variance, plus the log of that variance."""
    distance = (density - guess.mean).norm(dim=1)
    return (distance / guess.variance + guess.variance.log()).mean()
